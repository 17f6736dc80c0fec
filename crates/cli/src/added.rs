//! What `rule` and `extension` share.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use authoring::Sample;
use authoring::report::{Outcome, Report};
use host_shim::{ComponentKind, Home};
use installer::builds::{Added, Builds, Draft, noun};
use installer::{TrialHome, deploy};
use serde_json::Value;
use sys::progress::say;
use sys::text::{listed, printable};

use crate::activity::{exit_code, print_json, print_line};

pub fn start_project(noun: &str, dir: &Path, name: Option<String>, sample: Sample) -> Result<()> {
    let (name, code) = authoring::write_project(dir, name, sample)?;
    let dir = printable(&dir.to_string_lossy());
    let dir = shlex::try_quote(&dir)?;
    eprintln!("Wrote the {noun} {name} in {dir}. Edit {code} and cases.jsonl there, then run:");
    eprintln!("  loop-pack {noun} test {dir}\n  loop-pack {noun} add {dir}");
    Ok(())
}

pub fn trial(home: &Home) -> Result<TrialHome<'_>> {
    TrialHome::prepare(home, harnesses::of(home)?.identity())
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

/// Says how the cases went, and returns whether that lets it be added.
pub fn passes(kind: ComponentKind, report: &Report<impl Outcome>) -> bool {
    say(report.lines().join("\n"));
    if report.failed > 0 {
        let noun = noun(kind);
        let name = &report.name;
        eprintln!("The {noun} {name} was not added, because it fails its cases.");
    }
    report.failed == 0
}

/// Those in the current build.
fn all(home: &Home, kind: ComponentKind) -> Result<Vec<Added>> {
    let manifest = Builds::of(home).require_current()?.manifest()?;
    Ok(Added::of_kind(kind, &manifest))
}

/// `describe` gives what follows one's name on its line, and its JSON.
pub fn list(
    home: &Home,
    kind: ComponentKind,
    as_json: bool,
    describe: impl Fn(&Added) -> Result<(String, Value)>,
) -> Result<()> {
    let all = all(home, kind)?;
    let noun = noun(kind);
    if as_json {
        let listing = all.iter().map(|added| Ok(describe(added)?.1));
        return print_json(&listing.collect::<Result<Value>>()?);
    }
    let Some(width) = all.iter().map(|added| added.entry.name.len()).max() else {
        eprintln!("You have added no {noun}s. `loop-pack {noun} new DIR` starts one.");
        return Ok(());
    };
    for added in &all {
        let (text, _) = describe(added)?;
        print_line(&format!("{:width$}  {text}", added.entry.name))?;
    }
    Ok(())
}

/// Switches to a build with the change, of which `result` says what it has.
pub fn switch(
    home: &Home,
    result: &str,
    change: impl FnOnce(&mut Draft) -> Result<()>,
) -> Result<()> {
    let before = Builds::of(home).require_current()?;
    let harness = harnesses::of(home)?;
    let build = deploy::change_added(home, harness, change)?;
    if build == before {
        eprintln!("Build {build} already {result}.");
    } else {
        eprintln!("Build {build} is now current, and {result}.");
        eprintln!(
            "{} `loop-pack rollback` undoes this.",
            harness.takes_effect()
        );
    }
    println!("{build}");
    Ok(())
}

/// `hint` follows the complaint about a name that the user has not added.
pub fn remove(home: &Home, kind: ComponentKind, name: &str, hint: &str) -> Result<()> {
    let noun = noun(kind);
    let all = all(home, kind)?;
    let names = listed(all.iter().map(|added| added.entry.name.as_str()));
    switch(home, &format!("does not have the {noun} {name}"), |draft| {
        ensure!(
            draft.remove(kind, name),
            "you have added no {noun} named `{name}`; yours are: {names}{hint}"
        );
        Ok(())
    })
}
