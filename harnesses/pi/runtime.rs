//! Which pi a build runs: the pinned one, fetched from its lockfile, or the user's.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use host_shim::{Home, Manifest};
use installer::builds::{Build, Builds, Draft, Lock};
use installer::{Finding, Flags};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sys::{child, files, progress};

use super::{IDENTITY, node};
use crate::REINSTALL;

const PACKAGE: &str = "@earendil-works/pi-coding-agent";
/// In place of a path, it takes back an earlier choice.
const PINNED: &str = "pinned";
const FETCH_LIMIT: Duration = Duration::from_secs(30 * 60);
/// npm asks Sigstore as well as the registry, and behind a firewall that can hang.
const SIGNATURES_LIMIT: Duration = Duration::from_secs(45);
const VERSION_LIMIT: Duration = Duration::from_secs(120);

/// The pi that a build was tried with, and that `loop-pack run` starts. A relative path is in the
/// pack's folder.
#[derive(Serialize, Deserialize)]
pub struct PiRuntime {
    pub version: String,
    pub program: PathBuf,
    /// The pi-subagents package, if the build loads one.
    pub subagents: Option<PathBuf>,
}

impl PiRuntime {
    pub fn of(manifest: &Manifest) -> Result<Self> {
        let record = manifest.records.get(IDENTITY.name);
        Ok(Self::deserialize(record.context("the build names no pi")?)?)
    }
}

/// Holds a folder for each lockfile, shared by the builds that have it.
pub fn runtimes(home: &Home) -> PathBuf {
    home.pack_dir().join("runtimes")
}

pub fn choose(home: &Home, lock: &Lock, draft: &Draft, flags: &Flags) -> Result<PiRuntime> {
    let last = Builds::of(home)
        .last_current()
        .and_then(|build| build.manifest().ok());
    let last = last.and_then(|manifest| PiRuntime::of(&manifest).ok());
    let (last_pi, last_subagents) = last.map(|it| (it.program, it.subagents)).unzip();
    let (program, mut subagents) = match chosen(flags, "pi", last_pi) {
        Some(program) => {
            let found = which::which(&program).ok().with_context(|| {
                format!(
                    "--pi {}: there is no such program. `--pi {PINNED}` fetches one",
                    program.display()
                )
            })?;
            (files::absolute(&found)?, None)
        }
        None => {
            let modules = fetch(home, lock, draft)?.join("node_modules");
            (modules.join(".bin/pi"), Some(modules.join("pi-subagents")))
        }
    };
    if node::runs(&home.pack_dir().join(&program)) {
        node::remember(home)?;
    }
    if let Some(folder) = &chosen(flags, "subagents", last_subagents.flatten()) {
        ensure!(
            folder.join("package.json").is_file(),
            "--subagents {}: it has no package.json. `--subagents {PINNED}` goes back to the usual one",
            folder.display()
        );
        subagents = Some(files::absolute(folder)?);
    }

    let version = version_of(home, &program)?;
    let tested = tested_version(draft.file("runtime/package.json")?)?;
    if version != tested {
        progress::warn(format!(
            "this is pi {version}, and the pack was tested with {tested}; `--pi {PINNED}` uses that"
        ));
    }
    Ok(PiRuntime {
        version,
        program,
        subagents,
    })
}

/// What the flag names, or else what the last install was given. The pack's own has a relative path.
fn chosen(flags: &Flags, flag: &str, last: Option<PathBuf>) -> Option<PathBuf> {
    match flags.get_one::<PathBuf>(flag) {
        Some(given) => Some(given.clone()).filter(|given| given != Path::new(PINNED)),
        None => last.filter(|path| path.is_absolute()),
    }
}

pub fn prune(home: &Home, lock: &Lock, kept: &[Manifest]) -> Result<()> {
    for runtime in files::list(&runtimes(home))? {
        let mut needed = kept.iter().flat_map(PiRuntime::of);
        if !needed.any(|pi| home.pack_dir().join(pi.program).starts_with(&runtime)) {
            lock.discard(&runtime)?;
        }
    }
    Ok(())
}

/// Starts pi on the home. A relative `program` is in the pack's folder.
pub fn command(home: &Home, program: &Path) -> Result<Command> {
    let program = home.pack_dir().join(program);
    ensure!(
        program.is_file(),
        "pi is not at {}: run `loop-pack install`",
        program.display()
    );
    let mut command = Command::new(&program);
    if node::runs(&program) {
        command = Command::new(node::find(home)?);
        command.arg(program);
    }
    command
        .env("PI_CODING_AGENT_DIR", home.root())
        .env("PI_SKIP_VERSION_CHECK", "1");
    Ok(command)
}

