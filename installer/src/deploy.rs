//! From a draft to the current build: stage, smoke-load, swap.

use std::path::Path;

use anyhow::{Context, Result};
use host_shim::Home;
use sys::{files, progress};

use crate::Integration;
use crate::builds::{BINARY, Build, Builds, Draft, Lock, Rehearsal, STAGED};

/// Writes the draft out and proves that it works. Only then does it join the home's builds.
pub fn stage(home: &Home, lock: &Lock, harness: &dyn Integration, draft: &Draft) -> Result<Build> {
    let folder = lock.scratch().join("home");
    // One command can stage several.
    files::remove(&folder)?;
    let rehearsal = Rehearsal::prepare(home, draft, &folder)?;
    let smoke = || {
        let offer = progress::step("Compiling and exercising the components", || {
            rehearsal.exercise()
        })?;
        let title = format!("Loading the build in {}", harness.identity().name);
        let more = match harness.has_smoke() {
            true => progress::step(&title, || harness.smoke(&rehearsal, &offer))?,
            false => Vec::new(),
        };
        offer.warnings.iter().chain(&more).for_each(progress::warn);
        anyhow::Ok(())
    };
    smoke().context("the new build was refused, and nothing was switched")?;

    let build = Build::at(home.builds().join(&rehearsal.build.id));
    if !build.dir.exists() {
        files::rename(&rehearsal.build.dir, &build.dir)?;
        return Ok(build);
    }
    // The same build again. Whatever has happened to its files since is put right.
    draft.write_over(&build)?;
    Ok(build)
}

/// Makes a verified build the current one. `undoable` has `rollback` return to the one it replaces.
///
/// The rename of `current` is the switch. What follows it brings the stable files up to date, and
/// either version of those gets verdicts from either build.
pub fn switch_to(
    home: &Home,
    _lock: &Lock,
    harness: &dyn Integration,
    build: &Build,
    undoable: bool,
) -> Result<()> {
    let builds = Builds::of(home);
    if let Some(replaced) = builds.last_current().filter(|it| undoable && it != build) {
        builds.record_replacement(build, &replaced)?;
    }
    if !home.current().is_symlink() {
        // A copy made without `-P` has a folder here, which no rename can replace.
        files::remove(&home.current())?;
    }
    files::link(&home.current(), &Path::new("builds").join(&build.id))?;

    let follow = || {
        builds.set_mark("last", Some(build))?;
        if builds.staged().as_ref() == Some(build) {
            builds.set_mark(STAGED, None)?;
        }
        builds.set_harness(harness.identity().name)?;
        // A copy and not a link, so that it still runs when the build is broken.
        let copy = home.bin().join("loop-pack");
        files::write(&copy, &build.read(BINARY)?, files::PROGRAM)?;
        harness.follow(home, build)
    };
    follow().with_context(|| {
        format!("build {build} is now current, but the files around it are not up to date; when the cause is gone, run `loop-pack rollback {build}`")
    })
}

/// Makes, smoke-loads and switches to a build that differs from the current one by `change`,
/// which adds or removes a component of the user's. A pin holds the version, not those, so it
/// extends to the new build.
pub fn change_added(
    home: &Home,
    harness: &dyn Integration,
    change: impl FnOnce(&mut Draft) -> Result<()>,
) -> Result<Build> {
    let lock = Lock::take(home)?;
    let builds = Builds::of(home);
    let current = builds.require_current()?;
    let mut draft = current.verify()?;
    change(&mut draft)?;
    let build = stage(home, &lock, harness, &draft)?;
    if builds.is_pinned(&current) {
        builds.set_pinned(&build, true)?;
    }
    switch_to(home, &lock, harness, &build, true)?;
    Ok(build)
}
