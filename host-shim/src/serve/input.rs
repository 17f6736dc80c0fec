//! What a harness sends. The doc comments become the descriptions in the JSON Schema. A `remote`
//! type is read straight into the WIT's, and is spelled out here so that the protocol has its own version.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{gate, observer, turns, types};

/// One line from the harness.
#[derive(Deserialize, JsonSchema)]
pub struct Input {
    /// Comes back in the answer. Write it first, so that it can be found in a line that is refused.
    pub id: u64,
    #[serde(flatten)]
    pub request: Request,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "the names are the protocol's")]
pub enum Request {
    /// The first request. If it fails, the shim exits.
    Open(Open),
    Ping,
    /// A person sent a prompt.
    Input {
        text: String,
    },
    /// Asks for a verdict. Every call needs one, the pack's own tools included.
    ToolCall {
        call: Call,
    },
    /// The person's answer to an `ask` verdict.
    Answer {
        call: Call,
        #[serde(with = "Answer")]
        answer: gate::Answer,
    },
    /// Runs one of the pack's tools. With no result, the call is open: send `await_tool`.
    RunTool {
        call: Call,
    },
    /// Parks until an open call has its result. Cancelling it abandons the call.
    AwaitTool {
        call_id: String,
    },
    RunCommand {
        name: String,
        arguments: String,
    },
    /// Parks for as long as the next model request is held back.
    BeforeRequest,
    /// The agent is about to go idle. A message continues the turn.
    BeforeSettle(#[serde(with = "Stop")] turns::Stop),
    /// Everything that is due, as one message. It stays due until it is acknowledged.
    NextWake {
        /// Park until a wake is due or none can come.
        #[serde(default)]
        wait: bool,
    },
    /// These wakes are in the transcript.
    Acknowledge {
        ids: Vec<String>,
    },
    /// Removes the messages that start no turn. Send it when the model is about to be called anyway.
    TakeAdvice,
    Observe {
        event: Event,
    },
    /// For a harness that learns a request's tokens after `request_ended`. Budgets count them now.
    /// Send them again with the next `request_ended`.
    Tokens {
        count: u64,
    },
    /// What a model request cost. Send it before that request's `request_ended` if you can.
    Usage(Usage),
    /// Has a parked request answered at once, with an empty result.
    Cancel {
        request: u64,
    },
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Open {
    /// The protocol version that the harness speaks.
    pub protocol: u32,
    /// A harness that the pack knows by this name has its tools classified for it.
    pub harness: String,
    /// The same when the conversation is resumed, and different for a new or forked one.
    pub conversation: String,
    #[serde(with = "Role")]
    pub role: types::Role,
    /// An absolute path.
    pub cwd: PathBuf,
    #[serde(default)]
    pub abilities: Vec<Ability>,
    /// The arguments that come before a watcher's command. By default `bash -c`.
    #[serde(default)]
    pub shell: Vec<String>,
    /// Wakes that are in the transcript but may not have been acknowledged.
    #[serde(default)]
    pub delivered: Vec<String>,
    /// This shim replaces one that was lost in mid-conversation, so a turn may be running.
    #[serde(default)]
    pub takeover: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "types::Role", rename_all = "snake_case")]
enum Role {
    Root,
    Lane,
}

/// The harness can put a question to a person, abort a turn, or delay a model request. With
/// `rerun`, `shell` has the environment and rights of its shell tool, it reports `ran`, and it
/// honours the `command` of a verdict. With `compact`, it honours that in the answer to `next_wake`.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ability {
    Ask,
    Abort,
    Delay,
    Rerun,
    Compact,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Usage {
    pub model: String,
    /// Input that was neither read from the prompt cache nor written to it.
    pub fresh_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub output_tokens: u64,
    /// Without it, the pack's price table is used.
    pub cost_usd: Option<f64>,
    pub price: Option<Price>,
    pub cache_lifetime_ms: Option<u64>,
    /// Each request is paid for, as opposed to a subscription.
    pub metered: Option<bool>,
    /// How long the harness keeps the cache warm by itself while its agent is idle.
    #[serde(default)]
    pub warms_ms: u64,
    /// It is none of the agent's own requests, and no `request_ended` brings its tokens.
    #[serde(default)]
    pub aside: bool,
}

/// The model's, in US dollars for a million tokens.
#[derive(Deserialize, JsonSchema)]
pub struct Price {
    pub input: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub output: f64,
}

#[derive(Deserialize, JsonSchema)]
pub struct Call {
    pub id: String,
    pub name: String,
    #[serde(default)]
    pub arguments: Value,
    /// What one of the harness's own tools does. Leave it out for the pack's tools and harmless ones.
    pub action: Option<Action>,
    /// Why a lane started now would not load the pack, if it would not.
    pub unfenced: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Action {
    Shell {
        command: String,
        /// Set when the call names a working folder of its own.
        folder: Option<String>,
        /// The harness tracks the command and returns at once.
        #[serde(default)]
        background: bool,
    },
    /// Writes or deletes files.
    Write { paths: Vec<String> },
    /// Starts subagents.
    Spawn {
        agents: Vec<String>,
        /// The models that the call itself names.
        #[serde(default)]
        models: Vec<String>,
        /// The arguments that override a model, thinking level or deadline.
        #[serde(default)]
        overrides: Vec<String>,
        /// The arguments that would run commands with no `tool_call`.
        #[serde(default)]
        unguarded_routes: Vec<String>,
    },
    /// Waits by making the model ask again.
    PollingWait,
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "gate::Answer", rename_all = "snake_case")]
enum Answer {
    Refused,
    Once,
    Conversation,
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "turns::Stop")]
#[schemars(inline)]
struct Stop {
    #[serde(with = "Ending")]
    pub ending: types::Ending,
    /// The text of the model's last message.
    pub text: String,
    /// Something else has already decided to continue the turn.
    #[serde(default)]
    pub continued: bool,
}

