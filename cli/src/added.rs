//! What `rule` and `extension` share.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use host_shim::{ComponentKind, Home};
use installer::builds::{Added, Builds, Draft};
use installer::deploy;
use installer::progress::printable;
use installer::projects::report::{Outcome, Report};
use installer::projects::{self, Sample};

use crate::activity::{exit_code, print_json, print_line};

pub fn start_project(noun: &str, dir: &Path, name: Option<String>, sample: Sample) -> Result<()> {
    let (name, code) = projects::write_project(dir, name, sample)?;
    let dir = printable(&dir.to_string_lossy());
    let dir = shlex::try_quote(&dir)?;
    eprintln!("Wrote the {noun} {name} in {dir}. Edit {code} and cases.jsonl there, then run:");
    eprintln!("  loop-pack {noun} test {dir}\n  loop-pack {noun} add {dir}");
    Ok(())
}

pub fn show(report: &Report<impl Outcome>, as_json: bool) -> Result<ExitCode> {
    if as_json {
        print_json(report)?;
    } else {
        for line in report.lines() {
            print_line(&line)?;
        }
    }
    Ok(exit_code(report.failed == 0))
}

/// Those in the current build.
pub fn all(home: &Home, kind: ComponentKind) -> Result<Vec<Added>> {
    let mut all = Added::all_in(&Builds::of(home).require_current()?.manifest()?);
    all.retain(|added| added.entry.kind == kind);
    Ok(all)
}

/// Switches to a build with the change, of which `result` says what it has.
pub fn switch(
    home: &Home,
    result: &str,
    change: impl FnOnce(&mut Draft) -> Result<()>,
) -> Result<()> {
    let (before, harness) = (Builds::of(home).require_current()?, harnesses::of(home)?);
    let build = deploy::change_added(home, harness, change)?;
    if build == before {
        eprintln!("Build {} already {result}.", build.id);
    } else {
        eprintln!("Build {} is now current, and {result}.", build.id);
        eprintln!(
            "{} `loop-pack rollback` undoes this.",
            harness.takes_effect()
        );
    }
    println!("{}", build.id);
    Ok(())
}

/// `hint` follows the complaint about a name that the user has not added.
pub fn remove(
    home: &Home,
    (kind, noun): (ComponentKind, &str),
    name: &str,
    hint: &str,
) -> Result<()> {
    let names = Vec::from_iter(all(home, kind)?.into_iter().map(|added| added.entry.name));
    let names = if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    };
    switch(home, &format!("does not have the {noun} {name}"), |draft| {
        ensure!(
            draft.remove(kind, name),
            "you have added no {noun} named `{name}`; yours are: {names}{hint}"
        );
        Ok(())
    })
}
