//! Puts the hooks and the MCP server in a harness's configuration.

pub mod definitions;
mod user_file;

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Arg, ArgAction};
use host_shim::{Home, Identity};
use serde_json::json;

pub use user_file::{UserFile, drop_emptied};

use installer::builds::Rehearsal;
use installer::child;

pub const REINSTALL: &str = "run `loop-pack install`";

pub const UNCONFINED: &str = "unconfined-watchers";

pub fn unconfined_flag() -> Arg {
    let flag = Arg::new(UNCONFINED)
        .long(UNCONFINED)
        .action(ArgAction::SetTrue);
    flag.help("Let watchers run outside the harness's sandbox, or without its approval")
}

/// The program and arguments of the MCP server. It keeps the build that it starts with.
pub fn server_command(home: &Home) -> (String, Vec<String>) {
    let program = home.current().join("bin/loop-pack");
    let arguments = ["mcp", "--home", &home.root().to_string_lossy()].map(String::from);
    (program.to_string_lossy().into(), arguments.into())
}

/// Runs the very command that the harness will, and has it deny a call.
pub fn smoke(rehearsal: &Rehearsal, harness: Identity) -> Result<Vec<String>> {
    let event = json!({
        "hook_event_name": "PreToolUse",
        "session_id": "smoke",
        "cwd": rehearsal.home.root(),
        "tool_name": "Bash",
        "tool_input": {"command": "git push --force"},
    });
    let hook = definitions::guard_command(&rehearsal.home, harness)?;
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!("printf %s \"$0\" | {hook}"),
        &event.to_string(),
    ]);
    let answer = child::run(&mut shell, Duration::from_secs(120))?;
    let has_guard = rehearsal
        .build
        .manifest()?
        .components
        .iter()
        .any(|entry| entry.name == "loop-guard");
    ensure!(
        if has_guard {
            answer.contains("force-push")
        } else {
            !answer.contains("is unavailable")
        },
        rehearsal.in_real_terms(&format!("the hook did not deny a force push: {answer}"))
    );
    Ok(Vec::new())
}
