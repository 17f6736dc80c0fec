//! What the details of a watcher's wake tell other components.

use serde::{Deserialize, Serialize};

/// The part of those details that says how the watcher stands.
#[derive(Deserialize)]
pub struct Report {
    /// The watcher's id.
    pub id: String,
    /// A group's wake has none.
    pub receipt: Option<Receipt>,
}

/// What is known of one watcher's command.
#[derive(Deserialize)]
pub struct Receipt {
    /// How it stands.
    pub phase: Phase,
}

/// How a watcher's command stands when it wakes the agent.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    /// Its output matched, and it runs on.
    Running,
    /// It exited 0.
    Done,
    /// It ended in any other way.
    Failed,
}

impl Phase {
    /// The word that the model sees.
    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
        }
    }
}
