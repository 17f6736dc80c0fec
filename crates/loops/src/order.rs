//! What a runner is asked to do, and what it shows meanwhile.

use std::path::PathBuf;

use seams::loops::Terms;
use serde::{Deserialize, Serialize};

/// It passes between two processes of one build.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub folder: PathBuf,
    pub task: Task,
    /// Left out, it is `own` for a new loop, and as it was for one that is resumed.
    pub access: Option<Access>,
    /// Real paths to open besides those that `project` does.
    pub writable: Vec<PathBuf>,
    /// Nobody follows it, so the start is reported within a minute, however it stands.
    pub is_detached: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Start(NewLoop),
    /// With the conversation's id.
    Resume(String),
}

#[derive(Serialize, Deserialize)]
pub struct NewLoop {
    pub goal: String,
    pub terms: Terms,
    pub budgets: Budgets,
    /// For the harness.
    pub arguments: Vec<String>,
}

/// One that is left out is the settings' to give.
#[derive(Serialize, Deserialize)]
pub struct Budgets {
    pub time_ms: Option<u64>,
    /// On the wall clock. It takes the place of `time_ms`.
    pub until_ms: Option<u64>,
    pub tokens: Option<u64>,
    pub requests: Option<u64>,
}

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

pub enum Progress<'a> {
    Said(&'a str),
    Calls(&'a str),
    Note(&'a str),
}
