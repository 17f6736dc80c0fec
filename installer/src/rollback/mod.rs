//! Switches to a build that the home has already.

mod losses;

use anyhow::{Result, bail, ensure};
use host_shim::{Home, Manifest};
use sys::progress;

use crate::builds::{self, Added, Build, Builds, Draft, LEFT_BEHIND, Lock};
use crate::{Integration, deploy};

/// What the user asked of `rollback`, and the loops that it could affect.
pub struct Request<'a> {
    /// The start of a build's id. With none, it takes the way back.
    pub named: Option<&'a str>,
    /// It goes ahead even if the build cannot honour all that the user has set up.
    pub is_forced: bool,
    /// The ids of the home's loops that have not ended.
    pub loops: Vec<String>,
}

/// `own` makes this binary's build.
pub fn roll_back(
    home: &Home,
    harness: &dyn Integration,
    request: &Request,
    own: fn() -> Result<Draft>,
) -> Result<Build> {
    let lock = Lock::take(home)?;
    let builds = Builds::of(home);
    let named = request.named;
    let target = match named {
        Some(prefix) => {
            let build = builds.find(prefix)?;
            build.verify()?;
            build
        }
        None => way_back(&builds, own)?,
    };
    // A plain rollback is not itself recorded, so a second one goes further back.
    let left = builds.last_current();
    let carrying = left
        .iter()
        .find_map(|left| carry(home, &lock, harness, left, &target));
    if let Some(left) = &left {
        let build = carrying.as_ref().unwrap_or(&target);
        let losses = losses::between(home, &lock, harness, left, build, &request.loops)?;
        ensure!(
            losses.is_empty() || request.is_forced,
            "nothing was switched, since build {target} cannot honour all of this:\n  {}\nTo switch even so, add --force",
            losses.join("\n  ")
        );
        losses.iter().for_each(progress::warn);
    }
    if let Some(carrying) = &carrying {
        // It stands in for the target, in the history too.
        if !builds.history(&target)?.contains(carrying) {
            let earlier = builds.previous(&target).filter(|it| it != carrying);
            builds.set_previous(carrying, earlier.as_ref())?;
        }
        if builds.is_pinned(&target) {
            builds.set_pinned(carrying, true)?;
        }
    }
    let build = carrying.unwrap_or(target);
    if let Some(left) = &left {
        name_changes(&builds, left, &build)?;
    }
    deploy::switch_to(home, &lock, harness, &build, named.is_some())?;
    Ok(build)
}

/// The target with as many of the user's components as it can run, unless that is the target itself.
/// Between builds that differ in nothing else, a rollback is meant to undo a change to those.
fn carry(
    home: &Home,
    lock: &Lock,
    harness: &dyn Integration,
    left: &Build,
    target: &Build,
) -> Option<Build> {
    let mut draft = target.verify().ok()?;
    if release_of(&draft.manifest) == release_of(&left.manifest().ok()?) {
        return None;
    }
    let mut carrying = None;
    let mut carried = Vec::new();
    for added in Added::all_of(left).ok()? {
        // Its own version stays, since that may be what the user is going back for.
        if added.digest_in(&draft.manifest).is_some() {
            continue;
        }
        let mut tried = draft.clone();
        let copied = added.copy(left, &mut tried);
        match copied.and_then(|()| deploy::stage(home, lock, harness, &tried)) {
            Ok(build) => {
                draft = tried;
                carrying = Some(build);
                carried.push(added.to_string());
            }
            Err(error) => progress::warn(format!(
                "build {target} cannot run your {added}: {}",
                error.root_cause()
            )),
        }
    }
    let build = carrying?;
    let carried = carried.join(", ");
    progress::say(format!(
        "Build {build} is build {target} with your {carried}."
    ));
    Some(build)
}

fn release_of(manifest: &Manifest) -> impl PartialEq + use<> {
    let mut files = manifest.files.clone();
    for added in Added::all_in(manifest) {
        files.remove(&added.entry.file);
    }
    (manifest.version.clone(), manifest.records.clone(), files)
}

fn name_changes(builds: &Builds, left: &Build, build: &Build) -> Result<()> {
    let before = left.manifest().ok();
    let manifest = build.manifest()?;
    let loses_by_version = before
        .as_ref()
        .is_some_and(|before| release_of(before) != release_of(&manifest));
    let all = Added::all_of(left).inspect_err(|error| {
        progress::warn(format!(
            "what you added to build {left} may be left behind: {error:#}"
        ))
    });
    for added in all.unwrap_or_default() {
        let loss = match added.digest_in(&manifest) {
            Some(digest) if *digest == added.digest => continue,
            Some(_) => "has another version of",
            None => "does not have",
        };
        progress::warn(format!(
            "build {build} {loss} your {added}; `loop-pack rollback {left}` returns to it"
        ));
        if loses_by_version {
            builds.set_mark(LEFT_BEHIND, Some(left))?;
        }
    }
    let Some(before) = before else { return Ok(()) };
    for added in Added::all_in(&manifest) {
        if added.digest_in(&before).is_none() {
            let grants = match &added.entry.grants[..] {
                [] => String::new(),
                grants => format!(", which may use: {}", grants.join(" ")),
            };
            progress::warn(format!("build {build} brings back your {added}{grants}"));
        }
    }
    Ok(())
}

/// The nearest sound build before the current one. If only the link was lost, the build it named.
fn way_back(builds: &Builds, own: fn() -> Result<Draft>) -> Result<Build> {
    let all = builds.all()?;
    let Some(last) = builds.last_current().or(all.last().cloned()) else {
        bail!("there is no build to roll back to: run `loop-pack install`");
    };
    let current = builds.current();
    let history = builds.history(&last)?.into_iter();
    for build in history.filter(|build| Some(build) != current.as_ref()) {
        match build.verify() {
            Ok(_) => return Ok(build),
            Err(error) => progress::warn(format!("{error:#}")),
        }
    }

    if last.verify().is_ok() {
        let others: Vec<_> = all.iter().filter(|&build| *build != last).collect();
        ensure!(
            !others.is_empty(),
            "build {last} is the only one, and it is sound: there is nothing to roll back"
        );
        bail!(
            "no sound build came before {last}; `loop-pack rollback BUILD` switches to any of {}",
            builds::ids(others)
        );
    }
    // The only build left is damaged. This program is a copy of its binary, which carries its files.
    own()?.mend(&last)?;
    if let Err(error) = last.verify() {
        bail!("{error:#}; there is no sound build to roll back to, so run `loop-pack install`");
    }
    progress::say(format!(
        "Repaired build {last} from this program's copy of its files."
    ));
    Ok(last)
}
