//! Starts real pi on a build, beside the home's other extensions, and asks it which tools it has.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use host_shim::Home;
use installer::builds::{Offer, Rehearsal};
use serde::Deserialize;
use sys::{child, files};

use super::{runtime, settings, wiring};

const PROBE: &str = include_str!("assets/probe.js");
const LOAD_LIMIT: Duration = Duration::from_secs(180);
/// How pi words a tool name that is registered twice.
const CLASH: &str = "conflicts with";
const CLASH_REMEDY: &str =
    "Remove the other extension from this home, or install into another with --home DIR";

/// What probe.js saw.
#[derive(Deserialize)]
struct Tools {
    active: Vec<String>,
    /// Each name, with the extension that registered it.
    registered: Vec<(String, PathBuf)>,
}

pub fn load(rehearsal: &Rehearsal, offer: &Offer) -> Result<Vec<String>> {
    let Rehearsal { real, home, build } = rehearsal;
    mirror_extensions(real, home)?;
    wiring::follow(home, build)?;
    fs::write(home.root().join("probe.js"), PROBE)?;

    let program = runtime::PiRuntime::of(&build.manifest()?)?.program;
    let root = runtime::command(real, &program)?;
    let mut lane = runtime::command(real, &program)?;
    lane.arg("--no-extensions")
        .arg("--extension")
        .arg(wiring::lane_entry(home));
    let is_another = |other: &PathBuf| {
        other.canonicalize().ok() != real.pack_dir().join(&program).canonicalize().ok()
    };
    let on_path = which::which("pi").ok().filter(is_another);

    let check = |name, pi, tools| {
        expect_tools(home, name, pi, tools).map_err(|error| rehearsal.in_real_terms(&error))
    };
    let (root, lane, other) = thread::scope(|scope| {
        let lane = scope.spawn(|| check("lane", lane, &offer.lane_tools));
        let other = on_path
            .as_ref()
            .map(|pi| scope.spawn(move || check("other", Command::new(pi), &offer.root_tools)));
        let root = check("root", root, &offer.root_tools);
        (
            root,
            lane.join().expect("no panic"),
            other.map(|other| other.join().expect("no panic")),
        )
    });
    root.context("pi cannot load the pack")?;
    lane.context("pi cannot load the pack as a lane")?;

    let (Some(pi), Some(Err(error))) = (on_path, other) else {
        return Ok(Vec::new());
    };
    let failure = format!(
        "the pi on PATH ({}) cannot load the pack: {error:#}",
        pi.display()
    );
    // The pack must not stop the user's everyday pi from starting. Other faults are not its doing.
    ensure!(
        !failure.contains(CLASH) && !failure.contains(wiring::LOADER),
        failure
    );
    Ok(vec![failure])
}

/// Links in what decides which extensions load. Credentials and sessions stay out.
fn mirror_extensions(real: &Home, home: &Home) -> Result<()> {
    // The wiring writes into this folder, so it must not be a link to the real one.
    let subagent = real
        .root()
        .join(wiring::SUBAGENTS_CONFIG)
        .with_file_name("");
    fs::create_dir_all(home.root().join(subagent.strip_prefix(real.root())?))?;
    let mut paths = wiring::other_extensions(real)?;
    paths.retain(|path| *path != subagent);
    paths.extend(files::list(&subagent)?);
    paths.extend([
        real.root().join("npm"),
        real.root().join("git"),
        runtime::runtimes(real),
    ]);
    for path in paths.iter().filter(|path| path.exists()) {
        symlink(path, home.root().join(path.strip_prefix(real.root())?))?;
    }
    let settings = settings::for_rehearsal(real)?.to_string();
    Ok(fs::write(home.root().join("settings.json"), settings)?)
}

fn expect_tools(home: &Home, name: &str, mut pi: Command, expected: &[String]) -> Result<()> {
    let report = home.root().join(format!("{name}-tools.json"));
    pi.args(["--offline", "--no-session", "--no-approve"]);
    pi.args(["--extension", "./probe.js", "--print", "/loop-pack-probe"]);
    pi.current_dir(home.root())
        .env("PI_CODING_AGENT_DIR", home.root())
        .env("LOOP_PACK_PROBE", &report);
    pi.env_remove("PI_SUBAGENT_CHILD");
    if let Err(error) = child::run(&mut pi, LOAD_LIMIT) {
        if format!("{error:#}").contains(CLASH) {
            bail!("{error:#}\n{CLASH_REMEDY}");
        }
        return Err(error);
    }
    let found = files::read_text(&report)?.context("it did not run the probe: is it pi?")?;
    let found: Tools = serde_json::from_str(&found)?;
    // The pack registers its tools after start-up, when pi keeps one of two namesakes in silence.
    let is_pack =
        |source: &Path| source.ends_with(wiring::LOADER) || source == wiring::lane_entry(home);
    let mut registered = found.registered.iter();
    if let Some((tool, source)) =
        registered.find(|(tool, source)| expected.contains(tool) && !is_pack(source))
    {
        bail!(
            "its tool `{tool}` {CLASH} that of {}\n{CLASH_REMEDY}",
            source.display()
        );
    }
    let mut missing = expected.to_vec();
    missing.retain(|tool| !found.active.contains(tool));
    ensure!(
        missing.is_empty(),
        "it started without {}; see whether settings.json, or an index or ignore file in extensions/, leaves out {}",
        missing.join(", "),
        wiring::LOADER
    );
    Ok(())
}
