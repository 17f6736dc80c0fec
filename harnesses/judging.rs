//! The guard's verdicts, for a command of the pack's own.

use std::path::PathBuf;

use anyhow::Result;
use host_shim::{Home, Pack};
use installer::builds::Builds;
use installer::files;
use installer::judge::Judge;
use installer::projects::Trial;

pub fn has_own_guard(home: &Home) -> Result<bool> {
    Ok(!Builds::of(home).all()?.is_empty())
}

/// With the home's guard, or this program's if the pack is not installed there.
pub fn with_judge<T>(
    home: &Home,
    folder: PathBuf,
    work: impl FnOnce(&mut Judge) -> Result<T>,
) -> Result<T> {
    let harness = harnesses::of(home)?.identity();
    if has_own_guard(home)? {
        return work(&mut Judge::open(Pack::running(home)?, harness, folder)?);
    }
    let trial = Trial::prepare(home, harness)?;
    let config = files::read_text(&home.config_file())?;
    work(&mut trial.judge(&config.unwrap_or_default(), folder)?)
}
