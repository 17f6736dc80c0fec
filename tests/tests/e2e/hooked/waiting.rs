//! Waiting and continuing where no goal is set.

use std::time::Duration;

use loop_pack_tests::{Reply, Request, TestHome, in_order, say, wait_until};
use serde_json::json;

use super::{Harness, at_turn, await_waiter, incident_classes, stdout_of};

on_both!(
    an_idle_agent_answers_a_person_and_is_then_woken_once,
    a_one_shot_run_stays_for_its_watcher,
    two_conversations_in_one_folder_get_their_own_wakes,
    a_subagent_waits_in_watch_process_and_its_return_wakes_the_root,
    a_loop_gets_three_re_prompts_and_ordinary_chat_none,
    a_repeated_poll_is_advised_and_then_delayed,
    a_token_budget_pauses_a_loop,
    a_wake_arrives_after_a_turn_that_failed,
    a_loop_is_resumed_after_a_provider_error,
    a_claim_to_be_done_waits_for_the_check,
    an_idle_root_is_woken_with_its_subagents_answer,
    a_subagent_that_polls_is_held,
);

fn gated(name: &str) -> String {
    format!("{}; echo {name}-$((6 * 7))", TestHome::gate(name))
}

fn an_idle_agent_answers_a_person_and_is_then_woken_once(harness: Harness) {
    let model = harness.model(in_order([harness.watch(&gated("build"))]));
    let home = harness.home(&model);
    let mut agent = harness.start(&home);
    agent.turn("build");
    assert!(model.request(0).body.to_string().contains("watch_start"));
    agent.turn("How is it going?");
    model.stays_at(3);

    home.open_gate("build");
    let wake = model.request(3).news();
    assert!(
        wake.contains("exit_code=0") && wake.contains("build-42"),
        "{wake}"
    );
    agent.settled();
    agent.turn("Thanks.");
    model.stays_at(5);
}

fn a_one_shot_run_stays_for_its_watcher(harness: Harness) {
    let watch = harness.watch("sleep 2; echo built-$((6 * 7))");
    let model = harness.model(in_order([watch]));
    harness.run_once(&harness.home(&model), "build");
    assert_eq!(model.count(), 3);
    assert!(model.request(2).news().contains("built-42"));
}

fn two_conversations_in_one_folder_get_their_own_wakes(harness: Harness) {
    let owner = |request: &Request| match request.transcript().contains("You are left.") {
        true => "left",
        false => "right",
    };
    let model = harness.model(move |r| at_turn(r, &[harness.watch(&gated(owner(r)))]));
    let home = harness.home(&model);
    let (mut left, mut right) = (harness.start(&home), harness.start(&home));
    left.turn("You are left.");
    right.turn("You are right.");

    for (name, requests) in [("right", 5), ("left", 6)] {
        home.open_gate(name);
        assert_eq!(owner(&model.told(&format!("{name}-42"))), name);
        model.stays_at(requests);
    }
}

fn a_subagent_waits_in_watch_process_and_its_return_wakes_the_root(harness: Harness) {
    let model = harness.model(move |request| {
        let wait = harness.tool("watch_process", json!({"command": "echo lane-$((6 * 7))"}));
        match harness.is_lane(request) {
            true if request.turn() == 0 => wait.after(Duration::from_secs(3)),
            true => say(format!("I saw {}", request.news().contains("lane-42"))),
            false => at_turn(request, &[harness.spawn()]),
        }
    });
    harness.run_once(&harness.home(&model), "delegate");
    let mut roots = model.requests();
    roots.retain(|request| !harness.is_lane(request));
    assert_eq!(roots.len(), 3);
    assert!(
        roots[2].news().contains("I saw true"),
        "{}",
        roots[2].news()
    );
}

fn a_loop_gets_three_re_prompts_and_ordinary_chat_none(harness: Harness) {
    let model = harness.model(|_| say("I will do it next."));
    let home = harness.home(&model);
    let mut agent = harness.start(&home);
    agent.turn("hello");
    model.stays_at(1);

    agent.prompt("loop: make the tests pass");
    assert!(
        model.request(1).news().contains("DONE:"),
        "the rules are missing"
    );
    wait_until("an incident", || !home.incidents().is_empty());
    assert_eq!(
        incident_classes(&home),
        ["loop-continuation-chain-exhausted"]
    );
    model.stays_at(5);
}

