//! Between the protocol's types and the WIT's. They are kept apart so that each has its own version.

use std::path::Path;

use serde_json::Value;

use super::{input, output};
use crate::read_as_command;
use crate::{Delivery, commands, gate, observer, shell_observer, tools, turns, types};

impl From<input::Role> for types::Role {
    fn from(role: input::Role) -> Self {
        match role {
            input::Role::Root => Self::Root,
            input::Role::Lane => Self::Lane,
        }
    }
}

pub fn abilities(listed: &[input::Ability]) -> types::Abilities {
    listed
        .iter()
        .fold(types::Abilities::empty(), |all, ability| {
            all | match ability {
                input::Ability::Ask => types::Abilities::ASK,
                input::Ability::Abort => types::Abilities::ABORT,
                input::Ability::Delay => types::Abilities::DELAY,
                input::Ability::Rerun => types::Abilities::empty(),
            }
        })
}

impl From<input::Action> for types::Action {
    fn from(action: input::Action) -> Self {
        match action {
            input::Action::Shell {
                command,
                folder,
                background,
            } => {
                let mode = if background {
                    types::ShellMode::HarnessBackground
                } else {
                    types::ShellMode::Foreground
                };
                Self::Shell(types::ShellAction {
                    command,
                    mode,
                    folder,
                })
            }
            input::Action::Write { paths } => Self::Write(paths),
            input::Action::Spawn {
                agents,
                models,
                overrides,
                unguarded_routes,
            } => Self::Spawn(types::SpawnAction {
                agents,
                models,
                overrides,
                unguarded_routes,
                unfenced: None,
            }),
            input::Action::PollingWait => Self::PollingWait,
        }
    }
}

impl From<input::Answer> for gate::Answer {
    fn from(answer: input::Answer) -> Self {
        match answer {
            input::Answer::Refused => Self::Refused,
            input::Answer::Once => Self::Once,
            input::Answer::Conversation => Self::Conversation,
        }
    }
}

impl From<input::Ending> for types::Ending {
    fn from(ending: input::Ending) -> Self {
        match ending {
            input::Ending::Completed => Self::Completed,
            input::Ending::Failed => Self::Failed,
            input::Ending::Interrupted => Self::Interrupted,
            input::Ending::Aborted => Self::Aborted,
        }
    }
}

impl From<input::Stop> for turns::Stop {
    fn from(
        input::Stop {
            ending,
            text,
            continued,
        }: input::Stop,
    ) -> Self {
        Self {
            ending: ending.into(),
            text,
            continued,
        }
    }
}

impl From<input::StopReason> for observer::StopReason {
    fn from(reason: input::StopReason) -> Self {
        match reason {
            input::StopReason::Finished => Self::Finished,
            input::StopReason::ToolUse => Self::ToolUse,
            input::StopReason::Length => Self::Length,
            input::StopReason::Error => Self::Error,
            input::StopReason::Aborted => Self::Aborted,
        }
    }
}

impl From<input::Failure> for observer::Failure {
    fn from(
        input::Failure {
            message,
            http_status,
            retry_after,
        }: input::Failure,
    ) -> Self {
        Self {
            message,
            http_status,
            retry_after,
        }
    }
}

pub fn event(
    event: input::Event,
    classify: impl FnOnce(input::Call) -> types::ToolCall,
) -> observer::Event {
    use input::Event as Wire;
    use observer::Event;
    match event {
        Wire::Compacted => Event::Compacted,
        Wire::Settled { ending } => Event::Settled(ending.into()),
        Wire::GoalChanged { goal } => Event::GoalChanged(goal),
        Wire::RequestStarted => Event::RequestStarted,
        Wire::RequestProgressed { at } => Event::RequestProgressed(at),
        Wire::RequestEnded {
            stop_reason,
            empty,
            input_tokens,
            output_tokens,
            failure,
        } => Event::RequestEnded(observer::Reply {
            stop_reason: stop_reason.into(),
            empty,
            input_tokens,
            output_tokens,
            failure: failure.map(Into::into),
        }),
        Wire::ToolEnded {
            call, text, failed, ..
        } => Event::ToolEnded(observer::FinishedCall {
            call: classify(call),
            outcome: types::ToolResult {
                text,
                details: "{}".into(),
                failed,
            },
        }),
        Wire::LaneStarted {
            id,
            agent,
            deadline,
        } => Event::LaneStarted(types::Lane {
            id,
            agent,
            deadline,
        }),
        Wire::LaneEnded { id } => Event::LaneEnded(id),
    }
}

pub fn run(call: &types::ToolCall, ran: input::Ran, cwd: &Path) -> Option<shell_observer::Run> {
    let (command, folder) = match (&call.action, ran.file) {
        (types::Action::Shell(shell), _) => (shell.command.clone(), shell.folder.as_deref()),
        (_, file) => (read_as_command(&file?, &json(&call.arguments))?, None),
    };
    Some(shell_observer::Run {
        call_id: call.id.clone(),
        command,
        folder: folder
            .map_or(cwd.into(), |folder| cwd.join(folder))
            .to_string_lossy()
            .into(),
        exit_code: ran.exit_code,
        output: Some(ran.output),
    })
}

/// A component's mistake in its details must not cost the message that they come with.
fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

impl From<tools::Tool> for output::Tool {
    fn from(tool: tools::Tool) -> Self {
        Self {
            name: tool.name,
            description: tool.description,
            parameters: json(&tool.parameters),
            shell_argument: tool.shell_argument.map(|(name, _)| name),
        }
    }
}

impl From<commands::Command> for output::Command {
    fn from(commands::Command { name, description }: commands::Command) -> Self {
        Self { name, description }
    }
}

impl From<gate::Decision> for output::Verdict {
    fn from(decision: gate::Decision) -> Self {
        match decision {
            gate::Decision::Allow => Self::Allow {
                command: None,
                arguments: None,
            },
            gate::Decision::Deny(gate::Objection { rule, reason }) => Self::Deny { rule, reason },
            gate::Decision::Ask(gate::Question {
                objection,
                prompt,
                timeout_ms,
            }) => Self::Ask {
                rule: objection.rule,
                reason: objection.reason,
                prompt,
                timeout_ms,
            },
        }
    }
}

impl From<Option<types::ToolResult>> for output::MaybeResult {
    fn from(result: Option<types::ToolResult>) -> Self {
        let convert = |types::ToolResult {
                           text,
                           details,
                           failed,
                       }| output::ToolResult {
            text,
            details: json(&details),
            failed,
        };
        Self {
            result: result.map(convert),
        }
    }
}

impl From<types::Message> for output::Message {
    fn from(
        types::Message {
            kind,
            text,
            details,
        }: types::Message,
    ) -> Self {
        Self {
            kind,
            text,
            details: json(&details),
        }
    }
}

impl From<Option<types::Message>> for output::MaybeMessage {
    fn from(message: Option<types::Message>) -> Self {
        Self {
            message: message.map(Into::into),
        }
    }
}

impl From<Option<Delivery>> for output::MaybeWake {
    fn from(delivery: Option<Delivery>) -> Self {
        let convert = |Delivery { ids, message }| output::Wake {
            ids,
            message: message.into(),
        };
        Self {
            wake: delivery.map(convert),
        }
    }
}
