//! The pack in the real Codex and Claude Code.

/// Makes a test for each harness out of each function that takes one.
macro_rules! on_both {
    ($($scenario:ident),* $(,)?) => {
        mod in_codex {
            $(#[test] fn $scenario() { super::$scenario(super::Harness::Codex) })*
        }
        mod in_claude_code {
            $(#[test] fn $scenario() { super::$scenario(super::Harness::Claude) })*
        }
    };
}

mod claude_code;
mod claude_goals;
mod codex;
mod entry;
mod goals;
mod guard;
mod install;
mod rules;
mod waiting;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use loop_pack_tests::any::Harness;
use loop_pack_tests::{Reply, Request, TestHome, say, succeed};
use serde_json::Value;

/// The reply for this turn of a conversation, and "waiting" after the last.
pub fn at_turn(request: &Request, replies: &[Reply]) -> Reply {
    let reply = replies.get(request.turn());
    reply.cloned().unwrap_or(say("waiting"))
}

fn incident_classes(home: &TestHome) -> Vec<String> {
    let class = |incident: &Value| incident["class"].as_str().expect("a class").to_owned();
    home.incidents().iter().map(class).collect()
}

/// Whether a hook or a waker listens for the conversation's wakes.
fn has_waiter(home: &TestHome) -> bool {
    let bells = home.dir.join("loop-pack/bells/conversations");
    fs::read_dir(bells).is_ok_and(|mut bells| bells.next().is_some())
}

#[track_caller]
fn await_waiter(home: &TestHome) {
    loop_pack_tests::wait_until("a waiter", || has_waiter(home));
}

/// As a new file, since the old one may still be running.
fn break_binary(home: &TestHome, script: &str) {
    let binary = home.dir.join("loop-pack/current/bin/loop-pack");
    fs::remove_file(&binary).unwrap();
    fs::write(&binary, script).unwrap();
    fs::set_permissions(binary, Permissions::from_mode(0o755)).unwrap();
}

pub fn stdout_of(home: &TestHome, args: &[&str]) -> String {
    succeed(&mut home.loop_pack(args))
}
