//! What components change in a call that the gates have allowed.

use serde_json::Value;

use super::Session;
use super::transaction::hook;
use crate::gate::Decision;
use crate::runtime::BEFORE_RUN;
use crate::types::{Action, ShellMode, ToolCall};
use crate::wit::before_run::Amendment;

/// The changes to make to an allowed call before it runs. The default is none.
#[derive(Default, PartialEq)]
pub struct Amendments {
    /// To run in place of the call's own.
    pub command: Option<String>,
    /// An object of arguments to set.
    pub arguments: Option<Value>,
}

impl Session {
    /// Asks the components what to change in an allowed call. Each new command is judged again.
    pub fn amendments(&mut self, call: &ToolCall) -> Amendments {
        let mut amended = call.clone();
        let mut all = Amendments::default();
        if let Some(command) = self.shortened(call) {
            self.replace_command_if_allowed(&mut amended, command, &mut all);
        }
        for index in self.pack.granted(BEFORE_RUN) {
            // Most calls must not pay for loading the other components.
            if call.from_pack || !self.has_settings(index) {
                continue;
            }
            self.pack.extensions[index].load();
            let offered = self.transact(|event| {
                let bytes = call.arguments.len();
                let called = event.call(index, bytes, hook!(before_run.call_amend(&amended)))?;
                Ok(called.returned().flatten())
            });
            match offered {
                Ok(None) => {}
                Ok(Some(Amendment::Command(command))) => {
                    self.replace_command_if_allowed(&mut amended, command, &mut all)
                }
                Ok(Some(Amendment::Isolate)) => all.arguments = self.isolation_arguments(call),
                Err(error) => self.warn_once(format!("a call went ahead as it was: {error:#}")),
            }
        }
        all
    }

    /// Whether the extension at this index has any settings that can be read.
    fn has_settings(&self, index: usize) -> bool {
        let entry = &self.pack.extensions[index].entry;
        let settings = self.pack.config.settings(entry);
        settings.is_ok_and(|table| table != "{}")
    }

    /// The arguments that give a call's lanes worktrees. Warns if the harness has none.
    fn isolation_arguments(&mut self, call: &ToolCall) -> Option<Value> {
        let harness = self.conversation.harness;
        let arguments = (harness.isolation)(&serde_json::from_str(&call.arguments).ok()?);
        if arguments.is_none() {
            self.warn_once(format!(
                "{} cannot give these lanes worktrees, so they share the root's folder",
                harness.name
            ));
        }
        arguments
    }

    /// Puts `command` in the call and in `all`, provided that the gates allow it too.
    fn replace_command_if_allowed(
        &mut self,
        call: &mut ToolCall,
        command: String,
        all: &mut Amendments,
    ) {
        let mut changed = call.clone();
        let Action::Shell(shell) = &mut changed.action else {
            return;
        };
        shell.command.clone_from(&command);
        if self.judge(&changed).decision == Decision::Allow {
            *call = changed;
            all.command = Some(command);
        }
    }

    /// The call's command with its `sleep` cut, if a component offers that.
    fn shortened(&mut self, call: &ToolCall) -> Option<String> {
        let Action::Shell(shell) = &call.action else {
            return None;
        };
        // Only a `sleep` can be cut, and loading the components for every command would add much to a hook's time.
        if shell.mode != ShellMode::Foreground || !shell.command.contains("sleep") {
            return None;
        }
        let command = &shell.command;
        let offered = self.transact(|event| {
            for offer in event.answers(command.len(), hook!(shell_observer.call_shorten(command))) {
                // None is asked after the first offer: it would record a change that is not made.
                if let Some(shorter) = offer? {
                    return Ok(Some(shorter));
                }
            }
            Ok(None)
        });
        offered.ok().flatten()
    }
}
