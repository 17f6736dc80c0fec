//! Prepares a tool call for the rules.

use std::collections::HashSet;

use kit::types::{Action, Context, ToolCall};
use rule_sdk::{Change, Subject, Word};

use shell::programs::Change as Effect;
use shell::words::{literal, word};
use shell::{Limit, changes, paths};

/// Each costs system calls. The rest are judged as they are spelled.
const MAX_RESOLVED: usize = 2048;

/// `real_path` resolves links, and is all that touches the disk.
pub fn of(
    cx: &Context,
    call: ToolCall,
    real_path: impl Fn(&str) -> String,
) -> Result<Subject, Limit> {
    let mut folders = cx.folders.clone();
    let (work, home) = (Some(cx.folders.work.as_str()), &cx.folders.user);
    let (mut commands, mut parsed, mut effects) = (Vec::new(), true, Vec::new());
    match &call.action {
        Action::Shell(action) => {
            let folder = action
                .folder
                .as_deref()
                .map_or(".".into(), |folder| tool_path(folder, home).text);
            let flattened =
                shell::flatten(&action.command, paths::enter(work, &literal(folder)), home)?;
            (commands, parsed) = (flattened.commands, flattened.parsed);
            effects.extend(commands.iter().flat_map(changes::of));
        }
        Action::Write(targets) => {
            effects.extend(
                targets
                    .iter()
                    .map(|path| (paths::resolve(work, &tool_path(path, home)), Effect::Write)),
            );
        }
        _ => {}
    }
    let changes = through_links(effects, &real_path);
    if !changes.is_empty() {
        let own = cx.folders.wiring.iter().chain([&cx.folders.pack]);
        folders
            .wiring
            .extend(own.filter_map(|path| Some(real_path(path)).filter(|real| real != path)));
        // A home given as `../agent` keeps its dots, and would seem to lie in the working folder.
        for path in folders.wiring.iter_mut().chain([&mut folders.pack]) {
            *path = paths::normalise(path);
        }
    }
    Ok(Subject {
        call,
        role: cx.role,
        folders,
        commands,
        changes,
        parsed,
    })
}

/// File tools accept `~`, a leading `@` and `file://`.
fn tool_path(path: &str, home: &str) -> Word {
    let path = path.strip_prefix('@').unwrap_or(path);
    if let Some(url) = path.strip_prefix("file://") {
        let path = url.strip_prefix("localhost").unwrap_or(url);
        return literal(percent_encoding::percent_decode_str(path).decode_utf8_lossy());
    }
    match path
        .strip_prefix('~')
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
    {
        Some(rest) => literal(format!("{home}{rest}")),
        None => literal(path),
    }
}

fn through_links(effects: Vec<(Word, Effect)>, real_path: impl Fn(&str) -> String) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut seen = HashSet::new();
    for (path, effect) in effects {
        // Here `/proc/self` would lead to the shim's own files.
        let is_stream = path.text.starts_with("/dev/") || path.text.starts_with("/proc/self/fd/");
        if is_stream || !seen.insert((path.text.clone(), effect)) {
            continue;
        }
        let recursive = effect == Effect::RemoveTree;
        if path.text.starts_with('/')
            && path.text.len() <= paths::MAX_BYTES
            && seen.len() <= MAX_RESOLVED
        {
            let real = match (effect, path.text.rsplit_once('/')) {
                // Removing a link leaves its target alone.
                (Effect::Remove | Effect::RemoveTree, Some((folder, name)))
                    if !folder.is_empty() =>
                {
                    format!("{}/{name}", real_path(folder).trim_end_matches('/'))
                }
                _ => real_path(&path.text),
            };
            if real != path.text {
                changes.push(Change {
                    path: word(real, path.certainty),
                    recursive,
                });
            }
        }
        changes.push(Change { path, recursive });
    }
    changes
}