pub fn examine(home: &Home, build: &Build) -> Finding {
    let examined = || {
        let pi = PiRuntime::of(&build.manifest()?)?;
        let version = version_of(home, &pi.program)?;
        let tested = tested_version(&build.read("runtime/package.json")?)?;
        let origin = if pi.program.is_relative() {
            "pinned".into()
        } else {
            pi.program.display().to_string()
        };
        anyhow::Ok(if version == tested {
            Finding::ok("pi", format!("{version} ({origin})"))
        } else {
            let detail = format!(
                "{version} ({origin}); {} at install, and the pack was tested with {tested}",
                pi.version
            );
            let remedy = "run `loop-pack install` without --pi to use the tested one";
            Finding::warning("pi", detail, remedy)
        })
    };
    examined().unwrap_or_else(|error| Finding::problem("pi", format!("{error:#}"), REINSTALL))
}

fn version_of(home: &Home, program: &Path) -> Result<String> {
    // pi may write to its home on any start.
    let throwaway = tempfile::tempdir()?;
    let mut pi = command(home, program)?;
    pi.arg("--version")
        .env("PI_CODING_AGENT_DIR", throwaway.path());
    let version = sys::text::printable(child::run(&mut pi, VERSION_LIMIT)?.trim());
    ensure!(
        version.starts_with(|c: char| c.is_ascii_digit()),
        "{} is not pi: its --version is {:?}",
        program.display(),
        version.lines().next().unwrap_or_default()
    );
    Ok(version)
}

fn tested_version(package_json: &[u8]) -> Result<String> {
    let package: Value = serde_json::from_slice(package_json)?;
    let version = package["dependencies"][PACKAGE].as_str();
    Ok(version
        .context("runtime/package.json does not pin pi")?
        .into())
}

/// Returns the runtime's folder, relative to the pack's.
fn fetch(home: &Home, lock: &Lock, draft: &Draft) -> Result<PathBuf> {
    let lockfile = draft.file("runtime/package-lock.json")?;
    let folder = runtimes(home).join(&sys::sha256_hex(lockfile)[..12]);
    if !folder.join("node_modules/.bin/pi").exists() {
        let staged = lock.scratch().join("runtime");
        for file in ["package.json", "package-lock.json"] {
            let content = draft.file(&format!("runtime/{file}"))?;
            files::create(&staged.join(file), content, files::DATA)?;
        }
        let mut install = npm(home, &staged)?;
        install.args("ci --ignore-scripts --no-audit --no-fund --prefer-offline".split(' '));
        progress::step("Fetching the pinned pi and pi-subagents", || {
            child::run(&mut install, FETCH_LIMIT)
        })
        .context("cannot fetch the pinned pi; to use one that you have, pass --pi PATH")?;
        check_signatures(&mut npm(home, &staged)?)?;
        // So that a power cut cannot leave the folder in place with its files empty.
        rustix::fs::sync();
        files::remove(&folder)?;
        files::rename(&staged, &folder)?;
    }
    Ok(folder.strip_prefix(home.pack_dir())?.into())
}

/// A bad signature refuses the install. One that cannot be checked is only said.
fn check_signatures(npm: &mut Command) -> Result<()> {
    npm.args(["audit", "signatures", "--fetch-retries=0", "--color=false"]);
    match progress::step("Checking npm signatures and provenance", || {
        child::run(npm, SIGNATURES_LIMIT)
    }) {
        Ok(report) => report
            .lines()
            .filter(|line| line.contains("verified"))
            .for_each(progress::say),
        Err(error) => {
            let report = format!("{error:#}");
            ensure!(
                !report.contains("might have tampered"),
                "the pinned pi was refused: {report}"
            );
            let mut cause: Vec<&str> = report
                .lines()
                .filter_map(|line| line.strip_prefix("npm error "))
                .take(3)
                .collect();
            if cause.is_empty() {
                cause.extend(report.lines().next());
            }
            progress::warn(format!(
                "npm could not check signatures and provenance, so only the lockfile's integrity hashes were checked: {}",
                cause.join("; ")
            ));
        }
    }
    Ok(())
}

fn npm(home: &Home, folder: &Path) -> Result<Command> {
    // npm runs under the first Node on PATH.
    let node_folder = node::find(home)?.with_file_name("");
    let inherited = env::var_os("PATH").unwrap_or_default();
    let mut npm = Command::new(which::which("npm").unwrap_or(node_folder.join("npm")));
    let path = iter::once(node_folder).chain(env::split_paths(&inherited));
    npm.env("PATH", env::join_paths(path)?).current_dir(folder);
    Ok(npm)
}
