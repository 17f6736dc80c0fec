//! How a harness is run through its programmatic interface, as JSON Lines on stdin and stdout.

use std::process::Command;

use anyhow::{Result, ensure};
use host_shim::Home;
use serde_json::Value;

/// Speaks for one process of a harness, and decides nothing.
pub trait Driver {
    /// `args` are the user's. Without a `session` to resume, it begins a new one.
    fn command(&mut self, home: &Home, session: Option<&str>, args: &[String]) -> Result<Command>;

    /// The first line. The answers lead to [`Signal::Ready`].
    fn greeting(&self) -> Value;

    /// The harness's id for the session, once that is known.
    fn session(&self) -> Option<&str>;

    fn read(&mut self, line: &Value) -> Vec<Signal>;

    fn prompt(&self, text: &str) -> Value;

    fn interrupt(&self) -> Value;

    /// A line that gets an answer, and changes nothing.
    fn ping(&self) -> Value;

    /// Whether the harness is in a tool call that its hooks take for part of a request.
    fn is_in_a_call(&self) -> bool {
        false
    }
}

pub enum Signal {
    Ready,
    /// A line to write to the harness.
    Send(Value),
    Began,
    /// The model has produced some.
    Output,
    Said(String),
    /// A tool call, in a few words.
    Calls(String),
    /// A question that nobody could answer.
    Refused(String),
    Usage {
        percent: f64,
        resets_s: u64,
    },
    /// With the error of a turn that failed, if no hook reports it.
    Idle(Option<String>),
    /// The harness will not go on.
    Fatal(String),
}

impl Signal {
    pub fn calls(tool: &Value, arguments: &Value) -> Self {
        Self::Calls(format!("{} {arguments}", text(tool)))
    }

    /// For a JSON-RPC response that is an error.
    pub fn rejected(harness: &str, request: &str, response: &Value) -> Self {
        let problem = text(&response["error"]["message"]);
        Self::Fatal(format!("{harness} refused {request}: {problem}"))
    }
}

/// `skips_pack` gets each argument, with its value if it were a flag that takes one.
pub fn ensure_guarded(arguments: &[String], skips_pack: fn(&str, &str) -> bool) -> Result<()> {
    for (index, argument) in arguments.iter().enumerate() {
        let next = arguments.get(index + 1).map_or("", String::as_str);
        let (flag, value) = argument.split_once('=').unwrap_or((argument, next));
        ensure!(
            !skips_pack(flag, value),
            "this `{flag}` turns loop-pack off, so nothing would be guarded: leave it out"
        );
    }
    Ok(())
}

/// A random UUID, for a harness that lets its caller name a session.
pub fn new_session_id() -> String {
    let digits = host_shim::store::fresh_id() + &host_shim::store::fresh_id();
    format!(
        "{}-{}-4{}-8{}-{}",
        &digits[..8],
        &digits[8..12],
        &digits[13..16],
        &digits[17..20],
        &digits[20..]
    )
}

/// The text of a field, or none.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
