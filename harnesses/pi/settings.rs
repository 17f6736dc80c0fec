//! Reads pi's `settings.json`. The pack never writes it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use host_shim::Home;
use serde_json::{Value, json};
use sys::files;

/// The keys that list what pi loads.
const SOURCE_KEYS: [&str; 2] = ["extensions", "packages"];

pub fn read(home: &Home) -> Result<Value> {
    let file = home.root().join("settings.json");
    let Some(text) = files::read_text(&file)?.filter(|text| !text.trim().is_empty()) else {
        return Ok(json!({}));
    };
    serde_json::from_str(&text).with_context(|| {
        format!(
            "{} is not JSON, so pi cannot read it either",
            file.display()
        )
    })
}

/// Settings that cannot be read load nothing in pi either, and must not hold up a rollback.
pub fn has_own_subagents(home: &Home, extensions: &[PathBuf]) -> bool {
    let is_subagents = |folder: &Path| {
        let package = files::read(&folder.join("package.json")).unwrap_or_default();
        serde_json::from_slice(&package)
            .is_ok_and(|package: Value| package["name"] == "pi-subagents")
    };
    let names_it = |source: &str| {
        let mut parts = source.split([':', '/', '@']);
        !source.starts_with(['!', '-'])
            && parts.any(|part| part.trim_end_matches(".git") == "pi-subagents")
    };
    let mut settings = read(home).unwrap_or_default();
    sources(&mut settings).any(|source| names_it(source) || is_subagents(&home.root().join(source)))
        || extensions.iter().any(|path| is_subagents(path))
}

/// The entry of the pack's own npm package.
pub fn own_package(home: &Home) -> Option<String> {
    let is_ours = |source: &&mut String| source.split('@').next() == Some("npm:loop-pack");
    sources(&mut read(home).ok()?).find(is_ours).cloned()
}

/// Settings with which another home loads the same extensions as this one, and nothing else.
pub fn for_rehearsal(home: &Home) -> Result<Value> {
    let mut settings = read(home)?;
    for source in sources(&mut settings) {
        let local = home.root().join(&*source);
        if local.exists() && !Path::new(source).starts_with("extensions") {
            *source = local.display().to_string();
        }
    }
    let kept = SOURCE_KEYS
        .iter()
        .filter_map(|&key| Some((key, settings.get(key)?.clone())));
    Ok(kept.collect())
}

fn sources(settings: &mut Value) -> impl Iterator<Item = &mut String> {
    let fields = settings.as_object_mut().into_iter().flatten();
    let lists = fields.filter(|(key, _)| SOURCE_KEYS.contains(&key.as_str()));
    let entries = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
    let named = entries.filter_map(|entry| match entry {
        Value::Object(fields) => fields.get_mut("source"),
        plain => Some(plain),
    });
    named.filter_map(|source| match source {
        Value::String(source) => Some(source),
        _ => None,
    })
}
