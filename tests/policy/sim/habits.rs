//! Seeded waits by models that ignore the pack. Requests stay bounded, and news is heard in time.

use std::time::Duration;

use fastrand::Rng;
use loop_pack_tests::sim::{HOUR, MINUTE, SECOND, Sim};
use loop_pack_tests::{Reply, say};

use super::{ask, bash, changing, exec, late_ms, until};

const SEEDS: u64 = 48;
const HABITS: usize = 12;
/// The longest gap between two of the pack's own looks at this machine, and at another.
const LOCAL_MS: u64 = 5 * SECOND;
const REMOTE_MS: u64 = 30 * SECOND;

struct Habit {
    first: Vec<Reply>,
    again: Vec<Reply>,
    gap_ms: u64,
}

fn habit(number: usize, pause_s: u64, job_s: u64) -> Habit {
    let checks = |commands: &[&str]| Habit {
        first: vec![],
        again: commands.iter().map(|command| bash(command)).collect(),
        gap_ms: LOCAL_MS,
    };
    let job = |again| Habit {
        first: vec![exec(&format!("compile {job_s}; echo passed"), 1)],
        again,
        gap_ms: 0,
    };
    match number {
        0 => checks(&["cat status"]),
        1 => checks(&[&format!("sleep {pause_s}; cat status")]),
        2 => checks(&[&format!("sleep {}", pause_s.min(29)), "cat status"]),
        3 => checks(&["date; tail -5 other.log", "date; tail -5 status"]),
        4 => checks(&["tail -n 20 growing.log"]),
        5 => checks(&["tail -n 20 status", "tail -n 30 status", "tail -40 status"]),
        6 => Habit {
            gap_ms: REMOTE_MS,
            ..checks(&["gh run view 7 --json status"])
        },
        7 => Habit {
            again: vec![bash("cat status"), say("Not yet.")],
            ..checks(&[])
        },
        8 => job(vec![ask(pause_s)]),
        9 => job(vec![ask(0)]),
        10 => job(vec![ask(pause_s), say("waiting")]),
        _ => job(vec![say("waiting")]),
    }
}

/// Returns the number of requests, once the bound on lateness is checked.
fn wait(number: usize, pause_s: u64, job_s: u64, latency_ms: u64) -> usize {
    let Habit {
        first,
        again,
        gap_ms,
    } = habit(number, pause_s, job_s);
    let started_ms = if first.is_empty() { 0 } else { latency_ms + 25 };
    let round = again.len() as u64;
    let mut script = until("passed", first, again);
    let mut sim = Sim::new("", move |asked| {
        script(asked).after(Duration::from_millis(latency_ms))
    });
    let ends_ms = started_ms + job_s * SECOND;
    sim.define("status", changing("running", ends_ms, "passed"));
    sim.define("growing.log", move |at_ms| match at_ms < ends_ms {
        true => format!(
            "step {} of 999999\nstep {} of 999999",
            at_ms / 100 + 1,
            at_ms / 100 + 2
        ),
        false => "step 9 of 999999\npassed".into(),
    });
    sim.send("loop: see it through");
    sim.run_for(ends_ms + HOUR);

    let case = format!("habit {number}, pause {pause_s} s, job {job_s} s, latency {latency_ms} ms");
    // Before the first hold, the model's own pause stands, as it does without the pack.
    let was_held = sim.requests.iter().any(|asked| asked.held_ms > 0);
    let own_ms = (round + 1) * (latency_ms + 100) + if was_held { 0 } else { pause_s * SECOND };
    let late_ms = late_ms(&sim, "passed", ends_ms);
    assert!(late_ms <= gap_ms + own_ms, "{case}: {late_ms} ms late");
    assert!(sim.incidents().is_empty(), "{case}");
    sim.requests.len()
}

#[test]
fn an_hours_job_takes_at_most_20_requests_whatever_the_habit() {
    for number in 0..HABITS {
        let requests = wait(number, 30, HOUR / SECOND, 2 * SECOND);
        println!("habit {number}: {requests} requests");
        assert!(requests <= 20, "habit {number}: {requests} requests");
    }
}

#[test]
fn requests_stay_bounded_and_news_is_never_later_than_one_look_and_one_round() {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let longest_s = [100, 1_000, 10_000][random.usize(..3)];
        let pause_s = random.u64(2..=120);
        let job_s = random.u64(2..longest_s);
        let requests = wait(
            seed as usize % HABITS,
            pause_s,
            job_s,
            random.u64(..10 * SECOND),
        );
        let allowed = 14 + 2 * (job_s * SECOND / (15 * MINUTE));
        assert!(
            requests as u64 <= allowed,
            "seed {seed}: {requests} requests"
        );
    }
}
