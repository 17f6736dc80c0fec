//! `DONE:`, `PAUSED:` and `WAITING:`, the check command and the closeout file.

use host_shim::observer::Event;
use host_shim::pending::Kind;
use loop_pack_tests::say;
use loop_pack_tests::sim::{HOUR, MINUTE, SECOND, Sim, playing};

use super::{EXHAUSTED, NUDGE, bash, lane, timer, watch, write_now};

const CHECK: &str = "[loop-continuation.check]\ncommand = 'sleep 300; cat proof'";
const NO_LOOP: &str = "No loop is running";

#[test]
fn done_ends_the_loop_and_cancels_what_it_armed() {
    let mut sim = Sim::new(
        "",
        playing([watch("sleep 60"), timer(90), say("**DONE:** shipped")]),
    );
    sim.send("/loop ship it");
    sim.run_for(30 * HOUR);
    assert_eq!(sim.requests.len(), 3);
    assert_eq!(sim.notices, ["Loop done: shipped"]);
    assert!(sim.send("/loop").starts_with(NO_LOOP));
}

#[test]
fn loop_shows_the_loop_and_loop_stop_ends_it() {
    let mut sim = Sim::new("", playing([watch("sleep 600"), say("waiting")]));
    sim.send("/loop ship it");
    sim.run_for(MINUTE);
    let shown = sim.send("/loop");
    assert!(
        shown.starts_with("Loop waiting\nGoal: ship it\n"),
        "{shown}"
    );
    assert!(
        shown.contains("2 requests, 2000 tokens") && shown.contains("1m of 24h"),
        "{shown}"
    );
    sim.send("/loop stop");
    sim.run_for(30 * HOUR);
    assert_eq!(sim.requests.len(), 2);
    assert!(sim.send("/loop stop").starts_with(NO_LOOP));
}

#[test]
fn a_pause_holds_wakes_and_lanes_until_the_persons_turn_has_ended() {
    let replies = [
        watch("sleep 60; exit 7"),
        lane(90),
        say("PAUSED: which licence?"),
        say("WAITING: x until 2026-02-01T00:00Z"),
    ];
    let mut sim = Sim::new("", playing(replies));
    sim.send("/loop ship it");
    sim.run_for(30 * HOUR);
    assert_eq!(sim.requests.len(), 3);
    assert!(sim.send("/loop").contains("paused: which licence?"));

    sim.send("MIT");
    sim.run_for(MINUTE);
    let [answer, wake] = &sim.requests[3..] else {
        panic!("two more requests")
    };
    assert!(answer.news.contains("MIT") && answer.news.contains("LANE"));
    assert!(wake.news.contains("exit_code=7"));
    assert!(sim.incidents().is_empty());
}

#[test]
fn waiting_arms_a_timer_only_if_none_is_due_by_then() {
    let waiting = say("WAITING: CI until 2026-01-05T02:00Z");
    let mut sim = Sim::new(
        "",
        playing([timer(3600), waiting.clone(), waiting, say("DONE: green")]),
    );
    sim.send("/loop ship it");
    sim.run_for(MINUTE);
    assert_eq!(sim.session().pending(Kind::Timer).unwrap().len(), 1);
    sim.run_for(5 * HOUR);
    assert_eq!(sim.request_seconds(), [0, 0, 3600, 7200]);
    assert!(sim.requests[3].news.starts_with("WAKE waiting: "));
}

#[test]
fn a_waiting_timer_does_not_outlive_its_wait() {
    let replies = [
        watch("sleep 60"),
        say("WAITING: CI until 2026-01-05T00:10Z"),
        watch("sleep 1200"),
        say("deploying"),
        say("DONE: live"),
    ];
    let mut sim = Sim::new("", playing(replies));
    sim.send("/loop ship it");
    sim.run_for(HOUR);
    assert_eq!(sim.request_seconds(), [0, 0, 60, 60, 1260]);
}

