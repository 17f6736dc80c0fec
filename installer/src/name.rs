//! The name of a rule or an extension, which becomes a file name, a table in config.toml and an id in verdicts.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use host_shim::Session;
use sys::files;

use crate::builds::Draft;

const LONGEST: usize = 64;
/// The id that `check --jsonl` gives to a line that it cannot read.
pub const BAD_INPUT: &str = "bad-input";
/// Tables and ids that belong to no component. The guard speaks for its own rules' ids.
const RESERVED: [&str; 4] = ["host", "audit", Session::UNAVAILABLE, BAD_INPUT];

/// Fails, with the remedy, unless the name is well formed and not one that the pack uses itself.
pub fn validate(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    ensure!(
        name.len() <= LONGEST
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(is_plain),
        "`{name:.80}` cannot name a rule or an extension: use a lower-case letter, then letters, digits, `-` or `_`, \
         {LONGEST} at most"
    );
    ensure!(
        !RESERVED.contains(&name) && !Draft::ships(name),
        "`{name}` is a name that loop-pack uses itself: choose another"
    );
    Ok(())
}

/// `No Prod` gives `no-prod`.
pub fn after_folder(folder: &Path) -> Result<String> {
    let folder = files::name(&files::absolute(folder)?).to_lowercase();
    let words = folder.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let name = words.join("-");
    validate(&name).context("it needs a --name NAME, since its folder's will not do")?;
    Ok(name)
}

/// An extension does not name itself: it goes by its package or its file.
pub fn of_extension(source: &Path) -> Result<String> {
    if !source.is_dir() {
        return after_folder(&source.with_extension("")).map(|name| name.replace('_', "-"));
    }
    let manifest: toml::Table = files::read_text(&source.join("Cargo.toml"))?
        .unwrap_or_default()
        .parse()?;
    let package = manifest
        .get("package")
        .and_then(|package| package.get("name")?.as_str());
    package.map_or_else(
        || after_folder(source),
        |name| Ok(name.strip_suffix("-wasm").unwrap_or(name).into()),
    )
}
