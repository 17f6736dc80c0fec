//! What Codex and Claude Code share: a process for each event, with JSON on stdin and stdout.
//!
//! `entry` is what the harness starts. It has the current build answer, through `respond`.

pub(super) mod answer;
pub mod entry;
pub(super) mod environment;
pub(super) mod events;
pub(super) mod jobs;
pub(super) mod lanes;
pub(super) mod payload;
pub(super) mod process;
pub(super) mod ticket;
pub(super) mod transcript;
pub(super) mod vigil;
pub(super) mod waiter;

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{claude, codex};
use crate::home::create_private_dir;
use crate::{Harness, Home, Pack};
use answer::Answer;
use payload::Payload;

/// The name of the MCP server in the harness's configuration.
pub const SERVER: &str = "loop_pack";

/// The pack's own name for a tool that the harness calls `name`, if the tool is the pack's.
pub(super) fn pack_tool(name: &str) -> Option<&str> {
    let tool = name.strip_prefix("mcp__")?.strip_prefix(SERVER)?;
    tool.strip_prefix("__")
}

fn respond(home: &Home, harness: Harness, input: &[u8]) -> Result<Answer> {
    let payload = Payload::parse(input)?;
    let pack = Pack::running(home)?;
    match harness {
        Harness::Codex => codex::respond(pack, &codex::in_turns_folder(payload)?),
        _ => claude::respond(pack, &payload),
    }
}

/// Where hooks leave things for one another.
pub(super) fn folder(home: &Home) -> Result<PathBuf> {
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
