//! Puts a built rule in a project's repository, and pins it in the project's file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use host_shim::Project;
use sys::git::Repository;
use sys::{files, sha256_hex};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

const PROJECT_FILE: &str = ".loop-pack.toml";
const RULES_FOLDER: &str = ".loop-pack/rules";

/// Returns the two files to commit. A rule of the same name is replaced, and keeps its settings.
pub fn share(folder: &Path, name: &str, component: &[u8]) -> Result<[PathBuf; 2]> {
    let top = top_of_project(folder)?;
    let project_file = top.join(PROJECT_FILE);
    let text = files::read_text(&project_file)?.unwrap_or_default();
    let unusable = || format!("cannot add to {}", project_file.display());
    let mut document: DocumentMut = text.parse().with_context(unusable)?;
    let file = format!("{RULES_FOLDER}/{name}.wasm");
    let pin = pin_named(&mut document, name).with_context(unusable)?;
    pin["file"] = value(&file);
    pin["sha256"] = value(sha256_hex(component));

    let rule_file = top.join(file);
    files::write(&rule_file, component, files::DATA)?;
    files::write(&project_file, document.to_string().as_bytes(), files::DATA)?;
    Ok([project_file, rule_file])
}

/// That of the nearest project's file inside the repository, or else the repository's own.
fn top_of_project(folder: &Path) -> Result<PathBuf> {
    let repository = Repository::around(folder)?.map(|it| it.top);
    let nearest = Project::find(folder).into_iter().next().map(|it| it.folder);
    let is_inside = |nearest: &PathBuf| {
        repository
            .as_ref()
            .is_none_or(|top| nearest.starts_with(top))
    };
    Ok(nearest
        .filter(is_inside)
        .or(repository)
        .unwrap_or(folder.into()))
}

fn pin_named<'a>(document: &'a mut DocumentMut, name: &str) -> Result<&'a mut Table> {
    let mut heading = Table::new();
    heading.set_implicit(true);
    let guard = document.entry("loop-guard").or_insert(Item::Table(heading));
    let guard = guard
        .as_table_mut()
        .context("write `loop-guard` as a table with a heading of its own")?;
    let pins = guard
        .entry("component")
        .or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
    let pins = pins
        .as_array_of_tables_mut()
        .context("write each rule under `[[loop-guard.component]]`")?;
    let has_name = |pin: &Table| pin.get("name").and_then(Item::as_str) == Some(name);
    if !pins.iter().any(has_name) {
        pins.push(Table::from_iter([("name", value(name))]));
    }
    Ok(pins
        .iter_mut()
        .find(|pin| has_name(pin))
        .expect("it was just added"))
}
