//! Notices that a turn got somewhere: it read something new, or it changed files, by a file tool or
//! by a shell command.

use std::collections::BTreeSet;

use gist::hash;
use kit::observer::FinishedCall;
use kit::time::timestamp;
use kit::types::{Action, Context, Instant};
use serde::{Deserialize, Serialize};

use crate::files;

/// Enough to see through a model that undoes and redoes its edits.
const REMEMBERED: usize = 32;
const REMEMBERED_READS: usize = 192;

/// Prints one digest of the commit, the index, and the content of modified and untracked files.
/// The repository's filters are turned off first, since they are programs.
const FINGERPRINT: &str = r#"cd "$(git rev-parse --show-toplevel || echo /dev/null)" || exit
count=${GIT_CONFIG_COUNT:-0}
while IFS= read -r key; do
  [ -n "$key" ] || continue
  export "GIT_CONFIG_KEY_$count=$key" "GIT_CONFIG_VALUE_$count=" "GIT_CONFIG_COUNT=$((count + 1))"
  count=$((count + 1))
done <<END
$(git config --name-only --get-regexp '^filter\..*\.(clean|process|required)$')
END
{
  git rev-parse --quiet --verify 'HEAD^{tree}'
  git -c core.fsmonitor=false diff --cached --raw --no-ext-diff --no-textconv
  git -c core.fsmonitor=false ls-files -z --modified --others --exclude-standard | xargs -0 cksum --
} 2>&1 | cksum"#;

/// The same for what git does not see, which outside a repository is everything: the names of the
/// files, and those written since the time in `$0`. Dependencies and caches are left out, since
/// merely running the tests changes them.
const BEYOND_GIT: &str = r#"list() { git -c core.fsmonitor=false -c core.quotePath=false ls-files "$@"; }
{
  list --others --ignored --exclude-standard --directory || echo .
  list --others --exclude-standard | grep '/$'
  list --stage | grep ^160000 | cut -f 2
} 2>/dev/null | sed 's|/$||; s|^|./|' | tr '\n' '\0' | xargs -0 sh -c '[ $# = 0 ] ||
  find "$@" \( -name .git -o -name node_modules -o -name __pycache__ -o -name ".*_cache" \
    -o -name .venv -o -name .tox -o -name .gradle -o -name target \) -prune -o -type f -print \
    -newermt "$0" \( -size -20000 -exec cksum {} + -o -exec wc -c {} + \)' "$0" 2>&1 | sort | cksum"#;

/// What the loop has lately written and read, by which a repeat is told from progress.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// Hashes of recent writes and states of the work tree, oldest first.
    seen: Vec<u32>,
    /// Hashes of recent other calls, and of what they showed.
    read: Vec<u32>,
    /// A command or a write has run since the work tree was last scanned.
    touched: bool,
    /// When it was first scanned. Outside git's sight, only files written since are read.
    since: Instant,
}

impl Changes {
    /// Returns whether the call is a write that was not made before, or showed something new.
    pub fn note_call(&mut self, FinishedCall { call, outcome }: &FinishedCall) -> bool {
        if matches!(call.action, Action::Shell(_) | Action::Write(_)) {
            self.touched = true;
        }
        if outcome.failed || call.from_pack {
            return false;
        }
        match call.action {
            Action::Write(_) => self.note_state(&call.arguments),
            Action::Shell(_) | Action::Other => self.note_read(&call.arguments, &outcome.text),
            _ => false,
        }
    }

    /// Returns whether the output has new kinds of line, or is new content from a new call.
    fn note_read(&mut self, arguments: &str, output: &str) -> bool {
        // What the model itself put in the call is nothing that it has learnt.
        if arguments.contains(output.trim()) {
            return false;
        }
        let shapes: BTreeSet<_> = gist::lines(output).map(gist::shape).collect();
        let new_call = remember(&mut self.read, hash(arguments), REMEMBERED_READS);
        let new_content = remember(&mut self.read, gist::content(output), REMEMBERED_READS);
        // Without the tag, the hash for one line of words would equal its content's.
        let new_shapes = remember(&mut self.read, hash(("shapes", shapes)), REMEMBERED_READS);
        new_shapes || (new_call && new_content)
    }

    /// Whether the calls since the last scan left the folder in a new state. With none, it is not scanned.
    pub fn shell_changed_files(&mut self, cx: &Context) -> bool {
        self.touched && self.scan_folder(cx)
    }

    /// Records the state of the working folder, and returns whether it is one not seen before.
    pub fn scan_folder(&mut self, cx: &Context) -> bool {
        self.touched = false;
        if self.since == 0 {
            self.since = cx.now;
        }
        // The one form that both GNU's and BSD's `find` read.
        let since = timestamp(self.since).strftime("%F %T UTC").to_string();
        let digests = [FINGERPRINT, BEYOND_GIT]
            .map(|script| files::output_of(&["sh", "-c", script, &since], &cx.folders.work));
        digests.iter().any(Option::is_some) && self.note_state(&format!("{digests:?}"))
    }

    /// Remembers a write or a state of the work tree, and returns whether it is new.
    fn note_state(&mut self, text: &str) -> bool {
        remember(&mut self.seen, hash(text), REMEMBERED)
    }
}

/// Puts the hash last in a list of at most `most`, and returns whether it is new there.
fn remember(seen: &mut Vec<u32>, hash: u32, most: usize) -> bool {
    let is_new = !seen.contains(&hash);
    seen.retain(|earlier| *earlier != hash);
    if seen.len() >= most {
        seen.remove(0);
    }
    seen.push(hash);
    is_new
}
