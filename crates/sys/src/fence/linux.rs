//! The fence as Landlock rules.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    path_beneath_rules,
};

use super::Fence;

/// The first that can stop a truncation. It came with Linux 6.2.
const NEEDED: ABI = ABI::V3;

/// Confines this process, so that whatever it starts is confined.
pub fn confined(fence: &Fence, program: &OsStr) -> Result<Command> {
    let writes = AccessFs::from_write(NEEDED);
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writes)
        .and_then(Ruleset::create)
        .ok()
        .context("this kernel has no Landlock, or an old one: it takes Linux 6.2 or later")?;
    ruleset
        .add_rules(path_beneath_rules(&fence.writable, writes))?
        .add_rules(path_beneath_rules(devices(), AccessFs::WriteFile))?
        .restrict_self()
        .context("Landlock refused the rules")?;
    Ok(Command::new(program))
}

/// Such as `/dev/null`, terminals and GPUs. Disks are not among them.
fn devices() -> Vec<PathBuf> {
    let listing = fs::read_dir("/dev").into_iter().flatten().flatten();
    listing
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_char_device()))
        .map(|entry| entry.path())
        .chain(["/dev/pts".into(), "/dev/dri".into()])
        .collect()
}
