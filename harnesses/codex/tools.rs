//! What Codex's own tools do.

use anyhow::Result;
use host_shim::types::Action;
use serde_json::Value;

use super::jobs;
use super::rollout::Call;
use crate::actions::foreground;
use crate::equivalents::{self, patched_paths};
use crate::hooks::events::{command_in, spawn};

/// They change no file, and show none as text. Those of code mode and of jobs reach no hook.
const WITHOUT_EFFECT: &str = "create_goal get_goal update_goal update_plan view_image request_user_input request_user_input_async \
    web_search list_agent_models collaborationfollowup_task collaborationinterrupt_agent collaborationlist_agents \
    collaborationsend_message collaborationwait_agent";

pub fn equivalent(name: &str, input: &Value) -> Option<String> {
    equivalents::of_other(name, input, WITHOUT_EFFECT)
}

/// Hooks get a tool's namespace and name with nothing in between.
pub fn classify(name: &str, input: &Value) -> Result<Action> {
    Ok(match name {
        "Bash" => foreground(command_in(input)?, input["workdir"].as_str()),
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
        ("exec_command", Some(command)) => foreground(command, None),
        _ => Action::Other,
    }
}
