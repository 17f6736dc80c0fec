use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result};
use audit::{Change, Cover, Grants, Snapshot};
use host_shim::Home;
use installer::builds::Builds;
use sys::git::Repository;
use sys::progress;

use crate::activity::{exit_code, print_line, print_pretty_json};

#[derive(clap::Args)]
pub struct Args {
    /// Take the baseline now, as `run` does, for an agent that is started some other way
    #[arg(long, conflicts_with = "json")]
    begin: bool,
    /// Print every change as a JSON array
    #[arg(long)]
    json: bool,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    Builds::of(home).require_current()?;
    let repository =
        Repository::around(&env::current_dir()?)?.context("run this in the repository to audit")?;
    if args.begin {
        progress::step("Reading the remotes", || Snapshot::begin(home, &repository))?;
        eprintln!("Later audits of this repository start from now.");
        return Ok(ExitCode::SUCCESS);
    }

    let baseline = Snapshot::baseline(home, &repository)?
        .context("this repository has no baseline: start the agent with `loop-pack run`, or run `loop-pack audit --begin` first")?;
    let grants = Grants::read(home)?;
    let changes = progress::step("Reading the remotes", || {
        let now = baseline.retake(&repository)?;
        let pushes = audit::logged_since(home, &repository, baseline.taken)?;
        audit::compare(&repository, &baseline, &now, &pushes, &grants)
    })?;

    if args.json {
        print_pretty_json(&changes)?;
    } else {
        for change in &changes {
            print_line(&describe(change))?;
        }
    }
    let since = baseline.taken;
    let count = changes.len();
    let uncovered = changes.iter().filter(|it| it.cover.is_none()).count();
    eprintln!(
        "Changes since {since:.0}: {count}. Covered by no logged push or grant: {uncovered}."
    );
    Ok(exit_code(uncovered == 0))
}

fn describe(change: &Change) -> String {
    let cover = match change.cover {
        None => "UNCOVERED",
        Some(Cover::Push) => "pushed",
        Some(Cover::Grant) => "granted",
        Some(Cover::Forge) => "forge",
        Some(Cover::Fetch) => "fetched",
    };
    let ids = change.old.iter().chain(&change.new);
    let ids = ids
        .map(|id| format!("{id:.10}"))
        .collect::<Vec<_>>()
        .join(" -> ");
    let place = &change.place;
    let name = &change.name;
    let kind = change.kind;
    let summary = change.summary.as_deref().unwrap_or_default();
    let line = format!("{cover:<9}  {place} {name}  {kind} {ids}  {summary}");
    line.trim_end().into()
}
