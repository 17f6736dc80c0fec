//! What Claude Code's own tools do.

use anyhow::Result;
use serde_json::Value;

use crate::hooks::events::{command_in, spawn};
use host_shim::types::{Action, ShellAction, ShellMode, SpawnAction};

/// A batch does not say which of its calls failed, but their results begin like this.
const FAILURES: [&str; 3] = ["<tool_use_error>", "Exit code ", "PreToolUse:"];

pub fn classify(name: &str, input: &Value) -> Result<Action> {
    let shell = |mode| {
        anyhow::Ok(Action::Shell(ShellAction {
            command: command_in(input)?.into(),
            mode,
            folder: None,
        }))
    };
    let write = |field: &str| Action::Write(Vec::from_iter(input[field].as_str().map(Into::into)));
    Ok(match name {
        "Bash" | "PowerShell" if input["run_in_background"] == true => {
            shell(ShellMode::HarnessBackground)?
        }
        "Bash" | "PowerShell" => shell(ShellMode::Foreground)?,
        "Monitor" if !input["command"].is_null() => shell(ShellMode::HarnessBackground)?,
        "Write" | "Edit" | "MultiEdit" => write("file_path"),
        "NotebookEdit" => write("notebook_path"),
        "Agent" | "Task" => Action::Spawn(SpawnAction {
            unfenced: (input["isolation"] == "remote")
                .then(|| "a remote agent runs without this machine's hooks".into()),
            ..spawn(
                input,
                ("subagent_type", "general-purpose"),
                &["model", "effort"],
            )
        }),
        _ => Action::Other,
    })
}

/// A batch also holds the calls that were too malformed to be judged or run.
pub fn classify_ended(name: &str, input: &Value) -> Result<Action> {
    Ok(classify(name, input).unwrap_or(Action::Other))
}

pub fn is_failure(result: &str) -> bool {
    FAILURES.iter().any(|sign| result.starts_with(sign))
}
