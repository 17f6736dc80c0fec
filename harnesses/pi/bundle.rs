//! Joins the bridge's modules into one file, since pi takes milliseconds to load each.
//!
//! No bundler is at hand in `cargo install`. This is enough while each import is on one line, and
//! no two modules use one name at their top level. The smoke load fails otherwise.

use std::collections::BTreeSet;

const FOLDER: &str = "bridge/";

pub fn with_one_bridge(files: &[(&'static str, &[u8])]) -> Vec<(&'static str, Vec<u8>)> {
    let mut sorted = files.to_vec();
    sorted.sort();
    let (modules, others): (Vec<_>, Vec<_>) = sorted
        .into_iter()
        .partition(|(file, _)| file.starts_with(FOLDER));
    let text: String = modules
        .iter()
        .map(|(_, code)| String::from_utf8_lossy(code))
        .collect();
    let (imports, code): (Vec<_>, Vec<_>) =
        text.lines().partition(|line| line.starts_with("import "));
    let is_needed =
        |import: &&str| !import.starts_with("import type ") && !import.contains(" from \".");
    let imports = BTreeSet::from_iter(imports.into_iter().filter(is_needed));
    let joined = Vec::from_iter(imports.into_iter().chain(code)).join("\n");
    let others = others
        .into_iter()
        .map(|(file, content)| (file, content.to_vec()));
    others.chain([("bridge/index.ts", joined.into())]).collect()
}
