//! What the shim sends. The doc comments become the descriptions in the JSON Schema.

use std::collections::BTreeMap;
use std::io::Write;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// One line from the shim. Answers to parked requests come out of order.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Output {
    Answered {
        id: u64,
        result: Value,
    },
    /// The id is null when the line had none that could be read.
    Failed {
        id: Option<u64>,
        error: String,
    },
    Notice(Notice),
}

impl Output {
    pub fn answer(id: u64, outcome: anyhow::Result<Value>) -> Self {
        match outcome {
            Ok(result) => Self::Answered { id, result },
            Err(error) => Self::Failed {
                id: Some(id),
                error: format!("{error:#}"),
            },
        }
    }

    pub fn send(self) {
        let mut line = serde_json::to_vec(&self).expect("the types hold only JSON");
        line.push(b'\n');
        // If the harness has gone, its end of stdin is closed too, and that ends the shim.
        let _ = std::io::stdout().write_all(&line);
    }
}

/// Sent unasked. A harness ignores the ones it does not know.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "notice", rename_all = "snake_case")]
pub enum Notice {
    /// Send `next_wake` once the agent is idle.
    WakeReady,
    /// Abort the turn, then report `settled` as `aborted`.
    Abort,
    /// Report `request_progressed` at most this often, until the current request ends.
    ReportProgress { every_ms: u64 },
    /// For the person, not the model.
    Notify { text: String, is_warning: bool },
    Status {
        line: String,
        /// A timer, watcher, lane or wake is pending.
        waiting: bool,
        /// A loop is running, so nobody watches.
        unattended: bool,
        /// A harness that keeps the prompt cache warm is to go on with that while it waits.
        warming: bool,
    },
    /// The shim is running a command, and may be silent for this long.
    Busy { ms: u64 },
}

impl Notice {
    pub fn send(self) {
        Output::Notice(self).send();
    }
}

/// The `result` for each type of request.
#[derive(JsonSchema)]
pub struct Results {
    pub open: Opened,
    pub ping: Done,
    pub input: Admission,
    pub tool_call: Verdict,
    pub answer: Done,
    pub run_tool: MaybeResult,
    pub await_tool: MaybeResult,
    pub run_command: CommandResponse,
    pub before_request: Done,
    pub before_settle: MaybeMessage,
    pub next_wake: MaybeWake,
    pub acknowledge: Done,
    pub take_advice: MaybeMessage,
    pub observe: Done,
    pub cancel: Done,
    pub tokens: Done,
    pub usage: Done,
}

#[derive(Serialize, JsonSchema)]
pub struct Done {}

#[derive(Serialize, JsonSchema)]
pub struct Opened {
    pub protocol: u32,
    /// For the model. Fixed for the whole conversation.
    pub tools: Vec<Tool>,
    /// For the system prompt.
    pub instructions: String,
    /// Tools of the harness that the pack's tools replace.
    pub hidden_tools: Vec<String>,
    /// Shell text to put before each allowed command of the harness's own shell tool. In a lane, it
    /// makes git refuse to push.
    pub shell_prelude: String,
    /// The same as variables, for a harness that can set them.
    pub shell_environment: BTreeMap<String, String>,
    /// Slash commands for people.
    pub commands: Vec<Command>,
    /// The lanes last known to be running. Report the end of any that is not.
    pub lanes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
    /// The argument that holds a shell command, for the harness's own permissions.
    pub shell_argument: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Command {
    pub name: String,
    pub description: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Admission {
    /// Show this to the person, and do not send the prompt to the model.
    pub refusal: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Verdict {
    Allow {
        /// Run this in place of the call's own command. Only with the `rerun` ability.
        #[serde(skip_serializing_if = "Option::is_none")]
        command: Option<String>,
        /// Set these arguments of the call. Only for a harness that the pack knows.
        #[serde(skip_serializing_if = "Option::is_none")]
        arguments: Option<serde_json::Value>,
    },
    /// Give the model `reason` as the call's result.
    Deny { rule: String, reason: String },
    /// Put `prompt` to the person. A refusal, or no answer in time, makes this a denial.
    Ask {
        rule: String,
        reason: String,
        prompt: String,
        timeout_ms: u64,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct MaybeResult {
    pub result: Option<ToolResult>,
}

#[derive(Serialize, JsonSchema)]
pub struct ToolResult {
    pub text: String,
    pub details: Value,
    pub failed: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct CommandResponse {
    /// For the person.
    pub notice: String,
    /// Send it to the model as the person's prompt. It has already been through `input`.
    pub prompt: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct MaybeMessage {
    pub message: Option<Message>,
}

/// Text for the model.
#[derive(Serialize, JsonSchema)]
pub struct Message {
    /// A type to draw it by, such as `loop-watch`.
    pub kind: String,
    pub text: String,
    pub details: Value,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct MaybeWake {
    pub wake: Option<Wake>,
    /// Compact the context, and ask again whether or not that works. It is no turn: report only its `usage`, and `compacted`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schemars(default)]
    pub compact: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Wake {
    pub ids: Vec<String>,
    pub message: Message,
}
