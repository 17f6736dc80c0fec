//! Lanes, with real pi-subagents.

use std::time::Duration;

use loop_pack_tests::model::Stall;
use loop_pack_tests::{Model, Pi, Reply, Repo, Request, TestHome, call, pi, say, wait_until};
use serde_json::{Value, json};

use super::{assert_denied, bash};
use crate::conformance::observe::{deliveries, processes_in};

fn is_lane(request: &Request) -> bool {
    request.messages[0].text.contains(pi::HELPER_PROMPT)
}

/// Plays one list of replies to the root and the other to each lane.
fn scripted(root: Vec<Reply>, lane: Vec<Reply>) -> Model {
    Model::start(move |request| {
        let replies = if is_lane(request) { &lane } else { &root };
        replies.get(request.turn()).cloned().unwrap_or(say("ok"))
    })
}

fn home_with_helper(model: &Model, settings: &str) -> TestHome {
    let home = TestHome::for_pi(model);
    pi::add_helper(&home, settings);
    home
}

fn spawn(extra: Value) -> Reply {
    let mut arguments = json!({"agent": "helper", "task": "Look around and report."});
    arguments
        .as_object_mut()
        .unwrap()
        .extend(extra.as_object().unwrap().clone());
    call("subagent", arguments)
}

fn a_lane_is_guarded_as_a_lane(launch: Value, agent_settings: &str) {
    let waits = call("watch_process", json!({"command": "echo waited"}));
    let model = scripted(
        vec![spawn(launch)],
        vec![bash("git push origin main"), waits, say("lane report")],
    );
    let home = home_with_helper(&model, agent_settings);
    let repo = Repo::with_remote(&home);
    let before = repo.remote_head();
    repo.commit("second", "");
    let mut pi = Pi::start(&home);
    pi.prompt("delegate");
    model.told("lane report");

    let lane: Vec<_> = model.requests().into_iter().filter(is_lane).collect();
    assert_denied(&lane[1].added(), "lane");
    assert!(lane[2].added().ends_with("waited") && !lane[0].offers("watch_start"));
    assert_eq!(repo.remote_head(), before);
    pi.quit();
}

#[test]
fn a_foreground_lanes_push_is_blocked() {
    a_lane_is_guarded_as_a_lane(json!({"async": false}), "");
}

#[test]
fn a_lane_cannot_opt_out_of_the_pack() {
    a_lane_is_guarded_as_a_lane(json!({}), "extensions:");
}

#[test]
fn overrides_and_unguarded_routes_are_blocked_and_bg_wait_is_hidden() {
    let attempts = vec![
        spawn(json!({"model": "mock/other"})),
        spawn(json!({"options": {"timeoutMs": 1000}})),
        spawn(json!({"gate": "touch ran"})),
        call("subagent", json!({"action": "list"})),
    ];
    let model = scripted(attempts, vec![]);
    let home = home_with_helper(&model, "");
    home.configure("[loop-guard.rules]\nspawn-override = 'deny'");
    Pi::start(&home).turn("delegate");
    for (index, named) in [(1, "model"), (2, "timeoutMs"), (3, "gate")] {
        assert_denied(&model.request(index).added(), named);
    }
    assert!(model.request(4).added().contains("helper"));
    assert!(
        model
            .requests()
            .iter()
            .all(|r| r.offers("subagent") && !r.offers("bg_wait"))
    );
}

#[test]
fn spawns_are_blocked_when_lanes_cannot_be_made_to_load_the_pack() {
    let model = scripted(vec![spawn(json!({}))], vec![]);
    let home = home_with_helper(&model, "");
    let newer = r#"export default () => {
        globalThis[Symbol.for("pi-subagents.required-child-extensions.v1")] = { version: 2 };
    };"#;
    home.write("extensions/newer.js", newer);
    Pi::start(&home).turn("delegate");
    assert_denied(&model.request(1).added(), "required extensions");
}

#[test]
fn a_lane_that_returns_wakes_its_root_and_its_deadline_never_fires() {
    let root = vec![spawn(json!({})), say("waiting"), say("DONE: it reported")];
    let model = scripted(
        root,
        vec![bash(&TestHome::gate("lane")), say("lane report")],
    );
    let home = home_with_helper(&model, "timeoutMs: 3600000");
    let mut pi = Pi::start(&home);
    pi.turn("delegate");
    pi.shows_status("1 lane · next wake");
    model.wait_for("the lane's request", is_lane);
    model.stays_at(3);

    // The lane and its deadline are still known after a crash.
    let mut pi = Pi::resume(&home, &pi.kill());
    model.stays_at(3);
    pi.shows_status("1 lane · next wake");
    home.open_gate("lane");
    model.told("lane report");
    pi.shows_status("");
    model.stays_at(5);
}

#[test]
fn a_hung_lane_wakes_its_root_at_its_deadline() {
    // The lane freezes its own runner, which would otherwise enforce the deadline itself.
    let freeze = format!(
        "kill -STOP $PPID; {}; kill -KILL $PPID",
        TestHome::gate("end")
    );
    let model = scripted(vec![spawn(json!({})), say("waiting")], vec![bash(&freeze)]);
    let home = home_with_helper(&model, "timeoutMs: 20000");
    let mut pi = Pi::start(&home);
    pi.turn("delegate");
    let woken = model.told("the deadline of lane");
    assert!(woken.added().contains("agent=helper"));
    assert!(woken.at - model.request(0).at >= Duration::from_secs(20));
    home.open_gate("end");
}

