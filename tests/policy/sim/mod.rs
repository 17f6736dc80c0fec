//! The real components and store on virtual time.

mod backlog;
mod brake;
mod budgets;
mod ceiling;
mod chain;
mod chaos;
mod costs;
mod deadlines;
mod endings;
mod episodes;
mod habits;
mod holds;
mod jobs;
mod launch;
mod ledger;
mod moods;
mod night;
mod proofs;
mod recorded_waits;
mod recovery;
mod runs;
mod stalls;

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use loop_pack_tests::sim::{Asked, SECOND, Sim};
use loop_pack_tests::{Reply, call, say};
use serde_json::{Value, json};

const NUDGE: &str = "(re-prompt ";
const EXHAUSTED: &str = "loop-continuation-chain-exhausted";

/// Asks what the runner and the steering commands ask. Returns the loop as it then is.
fn control(sim: &mut Sim, request: Value) -> Value {
    serde_json::from_str(&sim.send(&format!("/loop {request}"))).unwrap()
}

fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

fn write(content: &str) -> Reply {
    call("write", json!({"path": "notes.txt", "content": content}))
}

fn watch(command: &str) -> Reply {
    call(
        "watch_start",
        json!({"command": command, "deadline_s": 100_000}),
    )
}

fn timer(after_s: u64) -> Reply {
    call(
        "wake_at",
        json!({"after_s": after_s, "reason": "look again"}),
    )
}

fn lane(seconds: u64) -> Reply {
    call("subagent", json!({"task": format!("sleep {seconds}")}))
}

/// Starts a job, and waits this long for it.
fn exec(command: &str, wait_s: u64) -> Reply {
    call("exec", json!({"command": command, "wait_s": wait_s}))
}

/// About the latest job.
fn ask(wait_s: u64) -> Reply {
    call("ask", json!({"wait_s": wait_s}))
}

/// Plays the first replies once and the others over and over, until it is told `result`.
fn until(
    result: &'static str,
    first: Vec<Reply>,
    again: Vec<Reply>,
) -> impl FnMut(&Asked) -> Reply {
    let mut replies = first.into_iter().chain(again.into_iter().cycle());
    let mut has_heard = false;
    move |asked| {
        has_heard |= asked.news.contains(result);
        replies
            .next()
            .filter(|_| !has_heard)
            .unwrap_or(say("DONE: that is all"))
    }
}

/// A program that prints one thing before a time and another from then on.
fn changing(before: &'static str, at_ms: u64, after: &'static str) -> impl Fn(u64) -> String {
    move |now_ms| if now_ms < at_ms { before } else { after }.into()
}

/// The index of each request that was held, and for how many seconds.
fn holds(sim: &Sim) -> Vec<(usize, u64)> {
    let held = sim.requests.iter().filter(|asked| asked.held_ms > 0);
    held.map(|asked| (asked.index, asked.held_ms / SECOND))
        .collect()
}

/// How long after `at_ms` the model was first told this.
#[track_caller]
fn late_ms(sim: &Sim, text: &str, at_ms: u64) -> u64 {
    sim.told(text).first().expect("it is told").at_ms - at_ms
}

/// A different word for each number, since the brake sees through digits.
fn word(number: usize) -> String {
    number
        .to_string()
        .bytes()
        .map(|digit| char::from(digit - b'0' + b'a'))
        .collect()
}

/// Writes a file in the working folder, dated by the virtual clock.
fn write_now(sim: &Sim, name: &str, content: &str) {
    let path = sim.home.work.join(name);
    sim.home.write(&path, content);
    let now = UNIX_EPOCH + Duration::from_millis(sim.wall_ms());
    File::open(path).unwrap().set_modified(now).unwrap();
}
