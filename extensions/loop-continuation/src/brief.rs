//! The text that launches a loop, and what it can require of the machine.

use kit::machine;
use kit::types::Context;

use crate::files;

/// Patterns see this much of a prompt, so that a pasted log cannot use up the CPU limit.
const MATCHED_BYTES: usize = 64 * 1024;

/// A prompt, or the launch file that it names.
pub struct Brief {
    pub text: String,
    /// Where its relative paths start.
    pub base: String,
}

impl Brief {
    pub fn read(cx: &Context, prompt: &str) -> Self {
        let work = &cx.folders.work;
        let (mut text, base) =
            Self::launch_file(cx, prompt).unwrap_or((prompt.into(), work.clone()));
        text.truncate(text.floor_char_boundary(MATCHED_BYTES));
        Self { text, base }
    }

    fn launch_file(cx: &Context, prompt: &str) -> Option<(String, String)> {
        let name = prompt.rsplit('/').next()?;
        let named =
            name.starts_with("launch-") && (name.ends_with(".md") || name.ends_with(".txt"));
        if !named || prompt.contains('\n') {
            return None;
        }
        let path = files::resolve(cx, &cx.folders.work, prompt);
        let base = path
            .rsplit_once("/codex/")
            .map_or(&*cx.folders.work, |(base, _)| base);
        Some((files::text(&files::read(&path).ok()?), base.into()))
    }
}

pub fn require_host(wanted: &str) -> Result<(), String> {
    let short = |name: &str| name.split('.').next().unwrap_or(name).to_lowercase();
    let actual = machine::host_name();
    if short(wanted) == short(&actual) {
        return Ok(());
    }
    Err(format!(
        "it is meant for the host `{wanted}`, and this is `{actual}`; start it there"
    ))
}

pub fn require_repository(cx: &Context, wanted: &str) -> Result<(), String> {
    let work = &cx.folders.work;
    let top = files::output_of(&["git", "rev-parse", "--show-toplevel"], work);
    if top.is_some_and(|top| machine::real_path(&top) == machine::real_path(wanted)) {
        return Ok(());
    }
    Err(format!(
        "it is meant for the git repository {wanted}, and the agent is in {work}; start it there"
    ))
}

pub fn require_digest(path: &str, wanted: &str) -> Result<(), String> {
    let actual = files::sha256(&files::read(path)?);
    if actual.eq_ignore_ascii_case(wanted.trim()) {
        return Ok(());
    }
    Err(format!(
        "{path} has SHA-256 {actual}, not the pinned {wanted}; restore the file or update the pin"
    ))
}
