//! An 18-hour loop of seven lanes.

use std::time::Duration;

use loop_pack_tests::sim::{Asked, HOUR, Sim};
use loop_pack_tests::{Reply, call, say};
use serde_json::json;

use super::word;

const LANES: usize = 7;
const NIGHT_MS: u64 = 18 * HOUR;
const THINKING: Duration = Duration::from_secs(10);

/// Keeps seven lanes busy with tasks of 20 to 90 minutes, and is done when the last is back.
/// Every twelfth task overruns its two-hour deadline.
fn orchestrator(wait: Reply) -> impl FnMut(&Asked) -> Reply {
    let mut random = fastrand::Rng::with_seed(18);
    let mut live = 0;
    let mut started = 0;
    move |asked| {
        live -= asked.news.matches("LANE ").count();
        let mut reply = Reply::default();
        while live < LANES {
            let seconds = if started % 12 == 11 {
                7800
            } else {
                random.u64(1200..5400)
            };
            let seconds = seconds.min(NIGHT_MS.saturating_sub(asked.at_ms) / 1000);
            if seconds < 60 {
                break;
            }
            let task = format!("sleep {seconds}; echo {}", word(started));
            reply = reply.and_call("subagent", json!({"task": task, "deadline_s": 7200}));
            live += 1;
            started += 1;
        }
        match (reply.calls.len(), live) {
            (0, 0) => say("DONE: every task has landed"),
            (0, _) => wait.clone(),
            _ => reply,
        }
        .after(THINKING)
    }
}

#[test]
fn an_18_hour_loop_of_seven_lanes_costs_two_requests_for_each_return() {
    let mut sim = Sim::new("", orchestrator(say("The lanes are working.")));
    sim.send("/loop work through the backlog");
    sim.run_for(NIGHT_MS + HOUR);

    let requests = sim.requests.len();
    let tasks = sim.calls.len();
    let deadlines = sim.told("WAKE ").len();
    let check_ins = sim.told("(check-in ").len();
    println!(
        "{requests} requests: {tasks} tasks, {deadlines} missed deadlines, {check_ins} check-ins"
    );
    assert_eq!(sim.notices, ["Loop done: every task has landed"]);
    assert!(sim.requests.last().unwrap().at_ms > NIGHT_MS - HOUR / 60);
    assert!(deadlines > 0 && deadlines <= tasks / 12);
    // One request hears of a return and starts the next task; another ends the turn.
    assert!(requests <= 2 * tasks + deadlines + check_ins);
    assert!(sim.requests.iter().all(|asked| asked.held_ms == 0) && sim.incidents().is_empty());
}

#[test]
fn an_18_hour_spin_on_a_failing_wait_makes_a_request_every_19_minutes() {
    let mut sim = Sim::new("", |_| call("wait", "{}").after(THINKING)).without_abort();
    sim.send("loop: work through the backlog");
    sim.run_for(NIGHT_MS);
    let unbraked = NIGHT_MS / THINKING.as_millis() as u64;
    println!(
        "{} requests, against {unbraked} at full speed",
        sim.requests.len()
    );
    assert!((60..=75).contains(&sim.requests.len()));
}
