//! For harnesses that load the pack as command hooks and an MCP server: a process for each event,
//! with JSON on stdin and stdout. Nothing here knows which harness it serves.
//!
//! `entry` is what the harness starts. It has the current build answer, through [`Hooked`].

pub(crate) mod answer;
pub(crate) mod busy;
pub mod entry;
pub(crate) mod environment;
pub mod events;
mod hooked;
pub(crate) mod jobs;
pub mod lanes;
pub mod mcp;
pub mod notes;
pub mod payload;
pub mod process;
pub(crate) mod sleeper;
pub(crate) mod ticket;
pub(crate) mod transcript;
pub mod waiter;
pub(crate) mod wiring;

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
pub use hooked::Hooked;
use host_shim::{Home, create_private_dir};

/// The name of the MCP server in the harness's configuration.
pub const SERVER: &str = "loop_pack";

/// The pack's own name for a tool that the harness calls `name`, if the tool is the pack's.
pub fn pack_tool(name: &str) -> Option<&str> {
    let tool = name.strip_prefix("mcp__")?.strip_prefix(SERVER)?;
    tool.strip_prefix("__")
}

/// Where hooks leave things for one another.
pub fn folder(home: &Home) -> Result<PathBuf> {
    let folder = home.pack_dir().join("hooks");
    create_private_dir(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Ok(folder)
}

/// Makes several steps on the store one step to every other hook, while the file is open.
fn exclusively(home: &Home) -> Result<File> {
    let lock = File::open(folder(home)?)?;
    lock.lock()?;
    Ok(lock)
}
