//! What opencode's own tools do.

use host_shim::types::{Action, ShellAction, ShellMode, SpawnAction};
use serde_json::Value;

use crate::equivalents::{self, NO_EFFECT, patched_paths};

/// They change no file, and show none.
const WITHOUT_EFFECT: &str =
    "glob invalid lsp plan_exit question skill todowrite webfetch websearch";

/// Arguments have not been validated yet. A call that lacks one is refused by opencode.
pub fn classify(name: &str, input: &Value) -> Action {
    let text = |key: &str| input[key].as_str().map(String::from);
    match name {
        "bash" => Action::Shell(ShellAction {
            command: text("command").unwrap_or_default(),
            mode: ShellMode::Foreground,
            folder: text("workdir").filter(|folder| !folder.is_empty()),
        }),
        "edit" | "write" => Action::Write(Vec::from_iter(text("filePath"))),
        "apply_patch" => Action::Write(patched_paths(&text("patchText").unwrap_or_default())),
        "task" => Action::Spawn(SpawnAction {
            agents: Vec::from_iter(text("subagent_type")),
            models: Vec::new(),
            overrides: Vec::new(),
            unguarded_routes: Vec::new(),
            unfenced: None,
        }),
        _ => Action::Other,
    }
}

pub fn equivalent(name: &str, input: &Value) -> Option<String> {
    match name {
        "read" => equivalents::on_paths("cat", input, &["filePath"]).or(Some(NO_EFFECT.into())),
        "grep" => Some(equivalents::search(input)),
        _ if WITHOUT_EFFECT.split(' ').any(|tool| tool == name) => Some(NO_EFFECT.into()),
        _ => equivalents::of_mcp(name, input),
    }
}
