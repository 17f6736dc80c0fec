//! An extension's cases: conversations as data, each step with what it should bring about.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use installer::TrialHome;
use installer::judge::Role;
use serde::{Deserialize, Serialize};

use crate::playing::{Action, Player};
use crate::{Lines, report};

const EXAMPLE: &str = r#"{"steps": [{"call": "remind", "arguments": {"minutes": 5}}, {"wait": "5m", "expect": "Reminder"}]}"#;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    #[serde(default)]
    name: String,
    #[serde(default)]
    role: Role,
    /// The extension's table in config.toml.
    settings: Option<toml::Table>,
    /// What each probe prints, by its words.
    #[serde(default)]
    probes: BTreeMap<String, String>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    /// Part of what the step brings about. If empty, it must bring about nothing.
    expect: Option<String>,
    #[serde(flatten)]
    action: Action,
}

/// How an extension did in all its cases.
pub type Report = report::Report<Outcome>;

/// How one of an extension's cases went.
#[derive(Serialize)]
pub struct Outcome {
    line: usize,
    name: String,
    /// Why the case failed.
    failure: Option<String>,
}

/// The user's config.toml plays no part, so a case has the same outcome in every home.
pub fn run(trial: &TrialHome, name: &str, file: Option<&Path>) -> Result<Report> {
    let cases = file.map(|file| Lines::open(file, EXAMPLE)?.cases::<Case>());
    let (file, by_line) = cases.transpose()?.unwrap_or_default();
    let mut outcomes = Vec::new();
    for (line, case) in by_line {
        let config = toml::to_string(&BTreeMap::from([(name, &case.settings)]))?;
        let failure = play(trial, &config, line, &case)
            .err()
            .map(|error| trial.unplaced(&format!("{error:#}")));
        outcomes.push(Outcome {
            line,
            name: case.name,
            failure,
        });
    }
    Ok(Report::new(name, file, outcomes))
}

fn play(trial: &TrialHome, config: &str, line: usize, case: &Case) -> Result<()> {
    let load = || trial.pack(config);
    let id = format!("case-{line}");
    let role = case.role.into();
    let mut player = Player::begin(&load, id, role, case.probes.clone())?;
    anyhow::ensure!(
        case.steps.iter().any(|step| step.expect.is_some()),
        "no step has an `expect`, so it checks nothing"
    );
    for (number, step) in (1..).zip(&case.steps) {
        let told = player
            .play(&step.action)
            .map_err(|error| error.context(format!("step {number}")))?;
        match step.expect.as_deref() {
            Some("") if !told.is_empty() => {
                anyhow::bail!("step {number}: expected nothing, but got {told:?}")
            }
            Some(part) if !told.contains(part) => {
                anyhow::bail!("step {number}: expected {part:?}, but got {told:?}")
            }
            _ => {}
        }
    }
    Ok(())
}

impl report::Outcome for Outcome {
    fn heading(&self) -> (usize, String) {
        (self.line, self.name.clone())
    }

    fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}
