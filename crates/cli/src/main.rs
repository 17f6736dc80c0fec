//! The `loop-pack` command.

mod activity;
mod added;
mod commands;
mod help;
mod progress;
mod quantities;
mod start_screen;
mod summary;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// Free waiting, a guard and a watchdog for unattended coding agents.
#[derive(Parser)]
#[command(name = "loop-pack", version)]
struct Cli {
    /// The harness's configuration folder [default: its own variable, then its usual folder]
    #[arg(long, global = true, value_name = "DIR")]
    home: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

// Deferred, so that a hook does not build every other command's arguments.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Work on a goal unattended. Exits 0 if it is done, and 1 if not
    Loop(commands::start_loop::Args),
    #[command(flatten)]
    Steer(commands::steer::Command),
    /// List every loop, with its outcome, check and cost
    Loops(commands::list_loops::Args),
    /// Show what a loop changed, committed or not
    Diff(commands::diff::Args),
    /// Follow a loop as it runs. Leaving stops nothing
    Attach(commands::attach::Args),
    /// Put this folder's files back as they were before a tool call, or a loop
    Undo(commands::undo::Args),
    /// List the work that lanes did in worktrees of their own, or finish one
    Lanes(commands::lanes::Args),
    /// Let this project's .loop-pack.toml apply in full, until it changes
    Trust,
    /// Stage, verify and smoke-load a build, then switch to it
    Install(commands::install::Args),
    /// List the installed builds
    Builds(commands::builds::Args),
    /// Switch to the previous build, or to a named one
    Rollback(commands::rollback::Args),
    /// Keep a build from being pruned, and from being replaced while it is current
    Pin(commands::pin::Args),
    /// Undo `pin`
    Unpin(commands::pin::Args),
    /// Delete the builds that are not current, previous, pinned or in use, and expired restore points
    Prune(commands::prune::Args),
    /// Remove the pack from the home
    Uninstall(commands::uninstall::Args),
    /// Check the installation, and give the remedy for each finding
    Doctor(commands::doctor::Args),
    /// Check the repository, take the audit's baseline and start the home's pi
    Run(harnesses::Launch),
    /// Report the changes to remotes that no logged push or grant covers
    Audit(commands::audit::Args),
    /// Give the guard's verdict on a command, without running it
    Check(commands::check::Args),
    /// Write, test, add and remove guard rules of your own
    Rule(commands::rule::Args),
    /// Write, test, add and remove extensions of your own
    Extension(commands::extension::Args),
    /// Show what each conversation is waiting for, and since when
    Status(commands::status::Args),
    /// Show the journal of wakes, blocks, nudges, brakes, incidents and requests
    Log(commands::log::Args),
    /// Stop a watcher or timer, or all those of a conversation, or a lane
    Stop(commands::stop::Args),
    /// Count the requests and tokens in transcripts, by what caused them
    Report(commands::report::Args),
    /// Speak the JSON Lines protocol on stdin and stdout, for a harness
    Serve(commands::serve::Args),
    /// Answer one event of a harness's hooks, given on stdin
    Hook(commands::hook::Args),
    /// Offer the pack's tools as an MCP server on stdin and stdout
    Mcp(commands::mcp::Args),
    /// Print a completion script, as in `eval "$(loop-pack completions bash)"`
    Completions(commands::completions::Args),
    /// Write this binary's build as a release tarball, with its checksum, and as npm packages
    #[command(hide = true)]
    Dist(commands::dist::Args),
    /// Print docs/cli.md
    #[command(hide = true)]
    Manual,
    /// Exercise the build that this binary belongs to
    #[command(hide = true)]
    Smoke(commands::smoke::Args),
    /// Run a loop that has been detached
    #[command(hide = true)]
    Drive,
    /// End a loop's harness if its runner dies
    #[command(hide = true)]
    Keep,
    /// Run a command behind a write fence
    #[command(hide = true)]
    Fence(commands::fence::Args),
    /// Make a restore point, for loop-undo
    #[command(hide = true)]
    TakePoint,
    /// Keep a loop's record, for loop-continuation
    #[command(hide = true)]
    Evidence(commands::evidence::Args),
    /// Commit or park a step of a backlog, for loop-continuation
    #[command(hide = true)]
    Step(commands::step::Args),
    /// Wait for these locks, and hold them until the calling shell ends
    #[command(hide = true)]
    Lock(commands::lock::Args),
    /// Own one watched process until it ends
    #[command(hide = true)]
    Supervise(commands::supervise::Args),
}

