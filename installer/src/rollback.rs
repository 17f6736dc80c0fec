//! Switches to a build that the home has already.

use anyhow::{Result, bail, ensure};
use host_shim::Home;

use crate::builds::{self, Build, Builds, Draft, Lock};
use crate::{Integration, deploy, progress};

/// To the build whose id starts with `named`, else the way back. `own` makes this binary's build.
pub fn roll_back(
    home: &Home,
    harness: &dyn Integration,
    named: Option<&str>,
    own: fn() -> Result<Draft>,
) -> Result<Build> {
    let lock = Lock::take(home)?;
    let builds = Builds::of(home);
    let target = match named {
        Some(prefix) => {
            let build = builds.find(prefix)?;
            build.verify()?;
            build
        }
        None => way_back(&builds, own)?,
    };
    // A plain rollback is not itself recorded, so a second one goes further back.
    deploy::switch_to(home, &lock, harness, &target, named.is_some())?;
    Ok(target)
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
        let id = &last.id;
        ensure!(
            !others.is_empty(),
            "build {id} is the only one, and it is sound: there is nothing to roll back"
        );
        bail!(
            "no sound build came before {id}; `loop-pack rollback BUILD` switches to any of {}",
            builds::ids(others)
        );
    }
    // The only build left is damaged. This program is a copy of its binary, which carries its files.
    own()?.mend(&last)?;
    if let Err(error) = last.verify() {
        bail!("{error:#}; there is no sound build to roll back to, so run `loop-pack install`");
    }
    eprintln!(
        "Repaired build {} from this program's copy of its files.",
        last.id
    );
    Ok(last)
}
