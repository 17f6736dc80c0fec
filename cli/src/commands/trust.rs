use std::env;
use std::process::ExitCode;

use anyhow::{Context, Result};
use host_shim::{Home, Project};
use installer::builds::Builds;
use installer::progress::printable;

pub fn run(homes: &[Home]) -> Result<ExitCode> {
    let path = Project::find(&env::current_dir()?)
        .into_iter()
        .next()
        .context("there is no .loop-pack.toml in this folder or above it")?;
    let project = Project::read(&path)?;
    eprintln!(
        "{}",
        printable(project.text.replace("\r\n", "\n").trim_end())
    );
    for home in homes {
        Builds::of(home).require_current()?;
        project.trust(home)?;
        eprintln!(
            "{}",
            printable(&format!(
                "{} is trusted in {}, until it changes.",
                path.display(),
                home.root().display()
            ))
        );
    }
    Ok(ExitCode::SUCCESS)
}
