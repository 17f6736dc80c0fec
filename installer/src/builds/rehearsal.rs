//! A throwaway home in which a build is the current one, to try it without touching the real home.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use host_shim::Home;
use serde::{Deserialize, Serialize};
use sys::{child, files};

use super::{Build, Draft};

/// The first load compiles every component, and a rule written in Python takes 15 s unloaded.
const SMOKE_LIMIT: Duration = Duration::from_secs(600);

/// The rule by which the smoke load shows that the guard can deny.
const SMOKE_RULE: &str = "force-push";

/// What `loop-pack smoke` prints. An installer reads it from binaries of other versions, so it only grows.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// The names of the tools that the build offers to a root.
    pub root_tools: Vec<String>,
    /// The names of the tools that it offers to a lane.
    pub lane_tools: Vec<String>,
    /// What it saw the build do.
    pub shown: Vec<String>,
    /// What it found wrong with the settings, short of refusing them.
    pub warnings: Vec<String>,
}

/// A throwaway home in which the build under trial is the current one.
pub struct Rehearsal<'a> {
    /// The home that the build is meant for.
    pub real: &'a Home,
    /// Has the user's config and the build's binary in `bin/`, and no wiring.
    pub home: Home,
    /// The build under trial, as it was written into the throwaway home.
    pub build: Build,
}

impl<'a> Rehearsal<'a> {
    /// Sets the draft up in `folder`, which the caller deletes.
    pub fn prepare(real: &'a Home, draft: &Draft, folder: &Path) -> Result<Self> {
        let home = Home::new(folder);
        let build = draft.write(&home.builds())?;
        symlink(Path::new("builds").join(&build.id), home.current())?;
        fs::create_dir(home.bin())?;
        symlink(build.binary(), home.bin().join("loop-pack"))?;
        // What is compiled here is what agents will load.
        fs::create_dir_all(real.cache())?;
        symlink(real.cache(), home.cache())?;
        if let Some(config) = files::read_text(&real.config_file())? {
            fs::write(home.config_file(), for_rehearsal(config))?;
        }
        Ok(Self { real, home, build })
    }

    /// Has the build's own binary compile and check its components, and exercise them.
    pub fn exercise(&self) -> Result<Offer> {
        let mut smoke = Command::new(self.build.binary());
        smoke.arg("smoke").arg("--home").arg(self.home.root());
        let output = child::run(&mut smoke, SMOKE_LIMIT).map_err(|error| {
            // If it got as far as its own message, its exit status adds nothing.
            let report = format!("{error:#}");
            let own = report.split_once("\nerror: ").map(|(_, message)| message);
            self.in_real_terms(&own.unwrap_or(&report))
        })?;
        let mut offer: Offer =
            serde_json::from_str(&output).context("bin/loop-pack gave no smoke report")?;
        for warning in &mut offer.warnings {
            *warning = self.in_real_terms(warning).to_string();
        }
        Ok(offer)
    }

    /// A message about this home, with the paths that the user knows.
    pub fn in_real_terms(&self, message: &impl std::fmt::Display) -> anyhow::Error {
        let [here, real] = [&self.home, self.real].map(|home| home.to_string());
        anyhow::Error::msg(format!("{message:#}").replace(&here, &real))
    }
}

/// The user may have turned the smoke load's rule off, and their guard scripts expect to run in a
/// project. Text that does not parse is left alone, so that the complaint has its line numbers.
fn for_rehearsal(config: String) -> String {
    let Ok(mut document) = config.parse::<toml_edit::DocumentMut>() else {
        return config;
    };
    let guard = document.get_mut("loop-guard");
    let rules = guard.and_then(|guard| {
        let rules = guard.as_table_like_mut()?.entry("rules");
        let empty = toml_edit::value(toml_edit::InlineTable::new());
        rules.or_insert(empty).as_table_like_mut()
    });
    if let Some(rules) = rules {
        for (rule, mode) in [(SMOKE_RULE, "deny"), ("script", "off")] {
            // A misspelt mode stays, to be reported.
            let is_mode = |given: &toml_edit::Item| {
                matches!(given.as_str(), Some("deny" | "ask" | "log" | "off"))
            };
            if rules.get(rule).is_none_or(is_mode) {
                rules.insert(rule, toml_edit::value(mode));
            }
        }
    }
    document.to_string()
}
