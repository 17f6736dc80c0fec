//! pi: its pinned runtime, the files that make it load the pack, and its smoke load.

mod loop_pi;
mod node;
mod preflight;
mod runtime;
mod settings;
mod smoke;
mod wiring;

use std::path::PathBuf;

use anyhow::Result;
use host_shim::Home;

pub use preflight::objections;
pub use runtime::{command, runtimes};
pub use wiring::check_wiring;

use super::{Finding, Integration};
use crate::builds::{Build, Draft, Lock, Offer, Rehearsal};

#[derive(clap::Args)]
#[group(id = "pi-options")]
#[command(next_help_heading = "For pi")]
pub struct Options {
    /// Use this pi in place of the pinned one, and fetch nothing
    #[arg(long = "pi", value_name = "PATH")]
    pub program: Option<PathBuf>,
    /// Load the pi-subagents package in this folder in place of the pinned one
    #[arg(long, value_name = "DIR")]
    pub subagents: Option<PathBuf>,
    /// Write a one-word command for `loop-pack run`
    #[arg(long, value_name = "NAME", value_parser = wiring::launcher_name)]
    pub launcher: Option<String>,
}

pub struct Pi;

impl Integration for Pi {
    fn prepare(
        &self,
        home: &Home,
        lock: &Lock,
        draft: &mut Draft,
        options: &super::Options,
    ) -> Result<()> {
        draft.manifest.pi = Some(runtime::choose(home, lock, draft, &options.pi)?);
        Ok(())
    }

    fn smoke(&self, rehearsal: &Rehearsal, offer: &Offer) -> Result<Vec<String>> {
        smoke::load(rehearsal, offer)
    }

    fn first_config(&self, home: &Home, template: &str) -> Result<String> {
        loop_pi::carry_over(home, template)
    }

    fn follow(&self, home: &Home, build: &Build) -> Result<()> {
        wiring::follow(home, build)
    }

    fn wire(&self, home: &Home, options: &super::Options) -> Result<()> {
        options
            .pi
            .launcher
            .iter()
            .try_for_each(|name| wiring::write_launcher(home, name))
    }

    fn unwire(&self, home: &Home) -> Result<()> {
        wiring::remove(home)
    }

    fn examine(&self, home: &Home, build: &Build) -> Vec<Finding> {
        let mut findings = wiring::examine(home, build);
        findings.push(runtime::examine(home, build));
        findings
    }
}
