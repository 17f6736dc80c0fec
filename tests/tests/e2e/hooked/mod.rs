//! What only the harnesses that load the pack through hooks share: Codex and Claude Code.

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

mod broken_build;
mod entry;
mod install;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use loop_pack_tests::any::Harness;
use loop_pack_tests::{Reply, Request, TestHome, say, succeed};

/// The reply for this turn of a conversation, and "waiting" after the last.
pub fn at_turn(request: &Request, replies: &[Reply]) -> Reply {
    let reply = replies.get(request.turn());
    reply.cloned().unwrap_or(say("waiting"))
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
