//! What is particular to pi.

mod ceiling;
mod compactions;
mod guard;
mod lanes;
mod loops;
mod restarts;
mod waiting;

use loop_pack_tests::{Reply, TestHome, call};
use serde_json::json;

pub fn bash(command: &str) -> Reply {
    call("bash", json!({"command": command}))
}

/// Starts a watcher that runs `then` once the gate is opened.
fn watch(gate: &str, then: &str) -> Reply {
    call(
        "watch_start",
        json!({"command": format!("{}; {then}", TestHome::gate(gate)), "label": gate}),
    )
}

#[track_caller]
fn assert_denied(result: &str, reason: &str) {
    let is_denial = result.starts_with("loop-guard");
    assert!(is_denial && result.contains(reason), "{result}");
}
