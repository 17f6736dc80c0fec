use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result};
use host_shim::{Home, Project};
use installer::builds::Builds;
use sys::progress::say;

pub fn run(homes: &[Home]) -> Result<ExitCode> {
    let found = Project::find(&env::current_dir()?)
        .into_iter()
        .next()
        .context("there is no .loop-pack.toml in this folder or above it")?;
    let project = Project::read(&found)?;
    say(project.text.replace("\r\n", "\n").trim_end());
    for script in project.scripts() {
        say(format!(
            "It runs {}, which is trusted with it.",
            script.display()
        ));
    }
    for home in homes {
        Builds::of(home).require_current()?;
        project.trust(home)?;
        let file = found.path.display();
        say(format!("{file} is trusted in {home}, until it changes."));
    }
    Ok(ExitCode::SUCCESS)
}
