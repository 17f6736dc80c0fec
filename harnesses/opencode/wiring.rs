//! The one file that makes opencode load the pack, and the proof that it does.

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use host_shim::{Home, Identity};
use installer::builds::{Build, Offer, Rehearsal};
use installer::{Finding, Flags, Integration, Receipt};
use serde_json::json;
use sys::{child, files};

use super::{HOME_VARIABLE, IDENTITY, Opencode};
use crate::REINSTALL;

pub const LOADER: &str = "plugins/loop-pack.ts";
const LOAD_LIMIT: Duration = Duration::from_secs(180);
/// As in the plugin.
const PROBE: &str = "LOOP_PACK_PROBE";

impl Integration for Opencode {
    fn identity(&self) -> Identity {
        IDENTITY
    }

    fn capabilities(&self) -> &'static str {
        include_str!("capabilities.txt")
    }

    /// Starts the opencode on PATH with the build and none of the user's files.
    fn smoke(&self, rehearsal: &Rehearsal, _: &Offer) -> Result<Vec<String>> {
        let Rehearsal { home, build, .. } = rehearsal;
        self.follow(home, build)?;
        let Ok(program) = which::which("opencode") else {
            return Ok(vec!["opencode is not on PATH, so it was not tried with this build: once it is, run `loop-pack doctor`".into()]);
        };
        let user = home.root().join("user");
        let report = home.root().join("loaded");
        // Without these opencode first fetches a package that the plugin does not use.
        for folder in [home.root().into(), user.join(".config/opencode")] {
            fs::create_dir_all(folder.join("node_modules"))?;
            let lock = json!({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}});
            fs::write(folder.join("package-lock.json"), lock.to_string())?;
        }
        let mut opencode = Command::new(program);
        opencode
            .args(["debug", "config"])
            .current_dir(&user)
            .env_clear();
        opencode.envs(env::vars_os().filter(|(name, _)| name == "PATH" || name == "TMPDIR"));
        opencode
            .env("HOME", &user)
            .env(HOME_VARIABLE, home.root())
            .env(PROBE, &report);
        for feature in [
            "AUTOUPDATE",
            "MODELS_FETCH",
            "DEFAULT_PLUGINS",
            "PROJECT_CONFIG",
        ] {
            opencode.env(format!("OPENCODE_DISABLE_{feature}"), "1");
        }
        let load = |opencode| {
            child::run(opencode, LOAD_LIMIT)?;
            let outcome = files::read_text(&report)?
                .context("it skipped the plugin, as versions before 1.19 may")?;
            ensure!(outcome.is_empty(), outcome);
            Ok(Vec::new())
        };
        load(&mut opencode)
            .map_err(|error| rehearsal.in_real_terms(&error))
            .context("opencode cannot load the pack")
    }

    fn follow(&self, home: &Home, build: &Build) -> Result<()> {
        Receipt::of(home)?.make_room(LOADER)?;
        files::write(
            &home.root().join(LOADER),
            &loader(home, build)?,
            files::DATA,
        )
    }

    fn wire(&self, _: &Home, _: &Flags) -> Result<()> {
        Ok(())
    }

    fn unwire(&self, home: &Home) -> Result<()> {
        files::remove(&home.root().join(LOADER))
    }

    fn takes_effect(&self) -> &'static str {
        "A running opencode keeps its build until it is restarted."
    }

    fn examine(&self, home: &Home, build: &Build) -> Vec<Finding> {
        let path = home.root().join(LOADER);
        let wired = || {
            ensure!(
                files::has_content(&path, &loader(home, build)?, files::DATA),
                "{} is missing or has been changed",
                path.display()
            );
            Ok(format!("opencode loads {}", path.display()))
        };
        let mut findings = vec![Finding::of("wiring", wired(), REINSTALL)];
        if env::var("OPENCODE_PURE").is_ok_and(|pure| pure == "1" || pure == "true") {
            findings.push(Finding::problem(
                "wiring",
                "OPENCODE_PURE makes opencode skip every plugin",
                "unset it",
            ));
        }
        findings
    }
}

/// It names its home, since `plugins` may be a link to somewhere else.
fn loader(home: &Home, build: &Build) -> Result<Vec<u8>> {
    let entry = String::from_utf8(build.read("opencode-entry/loop-pack.ts")?)?;
    Ok(entry
        .replace("\"{home}\"", &serde_json::to_string(home.root())?)
        .into())
}
