//! The request limits at their real defaults.

use std::time::Duration;

use loop_pack_tests::model::Stall;
use loop_pack_tests::sim::{HOUR, MINUTE, Sim, playing};
use loop_pack_tests::{Reply, say};

use super::{NUDGE, bash};

const CUT: &str = "loop-request-wall-clock-ceiling";
const EMPTY: &str = "loop-request-empty-length-stop";

fn silence() -> Reply {
    Reply::stall(Stall::Silence)
}

#[test]
fn silence_is_cut_off_after_15_minutes_with_two_follow_ups() {
    let mut sim = Sim::new("", playing([silence()]));
    sim.send("hi");
    sim.run_for(10 * HOUR);
    assert_eq!(sim.request_seconds(), [0, 900, 1800]);
    assert_eq!(
        sim.incident_classes(),
        [CUT, CUT, &format!("{CUT}-exhausted")]
    );
    assert_eq!(sim.incidents()[0].details["limit_type"], "inactivity");
    assert!(sim.is_idle() && !sim.is_waiting());
}

#[test]
fn steady_output_is_cut_off_after_75_minutes_in_a_lane_too() {
    let slow = Reply::stall(Stall::Text(Duration::from_secs(14 * 60)));
    let mut sim = Sim::new("", playing([slow, say("short")])).in_a_lane();
    sim.send("hi");
    sim.run_for(10 * HOUR);
    assert_eq!(sim.request_seconds(), [0, 4500]);
    assert_eq!(sim.incidents()[0].details["limit_type"], "absolute");
}

#[test]
fn a_good_reply_renews_the_follow_ups_and_a_slow_tool_is_no_stall() {
    let replies = [
        silence(),
        silence(),
        bash("compile 7200"),
        silence(),
        silence(),
        say("ok"),
    ];
    let mut sim = Sim::new("", playing(replies));
    sim.send("hi");
    sim.run_for(10 * HOUR);
    assert_eq!(sim.request_seconds(), [0, 900, 1800, 9000, 9900, 10800]);
    assert_eq!(sim.incident_classes(), [CUT; 4]);
}

#[test]
fn an_interrupt_a_crash_or_a_harness_that_cannot_abort_gets_no_follow_up() {
    let cases: [fn(Sim) -> Sim; 3] = [
        |mut sim| {
            sim.interrupt();
            sim
        },
        |mut sim| {
            sim.crash();
            sim.run_for(HOUR);
            sim.restart();
            sim
        },
        |sim| {
            let mut sim = sim.without_abort();
            sim.send("again");
            sim
        },
    ];
    for case in cases {
        let mut sim = Sim::new("", playing([silence()]));
        sim.send("hi");
        sim.run_for(MINUTE);
        sim = case(sim);
        sim.run_for(10 * HOUR);
        assert!(sim.told("request-ceiling").is_empty() && sim.incidents().is_empty());
    }
}

#[test]
fn an_empty_length_stop_is_followed_up_twice_before_the_loop_nudges() {
    let mut sim = Sim::new("", playing([Reply::empty_length_stop()]));
    sim.send("/loop go");
    sim.run_for(HOUR);
    assert_eq!((sim.requests.len(), sim.told(NUDGE)[0].index), (6, 3));
    assert_eq!(
        sim.incident_classes()[..3],
        [EMPTY, EMPTY, &format!("{EMPTY}-exhausted")]
    );
}

#[test]
fn a_loop_outlasts_an_outage_that_uses_up_the_follow_ups() {
    let mut sim = Sim::new(
        "",
        playing([silence(), silence(), silence(), silence(), say("DONE: ok")]),
    );
    sim.send("/loop go");
    sim.run_for(10 * HOUR);
    assert_eq!(sim.request_seconds(), [0, 900, 1800, 2760, 3780]);
    assert_eq!(sim.notices.last().unwrap(), "Loop done: ok");
}
