//! The tools and commands that components offer.

use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use super::Session;
use super::transaction::{Called, hook};
use crate::commands::{Command, Response};
use crate::runtime::{Guest, Hooks};
use crate::tools::{Tool, Toolset};
use crate::types::{Action, ShellAction, ToolCall, ToolResult};

/// Each toolset, with the index of the extension that offers it.
pub type Offered = Vec<(usize, Toolset)>;

/// The tool of this name, with the index of the extension that offers it.
fn find<'a>(offered: &'a Offered, name: &str) -> Option<(usize, &'a Tool)> {
    offered
        .iter()
        .find_map(|(index, set)| Some((*index, set.tools.iter().find(|tool| tool.name == name)?)))
}

fn failure(text: String) -> ToolResult {
    ToolResult {
        text,
        details: "{}".into(),
        failed: true,
    }
}

impl Session {
    /// The tools that the components offer to this agent, and their text for the system prompt.
    pub fn toolset(&mut self) -> Toolset {
        let offered = self.offered_tools();
        let sets = || offered.iter().map(|(_, set)| set);
        let instructions: Vec<_> = sets().map(|set| set.instructions.as_str()).collect();
        Toolset {
            tools: sets().flat_map(|set| set.tools.clone()).collect(),
            instructions: instructions.join("\n").trim().into(),
        }
    }

    /// Describes a call for the components. `action` is the adapter's reading of the harness's own
    /// tool; with `Action::Other`, the name is looked up among the pack's tools.
    pub fn classify(
        &mut self,
        id: &str,
        name: &str,
        arguments: &Value,
        action: Action,
    ) -> ToolCall {
        let mut call = ToolCall {
            id: id.into(),
            name: name.into(),
            arguments: arguments.to_string(),
            action,
            from_pack: false,
        };
        if call.action == Action::Other
            && let Some((_, tool)) = find(&self.offered_tools(), name)
        {
            call.from_pack = true;
            if let Some((argument, mode)) = &tool.shell_argument
                && let Some(command) = arguments[argument].as_str()
            {
                call.action = Action::Shell(ShellAction {
                    command: command.into(),
                    mode: *mode,
                    folder: None,
                });
            }
        }
        call
    }

    /// Runs one of the pack's tools, which the adapter has had judged. With no result the call is
    /// open: see [`Self::take_result`].
    pub fn run_tool(&mut self, call: &ToolCall) -> Option<ToolResult> {
        let Some((index, _)) = find(&self.offered_tools(), &call.name) else {
            let tools = self.toolset().tools;
            let names: Vec<_> = tools.into_iter().map(|tool| tool.name).collect();
            return Some(failure(format!(
                "loop-pack has no tool named {} for this agent. It has: {}.",
                call.name,
                names.join(", ")
            )));
        };
        let bytes = call.arguments.len();
        let called = self.transact(|event| event.call(index, bytes, hook!(tools.call_run(call))));
        let cause = match called {
            Ok(Called::Returned(result)) => return self.traced("tool", call, result),
            Ok(Called::NotExported) => unreachable!("it offered the tool"),
            Ok(Called::Faulted(fault)) => fault,
            Err(error) => format!("{error:#}"),
        };
        Some(failure(format!(
            "{} did nothing, and no wake will come of it: {cause}",
            call.name
        )))
    }

    /// The result of an open call, once a component has resolved it.
    pub fn take_result(&mut self, call_id: &str) -> Result<Option<ToolResult>> {
        Ok(self
            .store()?
            .take_tool_result(&self.conversation.id, call_id)?)
    }

    /// Tells the components that the harness no longer waits for an open call, and drops its result.
    pub fn abandon(&mut self, call_id: &str) -> Result<()> {
        self.transact(|event| {
            event
                .answers(0, hook!(tools.call_abandon(call_id)))
                .collect::<Result<(), _>>()?;
            event
                .store()
                .take_tool_result(event.conversation(), call_id)?;
            Ok(())
        })
    }

    /// The slash commands that the components offer to people.
    pub fn commands(&mut self) -> Vec<Command> {
        self.offered_commands()
            .into_iter()
            .flat_map(|(_, commands)| commands)
            .collect()
    }

    /// Runs one of the components' slash commands. The error is for the person.
    pub fn run_command(&mut self, name: &str, arguments: &str) -> Result<Response, String> {
        let mut offered = self.offered_commands().into_iter();
        let offering =
            offered.find(|(_, commands)| commands.iter().any(|command| command.name == name));
        let (index, _) =
            offering.ok_or_else(|| format!("loop-pack has no command named /{name}."))?;
        let called = self.transact(|event| {
            event.call(
                index,
                arguments.len(),
                hook!(commands.call_run(name, arguments)),
            )
        });
        match called.map_err(|error| format!("{error:#}"))? {
            Called::Returned(response) => response,
            Called::NotExported => unreachable!("it offered the command"),
            Called::Faulted(fault) => Err(fault),
        }
    }

    /// Each extension's tools for this agent. They are asked for once in a conversation.
    fn offered_tools(&mut self) -> Rc<Offered> {
        if let Some(offered) = &self.offered_tools {
            return offered.clone();
        }
        let role = self.conversation.role;
        let offered =
            self.gather(|hooks, guest| Some(hooks.tools.as_ref()?.call_offer(guest, role)));
        let offered = Rc::new(offered);
        self.offered_tools = Some(offered.clone());
        offered
    }

    fn offered_commands(&mut self) -> Vec<(usize, Vec<Command>)> {
        self.gather(|hooks, guest| Some(hooks.commands.as_ref()?.call_offer(guest)))
    }

    /// Asks every extension something that needs no conversation.
    fn gather<T>(
        &mut self,
        hook: impl Fn(&Hooks, &mut Guest) -> Option<wasmtime::Result<T>>,
    ) -> Vec<(usize, T)> {
        let mut answers = Vec::new();
        for index in 0..self.pack.extensions.len() {
            let extension = &mut self.pack.extensions[index];
            match extension.call(&self.pack.config, None, 0, &hook) {
                Ok(Some(answer)) => answers.push((index, answer)),
                Ok(None) => {}
                Err(error) => {
                    let fault = extension.fault(&error);
                    self.warn_once(fault);
                }
            }
        }
        answers
    }
}
