//! Ties a call that the MCP server receives to the `PreToolUse` that judged it.
//!
//! A harness need not tell the server whose call it is. And a call with no ticket shows that the
//! hooks are off, in which case it is unguarded and no wake would ever come of it.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use host_shim::Home;
use sys::sha256_hex;

use super::folder;
use super::payload::Agent;

/// A call can wait this long for a person's approval.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);

/// `thread` is empty where the harness names none.
pub fn issue(home: &Home, agent: &Agent, thread: &str, call_id: &str) -> Result<()> {
    let path = path(home, thread, call_id)?;
    fs::write(&path, serde_json::to_vec(agent)?)
        .with_context(|| format!("cannot write {}", path.display()))
}

pub fn redeem(home: &Home, thread: &str, call_id: &str) -> Result<Agent> {
    let path = path(home, thread, call_id)?;
    let ticket = fs::read(&path).context(
        "loop-pack's hooks did not see this call, so they are off or not approved. \
         Tell the user to run `loop-pack doctor`",
    )?;
    fs::remove_file(path)?;
    Ok(serde_json::from_slice(&ticket)?)
}

/// A call that the person refused leaves its ticket behind.
pub fn discard_unused(home: &Home) -> Result<()> {
    for ticket in fs::read_dir(folder(home)?)?.flatten() {
        let issued = ticket.metadata().and_then(|found| found.modified());
        if issued.is_ok_and(|issued| issued.elapsed().is_ok_and(|age| age > LIFETIME)) {
            // Another conversation that opens now removes the same files.
            let _ = fs::remove_file(ticket.path());
        }
    }
    Ok(())
}

fn path(home: &Home, thread: &str, call_id: &str) -> Result<PathBuf> {
    let digest = sha256_hex(format!("{thread}/{call_id}").as_bytes());
    Ok(folder(home)?.join(format!("{digest}.v1.json")))
}
