//! What the harnesses that load TypeScript share: `client/`, which speaks to `loop-pack serve`, and
//! the joining of a bridge's modules into one file, since each takes milliseconds to load.
//!
//! No bundler is at hand in `cargo install`. This is enough while each import is on one line, and
//! no two modules use one name at their top level. The smoke load fails otherwise.

use std::collections::BTreeSet;

/// The files in the folder of `index` become that file.
pub fn bundle(
    files: &[(&'static str, &[u8])],
    index: &'static str,
) -> Vec<(&'static str, Vec<u8>)> {
    let mut sorted = files.to_vec();
    sorted.sort();
    let (modules, others): (Vec<_>, Vec<_>) = sorted
        .into_iter()
        .partition(|(file, _)| file.starts_with(index.trim_end_matches("index.ts")));
    let text: String = modules
        .iter()
        .map(|(_, code)| String::from_utf8_lossy(code))
        .collect();
    let (imports, code): (Vec<_>, Vec<_>) =
        text.lines().partition(|line| line.starts_with("import "));
    let is_needed =
        |import: &&str| !import.starts_with("import type ") && !import.contains(" from \".");
    let imports: BTreeSet<_> = imports.into_iter().filter(is_needed).collect();
    let joined = imports
        .into_iter()
        .chain(code)
        .collect::<Vec<_>>()
        .join("\n");
    let others = others
        .into_iter()
        .map(|(file, content)| (file, content.to_vec()));
    others.chain([(index, joined.into())]).collect()
}
