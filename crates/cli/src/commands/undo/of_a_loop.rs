//! `undo --loop`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use evidence::Kind;
use host_shim::Home;
use loops::find::{Loop, Unnamed};
use sys::progress::{say, warn};

use super::{Args, is_confirmed};
use crate::activity::{exit_code, print_line};

pub fn run(homes: &[Home], id: Option<&str>, args: &Args) -> Result<ExitCode> {
    let found = Loop::find(homes, id, Unnamed::Latest)?;
    let id = found.id();
    let folder = &found.view.folder;
    ensure!(
        !found.view.is_running() && !found.session.is_driven(),
        "loop {id} is still at work: run `loop-pack end {id}` first"
    );
    ensure!(
        std::path::Path::new(folder).is_dir(),
        "its folder, {folder}, is gone: revert its commits with git"
    );
    let record = loops::record::open(&found)?;
    let plan = record.plan_taking_back()?;
    print_line(&format!("Loop {id} in {folder}"))?;
    for (path, kind) in &plan.files {
        let verb = match kind {
            Kind::Added => "remove",
            Kind::Changed => "revert",
            Kind::Deleted => "restore",
        };
        print_line(&format!("  {verb:8} {path}"))?;
    }
    for (path, reason) in &plan.kept {
        print_line(&format!("  leave    {path}: {reason}"))?;
    }
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    let mut kept = plan.kept;
    if plan.files.is_empty() {
        say("Nothing was changed.");
    } else if args.yes || is_confirmed()? {
        let point;
        (point, kept) = record.take_back()?;
        for (path, reason) in &kept {
            warn(format!("{path} was not restored: {reason}"));
        }
        let outcome = if kept.is_empty() {
            "Its files are back."
        } else {
            "The rest is back."
        };
        say(format!(
            "{outcome} `loop-pack undo {point}` in that folder undoes this."
        ));
    } else {
        return Ok(ExitCode::FAILURE);
    }
    let commits = record.work().commits;
    if let Some(first) = commits.first().and_then(|it| it.split(' ').next()) {
        say(format!(
            "Its commits remain, {} in all. If none is pushed and none of yours is among or after them, `git reset {first}^` drops them. \
             Otherwise commit the files as they are now.",
            commits.len()
        ));
    }
    Ok(exit_code(kept.is_empty()))
}
