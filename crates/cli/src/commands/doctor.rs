use std::process::ExitCode;

use anyhow::Result;
use host_shim::store::is_passing;
use host_shim::{Home, Store};
use installer::{Finding, Level, doctor};
use sys::progress;

use crate::activity::{exit_code, print_line, print_pretty_json};

#[derive(clap::Args)]
pub struct Args {
    /// Print the findings as a JSON array
    #[arg(long)]
    json: bool,
    /// First replace a damaged store with one that has all that can still be read
    #[arg(long)]
    salvage: bool,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let fault = || Store::open(home).and_then(|store| store.examine()).err();
    if args.salvage && home.state_db().exists() && fault().is_some_and(|fault| !is_passing(&fault))
    {
        let (aside, rows) = Store::salvage(home)?;
        eprintln!(
            "Kept {rows} rows. The damaged store is now {}.",
            aside.display()
        );
    }
    let mut findings = progress::step("Examining the installation", || {
        doctor::examine(home, harnesses::of(home)?)
    })?;
    findings.extend(audit_grants(home));
    findings.extend(restore_points(home));
    if args.json {
        print_pretty_json(&findings)?;
    } else {
        for finding in &findings {
            describe(finding).lines().try_for_each(print_line)?;
        }
    }
    let healthy = findings
        .iter()
        .all(|finding| finding.level != Level::Problem);
    Ok(exit_code(healthy))
}

/// `audit` alone reads them, and only after the run.
fn audit_grants(home: &Home) -> Vec<Finding> {
    const REMEDY: &str = "correct the file; docs/audit.md describes `[[audit.grants]]`";
    let ignored = |(key, _)| {
        let detail = format!("[audit]: unknown key `{key}` is ignored");
        Finding::warning("config", detail, REMEDY)
    };
    match audit::Grants::read(home) {
        Ok(grants) => grants.unknown.into_iter().map(ignored).collect(),
        Err(error) => vec![Finding::of("config", Err(error), REMEDY)],
    }
}

/// Expires them too, since no agent may come to do that.
fn restore_points(home: &Home) -> Option<Finding> {
    let shelf = undo::Shelf::of(home.root());
    let folder = Some(shelf.folder.display()).filter(|_| shelf.folder.exists())?;
    let tidied = shelf
        .tidy()
        .map(|()| format!("{} MiB in {folder}", shelf.bytes() >> 20));
    Some(match shelf.lack_of_room() {
        Some(lack) => Finding::warning(
            "undo",
            format!("no point is made: {lack}"),
            "free some space",
        ),
        None => Finding::of("undo", tidied, &format!("deleting {folder} starts afresh")),
    })
}

fn describe(finding: &Finding) -> String {
    let level = match finding.level {
        Level::Ok => "ok",
        Level::Warning => "warning",
        Level::Problem => "PROBLEM",
    };
    let text = match &finding.remedy {
        Some(remedy) => &format!("{}\nremedy: {remedy}", finding.detail),
        None => &finding.detail,
    };
    let text = text.replace('\n', &format!("\n{:20}", ""));
    format!("{level:<8}{:<12}{text}", finding.check)
}
