use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use host_shim::Home;

use crate::builds::{self, Build, Builds, Draft, Lock};
use crate::progress;

#[derive(clap::Args)]
pub struct Args {
    /// A build's id, or the start of one [default: the build that the current one replaced]
    build: Option<String>,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let lock = Lock::take(home)?;
    let builds = Builds::of(home);
    let target = match &args.build {
        Some(prefix) => {
            let build = builds.find(prefix)?;
            build.verify()?;
            build
        }
        None => way_back(&builds)?,
    };
    // A plain rollback is not itself recorded, so a second one goes further back.
    builds::switch_to(home, &lock, &target, args.build.is_some())?;
    eprintln!(
        "Build {} is now current. A running pi keeps its build until /reload.",
        target.id
    );
    println!("{}", target.id);
    Ok(ExitCode::SUCCESS)
}

/// The nearest sound build before the current one. If only the link was lost, the build it named.
fn way_back(builds: &Builds) -> Result<Build> {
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
    Draft::embedded()?.mend(&last)?;
    if let Err(error) = last.verify() {
        bail!("{error:#}; there is no sound build to roll back to, so run `loop-pack install`");
    }
    eprintln!(
        "Repaired build {} from this program's copy of its files.",
        last.id
    );
    Ok(last)
}
