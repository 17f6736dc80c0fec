use serde_json::Value;

use crate::Identity;
use crate::types::Action;

/// What `serve` does for a harness that the pack knows. Any other classifies its own tools.
pub struct Adapter {
    /// The harness. This adapter is used when `open` gives its name.
    pub identity: Identity,
    /// Reads one of the harness's own tools from its name and arguments.
    pub classify: fn(&str, &Value) -> Action,
    /// Whether a call with this name and these arguments only asks how the lanes stand.
    pub asks_about_lanes: fn(&str, &Value) -> bool,
    /// Its tools that the pack's replace.
    pub replaced_tools: &'static [&'static str],
    /// Its shell cannot be named from outside, so a write fence is put round each command.
    pub fences_each_command: bool,
}
