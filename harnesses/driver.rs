//! How a harness is run through its programmatic interface, as JSON Lines on stdin and stdout.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use host_shim::Home;
use host_shim::context::Compaction;
use serde_json::Value;
use sys::fence::Fence;

/// What one process of a harness is started with.
pub struct Setup<'a> {
    /// The home that the harness is to use.
    pub home: &'a Home,
    /// The session to resume. Without one, it begins a new one.
    pub session: Option<&'a str>,
    /// The person's own arguments for the harness.
    pub arguments: &'a [String],
    /// What the agent may do without asking.
    pub rights: Rights<'a>,
    /// A private folder that lasts as long as the runner. The agent cannot write there.
    pub scratch: &'a Path,
    /// Variables that the harness gets, and that each of the pack's processes inside it must have.
    pub environment: &'a [(&'static str, String)],
}

/// What the agent may do. A harness's rules that deny apply at each level.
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
    /// Whether the harness's own settings decide, with nothing granted on top.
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
    /// The model in the harness's spelling. `None` until the harness has named it.
    pub model: Option<String>,
    /// What its own settings keep the agent from doing, though it can change files.
    pub limits: Option<String>,
    /// Anything else that the person should know at the start.
    pub remarks: Vec<String>,
}

/// Speaks for one process of a harness, and decides nothing.
pub trait Driver {
    /// The command that starts the harness. It is called once, before anything else.
    fn command(&mut self, setup: &Setup) -> Result<Command>;

    /// What the harness has said of itself so far.
    fn profile(&self) -> Profile;

    /// The arguments that put a command in the harness's sandbox, once it is ready.
    fn sandbox(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The first line. The answers lead to [`Signal::Ready`].
    fn greeting(&self) -> Value;

    /// The harness's id for the session, once that is known.
    fn session(&self) -> Option<&str>;

    /// What a line from the harness means. Many mean nothing to the runner.
    fn read(&mut self, line: &Value) -> Vec<Signal>;

    /// The line that starts a turn with this text.
    fn prompt(&self, text: &str) -> Value;

    /// The line that aborts the turn that is under way.
    fn interrupt(&self) -> Value;

    /// How the idle agent's context is compacted, as a turn that ends in [`Signal::Idle`]. `None`
    /// where a bridge does that.
    fn compaction(&self) -> Option<(Compaction, Value)> {
        None
    }

    /// A line that gets an answer, and changes nothing.
    fn ping(&self) -> Value;

    /// Whether the harness is in a tool call that its hooks take for part of a request.
    fn is_in_a_call(&self) -> bool {
        false
    }
}

/// What a line from a harness means to the runner, in terms that fit any harness.
pub enum Signal {
    /// The greeting is over: the session is open, and can take a prompt.
    Ready,
    /// A line to write to the harness.
    Send(Value),
    /// A turn has begun.
    Began,
    /// The turn is making progress, as when the model streams a reply.
    Output,
    /// A request has failed with this HTTP status, and the harness will make it again by itself.
    Retries(Option<u64>),
    /// It has reached a cap that the person gave it.
    Spent(String),
    /// Text that the model has finished writing. It can be empty.
    Said(String),
    /// A tool call, in a few words.
    Calls(String),
    /// What the harness has itself counted, in US dollars, on top of what it has said before. That
    /// includes requests that no hook sees.
    Cost(f64),
    /// A question that nobody could answer.
    Refused(String),
    /// How much is used of one of the account's rate limits.
    Usage {
        /// The part of the limit that is used, where 100 is all of it.
        percent: f64,
        /// When the limit resets, in seconds since the Unix epoch.
        resets_s: u64,
    },
    /// The turn has ended. It carries the error if the turn failed and no hook reports that.
    Idle(Option<String>),
    /// The harness will not go on.
    Fatal(String),
}

impl Signal {
    /// A [`Signal::Calls`] with the tool's name, and then its arguments as JSON.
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

/// Fails if one of the person's arguments would start the harness without the pack.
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

/// The text of a field. Empty if it is missing, or not a string.
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
