//! `loop-pack run`: checks the repository, and becomes pi.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use audit::Snapshot;
use host_shim::Home;
use installer::builds::Build;
use sys::git::Repository;
use sys::progress;

use super::{driver, preflight, runtime, wiring};
use crate::{Launch, REINSTALL};

/// The arguments with which pi takes up an earlier conversation.
const RESUMING: [&str; 6] = [
    "-c",
    "--continue",
    "-r",
    "--resume",
    "--session",
    "--session-id",
];

/// With these pi prints something and exits, so the last run's baseline must stay.
const INQUIRING: [&str; 6] = [
    "-h",
    "--help",
    "-v",
    "--version",
    "--list-models",
    "--export",
];

pub fn run(home: &Home, build: &Build, args: Launch) -> Result<ExitCode> {
    let pi = runtime::PiRuntime::of(&build.manifest()?)?;
    // pi would start without the guard, and say nothing.
    wiring::check_wiring(home, build).context(REINSTALL)?;
    let mut command = runtime::command(home, &pi.program)?;

    let folder = env::current_dir()?;
    let has_any = |flags: &[&str]| {
        let mut given = args.arguments.iter();
        given.any(|arg| flags.iter().any(|flag| arg == flag))
    };
    if !args.plain
        && !has_any(&INQUIRING)
        && let Some(repository) = Repository::around(&folder)?
    {
        let resumed = has_any(&RESUMING) && Snapshot::baseline(home, &repository)?.is_some();
        let objections = preflight::objections(&repository, &folder, resumed)?;
        if !objections.is_empty() {
            progress::say(format!("Not starting in {}:", repository.top.display()));
            objections
                .iter()
                .for_each(|objection| progress::say(format!("  - {objection}")));
            progress::say("To start anyway, with no audit baseline, pass --plain.");
            return Ok(ExitCode::FAILURE);
        }
        if !resumed {
            progress::step("Reading the remotes", || Snapshot::begin(home, &repository))
                .context("cannot take the audit's baseline; to start without one, pass --plain")?;
        }
    }

    // A person is there to read it, and may have named the pack with `-e`.
    if has_any(&driver::SKIPPING_PACK) {
        progress::warn("without extensions pi does not load loop-pack, and nothing is guarded");
    }
    if args.fast {
        command.env("LOOP_PACK_FAST", "1");
    }
    Err(command.args(args.arguments).exec()).context("cannot start pi")
}
