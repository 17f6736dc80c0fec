//! All that is known of each harness, in a folder of its own and behind [`Harness`].

mod actions;
mod bridges;
mod claude;
mod codex;
pub mod control;
pub mod driver;
mod equivalents;
mod flags;
mod harness;
mod homes;
pub mod hooks;
pub mod judging;
mod none;
mod opencode;
mod pi;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use flags::InstallFlags;
pub use harness::{Harness, Launch};
pub use homes::{homes_with_the_pack, locate_home, on_this_machine};
use host_shim::Home;
use installer::builds::{Builds, Draft};
use serde_json::Value;

const REINSTALL: &str = "run `loop-pack install`";

/// The first is the default.
pub const ALL: [&dyn Harness; 5] = [
    &pi::Pi,
    &codex::Codex,
    &claude::Claude,
    &opencode::Opencode,
    &none::OwnHarness,
];

/// The harness with this name, as `--harness` and a build's manifest spell it.
pub fn named(name: &str) -> Option<&'static dyn Harness> {
    ALL.into_iter()
        .find(|harness| harness.identity().name == name)
}

/// The harness that a home is set up for, or the default.
pub fn of(home: &Home) -> Result<&'static dyn Harness> {
    let Some(name) = Builds::of(home).harness()? else {
        return Ok(ALL[0]);
    };
    named(&name).with_context(|| format!("this home is for {name}, which needs a newer loop-pack"))
}

/// Reads the name of one of the harnesses that `fits`.
pub fn parser(
    fits: fn(&&dyn Harness) -> bool,
) -> impl TypedValueParser<Value = &'static dyn Harness> {
    let names = ALL
        .into_iter()
        .filter(fits)
        .map(|harness| harness.identity().name);
    PossibleValuesParser::new(names).map(|name| named(&name).expect("a listed name"))
}

/// The build that this binary carries. It can be installed for any harness.
pub fn embedded_build() -> Result<Draft> {
    let mut draft = Draft::embedded()?;
    draft.manifest.harness = ALL[0].identity().name.into();
    for (file, content) in ALL.iter().flat_map(|harness| harness.build_files()) {
        draft.put(file, content);
    }
    Ok(draft)
}

/// Models fill in arguments that they do not mean with empty values.
fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => true,
    }
}

#[test]
fn the_manual_has_each_harness_s_capabilities() {
    let manual = include_str!("../docs/harnesses.md").replace('`', "");
    let known: Vec<_> = ALL
        .iter()
        .filter(|harness| harness.usual_home().is_some())
        .collect();
    for line in ALL[0].capabilities().lines() {
        let heading = line.split_inclusive(": ").next().unwrap();
        let cell = |harness: &&&dyn Harness| {
            harness
                .capabilities()
                .lines()
                .find_map(|line| line.strip_prefix(heading))
                .unwrap()
        };
        let row = format!(
            "| {} | {} |",
            heading.trim_end_matches(": "),
            known.iter().map(cell).collect::<Vec<_>>().join(" | ")
        );
        assert!(manual.contains(&row), "docs/harnesses.md lacks {row}");
    }
}
