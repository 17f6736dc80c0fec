//! What Claude Code's own tools do.

use anyhow::Result;
use host_shim::types::{Action, ShellAction, ShellMode, SpawnAction};
use serde_json::Value;

use crate::equivalents::{self, NO_EFFECT};
use crate::hooks::events::{command_in, spawn};

/// A batch does not say which of its calls failed, but their results begin like this.
const FAILURES: [&str; 7] = [
    "<tool_use_error>",
    "Exit code ",
    "PreToolUse:",
    "Permission to use ",
    "Permission for this ",
    "Claude requested permissions ",
    UNAPPROVED,
];
/// How the runner's answer to a question begins.
pub const UNAPPROVED: &str = "Nobody is there to approve this.";
const REMOTE: &str = "a remote agent runs without this machine's hooks";

/// They change no file of the project's, and show none.
const WITHOUT_EFFECT: &str = "AskUserQuestion DeferredToolPlaceholder ListAgents CronCreate CronDelete CronList EnterPlanMode ExitPlanMode Glob LSP \
    ListMcpResourcesTool Monitor PushNotification ReadMcpResourceTool ReadNotifications RemoteTrigger ReportFindings \
    ScheduleWakeup SendMessage TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch WebFetch WebSearch";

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
            unfenced: (input["isolation"] == "remote").then(|| REMOTE.into()),
            ..spawn(
                input,
                ("subagent_type", "general-purpose"),
                &["model", "effort"],
            )
        }),
        "Workflow" => Action::Spawn(SpawnAction {
            unguarded_routes: vec![name.into()],
            ..spawn(input, ("name", "workflow"), &[])
        }),
        "RemoteTrigger"
            if !input["action"]
                .as_str()
                .is_some_and(|verb| verb.starts_with("list") || verb.starts_with("get")) =>
        {
            Action::Spawn(SpawnAction {
                unfenced: Some(REMOTE.into()),
                ..spawn(input, ("trigger_id", "remote"), &[])
            })
        }
        _ => Action::Other,
    })
}

pub fn equivalent(name: &str, input: &Value) -> Option<String> {
    match name {
        "Read" => equivalents::on_paths("cat", input, &["file_path"]),
        "Grep" if input["output_mode"] == "content" => Some(equivalents::search(input)),
        "Grep" => Some(NO_EFFECT.into()),
        "ExitWorktree" if input["action"] == "remove" && input["discard_changes"] == true => {
            Some("git reset --hard".into())
        }
        "EnterWorktree" | "ExitWorktree" => Some("git worktree".into()),
        // A skill's text can hold commands, which run as it is loaded.
        "Skill" => Some("sh SKILL.md".into()),
        _ => equivalents::of_other(name, input, WITHOUT_EFFECT),
    }
}

/// A batch also holds the calls that were too malformed to be judged or run.
pub fn classify_ended(name: &str, input: &Value) -> Result<Action> {
    Ok(classify(name, input).unwrap_or(Action::Other))
}

pub fn is_failure(result: &str) -> bool {
    FAILURES.iter().any(|sign| result.starts_with(sign))
}
