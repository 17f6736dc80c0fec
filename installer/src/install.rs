//! From a draft to a home whose harness loads it.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use host_shim::{ComponentKind, Home};
use sys::{files, progress};

use crate::builds::{Added, Build, Builds, Draft, LEFT_BEHIND, Lock, STAGED, noun};
use crate::{Choice, Flags, Integration, deploy};

const CONFIG: &str = include_str!("../assets/config.toml");

/// Returns the new build, which is the current one unless a pin holds another.
pub fn install(
    home: &Home,
    integration: &dyn Integration,
    mut draft: Draft,
    choice: &Choice,
    flags: &Flags,
) -> Result<Build> {
    fs::create_dir_all(home.root()).with_context(|| format!("cannot create {home}"))?;
    let lock = Lock::take(home)?;
    let builds = Builds::of(home);
    draft.manifest.harness = integration.identity().name.into();
    let lacking = Choice::left_out_of(&draft.manifest);
    draft.manifest.records.clear();
    if let Some(installed) = builds.harness()? {
        ensure!(
            installed == draft.manifest.harness,
            "{home} is set up for {installed}: pass another --home, or run `loop-pack uninstall` first"
        );
    }
    let last = builds.last_current();
    let last_manifest = last.as_ref().and_then(|last| last.manifest().ok());
    choice.apply(&mut draft, lacking, last_manifest.as_ref())?;
    integration.prepare(home, &lock, &mut draft, flags)?;
    if let Some(last) = &last {
        carry_over(&mut draft, &builds, last)?;
    }
    let mut grants = draft.manifest.components.iter().flat_map(|it| &it.grants);
    if !grants.any(|grant| grant == "rules") {
        for rule in Added::of_kind(ComponentKind::Rule, &draft.manifest) {
            progress::warn(format!(
                "your {rule} is kept, and blocks nothing while the guard is left out"
            ));
        }
    }
    let build = deploy::stage(home, &lock, integration, &draft)?;
    for command in integration.wired_commands() {
        ensure!(
            build.knows(command),
            "nothing was switched, since build {build} refuses `loop-pack {command}`, which the harness would run: install it with its own bin/loop-pack"
        );
    }

    let current = builds.current();
    if let Some(pinned) = current.as_ref().filter(|it| builds.is_pinned(it))
        && *pinned != build
    {
        integration.wire(home, flags)?;
        builds.set_mark(STAGED, Some(&build))?;
        progress::say(format!(
            "Staged build {build}. Build {pinned} is pinned and stays current; to switch, run `loop-pack rollback {build}`."
        ));
    } else {
        if home.config_file().symlink_metadata().is_err() {
            let config = integration.first_config(home, CONFIG)?;
            files::write(&home.config_file(), config.as_bytes(), files::DATA)?;
        }
        deploy::switch_to(home, &lock, integration, &build, true)?;
        builds.set_mark(STAGED, None)?;
        integration.wire(home, flags)?;
        name_left_behind(&builds, &draft)?;
        announce(home, integration, &build, current.as_ref())?;
    }
    Ok(build)
}

/// A guard rule must never be dropped in silence, so a damaged one stops the install.
fn carry_over(draft: &mut Draft, builds: &Builds, last: &Build) -> Result<()> {
    let mut carry = || {
        for added in Added::all_of(last)? {
            match added.digest_in(&draft.manifest) {
                None => added.copy(last, draft)?,
                Some(digest) if *digest == added.digest => {}
                Some(_) => progress::warn(format!(
                    "the new build has its own {}, in place of your {added}, which stays in build {last}",
                    added.entry.name
                )),
            }
        }
        anyhow::Ok(())
    };
    carry().with_context(|| {
        let remedy = match builds.previous(last) {
            Some(_) => "run `loop-pack rollback`".into(),
            None => format!("delete {}", last.dir.display()),
        };
        format!(
            "cannot carry your rules and extensions over from build {last}; {remedy}, install, and add them again"
        )
    })
}

fn name_left_behind(builds: &Builds, draft: &Draft) -> Result<()> {
    let Some(left) = builds.left_behind() else {
        return Ok(());
    };
    let mut missing = Added::all_of(&left).unwrap_or_default();
    missing.retain(|added| added.digest_in(&draft.manifest) != Some(&added.digest));
    for added in &missing {
        let file = left.dir.join(&added.entry.file);
        progress::warn(format!(
            "a rollback left your {added} behind; to have it again, run `loop-pack {} add {}` before the next `prune`",
            noun(added.entry.kind),
            file.display()
        ));
    }
    builds.set_mark(LEFT_BEHIND, None)
}

fn announce(
    home: &Home,
    integration: &dyn Integration,
    build: &Build,
    replaced: Option<&Build>,
) -> Result<()> {
    progress::say(match replaced {
        None => format!("Installed build {build} in {home}."),
        Some(same) if same == build => format!("Build {build} is already current in {home}."),
        Some(old) => {
            format!("Installed build {build} in {home}. `loop-pack rollback` returns to {old}.")
        }
    });
    if replaced.is_none() {
        let wiring = integration.identity().wiring.iter();
        let wiring = wiring.filter(|file| home.root().join(file).exists());
        let changed = sys::text::listed(["loop-pack/"].iter().chain(wiring).copied());
        progress::say(format!(
            "Changed there: {changed}. `loop-pack uninstall` takes it all back."
        ));
    }
    let left_out = Choice::left_out_of(&build.manifest()?);
    if !left_out.is_empty() {
        let names = left_out.join(" and ");
        progress::say(format!(
            "It leaves out {names}, as upgrades will. `install --with NAME` puts one back."
        ));
    }
    match replaced {
        None if left_out.iter().any(|name| name == "loop-undo") => {}
        None => progress::say(
            "A restore point is made around each call that may change files: see `loop-pack undo --help`. `when` under [loop-undo] in config.toml changes that.",
        ),
        Some(old) => build.notes_since(old).iter().for_each(progress::say),
    }
    let path = env::var_os("PATH").unwrap_or_default();
    if !env::split_paths(&path).any(|folder| folder == home.bin()) {
        let bin = shlex::try_quote(&home.bin().to_string_lossy())?.into_owned();
        progress::say("To put loop-pack on PATH, add this to your shell's profile:");
        progress::say(format!("  export PATH={bin}:\"$PATH\""));
    }
    Ok(())
}
