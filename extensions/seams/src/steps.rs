//! Between loop-continuation and `loop-pack step`, which does a backlog's work in git.
//!
//! It runs with the agent's rights. A task that was cut short can be given again.

use serde::{Deserialize, Serialize};

/// The hidden command. It takes a [`Task`] as its argument, and its last line is an [`Answer`].
pub const COMMAND: &str = "step";

/// What is to be done in the loop's repository.
#[derive(Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "snake_case")]
pub enum Task {
    /// Make sure that the tree is clean, and that a commit could be made with nobody there.
    Prepare {
        /// The plan's absolute path. It may have changes.
        plan: String,
    },
    /// Commit the step's work, with the person's identity, hooks and signing.
    Land(Work),
    /// Put the step's work on a branch, and return to the commit that it began on.
    Park {
        /// The step's.
        work: Work,
        /// The new branch.
        name: String,
    },
    /// Bring back the work of a step that was parked, as changes that are not committed.
    TakeUp {
        /// Its branch.
        name: String,
    },
}

/// One step's work, as it lies in the working tree.
#[derive(Serialize, Deserialize)]
pub struct Work {
    /// The plan's absolute path.
    pub plan: String,
    /// Where the step began.
    pub start: Position,
    /// For its commit.
    pub message: String,
}

/// Where a working tree is.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Position {
    /// The branch that it is on.
    pub branch: String,
    /// That branch's last commit.
    pub commit: String,
}

/// How a task went.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// As it was asked.
    Done {
        /// Where the tree is now.
        position: Position,
        /// The first few changed files that the guard lets nobody commit, and other repositories. They stay in the tree.
        left_out: Vec<String>,
    },
    /// The step is committed, but a hook has changed what was to be.
    Rewritten,
    /// git would not commit or merge, and nothing is lost. These are its words, or a hook's.
    Refused(String),
    /// It cannot be done, for this cause.
    Failed(String),
}
