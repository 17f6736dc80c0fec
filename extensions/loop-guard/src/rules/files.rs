//! Files and folders that must stay as they are.

use glob::Pattern;
use rule_sdk::{Change, Command, Folders, Role, Subject, Word};
use serde::Deserialize;
use shell::paths::{self, can_name, components};
use shell::programs;
use shell::words::{excerpt, is_dynamic, is_name, listed, literal};

use super::{local, shown};
use crate::subject::Reading;

pub fn self_protection(reading: &Reading) -> Option<String> {
    let folders = &reading.folders;
    let touches = |change: &&Change| {
        let mut own = folders.wiring.iter().chain([&folders.pack]);
        own.any(|path| paths::touches(&change.path, change.recursive, path))
            || is_pack_under_variable(&change.path)
            || components(&change.path.text).last() == Some(".loop-pack.toml")
    };
    let what = match reading.changes.iter().find(touches) {
        Some(change) => format!("Changing `{}`", excerpt(&change.path.text)),
        None => shown(local(reading).find(|command| changes_the_pack(command))?),
    };
    Some(format!(
        "{what} would alter the guard that this conversation runs under, which is for the user alone. \
         Carry on without it, or tell the user what you need."
    ))
}

/// As in `$SOME_HOME/loop-pack/config.toml`, where the environment supplies the harness's folder.
fn is_pack_under_variable(path: &Word) -> bool {
    let mut parts = components(&path.text);
    is_dynamic(path)
        && parts
            .next()
            .and_then(|first| first.strip_prefix('$'))
            .is_some_and(|name| is_name(name.trim_matches(['{', '}'])))
        && parts.next() == Some("loop-pack")
        && parts
            .next()
            .is_some_and(|name| listed("config.toml current builds bin state.db", name))
}

fn changes_the_pack(command: &Command) -> bool {
    if command.program != "loop-pack" {
        return false;
    }
    let given = programs::arguments(command);
    let changes = "install|uninstall|rollback|pin|unpin|prune|serve|hook|mcp|trust|loop|drive|keep|say|resume|end|take-point|evidence|step";
    let only_asks = match given.starts_with("loop|say") {
        // Their text may look like flags.
        true => matches!(&command.argv[..], [_, _, flag] if listed("-h --help", &flag.text)),
        false => given.has("-h --help --dry-run"),
    };
    !only_asks
        && (given.starts_with(changes)
            || given.starts_with("doctor") && given.has("--salvage")
            || given.starts_with("lanes keep")
            || given.starts_with("rule|extension add|remove|share")
            || given.starts_with("run") && !given.has("--plain")
            || given.starts_with("undo") && !given.has("--list")
            || given.starts_with("audit") && given.has("--begin"))
}

/// Globs as in `.gitignore`, for everyone and for each role.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProtectedPath {
    all: Vec<Glob>,
    root: Vec<Glob>,
    lane: Vec<Glob>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Glob {
    text: String,
    /// Where it starts, for a project's.
    folder: Option<String>,
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Pattern::new(&text) {
            Err(error) => Err(format!("`{text}` is not a glob: {}", error.msg)),
            Ok(_) if components(&text).next().is_none() => Err(format!("`{text}` names no path")),
            Ok(_) => Ok(Self { text, folder: None }),
        }
    }
}

impl ProtectedPath {
    /// Adds a project's, which start at its folder.
    pub fn add(&mut self, more: Self, folder: &str) {
        let placed = |glob: Glob| Glob {
            folder: Some(folder.into()),
            ..glob
        };
        self.all.extend(more.all.into_iter().map(placed));
        self.root.extend(more.root.into_iter().map(placed));
        self.lane.extend(more.lane.into_iter().map(placed));
    }

    /// Each is an absolute path.
    pub fn add_files(&mut self, files: &[String]) {
        self.all.extend(files.iter().map(|file| Glob {
            text: Pattern::escape(file),
            folder: None,
        }));
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.root.is_empty() && self.lane.is_empty()
    }

    pub fn judge(&self, subject: &Subject) -> Option<String> {
        let of_role = if subject.role == Role::Root {
            &self.root
        } else {
            &self.lane
        };
        let Folders { work, user, .. } = &subject.folders;
        let mut globs = self
            .all
            .iter()
            .chain(of_role)
            .filter(|_| !subject.changes.is_empty());
        globs.find_map(|Glob { text: glob, folder }| {
            let is_protected = |change: &&Change| {
                let path: Vec<_> = components(&change.path.text).collect();
                checkouts(folder.as_ref().unwrap_or(work)).any(|work| {
                    reaches(
                        change,
                        &path,
                        &components(&anchor(glob, work, user)).collect::<Vec<_>>(),
                    )
                })
            };
            Some(format!(
                "`{}` is protected (by `{glob}`). Leave it as it is, and say what change it needs.",
                excerpt(&subject.changes.iter().find(is_protected)?.path.text)
            ))
        })
    }
}

/// The working folder, and the project whose folder for worktrees it lies in.
fn checkouts(work: &str) -> impl Iterator<Item = &str> {
    let holder = work
        .split_once("/worktrees/")
        .and_then(|(above, _)| above.rsplit_once("/."));
    [work].into_iter().chain(
        holder
            .filter(|(_, name)| !name.contains('/'))
            .map(|(project, _)| project),
    )
}

fn anchor(glob: &str, work: &str, user: &str) -> String {
    match glob.strip_prefix("~/") {
        Some(rest) => format!("{}/{rest}", Pattern::escape(user)),
        None if glob.starts_with("**/") => glob.into(),
        None if !glob.trim_end_matches('/').contains('/') => {
            format!("{}/**/{glob}", Pattern::escape(work))
        }
        None => paths::resolve(Some(&Pattern::escape(work)), &literal(glob)).text,
    }
}

/// Whether the change is to a match or to something in one, or removes a folder above one.
fn reaches(change: &Change, path: &[&str], pattern: &[&str]) -> bool {
    match (path, pattern) {
        (_, []) => true,
        // Any folder might hold a match for `**/name`, and most do not.
        ([], ["**", _, ..]) => false,
        ([], _) => change.recursive,
        (_, ["**", rest @ ..]) => (0..path.len()).any(|skip| reaches(change, &path[skip..], rest)),
        ([part, path @ ..], [glob, pattern @ ..]) => {
            let matches = part == glob || Pattern::new(glob).is_ok_and(|glob| glob.matches(part));
            (matches || can_name(part, change.path.certainty, glob))
                && reaches(change, path, pattern)
        }
    }
}
