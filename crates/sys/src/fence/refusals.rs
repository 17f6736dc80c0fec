//! Finds the writes that the fence refused. The kernel tells only the program, so its complaint is read.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use super::Fence;
use crate::paths::{contains_user_home, resolve_links};

/// How programs word EACCES, EROFS and EPERM, in lower case.
const COMPLAINTS: [&str; 3] = [
    "permission denied",
    "read-only file system",
    "operation not permitted",
];
/// Cargo and its like give the cause on a line of its own, this far below the path at most.
const LINES_ABOVE: usize = 3;

/// A write that the fence does not allow.
#[derive(Debug, PartialEq)]
pub struct Refusal {
    /// What was to be written: an absolute path, with its links resolved.
    pub path: PathBuf,
    /// What would have to be opened for it. Nothing opens a sealed folder.
    pub place: Option<PathBuf>,
}

impl Fence {
    /// Why an absolute path may not be written, if it may not.
    pub fn refusal_of(&self, path: &Path) -> Option<Refusal> {
        let path = resolve_links(path);
        if self.allows(&path) {
            return None;
        }
        let is_sealed = self.sealed.iter().any(|folder| path.starts_with(folder));
        let is_narrow = |folder: &&Path| !path.is_dir() && !contains_user_home(folder);
        let folder = path.parent().filter(is_narrow).unwrap_or(&path);
        let outermost_missing = folder.ancestors().take_while(|it| !it.exists()).last();
        let place = (!is_sealed).then(|| outermost_missing.unwrap_or(folder).into());
        Some(Refusal { path, place })
    }

    /// Those that a command's output complains of. It ran in `folder`.
    pub fn refusals_in(&self, output: &str, folder: &Path) -> Vec<Refusal> {
        let lines: Vec<&str> = output.lines().collect();
        let mut found = Vec::new();
        for index in 0..lines.len() {
            if let Some(path) = complained_of(&lines[..=index])
                && let Some(refusal) = self.refusal_of(&folder.join(path))
                && person_may_write(&refusal.path)
                && !found.contains(&refusal)
            {
                found.push(refusal);
            }
        }
        found
    }
}

/// Whether a line of output has the words of a refused write, such as "permission denied".
pub fn is_a_complaint(line: &str) -> bool {
    let lower = line.to_lowercase();
    COMPLAINTS.iter().any(|words| lower.contains(words))
}

/// Otherwise it is the file's own permissions that refused.
fn person_may_write(path: &Path) -> bool {
    let nearest = path.ancestors().find(|it| it.exists());
    nearest.is_some_and(|it| access(it, Access::WRITE_OK).is_ok())
}

/// The path that the last of these lines complains of.
fn complained_of<'a>(lines: &[&'a str]) -> Option<&'a str> {
    let (line, above) = lines.split_last()?;
    let lower = line.trim_start().to_lowercase();
    let position = COMPLAINTS.iter().find_map(|words| lower.find(words))?;
    match path_in(line) {
        None if position == 0 => above
            .iter()
            .rev()
            .take(LINES_ABOVE)
            .find_map(|it| path_in(it)),
        path => path,
    }
}

/// The last that is quoted, or else the last that ends one of the parts between colons.
fn path_in(line: &str) -> Option<&str> {
    let is_path = |text: &&str| {
        ["/", "./", "../", ".git/"]
            .iter()
            .any(|it| text.starts_with(it))
    };
    let pieces: Vec<&str> = line.split(['\'', '"', '`', '‘', '’']).collect();
    let inside_quotes = pieces.get(1..pieces.len() - 1).unwrap_or_default();
    if let Some(quoted) = inside_quotes.iter().copied().rfind(is_path) {
        return Some(quoted);
    }
    let parts: Vec<&str> = line.trim().split(": ").collect();
    // With more after it, the first part is the program's own name.
    let parts = &parts[usize::from(parts.len() > 2)..];
    parts.iter().rev().find_map(|part| {
        let word_starts = part.match_indices(' ').map(|(at, _)| at + 1);
        let mut tails = [0].into_iter().chain(word_starts).map(|at| &part[at..]);
        tails.find(is_path)
    })
}

#[test]
fn each_program_s_complaint_gives_its_path() {
    let path = |output: &'static str| complained_of(&output.lines().collect::<Vec<_>>());
    for output in [
        "touch: cannot touch '/a b/c': Permission denied",
        "mkdir: cannot create directory ‘/a b/c’: Read-only file system",
        "/bin/bash: line 1: /a b/c: Permission denied",
        "./run.sh: 2: cannot create /a b/c: Permission denied",
        "zsh:1: operation not permitted: /a b/c",
        "PermissionError: [Errno 13] Permission denied: '/a b/c'",
        "Error: EACCES: permission denied, open '/a b/c'",
        "open /a b/c: permission denied",
        "error: failed to create `/a b/c`\n\nCaused by:\n  Permission denied (os error 13)",
    ] {
        assert_eq!(path(output), Some("/a b/c"), "{output}");
    }
    for output in [
        "/bin/bash: line 1: run.sh: Permission denied",
        "In /a/b\ngit@example.invalid: Permission denied (publickey).",
        "cat: /a/b: No such file or directory",
    ] {
        assert_eq!(path(output), None, "{output}");
    }
}
