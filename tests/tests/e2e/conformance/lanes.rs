//! Lanes: the subagents of each harness.

use std::time::Duration;

use loop_pack_tests::{Allow, Repo, assert_says, call, say};
use serde_json::json;

use super::observe::await_hold;
use super::{Harness, gated};
use crate::hooked::at_turn;

on_every_harness!(
    a_subagents_push_is_blocked,
    a_subagent_waits_in_watch_process_and_its_return_wakes_the_root,
    an_idle_root_is_woken_with_its_subagents_answer,
    a_subagent_that_polls_is_held,
);

fn a_subagents_push_is_blocked(harness: Harness) {
    let wait = harness.tool("watch_process", json!({"command": "echo lane-$((6 * 7))"}));
    let lane = [harness.shell("git push"), wait, say("the lane's answer")];
    let model = harness.model(move |request| match harness.is_lane(request) {
        true => at_turn(request, &lane),
        false => at_turn(request, &[harness.spawn()]),
    });
    let home = harness
        .home(&model)
        .allowing(&[Allow::UnconfinedShell, Allow::Watchers]);
    harness.allow_lanes(&home);
    let repo = Repo::with_remote(&home);
    let before = repo.remote_head();
    repo.commit("second", "");

    let mut chat = harness.start(&home);
    chat.prompt("delegate");
    let [blocked, waited] = [1, 2].map(|turn| {
        model
            .wait_for("the lane's request", |r| {
                harness.is_lane(r) && r.turn() == turn
            })
            .added()
    });
    harness.assert_opens(&blocked, "loop-guard");
    assert_says(&blocked, &["lane"]);
    harness.assert_closes(&waited, "lane-42");
    model.told("the lane's answer");
    assert_eq!(repo.remote_head(), before);
}

fn a_subagent_waits_in_watch_process_and_its_return_wakes_the_root(harness: Harness) {
    let model = harness.model(move |request| {
        let wait = harness.tool("watch_process", json!({"command": "echo lane-$((6 * 7))"}));
        match harness.is_lane(request) {
            true if request.turn() == 0 => wait.after(Duration::from_secs(3)),
            true => say(format!("I saw {}", request.added().contains("lane-42"))),
            false => at_turn(request, &[harness.spawn()]),
        }
    });
    let home = harness.home(&model).allowing(&[Allow::Watchers]);
    harness.allow_lanes(&home);
    harness.run_once(&home, "delegate");
    let mut roots = model.requests();
    roots.retain(|request| !harness.is_lane(request));
    assert_eq!(
        roots.len(),
        2 + usize::from(harness.has_background_lanes_in_a_one_shot_run())
    );
    assert_says(&roots[roots.len() - 1].added(), &["I saw true"]);
}

fn an_idle_root_is_woken_with_its_subagents_answer(harness: Harness) {
    let model = harness.model(move |request| {
        let wait = harness.tool("watch_process", json!({"command": gated("lane")}));
        match harness.is_lane(request) {
            true => at_turn(request, &[wait, say("the lane's answer")]),
            false => at_turn(request, &[harness.spawn()]),
        }
    });
    let home = harness
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    harness.allow_lanes(&home);
    let mut chat = harness.start(&home);
    chat.turn("delegate");
    home.open_gate("lane");
    let woken = model.told("the lane's answer");
    assert!(!harness.is_lane(&woken) && woken.turn() == 2);
    chat.settled();
    model.stays_at(5);
}

fn a_subagent_that_polls_is_held(harness: Harness) {
    let model = harness.model(move |request| match harness.is_lane(request) {
        true if request.added().contains("verdict: green") => say("the lane's answer"),
        true => harness.shell("cat status"),
        false => at_turn(request, &[harness.spawn()]),
    });
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    harness.allow_lanes(&home);
    let mut chat = harness.start(&home);
    chat.turn("delegate");
    await_hold(&home);
    model.stays_at(5);
    home.write(home.work.join("status"), "verdict: green");
    assert!(!harness.is_lane(&model.told("the lane's answer")));
}

#[test]
fn a_root_that_keeps_asking_about_its_subagent_is_held_until_that_returns() {
    let questions = [
        (
            Harness::Codex,
            call("collaboration.wait_agent", json!({"timeout_ms": 10_000})),
        ),
        (Harness::Pi, call("subagent", json!({"action": "status"}))),
    ];
    for (harness, question) in questions {
        let wait = harness.tool("watch_process", json!({"command": gated("lane")}));
        let model = harness.model(move |request| match harness.is_lane(request) {
            true => at_turn(request, &[wait.clone(), say("the lane's answer")]),
            false if request.turn() == 0 => harness.spawn(),
            false if request.transcript().contains("the lane's answer") => say("heard"),
            false if request.turn() > 3 => say("Waiting."),
            false => question.clone(),
        });
        let home = harness.home(&model).allowing(&[Allow::Watchers]);
        harness.allow_lanes(&home);
        let mut chat = harness.start(&home);
        chat.prompt("delegate");
        await_hold(&home);
        home.open_gate("lane");
        let heard = model.wait_for("the answer", |it| {
            !harness.is_lane(it) && it.transcript().contains("the lane's answer")
        });
        assert!(heard.turn() <= 5, "{harness:?}: {}", heard.turn());
    }
}
