use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use host_shim::Home;

use crate::audit::Snapshot;
use crate::builds::Builds;
use crate::git::Repository;
use crate::harness::pi;
use crate::progress;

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

#[derive(clap::Args)]
pub struct Args {
    /// Skip the repository's checks and the audit's baseline
    #[arg(long)]
    plain: bool,
    /// Ask OpenAI for its priority tier
    #[arg(long)]
    fast: bool,
    /// Passed on to pi
    #[arg(
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "PI ARGS"
    )]
    pi_args: Vec<OsString>,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let build = Builds::of(home).require_current()?;
    let manifest = build.verify().context("run `loop-pack rollback`")?.manifest;
    let harness = manifest.harness.name();
    let runtime = manifest.pi.with_context(|| format!("`run` starts pi, and this home is for {harness}: run `loop-pack audit --begin`, then {harness}"))?;
    // pi would start without the guard, and say nothing.
    pi::check_wiring(home, &build).context("run `loop-pack install`")?;
    let mut command = pi::command(home, &runtime.program)?;

    let folder = env::current_dir()?;
    let has_any = |flags: &[&str]| {
        let mut given = args.pi_args.iter();
        given.any(|arg| flags.iter().any(|flag| arg == flag))
    };
    if !args.plain
        && !has_any(&INQUIRING)
        && let Some(repository) = Repository::around(&folder)?
    {
        let resumed = has_any(&RESUMING) && Snapshot::baseline(home, &repository)?.is_some();
        let objections = pi::objections(&repository, &folder, resumed)?;
        if !objections.is_empty() {
            eprintln!(
                "Not starting in {}:",
                progress::printable(&repository.top.to_string_lossy())
            );
            objections
                .iter()
                .for_each(|objection| eprintln!("  - {}", progress::printable(objection)));
            eprintln!("To start anyway, with no audit baseline, pass --plain.");
            return Ok(ExitCode::FAILURE);
        }
        if !resumed {
            progress::step("Reading the remotes", || Snapshot::begin(home, &repository))
                .context("cannot take the audit's baseline; to start without one, pass --plain")?;
        }
    }

    if args.fast {
        command.env("LOOP_PACK_FAST", "1");
    }
    Err(command.args(args.pi_args).exec()).context("cannot start pi")
}