fn a_repeated_poll_is_advised_and_then_delayed(harness: Harness) {
    let model = harness.model(move |_| harness.shell("echo pending"));
    let home = harness.home(&model);
    home.configure("[request-ceiling.brake]\nfirst_delay = \"3s\"\n");
    let mut agent = harness.start(&home);
    agent.prompt("poll");
    let advised = model.told("your last requests changed nothing");
    wait_until("the brake", || {
        incident_classes(&home) == ["loop-spin-brake"]
    });
    assert!(advised.index <= 10, "{}", advised.index);
    assert!(model.request(advised.index + 1).at - advised.at >= Duration::from_secs(3));
}

fn a_token_budget_pauses_a_loop(harness: Harness) {
    let usage = loop_pack_tests::model::Usage {
        input: 1_000,
        cached: 900,
        output: 10,
    };
    let model = harness.model(move |request| {
        let write = harness.shell(&format!("touch file{}", request.index));
        write.with_usage(usage)
    });
    let home = harness.home(&model);
    home.configure("[loop-continuation.budget]\ntokens = 3000\n");
    let mut agent = harness.start(&home);
    agent.prompt("loop: write files");
    wait_until("an incident", || !home.incidents().is_empty());
    assert!(incident_classes(&home)[0].contains("budget"));
    assert!((3..=6).contains(&model.count()), "{}", model.count());
    model.stays_at(model.count());
}

fn a_wake_arrives_after_a_turn_that_failed(harness: Harness) {
    let model = harness.model(
        move |request| match request.transcript().contains("build-42") {
            true => say("built"),
            false if request.index == 0 => harness.watch(&gated("build")),
            false => Reply::http_error(400, "the provider is unwell", &[]),
        },
    );
    let home = harness.home(&model);
    let mut agent = harness.start(&home);
    agent.turn("build");
    await_waiter(&home);
    home.open_gate("build");
    model.told("build-42");
}

fn a_loop_is_resumed_after_a_provider_error(harness: Harness) {
    let error = Reply::http_error(400, "the provider is unwell", &[]);
    let model = harness.model(
        move |request| match request.news().contains("provider-error") {
            true => say("DONE: resumed"),
            false => error.clone(),
        },
    );
    let home = harness.home(&model);
    home.configure("[loop-continuation.recovery]\nfirst_delay = \"1s\"\n");
    let mut agent = harness.start(&home);
    agent.prompt("loop: make the tests pass");
    let resumed = model.told("provider-error");
    model.stays_at(resumed.index + 1);
}

fn a_claim_to_be_done_waits_for_the_check(harness: Harness) {
    let model = harness.model(in_order([
        say("DONE: I think"),
        harness.shell("touch fixed"),
        say("DONE: fixed"),
    ]));
    let home = harness.home(&model);
    let check = "test -e fixed || { echo failed-$((6 * 7)); exit 1; }";
    home.configure(&format!("[loop-continuation.check]\ncommand = '{check}'\n"));
    harness.run_once(&home, "loop: fix it");
    assert!(model.request(1).news().contains("failed-42"));
    assert_eq!(model.count(), 3);
    assert!(stdout_of(&home, &["log", "--kind", "loop"]).contains("ended"));
}

fn an_idle_root_is_woken_with_its_subagents_answer(harness: Harness) {
    let model = harness.model(move |request| {
        let wait = harness.tool("watch_process", json!({"command": gated("lane")}));
        match harness.is_lane(request) {
            true => at_turn(request, &[wait, say("the lane's answer")]),
            false => at_turn(request, &[harness.spawn()]),
        }
    });
    let home = harness.home(&model);
    let mut agent = harness.start(&home);
    agent.turn("delegate");
    home.open_gate("lane");
    let woken = model.told("the lane's answer");
    assert!(!harness.is_lane(&woken) && woken.turn() == 2);
    agent.settled();
    model.stays_at(5);
}

fn a_subagent_that_polls_is_held(harness: Harness) {
    let model = harness.model(move |request| match harness.is_lane(request) {
        true if request.news().contains("verdict: green") => say("the lane's answer"),
        true => harness.shell("cat status"),
        false => at_turn(request, &[harness.spawn()]),
    });
    let home = harness.home(&model);
    let mut agent = harness.start(&home);
    agent.turn("delegate");
    crate::holds::await_hold(&home);
    model.stays_at(5);
    home.write(home.work.join("status"), "verdict: green");
    assert!(!harness.is_lane(&model.told("the lane's answer")));
}