#[test]
fn waiting_without_a_future_time_is_nudged_with_the_reason() {
    let replies = [
        say("WAITING: CI until 2026-01-04T23:59Z"),
        say("WAITING: CI until it is green"),
        say("DONE: ok"),
    ];
    let mut sim = Sim::new("", playing(replies));
    sim.send("/loop ship it");
    sim.run_for(HOUR);
    assert!(sim.requests[1].news.contains("has passed"));
    assert!(
        sim.requests[1]
            .news
            .contains("It is now 2026-01-05T00:00:00Z")
    );
    assert!(sim.requests[2].news.contains("has no time"));
}

#[test]
fn a_failing_check_uses_up_the_chain_with_its_output() {
    let mut sim = Sim::new(CHECK, playing([say("DONE: trust me")]));
    sim.send("/loop ship it");
    sim.run_for(5 * HOUR);
    assert_eq!(sim.request_seconds(), [0, 300, 600, 900]);
    assert_eq!(sim.told("proof: no such file").len(), 3);
    assert_eq!(sim.incident_classes(), [EXHAUSTED]);
}

#[test]
fn loop_shows_the_check_that_will_run_after_the_settings_lose_it() {
    let mut sim = Sim::new(CHECK, playing([watch("sleep 600"), say("waiting")]));
    sim.send("/loop ship it");
    sim.run_for(MINUTE);
    sim.home.configure("");
    assert!(sim.send("/loop").contains("Check: sleep 300; cat proof"));
}

#[test]
fn a_check_that_passes_while_the_harness_is_down_ends_the_loop() {
    let mut sim = Sim::new(CHECK, playing([timer(600), say("DONE: proven")]));
    write_now(&sim, "proof", "ok");
    sim.send("/loop ship it");
    sim.run_for(MINUTE);
    assert!(sim.status().contains("loop checking"));
    sim.crash();
    sim.run_for(HOUR);
    sim.restart();
    sim.run_for(HOUR);
    assert_eq!(sim.requests.len(), 2);
    assert_eq!(sim.notices, ["Loop done: proven"]);
}

#[test]
fn a_check_that_hangs_fails_at_its_deadline() {
    let mut sim = Sim::new(
        &format!("{CHECK}\ndeadline = '2m'"),
        playing([say("DONE: yes"), say("PAUSED: stuck")]),
    );
    sim.send("/loop ship it");
    sim.run_for(HOUR);
    assert_eq!(sim.told("did not finish in 2m")[0].at_ms / SECOND, 120);
}

#[test]
fn a_closeout_counts_only_when_it_is_new_and_complete() {
    let config = "[loop-continuation.closeout]\npath = 'REPORT.md'\nheader = '^# Report$'\nheadings = ['## Done']";
    let turn = [bash("compile 60"), say("hm")];
    let mut sim = Sim::new(config, playing([&turn[..], &turn, &turn].concat()));
    write_now(&sim, "REPORT.md", "# Report\n## Done\n");
    sim.run_for(SECOND);
    sim.send("/loop ship it");
    sim.run_for(90 * SECOND);
    assert_eq!(sim.told(NUDGE).len(), 1, "the file is from before the loop");

    write_now(&sim, "REPORT.md", "# Report\n");
    sim.run_for(MINUTE);
    assert!(sim.told(NUDGE)[1].news.contains("lacks the line `## Done`"));

    write_now(&sim, "REPORT.md", "\u{feff}# Report\r\n\r\n## Done\r\n");
    sim.run_for(HOUR);
    assert_eq!(sim.notices, ["Loop done: the closeout file is written"]);
}

#[test]
fn the_harnesss_goal_is_a_loop_for_as_long_as_it_lasts() {
    let mut sim = Sim::new("", playing([say("hm")])).without_abort();
    for _ in 0..2 {
        sim.observe(Event::GoalChanged(Some("ship it".into())));
        sim.tell("continue".into());
        sim.run_for(MINUTE);
    }
    assert_eq!(
        sim.told(NUDGE).len(),
        3,
        "the same goal again is no new loop"
    );
    sim.observe(Event::GoalChanged(None));
    assert!(sim.send("/loop").starts_with(NO_LOOP));
}