#[test]
fn a_lane_that_vanished_while_pi_was_down_is_no_longer_waited_for() {
    let vanish = format!(
        "{}; kill -KILL $PPID; touch vanished",
        TestHome::gate("end")
    );
    let model = scripted(vec![spawn(json!({})), say("waiting")], vec![bash(&vanish)]);
    let home = home_with_helper(&model, "");
    let mut pi = Pi::start(&home);
    pi.turn("delegate");
    pi.shows_status("1 lane");
    model.wait_for("the lane's request", is_lane);
    let session = pi.kill();
    home.open_gate("end");
    wait_until("the lane to vanish", || home.work.join("vanished").exists());
    Pi::resume(&home, &session).shows_status("");
}

#[test]
fn a_lanes_stalled_request_is_cut_off_and_a_one_shot_root_waits_for_its_report() {
    let model = Model::start(|request| match (is_lane(request), request.turn()) {
        (true, _) if request.messages.len() == 2 => Reply::stall(Stall::Silence),
        (true, _) => say("lane report"),
        (false, 0) => spawn(json!({})),
        (false, _) if request.transcript().contains("lane report") => say("it reported"),
        (false, _) => say("waiting"),
    });
    let home = home_with_helper(&model, "");
    home.configure("[request-ceiling]\nno_progress = \"3s\"\n");
    assert_eq!(pi::print(&home, "delegate"), "it reported\n");
    assert!(model.wait_for("the lane's request", is_lane).disconnected);
    assert_eq!(deliveries(&model, "the deadline of lane"), 0);
}

#[test]
fn a_lane_that_returned_while_pi_was_closed_wakes_its_root_once() {
    let lane = vec![bash(&TestHome::gate("lane")), say("lane report")];
    let model = scripted(
        vec![spawn(json!({})), say("waiting"), say("DONE: heard")],
        lane,
    );
    let home = home_with_helper(&model, "timeoutMs: 3600000");
    let mut pi = Pi::start(&home);
    pi.turn("loop: delegate");
    model.wait_for("the lane's request", is_lane);
    let session = pi.quit();
    home.open_gate("lane");
    model.request(3);
    wait_until("the lane to end", || processes_in(&home).is_empty());

    let mut pi = Pi::resume(&home, &session);
    assert!(model.request(4).transcript().contains("lane report"));
    pi.notified("Loop done");
    model.stays_at(5);
}

#[test]
fn parallel_lanes_are_listed_under_their_root_and_one_can_be_stopped_or_killed() {
    let tasks =
        ["Count the sheep", "Milk the cows"].map(|task| json!({"agent": "helper", "task": task}));
    let waits = call("watch_process", json!({"command": TestHome::gate("never")}));
    let root = vec![
        call(
            "subagent",
            json!({"workflow": "parallel", "args": {"tasks": tasks}}),
        ),
        say("waiting"),
    ];
    let model = scripted(root, vec![waits.clone(), waits.clone(), waits]);
    let home = home_with_helper(&model, "");
    let mut pi = Pi::start(&home);
    pi.turn("delegate");
    let printed = |words: &[&str]| loop_pack_tests::succeed(&mut home.loop_pack(words));
    let await_watchers = |count| {
        loop_pack_tests::wait_until("the watchers", || {
            printed(&["status"]).matches("    watcher ").count() == count
        })
    };
    await_watchers(2);
    let status = printed(&["status"]);
    loop_pack_tests::assert_says(
        &status,
        &["  2 lanes", "    Count the sheep", "    Milk the cows"],
    );
    let ids: Vec<_> = status
        .lines()
        .filter_map(|line| line.strip_prefix("  lane ")?.split_whitespace().next())
        .collect();
    assert_eq!(
        (ids.len(), status.matches(" pi ").count()),
        (2, 1),
        "{status}"
    );

    printed(&["stop", ids[0]]);
    let log = || printed(&["log", "--kind", "lane", "--conversation", &status[..8]]);
    loop_pack_tests::wait_until("its end", || {
        log().contains(&format!("{} (helper) ended", ids[0]))
    });
    loop_pack_tests::assert_says(
        &log(),
        &["(helper) started", "task: Milk the cows", "was cut off"],
    );
    let processes =
        loop_pack_tests::succeed(home.command("ps").args(["-A", "-ww", "-o", "pid=,args="]));
    let runner = processes
        .lines()
        .find(|line| line.contains(&format!("async-cfg-{}", ids[1])))
        .unwrap();
    loop_pack_tests::succeed(
        home.command("kill")
            .args(["-9", runner.split_whitespace().next().unwrap()]),
    );
    loop_pack_tests::wait_until("nothing to be pending", || {
        !printed(&["status"]).contains("watcher")
    });
}

#[test]
fn a_lane_that_returns_after_the_ceiling_cut_the_root_off_does_not_blame_the_user() {
    let model = Model::start(|request| match (is_lane(request), request.turn()) {
        (true, 0) => call("watch_process", json!({"command": TestHome::gate("lane")})),
        (true, _) => say("lane report"),
        (false, _) if request.transcript().contains("lane report") => say("DONE: heard"),
        (false, 0) => spawn(json!({})),
        (false, _) => Reply::stall(Stall::Silence),
    });
    let home = home_with_helper(&model, "");
    home.configure(
        "[request-ceiling]\nno_progress = 3\nfollow_ups = 0\n\
         [loop-continuation.recovery]\nfirst_delay = '1h'\nmax_delay = '1h'",
    );
    let mut pi = Pi::start(&home);
    pi.prompt("/loop delegate");
    pi.notified("resuming in");
    home.open_gate("lane");
    loop_pack_tests::wait_until("its end", || {
        crate::hooked::stdout_of(&home, &["log", "--kind", "lane"]).contains(") ended")
    });
    pi.prompt("What did it find?");
    let told = model.told("lane report").transcript();
    assert!(!told.contains("The user stopped"), "{told}");
}
