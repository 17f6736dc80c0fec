//! A loop's changes as a patch that `git apply` takes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::TextDiff;

use crate::copies::{Copies, Version};
use crate::ledger::Change;
use crate::record::{Account, Record};

/// After this, a file's patch is right but not the shortest.
const PATIENCE: Duration = Duration::from_secs(2);
const LINK: u32 = 0o120000;

impl Record {
    /// A patch for each file under `paths`, which are from the loop's folder. With none, for all.
    pub fn patches(&self, paths: &[PathBuf]) -> Vec<String> {
        let sealed = self.state.sealed.iter();
        sealed
            .flat_map(|account| self.patches_of(account, paths))
            .collect()
    }

    pub(crate) fn patches_of(&self, account: &Account, paths: &[PathBuf]) -> Vec<String> {
        let is_wanted =
            |path: &str| paths.is_empty() || paths.iter().any(|it| Path::new(path).starts_with(it));
        let wanted = account.shown().filter(|(path, _)| is_wanted(path));
        wanted
            .map(|(path, change)| patch(&self.copies, path, change))
            .collect()
    }
}

fn patch(copies: &Copies, path: &str, change: &Change) -> String {
    let [old, new] = ["a", "b"].map(|side| quoted(&format!("{side}/{path}")));
    let mut patch = format!("diff --git {old} {new}\n");
    match [&change.before, &change.after].map(|it| it.as_ref().map(git_mode)) {
        [None, Some(mode)] => patch += &format!("new file mode {mode:o}\n"),
        [Some(mode), None] => patch += &format!("deleted file mode {mode:o}\n"),
        [Some(then), Some(now)] if then != now => {
            patch += &format!("old mode {then:o}\nnew mode {now:o}\n")
        }
        _ => {}
    }
    let old = if change.before.is_some() {
        &old
    } else {
        "/dev/null"
    };
    let new = if change.after.is_some() {
        &new
    } else {
        "/dev/null"
    };
    let text = |version: &Option<Version>| match version {
        Some(version) => String::from_utf8(copies.read(version).ok()?)
            .ok()
            .filter(|it| !it.contains('\0')),
        None => Some(String::new()),
    };
    match (text(&change.before), text(&change.after)) {
        (Some(then), Some(now)) => {
            let diff = TextDiff::configure()
                .timeout(PATIENCE)
                .diff_lines(&then, &now);
            patch + &diff.unified_diff().header(old, new).to_string()
        }
        _ => patch + &format!("Binary files {old} and {new} differ\n"),
    }
}

fn git_mode(version: &Version) -> u32 {
    match version.mode {
        mode if mode & 0o170000 == LINK => LINK,
        mode if mode & 0o100 != 0 => 0o100755,
        _ => 0o100644,
    }
}

/// As git writes a name that could be misread.
fn quoted(name: &str) -> String {
    let is_odd = |c: char| c.is_ascii_control() || "\"\\".contains(c);
    if !name.contains(|c| is_odd(c) || c == ' ') {
        return name.into();
    }
    let escape = |c: char| match is_odd(c) {
        true => format!("\\{:03o}", c as u32),
        false => c.into(),
    };
    format!("\"{}\"", name.chars().map(escape).collect::<String>())
}
