//! What opencode's own tools do.

use host_shim::types::{Action, SpawnAction};
use serde_json::Value;

use crate::actions::{BARE_SPAWN, foreground};
use crate::equivalents::{self, NO_EFFECT, patched_paths};

/// They change no file, and show none.
const WITHOUT_EFFECT: &str =
    "glob invalid lsp plan_exit question skill todowrite webfetch websearch";

/// Arguments have not been validated yet. A call that lacks one is refused by opencode.
pub fn classify(name: &str, input: &Value) -> Action {
    let text = |key: &str| input[key].as_str();
    let list = |key| Vec::from_iter(text(key).map(String::from));
    match name {
        "bash" => foreground(
            text("command").unwrap_or_default(),
            text("workdir").filter(|folder| !folder.is_empty()),
        ),
        "edit" | "write" => Action::Write(list("filePath")),
        "apply_patch" => Action::Write(patched_paths(text("patchText").unwrap_or_default())),
        "task" => Action::Spawn(SpawnAction {
            agents: list("subagent_type"),
            ..BARE_SPAWN
        }),
        _ => Action::Other,
    }
}

pub fn equivalent(name: &str, input: &Value) -> Option<String> {
    match name {
        "read" => equivalents::on_paths("cat", input, &["filePath"]).or(Some(NO_EFFECT.into())),
        "grep" => Some(equivalents::search(input)),
        _ => equivalents::of_other(name, input, WITHOUT_EFFECT),
    }
}
