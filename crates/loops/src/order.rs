//! What a runner is asked to do, and what it shows meanwhile.

use std::path::PathBuf;

use host_shim::now_ms;
use seams::loops::{Limits, Terms};
use serde::{Deserialize, Serialize};

/// What a runner is asked to do. It passes between two processes of one build.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// Where the agent works.
    pub folder: PathBuf,
    /// Which loop to run.
    pub task: Task,
    /// Left out, it is `own` for a new loop, and as it was for one that is resumed.
    pub access: Option<Access>,
    /// Real paths to open besides those that `project` does.
    pub writable: Vec<PathBuf>,
    /// What follows `--`, which is passed on to the harness. Left out, they stay as they were.
    pub arguments: Option<Vec<String>>,
    /// The same for a reviewer's harness, where they differ.
    pub review_arguments: Option<Vec<String>>,
    /// Nobody follows it, so the start is reported within a minute, however it stands.
    pub is_detached: bool,
}

/// Whether a runner starts a loop or carries one on.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Start this loop in a new conversation.
    Start(Box<NewLoop>),
    /// Carry on the loop of the conversation with this id.
    Resume(String),
}

/// What the person has asked of a loop that is yet to start.
#[derive(Serialize, Deserialize)]
pub struct NewLoop {
    /// What the agent is to achieve, in the person's words.
    pub goal: String,
    /// Its check, its plan, its name, and whether each step gets a new context.
    pub terms: Terms,
    /// How much it may spend.
    pub budgets: Budgets,
    /// What the harness gets in place of its usual arguments, for a step's second try.
    pub escalation_arguments: Option<Vec<String>>,
}

/// The limits on what a loop may spend. One that is left out is the settings' to give.
#[derive(Serialize, Deserialize)]
pub struct Budgets {
    /// How long it may run, from its start.
    pub time_ms: Option<u64>,
    /// When it must stop, in milliseconds since the Unix epoch. It takes the place of `time_ms`.
    pub until_ms: Option<u64>,
    /// How many tokens it may use, lanes' included.
    pub tokens: Option<u64>,
    /// How many model requests it may make, lanes' included.
    pub requests: Option<u64>,
    /// How many millionths of a dollar it may spend, lanes' and reviewers' included.
    pub cost_micros: Option<u64>,
    /// The size above which its context is compacted.
    pub context_tokens: Option<u64>,
}

impl Budgets {
    /// The same, counted from now.
    pub fn limits(&self) -> Limits {
        // Zero would be no limit.
        let left_ms = self
            .until_ms
            .map(|until| until.saturating_sub(now_ms()).max(1));
        Limits {
            time_ms: left_ms.or(self.time_ms),
            tokens: self.tokens,
            requests: self.requests,
            cost_micros: self.cost_micros,
            context_tokens: self.context_tokens,
        }
    }
}

/// What a loop's agent may do without asking.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// Edit, run, use the network and commit, but write only in the project, temporary folders and caches
    Project,
    /// The same, with no write fence
    Full,
    /// What your harness's settings allow
    #[default]
    Own,
}

/// Something that has happened in a loop, for the person who follows it.
pub enum Progress<'a> {
    /// What the model wrote.
    Said(&'a str),
    /// A tool call, in a few words.
    Calls(&'a str),
    /// A line from the pack, such as an entry of the journal.
    Note(&'a str),
}
