//! What the user has set up that another release would not honour.

use anyhow::Result;
use host_shim::{Home, Project};
use sys::files;

use super::release_of;
use crate::Integration;
use crate::builds::{Added, Build, Lock, Rehearsal};

/// One line for each rule, setting and loop.
pub fn between(
    home: &Home,
    lock: &Lock,
    harness: &dyn Integration,
    left: &Build,
    build: &Build,
    loops: &[String],
) -> Result<Vec<String>> {
    let manifest = build.manifest()?;
    // Between builds of one release, a rollback is meant to undo a change to the user's components.
    let before = left.manifest().ok();
    let Some(before) = before.filter(|before| release_of(before) != release_of(&manifest)) else {
        return Ok(Vec::new());
    };
    let mut losses = Vec::new();
    for added in Added::all_in(&before) {
        if added.digest_in(&manifest).is_none() {
            losses.push(format!("your {added} would not run"));
        }
    }
    if manifest.release() < before.release() {
        // With no settings there is nothing to try, so a full disk is no obstacle.
        if has_settings(home) {
            let known = complaints(home, lock, left);
            let all = complaints(home, lock, build).into_iter();
            losses.extend(all.filter(|it| !known.contains(it)));
        }
        let of_loop = |id| {
            format!("loop {id} has not ended, and could lose its check, plan, budgets or access")
        };
        losses.extend(loops.iter().map(of_loop));
        for command in harness.wired_commands() {
            if !build.knows(command) {
                losses.push(format!(
                    "the harness is set to run `loop-pack {command}`, and that build refuses it, so no agent could end a turn until you ran its `loop-pack install`"
                ));
            }
        }
        if !manifest.has_interface("1.2.0") && pins_a_rule_here() {
            losses.push("the rules that this project shares as components would not run".into());
        }
        if uses_projects(home) && !build.knows("trust") {
            losses.push(
                "the rules and settings in each project's .loop-pack.toml would not apply".into(),
            );
        }
    }
    Ok(losses)
}

fn has_settings(home: &Home) -> bool {
    let text = files::read_text(&home.config_file())
        .ok()
        .flatten()
        .unwrap_or_default();
    let mut lines = text.lines().map(str::trim);
    lines.any(|line| !line.is_empty() && !line.starts_with('#'))
}

/// What a build's own binary says of config.toml.
fn complaints(home: &Home, lock: &Lock, build: &Build) -> Vec<String> {
    let folder = lock.scratch().join("home");
    let exercise = || {
        files::remove(&folder)?;
        Rehearsal::prepare(home, &build.verify()?, &folder)?.exercise()
    };
    exercise().map_or_else(|error| vec![format!("{error:#}")], |offer| offer.warnings)
}

fn uses_projects(home: &Home) -> bool {
    let here = std::env::current_dir().unwrap_or_default();
    home.pack_dir().join("trusted").exists() || !Project::find(&here).is_empty()
}

fn pins_a_rule_here() -> bool {
    let files = Project::find(&std::env::current_dir().unwrap_or_default());
    let mut projects = files.iter().flat_map(Project::read);
    projects.any(|project| {
        project
            .table
            .values()
            .any(|table| table.get("component").is_some())
    })
}
