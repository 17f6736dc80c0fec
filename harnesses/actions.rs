//! What the harnesses' own tools are read as.

use host_shim::types::{Action, ShellAction, ShellMode, SpawnAction};

/// To be filled in with what a call says.
pub const BARE_SPAWN: SpawnAction = SpawnAction {
    agents: Vec::new(),
    models: Vec::new(),
    overrides: Vec::new(),
    unguarded_routes: Vec::new(),
    unfenced: None,
};

/// A command that the call waits for.
pub fn foreground(command: &str, folder: Option<&str>) -> Action {
    Action::Shell(ShellAction {
        command: command.into(),
        mode: ShellMode::Foreground,
        folder: folder.map(String::from),
    })
}
