//! What Codex's own tools do.

use anyhow::Result;
use serde_json::Value;

use super::jobs;
use super::rollout::Call;
use crate::equivalents::{self, NO_EFFECT, patched_paths};
use crate::hooks::events::{command_in, spawn};
use host_shim::types::{Action, ShellAction, ShellMode};

/// They change no file, and show none as text. Those of code mode and of jobs reach no hook.
const WITHOUT_EFFECT: &str = "create_goal get_goal update_goal update_plan view_image request_user_input request_user_input_async \
    web_search list_agent_models collaborationfollowup_task collaborationinterrupt_agent collaborationlist_agents \
    collaborationsend_message collaborationwait_agent";

pub fn equivalent(name: &str, input: &Value) -> Option<String> {
    match WITHOUT_EFFECT
        .split_ascii_whitespace()
        .any(|tool| tool == name)
    {
        true => Some(NO_EFFECT.into()),
        false => equivalents::of_mcp(name, input),
    }
}

/// Hooks get a tool's namespace and name with nothing in between.
pub fn classify(name: &str, input: &Value) -> Result<Action> {
    Ok(match name {
        "Bash" => Action::Shell(ShellAction {
            command: command_in(input)?.into(),
            mode: ShellMode::Foreground,
            folder: input["workdir"].as_str().map(String::from),
        }),
        "apply_patch" => Action::Write(patched_paths(command_in(input)?)),
        "clocksleep" => Action::PollingWait,
        _ if name.ends_with("spawn_agent") => {
            let overrides = ["model", "reasoning_effort"];
            Action::Spawn(spawn(input, ("agent_type", "default"), &overrides))
        }
        _ => Action::Other,
    })
}

/// For a call that is found in the transcript, after it ran.
pub fn classify_unhooked(call: &Call) -> Action {
    match (call.name.as_str(), call.arguments["cmd"].as_str()) {
        _ if jobs::question(call).is_some() => Action::PollingWait,
        ("exec_command", Some(command)) => Action::Shell(ShellAction {
            command: command.into(),
            mode: ShellMode::Foreground,
            folder: None,
        }),
        _ => Action::Other,
    }
}
