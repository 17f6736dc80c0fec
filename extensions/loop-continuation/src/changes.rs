//! Notices that a turn got somewhere: it read something new, or it changed files, by a file tool or
//! by a shell command in a git work tree.

use std::collections::BTreeSet;

use kit::gist::{self, hash};
use kit::observer::FinishedCall;
use kit::types::{Action, Context};
use serde::{Deserialize, Serialize};

use crate::files;

/// Enough to see through a model that undoes and redoes its edits.
const REMEMBERED: usize = 32;
const REMEMBERED_READS: usize = 192;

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
    /// Hashes of recent other calls, and of what they showed.
    read: Vec<u32>,
    /// A tool has run since the work tree was last looked at.
    touched: bool,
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
                let shapes = BTreeSet::from_iter(gist::lines(&outcome.text).map(gist::shape));
                let [new_call, new_content, new_shapes] = [
                    hash(&call.arguments),
                    gist::content(&outcome.text),
                    hash(shapes),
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

    /// Returns whether the work tree is in a state not seen before. Outside git it never is.
    pub fn look(&mut self, cx: &Context) -> bool {
        self.touched = false;
        files::output_of(&["sh", "-c", FINGERPRINT], &cx.folders.work)
            .is_some_and(|digest| self.is_new(&digest))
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
