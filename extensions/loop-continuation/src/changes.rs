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

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// Hashes of recent writes and states of the work tree, oldest first.
    seen: Vec<u32>,
    /// Hashes of recent other calls, and of what they showed.
    read: Vec<u32>,
    /// A tool has run since the work tree was last looked at.
    touched: bool,
    /// When it was first looked at.
    since: Instant,
}

impl Changes {
    /// Returns whether the call is a write that was not made before, or showed something new.
    pub fn saw(&mut self, FinishedCall { call, outcome }: &FinishedCall) -> bool {
        self.touched |= matches!(call.action, Action::Shell(_) | Action::Write(_));
        match call.action {
            _ if outcome.failed || call.from_pack => false,
            Action::Write(_) => self.is_new(&call.arguments),
            // What the model itself put in the call is nothing that it has learnt.
            Action::Shell(_) | Action::Other if !call.arguments.contains(outcome.text.trim()) => {
                let shapes: BTreeSet<_> = gist::lines(&outcome.text).map(gist::shape).collect();
                let [new_call, new_content, new_shapes] = [
                    hash(&call.arguments),
                    gist::content(&outcome.text),
                    // For one line of words, this would otherwise equal its content's.
                    hash(("shapes", shapes)),
                ]
                .map(|hash| is_new(&mut self.read, hash, REMEMBERED_READS));
                new_shapes || new_call && new_content
            }
            _ => false,
        }
    }

    pub fn shell_changed_files(&mut self, cx: &Context) -> bool {
        self.touched && self.look(cx)
    }

    /// Returns whether the folder is in a state not seen before.
    pub fn look(&mut self, cx: &Context) -> bool {
        self.touched = false;
        if self.since == 0 {
            self.since = cx.now;
        }
        // The one form that both GNU's and BSD's `find` read.
        let since = timestamp(self.since).strftime("%F %T UTC").to_string();
        let digests = [FINGERPRINT, BEYOND_GIT]
            .map(|script| files::output_of(&["sh", "-c", script, &since], &cx.folders.work));
        digests.iter().any(Option::is_some) && self.is_new(&format!("{digests:?}"))
    }

    fn is_new(&mut self, text: &str) -> bool {
        is_new(&mut self.seen, hash(text), REMEMBERED)
    }
}

fn is_new(seen: &mut Vec<u32>, hash: u32, most: usize) -> bool {
    let is_new = seen.extract_if(.., |seen| *seen == hash).count() == 0;
    if seen.len() >= most {
        seen.remove(0);
    }
    seen.push(hash);
    is_new
}