fn main() -> ExitCode {
    sys::progress::listen(&terminal::Stderr);
    let matches = help::grouped(Cli::command()).get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    dispatch(cli).unwrap_or_else(|error| {
        eprintln!("error: {}", sys::text::printable(&format!("{error:#}")));
        ExitCode::from(2)
    })
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    let harness = match &cli.command {
        Command::Install(args) => args.harness(),
        Command::Hook(args) => Some(args.harness),
        Command::Loop(args) => args.harness,
        // It needs no home.
        Command::Fence(args) => return commands::fence::run(args),
        _ => None,
    };
    let is_named = cli.home.is_some();
    let home = &harnesses::locate_home(cli.home, harness)?;
    let homes = || {
        Some(harnesses::homes_with_the_pack(home))
            .filter(|all| !is_named && !all.is_empty())
            .unwrap_or(vec![home.clone()])
    };
    match cli.command {
        Command::Loop(args) => commands::start_loop::run(home, &homes(), args),
        Command::Drive => loops::detached::drive(home),
        Command::Keep => loops::keeper::run(home).map(|()| ExitCode::SUCCESS),
        Command::Fence(args) => commands::fence::run(&args),
        Command::Steer(command) => commands::steer::run(&homes(), command),
        Command::Loops(args) => commands::list_loops::run(&homes(), args),
        Command::Diff(args) => commands::diff::run(&homes(), args),
        Command::Attach(args) => commands::attach::run(&homes(), args),
        Command::Evidence(args) => commands::evidence::run(home, args),
        Command::Step(args) => commands::step::run(home, args),
        Command::Undo(args) => commands::undo::run(&homes(), args),
        Command::TakePoint => commands::take_point::run(home),
        Command::Lanes(args) => commands::lanes::run(home, args),
        Command::Lock(args) => commands::lock::run(args),
        Command::Trust => commands::trust::run(&homes()),
        Command::Install(args) => commands::install::run(home, is_named, args),
        Command::Builds(args) => commands::builds::run(home, args),
        Command::Rollback(args) => commands::rollback::run(home, args),
        Command::Pin(args) => commands::pin::run(home, args, true),
        Command::Unpin(args) => commands::pin::run(home, args, false),
        Command::Prune(args) => commands::prune::run(home, args),
        Command::Uninstall(args) => commands::uninstall::run(home, args),
        Command::Doctor(args) => commands::doctor::run(home, args),
        Command::Run(args) => commands::run::run(home, args),
        Command::Audit(args) => commands::audit::run(home, args),
        Command::Check(args) => commands::check::run(home, args),
        Command::Rule(args) => commands::rule::run(home, args),
        Command::Extension(args) => commands::extension::run(home, args),
        Command::Status(args) => commands::status::run(home, &homes(), args),
        Command::Log(args) => commands::log::run(&homes(), args),
        Command::Stop(args) => commands::stop::run(home, args),
        Command::Report(args) => commands::report::run(home, args),
        Command::Serve(args) => commands::serve::run(home, args),
        Command::Hook(args) => commands::hook::run(home, args),
        Command::Mcp(args) => commands::mcp::run(home, args),
        Command::Completions(args) => commands::completions::run(Cli::command(), args),
        Command::Manual => {
            print!("{}", help::manual(Cli::command()));
            Ok(ExitCode::SUCCESS)
        }
        Command::Dist(args) => commands::dist::run(args),
        Command::Smoke(args) => commands::smoke::run(home, args),
        Command::Supervise(args) => commands::supervise::run(home, args),
    }
}
