//! Notices that a turn changed files: by a file tool, or by a shell command in a git work tree.

use std::hash::{DefaultHasher, Hash, Hasher};

use kit::observer::FinishedCall;
use kit::types::{Action, Context};
use serde::{Deserialize, Serialize};

use crate::files;

/// Enough to see through a model that undoes and redoes its edits.
const REMEMBERED: usize = 32;

/// Prints one digest of the commit, the index, and the content of modified and untracked files.
const FINGERPRINT: &str = r#"cd "$(git rev-parse --show-toplevel || echo /dev/null)" || exit
{
  git rev-parse --quiet --verify 'HEAD^{tree}'
  git -c core.fsmonitor=false diff --cached --raw
  git -c core.fsmonitor=false ls-files -z --modified --others --exclude-standard | xargs -0 cksum --
} 2>&1 | cksum"#;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Changes {
    /// Hashes of recent writes and states of the work tree, oldest first.
    seen: Vec<u32>,
    /// A tool has run since the work tree was last looked at.
    touched: bool,
}

impl Changes {
    /// Returns whether the call is a write that was not made before.
    pub fn saw(&mut self, finished: &FinishedCall) -> bool {
        self.touched |= matches!(finished.call.action, Action::Shell(_) | Action::Write(_));
        matches!(finished.call.action, Action::Write(_))
            && !finished.outcome.failed
            && self.is_new(&finished.call.arguments)
    }

    pub fn shell_changed_files(&mut self, cx: &Context) -> bool {
        self.touched && self.look(cx)
    }

    /// Returns whether the work tree is in a state not seen before. Outside git it never is.
    pub fn look(&mut self, cx: &Context) -> bool {
        self.touched = false;
        files::output_of(&["sh", "-c", FINGERPRINT], &cx.folders.work)
            .is_some_and(|digest| self.is_new(&digest))
    }

    fn is_new(&mut self, text: &str) -> bool {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        let hash = hasher.finish() as u32;
        let before = self.seen.len();
        self.seen.retain(|seen| *seen != hash);
        let new = self.seen.len() == before;
        if self.seen.len() >= REMEMBERED {
            self.seen.remove(0);
        }
        self.seen.push(hash);
        new
    }
}
