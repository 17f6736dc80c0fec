//! Finds a Node that can run pi.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use host_shim::Home;
use sys::{child, files};

const OLDEST: (u32, u32) = (22, 19);

/// The Node that `install` found, else the first on PATH that is new enough. `./x install` may
/// have used one that the user's own shell does not have on PATH.
pub fn find(home: &Home) -> Result<PathBuf> {
    let remembered = link(home).read_link().ok();
    let mut candidates = remembered
        .into_iter()
        .chain(which::which_all("node").into_iter().flatten());
    candidates
        .find(|node| version(node).is_some_and(|version| version >= OLDEST))
        .with_context(|| {
            format!(
                "pi needs Node {}.{} or later: put one on PATH",
                OLDEST.0, OLDEST.1
            )
        })
}

pub fn remember(home: &Home) -> Result<()> {
    files::link(&link(home), &find(home)?)
}

pub fn link(home: &Home) -> PathBuf {
    home.pack_dir().join("node")
}

/// Whether the program is a script that would run under whatever Node is on PATH.
pub fn runs(program: &Path) -> bool {
    const SHEBANG: &[u8] = b"#!/usr/bin/env node\n";
    let mut start = [0; SHEBANG.len()];
    File::open(program)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok()
        && start == SHEBANG
}

fn version(node: &Path) -> Option<(u32, u32)> {
    let output = child::run(Command::new(node).arg("--version"), Duration::from_secs(30)).ok()?;
    let mut numbers = output
        .trim_start_matches('v')
        .split('.')
        .map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}