/// A person interrupts a turn. The pack aborts one, with an `abort` notice.
#[derive(Deserialize, JsonSchema)]
#[serde(remote = "types::Ending", rename_all = "snake_case")]
enum Ending {
    Completed,
    Failed,
    Interrupted,
    Aborted,
}

/// Times are milliseconds since the Unix epoch.
#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    Compacted,
    /// The agent is idle.
    Settled {
        #[serde(with = "Ending")]
        ending: types::Ending,
    },
    /// The harness's own goal was set, or ended.
    GoalChanged {
        goal: Option<String>,
    },
    RequestStarted,
    /// When the model last produced output.
    RequestProgressed {
        at: u64,
    },
    RequestEnded {
        #[serde(with = "StopReason")]
        stop_reason: observer::StopReason,
        /// The reply has no tool call and no text but white space.
        empty: bool,
        /// Cached tokens included.
        input_tokens: u64,
        output_tokens: u64,
        failure: Option<Failure>,
    },
    /// Includes blocked and invalid calls.
    ToolEnded {
        call: Call,
        text: String,
        failed: bool,
        ran: Option<Box<Ran>>,
    },
    LaneStarted {
        id: String,
        /// `(group)` for one that stands for several others, and is not counted beside them.
        agent: String,
        deadline: Option<u64>,
    },
    LaneEnded {
        id: String,
    },
}

/// The call ran a command to its end, or read a file, and no person was asked.
#[derive(Deserialize, JsonSchema)]
pub struct Ran {
    pub exit_code: i32,
    /// Without the harness's additions. A file that is missing has none, and an exit code of 1.
    pub output: String,
    /// Set when the call read this file, at the `offset` and `limit` of its arguments.
    pub file: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "observer::StopReason", rename_all = "snake_case")]
enum StopReason {
    Finished,
    ToolUse,
    Length,
    Error,
    Aborted,
}

#[derive(Deserialize, JsonSchema)]
pub struct Failure {
    pub message: String,
    pub http_status: Option<u16>,
    /// The `Retry-After` header, verbatim.
    pub retry_after: Option<String>,
}
