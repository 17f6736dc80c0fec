//! Where a backlog stands in its present step. This is saved with the loop, and the list of steps apart.

use seams::loops::Tests;
use seams::steps::Position;
use serde::{Deserialize, Serialize};

/// Only in `Working` is a harness open. In the others the runner has closed it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// The tree is to be found clean, at the start and after a person has had it.
    #[default]
    Preparing,
    /// The next step is to be chosen.
    Choosing,
    /// The loop's check is run, to learn whether the next step must keep it passing.
    Gauging,
    /// The work that the step was parked with is brought back.
    TakingUp,
    /// The step is to get its prompt.
    Beginning,
    Working,
    /// It is proven, and is to be committed.
    Landing,
    /// Its files may have changed since it was proven, so its check is run again.
    Confirming,
    /// It is given up, for this reason.
    Parking(String),
    /// No step is left that could be taken without a person.
    Resting,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub stage: Stage,
    /// The stage's process is running.
    pub is_busy: bool,
    /// How often in a row that process has been lost.
    pub losses: u32,
    /// The last good commit.
    pub position: Position,
    /// Whether the loop's check passes there, if that is known.
    pub check_passes: Option<bool>,
    pub parked_in_a_row: u32,
    /// The step under way, if one is.
    pub current: Option<Current>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Current {
    /// Its place in the list.
    pub index: usize,
    pub title: String,
    /// All that the agent is told of it.
    pub brief: String,
    pub check: Option<String>,
    pub tests: Option<Tests>,
    /// What the person is to know of it, however it ends.
    pub remark: Option<String>,
    pub is_escalated: bool,
    /// It is the proof of the whole loop's check, and no agent has had to work on it.
    pub is_unworked: bool,
    /// A person changed the loop's check during it, so nobody knows whether that passed before.
    pub has_new_check: bool,
    /// How many of its commits in a row a hook has changed.
    pub rewrites: u32,
    /// What the loop had cost when it began.
    pub earlier_micros: u64,
}

impl Progress {
    /// The step's own check, and the loop's if that passed before the step.
    pub fn check(&self, of_the_loop: Option<String>) -> Option<String> {
        let own = self.current.as_ref().and_then(|it| it.check.clone());
        match (own, of_the_loop.filter(|_| self.check_passes == Some(true))) {
            (Some(own), Some(other)) if own == other => Some(own),
            (Some(own), Some(other)) => Some(format!("{} && {}", grouped(&own), grouped(&other))),
            (own, other) => own.or(other),
        }
    }
}

/// In a subshell, where a comment cannot swallow what follows.
fn grouped(command: &str) -> String {
    match command.contains(['#', '\n']) {
        true => format!("( {command}\n)"),
        false => format!("( {command} )"),
    }
}
