//! How a harness is run through its programmatic interface, as JSON Lines on stdin and stdout.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use host_shim::Home;
use serde_json::Value;
use sys::fence::Fence;

/// What one process of a harness is started with.
pub struct Setup<'a> {
    pub home: &'a Home,
    /// The session to resume. Without one, it begins a new one.
    pub session: Option<&'a str>,
    /// The person's.
    pub arguments: &'a [String],
    pub rights: Rights<'a>,
    /// A private folder that lasts as long as the runner. The agent cannot write there.
    pub scratch: &'a Path,
    /// Variables that the harness gets, and that each of the pack's processes inside it must have.
    pub environment: &'a [(&'static str, String)],
}

/// What the agent may do. A harness's rules that deny hold at each level.
#[derive(Clone, Copy)]
pub enum Rights<'a> {
    /// What the harness's settings allow.
    Own,
    /// Whatever the harness would ask about.
    Full,
    /// The same, behind a fence whose shells are in the scratch folder.
    Fenced(&'a Fence),
}

impl Rights<'_> {
    pub fn are_own(self) -> bool {
        matches!(self, Self::Own)
    }
}

/// What a harness needs of a write fence.
#[derive(Default)]
pub struct FenceNeeds {
    /// It enforces the fence with a sandbox of its own.
    pub has_sandbox: bool,
    /// The folders in which its shell keeps its own files.
    pub folders: Vec<PathBuf>,
}

/// What a harness has said of itself.
#[derive(Clone, Default)]
pub struct Profile {
    pub model: Option<String>,
    /// What its own settings keep the agent from doing, though it can change files.
    pub limits: Option<String>,
    /// Anything else that the person should know at the start.
    pub remarks: Vec<String>,
}

/// Speaks for one process of a harness, and decides nothing.
pub trait Driver {
    fn command(&mut self, setup: &Setup) -> Result<Command>;

    fn profile(&self) -> Profile;

    /// The arguments that put a command in the harness's sandbox, once it is ready.
    fn sandbox(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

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
    /// A request has failed with this HTTP status, and the harness will make it again by itself.
    Retries(Option<u64>),
    /// It has reached a cap that the person gave it.
    Spent(String),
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

    /// The harness's own settings let the agent change no file. `why` says how.
    pub fn read_only(why: &str) -> Self {
        Self::Fatal(format!(
            "the agent could change no file, since {why}. Add `--access project`"
        ))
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
    uuid::Uuid::new_v4().to_string()
}

/// The text of a field, or none.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
