//! What components change in a call that the gates have allowed.

use serde_json::Value;

use super::Session;
use crate::gate::Decision;
use crate::runtime::BEFORE_RUN;
use crate::types::{Action, ShellAction, ShellMode, ToolCall};
use crate::wit::before_run::Amendment;

#[derive(Default, PartialEq)]
pub struct Amendments {
    /// To run in place of the call's own.
    pub command: Option<String>,
    /// An object of arguments to set.
    pub arguments: Option<Value>,
}

impl Session {
    pub fn amendments(&mut self, call: &ToolCall) -> Amendments {
        let (mut amended, mut all) = (call.clone(), Amendments::default());
        if let Some(command) = self.shortened(call) {
            self.replace_command(&mut amended, command, &mut all);
        }
        for index in 0..self.pack.extensions.len() {
            // Most calls must not pay for loading the other components.
            let (extension, config) = (&self.pack.extensions[index], &self.pack.config);
            let has_settings = || {
                config
                    .settings(&extension.entry.name)
                    .is_ok_and(|table| table != "{}")
            };
            if call.from_pack || !extension.is_granted(BEFORE_RUN) || !has_settings() {
                continue;
            }
            extension.load();
            let offered = self.transact(|event| {
                let called = event.call(index, call.arguments.len(), |hooks, guest, cx| {
                    Some(hooks.before_run.as_ref()?.call_amend(guest, cx, &amended))
                })?;
                Ok(called.returned().flatten())
            });
            match offered {
                Ok(None) => {}
                Ok(Some(Amendment::Command(command))) => {
                    self.replace_command(&mut amended, command, &mut all)
                }
                Ok(Some(Amendment::Isolate)) => all.arguments = self.isolation(call),
                Err(error) => self.warn_once(format!("a call went ahead as it was: {error:#}")),
            }
        }
        all
    }

    fn isolation(&mut self, call: &ToolCall) -> Option<Value> {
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

    fn replace_command(&mut self, call: &mut ToolCall, command: String, all: &mut Amendments) {
        let Action::Shell(shell) = &call.action else {
            return;
        };
        let action = Action::Shell(ShellAction {
            command: command.clone(),
            ..shell.clone()
        });
        let changed = ToolCall {
            action,
            ..call.clone()
        };
        if self.judge(&changed).decision == Decision::Allow {
            (*call, all.command) = (changed, Some(command));
        }
    }

    fn shortened(&mut self, call: &ToolCall) -> Option<String> {
        let Action::Shell(shell) = &call.action else {
            return None;
        };
        if shell.mode != ShellMode::Foreground || !shell.command.contains("sleep") {
            return None;
        }
        let offered = self.transact(|event| {
            for index in event.extensions() {
                let called = event.call(index, shell.command.len(), |hooks, guest, cx| {
                    Some(
                        hooks
                            .shell_observer
                            .as_ref()?
                            .call_shorten(guest, cx, &shell.command),
                    )
                })?;
                // None is asked after the first offer: it would record a change that is not made.
                if let Some(command) = called.returned().flatten() {
                    return Ok(Some(command));
                }
            }
            Ok(None)
        });
        offered.ok()?
    }
}
