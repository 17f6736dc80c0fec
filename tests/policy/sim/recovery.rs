//! A loop's root after a provider error or a crash.

use loop_pack_tests::sim::{HOUR, MINUTE, Sim, playing};
use loop_pack_tests::{Reply, say};

use super::{bash, lane};

const STOPPED: &str = "loop-root-recovery-stopped";

fn error(status: u16, message: &str) -> Reply {
    Reply::http_error(status, message, &[])
}

fn after_a_day(config: &str, prompt: &str, replies: &[Reply]) -> Sim {
    let mut sim = Sim::new(config, playing(replies));
    sim.send(prompt);
    sim.run_for(23 * HOUR);
    sim
}

#[test]
fn provider_errors_back_off_up_to_the_cap() {
    let sim = after_a_day("", "/loop go", &[error(503, "overloaded")]);
    assert_eq!(
        sim.request_seconds(),
        [0, 1, 3, 7, 15, 30, 45].map(|minutes| minutes * 60)
    );
    assert_eq!(sim.incident_classes(), [STOPPED]);
    assert_eq!(sim.incidents()[0].details["cause"], "resume-cap");
}

#[test]
fn a_good_reply_resets_the_backoff_and_retry_after_outranks_it() {
    let limited = Reply::http_error(429, "slow down", &[("retry-after", "7200")]);
    let down = error(500, "down");
    let replies = [
        down.clone(),
        down.clone(),
        bash("true"),
        down,
        limited,
        say("DONE: ok"),
    ];
    let sim = after_a_day("", "/loop go", &replies);
    assert_eq!(sim.request_seconds(), [0, 60, 180, 180, 240, 7440]);
    assert!(sim.incidents().is_empty());
}

#[test]
fn errors_that_waiting_cannot_cure_stop_the_loop_with_one_incident() {
    for (reply, cause, requests) in [
        (error(401, "bad key"), "authentication", 1),
        (error(400, "content_policy_violation"), "policy", 1),
        (error(400, "prompt is too long"), "context-length", 1),
        (error(429, "insufficient_quota"), "quota", 3),
    ] {
        let sim = after_a_day("", "/loop go", &[reply]);
        assert_eq!(sim.requests.len(), requests, "{cause}");
        assert_eq!(sim.incident_classes(), [STOPPED]);
        assert_eq!(sim.incidents()[0].details["cause"], cause);
    }
}

#[test]
fn an_overflow_with_lanes_in_flight_has_its_own_incident() {
    let sim = after_a_day(
        "",
        "/loop go",
        &[lane(600), error(400, "context_length_exceeded")],
    );
    assert_eq!(sim.incident_classes(), ["loop-root-context-overflow"]);
    assert_eq!(sim.incidents()[0].details["live_runs"], 1);
}

#[test]
fn chat_is_resumed_only_if_the_user_asks_for_that() {
    let replies = [error(500, "down"), say("hello")];
    assert_eq!(after_a_day("", "hi", &replies).request_seconds(), [0]);
    let always = "[loop-continuation.recovery]\nwhen = 'always'";
    assert_eq!(
        after_a_day(always, "hi", &replies).request_seconds(),
        [0, 60]
    );
    let never = "[loop-continuation.recovery]\nwhen = 'never'";
    assert_eq!(
        after_a_day(never, "/loop go", &replies).request_seconds(),
        [0]
    );
}

#[test]
fn a_person_cancels_a_pending_resume() {
    let mut sim = Sim::new(
        "",
        playing([error(500, "down"), bash("compile 600"), say("PAUSED: ok")]),
    );
    sim.send("/loop go");
    sim.run_for(MINUTE / 2);
    sim.send("try now");
    sim.run_for(HOUR);
    assert!(sim.told("cut short").is_empty() && !sim.is_waiting());
}

#[test]
fn a_turn_cut_short_by_a_crash_is_resumed_after_the_restart() {
    let mut sim = Sim::new("", playing([bash("compile 600"), say("DONE: ok")]));
    sim.send("/loop go");
    sim.run_for(MINUTE);
    sim.restart();
    sim.run_for(HOUR);
    assert_eq!(sim.request_seconds(), [0, 120]);
    assert!(sim.requests[1].news.contains("cut short (restart)"));
}
