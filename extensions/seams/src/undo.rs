//! Between loop-undo and `loop-pack take-point`.

use serde::{Deserialize, Serialize};

/// The most losses that an [`Answer`] names.
const NAMED_LOSSES: usize = 5;

/// Asks for a restore point. It goes on the program's stdin.
#[derive(Serialize, Deserialize)]
pub struct Order {
    /// The top of what the point holds.
    pub folder: String,
    /// The call that follows the point, for `undo --list`.
    pub call: String,
    /// The answer is due within this time. The point may be finished after it.
    pub wait_ms: u64,
    /// What points may take of the disk.
    pub limits: Limits,
    /// The id of the conversation that asks.
    #[serde(default)]
    pub conversation: String,
    /// Who changes the folder after the point.
    #[serde(default = "agent")]
    pub author: Author,
    /// The time that the point is listed under.
    pub at_ms: Option<u64>,
    /// The last call ended some time ago, unreported.
    #[serde(default)]
    pub is_late: bool,
    /// What the call may destroy.
    #[serde(default)]
    pub losses: Vec<Loss>,
}

/// Release 0.2 names no author, since it orders a point only before a call.
fn agent() -> Author {
    Author::Agent
}

/// What the program prints. A running agent keeps its components through an upgrade, so the lines stay as they are.
#[derive(Debug, PartialEq)]
pub struct Answer {
    /// Whether there is a point.
    pub making: Making,
    /// Some of the order's losses that no point could make good, in words for the model.
    pub unheld: Vec<String>,
}

impl Answer {
    /// The program's stdout, which is a word and then a line for each loss, and its stderr.
    pub fn printed(&self) -> (String, &str) {
        let (word, cause) = match &self.making {
            Making::Done => ("done", ""),
            Making::Slow => ("slow", ""),
            Making::Failed(cause) => ("failed", cause.as_str()),
        };
        (format!("{word}\n{}", self.unheld.join("\n")), cause)
    }

    /// The reverse of [`Self::printed`].
    pub fn read(stdout: &str, stderr: &str) -> Self {
        let mut lines = stdout.lines().filter(|line| !line.is_empty());
        let making = match (lines.next(), stderr.trim()) {
            (Some("done"), _) => Making::Done,
            (Some("slow"), _) => Making::Slow,
            (_, "") => Making::Failed("making it was cut short".into()),
            (_, cause) => Making::Failed(cause.into()),
        };
        let unheld = lines.take(NAMED_LOSSES).map(String::from).collect();
        Self { making, unheld }
    }
}

/// How the making of a point went.
#[derive(Debug, PartialEq)]
pub enum Making {
    /// The point is made.
    Done,
    /// It is still being made.
    Slow,
    /// It could not be made, for this cause.
    Failed(String),
}

/// Who changes a folder.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    /// A call is under way.
    Agent,
    /// A command of the agent's that runs on, or else the person.
    Background,
    /// No agent is at work.
    #[default]
    Person,
}

/// Files that a call may destroy.
#[derive(Serialize, Deserialize)]
pub struct Loss {
    /// Of absolute paths.
    pub glob: String,
    /// What it does to them.
    pub how: How,
}

/// What a call does to a file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum How {
    /// The file or link goes.
    Removed,
    /// All its content is replaced.
    Overwritten,
    /// A part of it is replaced.
    Edited,
}

/// What restore points may take of the disk.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// Older points expire.
    pub keep_days: u32,
    /// A larger file is left out.
    pub file_mb: u32,
    /// For all the points of a home.
    pub total_mb: u32,
}

/// For a folder whose own cannot be read.
impl Default for Limits {
    fn default() -> Self {
        Self {
            keep_days: 7,
            file_mb: 64,
            total_mb: 2048,
        }
    }
}

impl Limits {
    /// The size of the largest file that is held.
    pub fn file_bytes(self) -> u64 {
        u64::from(self.file_mb) << 20
    }

    /// The most that a home's points take.
    pub fn total_bytes(self) -> u64 {
        u64::from(self.total_mb) << 20
    }

    /// The most of that which one folder's history takes.
    pub fn history_bytes(self) -> u64 {
        self.total_bytes() / 4
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_component_of_release_0_2_is_understood_and_answered() {
        let order = r#"{"folder": "/w", "call": "make", "wait_ms": 9, "limits": {"keep_days": 1, "file_mb": 1, "total_mb": 1}}"#;
        assert!(serde_json::from_str::<Order>(order).unwrap().author == Author::Agent);
        let answer = Answer {
            making: Making::Done,
            unheld: Vec::new(),
        };
        assert_eq!(answer.printed().0.trim(), "done");
    }

    #[test]
    fn an_answer_is_read_as_it_was_printed() {
        for making in [Making::Done, Making::Slow, Making::Failed("no room".into())] {
            let answer = Answer {
                making,
                unheld: vec!["a".into(), "b c".into()],
            };
            let (stdout, stderr) = answer.printed();
            assert_eq!(Answer::read(&stdout, stderr), answer);
        }
    }
}
