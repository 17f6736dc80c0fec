//! The real components and store on virtual time.

mod brake;
mod budgets;
mod ceiling;
mod chain;
mod chaos;
mod endings;
mod launch;
mod ledger;
mod moods;
mod night;
mod recovery;

use std::fs::File;
use std::time::{Duration, UNIX_EPOCH};

use loop_pack_tests::sim::Sim;
use loop_pack_tests::{Reply, call};
use serde_json::json;

const NUDGE: &str = "(re-prompt ";
const EXHAUSTED: &str = "loop-continuation-chain-exhausted";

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
