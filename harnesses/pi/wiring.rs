//! The files in a pi home that load the pack and set up its lanes.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use host_shim::Home;
use installer::builds::Build;
use installer::{Finding, Receipt};
use sys::{files, progress};

use super::{node, runtime, settings};
use crate::REINSTALL;

/// A real file, because pi skips a dangling link without a word.
pub const LOADER: &str = "extensions/loop-pack.ts";
/// In a build, a link to the pi-subagents that it loads, so that one rename switches both.
const SUBAGENTS: &str = "subagents";
const SUBAGENTS_LINK: &str = "extensions/loop-pack-subagents";
pub const SUBAGENTS_CONFIG: &str = "extensions/subagent/config.json";
const SUBAGENTS_SETTINGS: &str = include_str!("assets/subagents.json");

pub fn lane_entry(home: &Home) -> PathBuf {
    home.bin().join("pi/lane.ts")
}

pub fn follow(home: &Home, build: &Build) -> Result<()> {
    if let Some(package) = runtime::PiRuntime::of(&build.manifest()?)?.subagents {
        files::link(
            &build.dir.join(SUBAGENTS),
            &Path::new("../..").join(package),
        )?;
    }
    let mut receipt = Receipt::of(home)?;
    receipt.make_room(LOADER)?;
    for (path, content) in loading_files(home, build)? {
        files::write(&path, &content, files::DATA)?;
    }

    let mut offered = build_files(build, "agents")?;
    let link = home.root().join(SUBAGENTS_LINK);
    if wants_subagents(home, build) {
        let package = home.current().join(SUBAGENTS);
        files::link(&link, &from_extensions(home, &package)?)?;
        offered.push((SUBAGENTS_CONFIG.into(), SUBAGENTS_SETTINGS.into()));
    } else {
        files::remove(&link)?;
    }
    receipt.offer(offered)
}

pub fn remove(home: &Home) -> Result<()> {
    if let Some(source) = settings::own_package(home) {
        progress::warn(format!(
            "pi will install the pack again when it starts, until you run `pi remove {source}`"
        ));
    }
    let root = home.root();
    let paths = [
        root.join(LOADER),
        root.join(SUBAGENTS_LINK),
        runtime::runtimes(home),
        node::link(home),
    ];
    paths.iter().try_for_each(|path| files::remove(path))
}

/// Everything in the home's `extensions` that is not the pack's.
pub fn other_extensions(home: &Home) -> Result<Vec<PathBuf>> {
    let mut paths = files::list(&home.root().join("extensions"))?;
    paths.retain(|path| !path.ends_with(LOADER) && !path.ends_with(SUBAGENTS_LINK));
    Ok(paths)
}

pub fn check_wiring(home: &Home, build: &Build) -> Result<()> {
    for (path, content) in loading_files(home, build)? {
        ensure!(
            files::has_content(&path, &content, files::DATA),
            "{} is missing or has been changed",
            path.display()
        );
    }
    let link = home.root().join(SUBAGENTS_LINK);
    if wants_subagents(home, build) {
        ensure!(
            link.exists(),
            "{} is missing or dangles, so there are no lanes",
            link.display()
        );
    } else {
        ensure!(
            !link.is_symlink(),
            "{} dangles, or clashes with your own pi-subagents",
            link.display()
        );
    }
    Ok(())
}

pub fn examine(home: &Home, build: &Build) -> Vec<Finding> {
    let wired = check_wiring(home, build)
        .map(|()| format!("pi loads {}", home.root().join(LOADER).display()));
    let mut findings = vec![Finding::of("wiring", wired, REINSTALL)];
    let extensions = other_extensions(home).unwrap_or_default();
    findings.extend(extensions.iter().filter(|path| !path.exists()).map(|path| {
        let detail = format!(
            "{} is a dangling link, which pi skips silently",
            path.display()
        );
        Finding::problem("wiring", detail, "point it at the extension, or remove it")
    }));
    findings
}

pub fn launcher_name(name: &str) -> Result<String> {
    let is_word = name.starts_with(char::is_alphanumeric)
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c));
    ensure!(is_word, "use one word of letters, digits and hyphens");
    ensure!(
        !["loop-pack", "pi"].contains(&name.to_lowercase().as_str()),
        "that name is taken"
    );
    Ok(name.into())
}

pub fn write_launcher(home: &Home, name: &str) -> Result<()> {
    let [program, root] =
        [home.bin().join("loop-pack"), home.root().into()].map(|path| path.display().to_string());
    let command = shlex::try_join([&program, "--home", &root, "run"])?;
    let script = format!("#!/bin/sh\nexec {command} \"$@\"\n");
    files::write(&home.bin().join(name), script.as_bytes(), files::PROGRAM)
}

/// The stable entries, and last the file that makes pi load them.
fn loading_files(home: &Home, build: &Build) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let entries = build_files(build, "entry")?.into_iter();
    let entries =
        entries.map(|(file, content)| (home.bin().join("pi").join(files::name(&file)), content));
    let root_entry = from_extensions(home, &home.bin().join("pi/root.ts"))?;
    let loader = format!(
        "export {{ default }} from {};\n",
        serde_json::to_string(&root_entry)?
    );
    Ok(entries
        .chain([(home.root().join(LOADER), loader.into())])
        .collect())
}

fn build_files(build: &Build, folder: &str) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let listed = build
        .manifest()?
        .files
        .into_keys()
        .filter(|file| Path::new(file).starts_with(folder));
    listed
        .map(|file| Ok((PathBuf::from(&file), build.read(&file)?)))
        .collect()
}

/// A second copy beside the user's own would stop pi from starting.
fn wants_subagents(home: &Home, build: &Build) -> bool {
    build.dir.join(SUBAGENTS).is_symlink()
        && !settings::has_own_subagents(home, &other_extensions(home).unwrap_or_default())
}

/// Relative, so that the home can move, unless `extensions` is a link and `..` leads elsewhere.
fn from_extensions(home: &Home, path: &Path) -> Result<PathBuf> {
    if home.root().join("extensions").is_symlink() {
        return Ok(path.into());
    }
    Ok(Path::new("..").join(path.strip_prefix(home.root())?))
}
