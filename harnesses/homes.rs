//! Finds the home that a command is meant for.

use std::collections::HashSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use host_shim::Home;
use installer::builds::Builds;
use sys::files;
use sys::paths::{expand_tilde, own_program};

use crate::{ALL, Harness, named};

/// `--home`, else the home of the harness named, else the home that this program is installed in,
/// else the first harness's home that has the pack, else the default harness's.
pub fn locate_home(flag: Option<PathBuf>, harness: Option<&dyn Harness>) -> Result<Home> {
    let folder = match (flag, harness) {
        (Some(folder), _) => Some(expand_tilde(folder)),
        (None, Some(harness)) => default_for(harness),
        (None, None) => enclosing()
            .or_else(first_installed)
            .or_else(|| default_for(ALL[0])),
    };
    let folder = folder.context("cannot tell which home to use: pass --home DIR")?;
    Ok(Home::new(files::absolute(&folder)?))
}

/// This one first, then each harness's own and usual home, if the pack is there.
pub fn homes_with_the_pack(first: &Home) -> Vec<Home> {
    let others = ALL
        .into_iter()
        .flat_map(|harness| [from_variable(harness), usual(harness)])
        .flatten();
    let mut seen = HashSet::new();
    let homes = [first.clone()].into_iter().chain(others.map(Home::new));
    homes
        .filter(|home| home.builds().is_dir() && seen.insert(home.root().canonicalize().ok()))
        .collect()
}

fn default_for(harness: &dyn Harness) -> Option<PathBuf> {
    from_variable(harness).or_else(|| usual(harness))
}

fn usual(harness: &dyn Harness) -> Option<PathBuf> {
    let folder = harness.usual_home()?.folder;
    let configs = env::var_os("XDG_CONFIG_HOME").filter(|configs| !configs.is_empty());
    match configs.zip(folder.strip_prefix(".config/")) {
        Some((configs, own)) => Some(Path::new(&configs).join(own)),
        None => Some(env::home_dir()?.join(folder)),
    }
}

/// The harnesses that are on PATH or have a home, each with its home.
pub fn on_this_machine() -> Vec<(&'static dyn Harness, Home)> {
    let found = |harness: &'static dyn Harness| {
        let folder = files::absolute(&default_for(harness)?).ok()?;
        (folder.is_dir() || which::which(harness.identity().name).is_ok())
            .then(|| (harness, Home::new(folder)))
    };
    ALL.into_iter().filter_map(found).collect()
}

fn from_variable(harness: &dyn Harness) -> Option<PathBuf> {
    let variable = harness.usual_home()?.variable;
    let value = PathBuf::from(env::var_os(variable).filter(|value| !value.is_empty())?);
    Some(expand_tilde(value))
}

/// The home around this program, unless its harness's variable names another.
fn enclosing() -> Option<PathBuf> {
    let program = own_program().ok()?;
    let contains_program = |folder: &&Path| {
        let home = Home::new(folder);
        program.starts_with(home.bin()) || program.starts_with(home.builds())
    };
    let folder = program.ancestors().find(contains_program)?;
    let harness = Builds::of(&Home::new(folder)).harness().ok().flatten();
    harness
        .and_then(|name| from_variable(named(&name)?))
        .or(Some(folder.to_owned()))
}

fn first_installed() -> Option<PathBuf> {
    let mut folders = ALL.into_iter().filter_map(default_for);
    folders.find(|folder| Home::new(folder).builds().is_dir())
}
