//! Between loop-continuation and `loop-pack evidence`, which keeps a loop's record.

use serde::{Deserialize, Serialize};

/// The hidden command. It takes an [`Order`] as its argument, and prints an [`Answer`].
pub const COMMAND: &str = "evidence";

/// One thing to do with a record.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// The name of the record's folder.
    pub record: String,
    /// Two processes can handle one event. An order that comes twice with one number is done once.
    pub serial: u32,
    /// What to do.
    pub task: Task,
}

/// What can be done with a record. Each task first takes back a swap that is still in place.
#[derive(Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "snake_case")]
pub enum Task {
    /// Start the record of a loop.
    Begin {
        /// Where the loop works.
        folder: String,
    },
    /// The loop has stopped, so store what it has changed.
    Seal {
        /// The check, to name the changes to its files.
        check: Check,
        /// Each of the agent's calls was made in the loop's folder, so its restore points know whose change is whose.
        knows_authors: bool,
    },
    /// A person resumes the loop. What has changed since it stopped is theirs.
    Reopen,
    /// A person has spoken to a running loop. What changed while no agent was at work is theirs.
    HearPerson,
    /// Until the step ends, its own start is what the check's files are compared with.
    BeginStep,
    /// From now on they are compared with the loop's start again.
    EndStep {
        /// Its changes to them were allowed, and are the originals from now on.
        is_trusted: bool,
    },
    /// Tick and untick boxes. The plan may be outside the write fence.
    EditPlan {
        /// Its absolute path.
        plan: String,
        /// One whose line has changed meanwhile is skipped.
        edits: Vec<LineEdit>,
    },
    /// Say how the folder now differs, in what could bear on the check.
    Compare(Check),
    /// Put a state of the files in place for one run of the check.
    Swap {
        /// The check.
        check: Check,
        /// The state.
        proof: Proof,
    },
    /// Only take back a swap.
    Unswap,
    /// Restore the check's files for good.
    PutBack(Check),
    /// Give the loop's changes as a patch.
    Diff,
    /// Note how the remotes stand before the work.
    ReadRemotes,
    /// Store how they have changed since.
    CompareRemotes,
}

/// A change to one line of a plan.
#[derive(Serialize, Deserialize)]
pub struct LineEdit {
    /// From zero.
    pub line: usize,
    /// The start of the line, up to the end of its box.
    pub old: String,
    /// What takes its place.
    pub new: String,
}

/// What says which files decide a check.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Check {
    /// The shell command, if the loop has one.
    pub command: Option<String>,
    /// Patterns as in .gitignore, in place of the conventions.
    pub files: Option<Vec<String>>,
}

/// A state of the files in which a check that has passed must pass again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    /// The check's files as they were, without the new tests.
    Originals,
    /// The check's files as they were, beside the new tests.
    OriginalsAndNewTests,
    /// Without the new files that the loop's commits leave out.
    Committed,
}

/// What a task found, or why it failed.
pub type Answer = Result<Findings, String>;

/// Each task fills in only its own part. A long list is cut, and ends with the number left out.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    /// The check's files that differ, such as `tests/test_sum.py (deleted)`.
    pub altered: Vec<String>,
    /// There are test files that did not exist at the start.
    pub has_new_tests: bool,
    /// The loop has made commits, and these new files of its are in none.
    pub left_uncommitted: Vec<String>,
    /// A swap was still in place, and has been taken back.
    pub was_swapped: bool,
    /// The patch.
    pub diff: String,
}
