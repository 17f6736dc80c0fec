//! Runs supervised commands with the rights of Codex's own shell. MCP servers have the user's.

use anyhow::{Context, Result};
use serde_json::Value;

use super::host;
use crate::Home;

/// A server that declares this capability gets the sandbox's state, under this key, in each call.
pub const STATE: &str = "codex/sandbox-state";

/// The arguments that come before a command, for [`crate::Session::set_shell`].
pub fn shell(home: &Home, state: Option<&Value>) -> Result<Vec<String>> {
    let mut state = state.and_then(Value::as_object).cloned().context(
        "this Codex does not say what its sandbox allows, and a command may not have more rights \
         than its shell. The user can update Codex, or install loop-pack with --unconfined-watchers",
    )?;
    // That is a link which goes when Codex exits, and a watcher outlives it.
    state.insert("codexLinuxSandboxExe".into(), Value::Null);
    let codex = host()?.program;
    let arguments = [
        "env",
        &format!("CODEX_HOME={}", home.root().display()),
        &codex.to_string_lossy(),
        "sandbox",
        "--sandbox-state-json",
        &Value::Object(state).to_string(),
        "--",
        "bash",
        "-c",
    ];
    Ok(arguments.map(String::from).into())
}
