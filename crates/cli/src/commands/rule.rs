use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use authoring::rule_cases::{Cases, Report};
use authoring::{Language, Sample};
use host_shim::{ComponentKind, Home};
use installer::TrialHome;
use installer::builds::{Added, Builds};
use serde_json::json;
use sys::{files, progress};

use crate::activity::print_line;
use crate::added;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write a project with a working rule, its cases and the SDK
    New {
        /// A new or empty folder
        dir: PathBuf,
        /// The rule's name [default: after the folder]
        #[arg(long)]
        name: Option<String>,
        /// What the rule is written in
        #[arg(long, value_enum, default_value_t)]
        language: Language,
    },
    /// Build a rule, and run its cases through the guard
    Test {
        #[command(flatten)]
        source: Source,
        /// Print every case's outcome as JSON
        #[arg(long)]
        json: bool,
    },
    /// Test a rule, then switch to a new build that has it. It replaces a rule of the same name
    Add(Source),
    /// Test a rule, then put it in this repository and pin it in .loop-pack.toml, for everyone who has a clone
    Share(Source),
    /// List your rules in the current build
    List {
        /// Print an array of {name, mode, sha256}
        #[arg(long)]
        json: bool,
    },
    /// Switch to a new build without the rule
    Remove {
        /// As `rule list` shows it
        name: String,
    },
}

#[derive(clap::Args)]
struct Source {
    /// A rule's project, or a rule that is already built
    #[arg(value_name = "DIR|FILE.wasm")]
    path: PathBuf,
    /// {command, role?, verdict, settings?} lines [default: DIR/cases.jsonl]
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    match args.action {
        Action::New {
            dir,
            name,
            language,
        } => added::start_project("rule", &dir, name, Sample::rule(language))?,
        Action::Test { source, json } => return test(home, &source, json),
        Action::Add(source) => return add(home, &source),
        Action::Share(source) => return share(home, &source),
        Action::List { json } => list(home, json)?,
        Action::Remove { name } => {
            let hint = ". A built-in rule is turned off under [loop-guard.rules] in config.toml";
            added::remove(home, ComponentKind::Rule, &name, hint)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Builds the rule and runs its cases. Returns the component too.
fn examine(trial: &mut TrialHome, source: &Source) -> Result<(Report, Vec<u8>)> {
    let Source { path, cases } = source;
    let refusal = || format!("cannot use {} as a rule", path.display());
    let component = authoring::component_of(path).with_context(refusal)?;
    if let Some(kept) = authoring::kept_builds(path).filter(|kept| kept.is_dir()) {
        trial.compile_in(&kept.join("native"))?;
    }
    let cases = match cases {
        Some(file) => Cases::read(file)?,
        None if path.is_dir() => Cases::read(&path.join("cases.jsonl"))?,
        None => Cases::default(),
    };
    let report = progress::step("Loading the rule and running its cases", || {
        let name = trial.add_rule(&component)?;
        cases.run(trial, &name)
    });
    let report = report.with_context(refusal)?;
    report.doubts().iter().for_each(progress::warn);
    Ok((report, component))
}

fn test(home: &Home, source: &Source, as_json: bool) -> Result<ExitCode> {
    let (report, _) = examine(&mut added::trial(home)?, source)?;
    added::show(&report, as_json)
}

fn add(home: &Home, source: &Source) -> Result<ExitCode> {
    Builds::of(home).require_current()?;
    let mut trial = added::trial(home)?;
    let (report, component) = examine(&mut trial, source)?;
    if !added::passes(ComponentKind::Rule, &report) {
        return Ok(ExitCode::FAILURE);
    }
    let name = &report.name;
    let result = format!("has the rule {name}, in mode {}", mode_of(home, name)?);
    added::switch(home, &result, |draft| {
        draft.set_rule(name, component)?;
        trial.keep_compiled()
    })?;
    Ok(ExitCode::SUCCESS)
}

fn share(home: &Home, source: &Source) -> Result<ExitCode> {
    let mut trial = added::trial(home)?;
    let (report, component) = examine(&mut trial, source)?;
    if !added::passes(ComponentKind::Rule, &report) {
        return Ok(ExitCode::FAILURE);
    }
    let folder = std::env::current_dir().context("no working folder")?;
    let written = authoring::share(&folder, &report.name, &component)?;
    if harnesses::judging::has_own_guard(home)? {
        trial.keep_compiled()?;
    }
    progress::say(format!(
        "The rule {} now applies in this project. Commit these files:",
        report.name
    ));
    for file in written {
        print_line(
            &file
                .strip_prefix(&folder)
                .unwrap_or(&file)
                .to_string_lossy(),
        )?;
    }
    progress::say("Its reasons reach the model once you have run `loop-pack trust`.");
    Ok(ExitCode::SUCCESS)
}

fn list(home: &Home, as_json: bool) -> Result<()> {
    let describe = |Added { entry, digest }: &Added| {
        let mode = mode_of(home, &entry.name)?;
        let json = json!({"name": entry.name, "mode": mode, "sha256": digest});
        Ok((format!("{mode:4}  {digest:.12}"), json))
    };
    added::list(home, ComponentKind::Rule, as_json, describe)
}

fn mode_of(home: &Home, name: &str) -> Result<String> {
    let path = home.config_file();
    let config = files::read_text(&path)?.unwrap_or_default();
    let config: toml::Table = config
        .parse()
        .with_context(|| format!("{} is not valid TOML", path.display()))?;
    let guard = config.get("loop-guard");
    let Some(mode) = guard.and_then(|guard| guard.get("rules")?.get(name)) else {
        return Ok("deny".into());
    };
    match mode.as_str() {
        Some(mode @ ("deny" | "ask" | "log" | "off")) => Ok(mode.into()),
        _ => bail!(
            "{}, [loop-guard.rules]: `{name}` is {mode}; make it \"deny\", \"ask\", \"log\" or \"off\"",
            path.display()
        ),
    }
}
