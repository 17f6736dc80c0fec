//! The write fence within a conversation. The operating system refuses a command's writes. A file
//! tool writes from the harness's own process, so its paths are held against the same places here.

use std::path::Path;

use anyhow::Result;
use sys::fence::{Fence, Refusal};
use sys::paths::expand_tilde;

use super::Session;
use crate::types::{Action, Role, ToolCall};

/// A build can complain of a thousand files.
const EXPLAINED_PER_OUTPUT: usize = 3;

impl Session {
    /// From now on the pack's own commands run behind it, and file tools are held to it.
    pub fn set_fence(&mut self, mut fence: Fence) {
        if self.conversation.role == Role::Lane {
            fence = fence.with_worktree(&self.conversation.cwd);
        }
        self.shells().fence = fence.prefix();
        self.fence = Ok(Some(fence));
    }

    pub fn fence(&self) -> Option<&Fence> {
        self.fence.as_ref().ok()?.as_ref()
    }

    /// Why the fence stops a call, for the model, if it does.
    pub(super) fn stopped_by_fence(&mut self, call: &ToolCall) -> Option<String> {
        if let Err(fault) = &self.fence {
            return Some(format!("loop-pack did not run this call, since {fault}."));
        }
        let (fence, Action::Write(paths)) = (self.fence()?, &call.action) else {
            return None;
        };
        let refusal = paths.iter().find_map(|path| {
            fence.refusal_of(&self.conversation.cwd.join(expand_tilde(path.into())))
        })?;
        // The refusal stands, even if the store cannot record it.
        let _ = self.refused(&for_the_person(&refusal));
        Some(for_the_model(&refusal))
    }

    /// Tells the model and the person of the refused writes that a command's output complains of.
    /// Returns whether there were any.
    pub(super) fn explain_refusals(&mut self, output: &str, folder: &Path) -> Result<bool> {
        let Some(fence) = self.fence() else {
            return Ok(false);
        };
        let mut refusals = fence.refusals_in(output, folder);
        refusals.dedup_by(|a, b| a.place == b.place);
        for refusal in refusals.iter().take(EXPLAINED_PER_OUTPUT) {
            self.advise(&for_the_model(refusal))?;
            self.refused(&for_the_person(refusal))?;
        }
        Ok(!refusals.is_empty())
    }
}

fn for_the_model(refusal: &Refusal) -> String {
    let path = refusal.path.display();
    match refusal.place {
        Some(_) => format!(
            "loop-pack (write fence): {path} is outside the project, and this loop cannot write \
             there. Write in the working folder or in $TMPDIR instead. If the goal needs that very \
             place, end with PAUSED: and name it."
        ),
        None => format!(
            "loop-pack (write fence): this loop cannot write {path}, since git would later run it \
             with the user's rights. Carry on without that hook."
        ),
    }
}

fn for_the_person(refusal: &Refusal) -> String {
    let path = refusal.path.display();
    let Some(place) = &refusal.place else {
        return format!("a write to {path}, which git would run with your rights");
    };
    let place = place.to_string_lossy();
    let word = shlex::try_quote(&place).unwrap_or_default();
    format!("a write to {path}; `--writable {word}` would allow it")
}
