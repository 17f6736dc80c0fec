use serde::{Deserialize, Serialize};

/// What a program asks of a conversation's loop. The component decides what follows.
#[derive(Serialize, Deserialize)]
#[serde(tag = "control", rename_all = "snake_case")]
pub enum Control {
    /// Begin a loop, in place of any that is running.
    Start {
        /// What it is to achieve.
        goal: String,
        /// What it must meet, and how it works.
        terms: Terms,
        /// What it may spend.
        limits: Limits,
        /// The check is run first, and a loop that cannot work is refused, until `Announce`.
        #[serde(default)]
        is_tried: bool,
    },
    /// Change nothing.
    View,
    /// The same, for a loop that no harness has open.
    ViewClosed,
    /// The runner has told the person that the loop runs, so it can no longer be refused.
    Announce,
    /// Give the agent a person's message, which also resumes the loop, or reopens one that is done.
    Say {
        /// The message.
        text: String,
    },
    /// Carry on, with no message.
    Resume,
    /// Make no more requests until a person speaks.
    Pause {
        /// For the person.
        why: String,
    },
    /// End it, with its timers and watchers.
    End,
    /// Nothing runs it any more.
    Stall {
        /// For the person.
        why: String,
    },
    /// The runner's harness has died or hung. If the loop still runs afterwards, it is started again.
    HarnessFailed {
        /// For the person.
        why: String,
    },
    /// The harness has reached a cap of its own.
    Spend {
        /// For the person.
        why: String,
    },
    /// A runner has taken the loop up, and can give each step a new context.
    Freshen,
    /// A runner has taken the loop up, and can start a reviewer.
    Attend,
    /// The runner's harness has gone, so the loop can change nothing more.
    Seal,
    /// Change what a loop that is not running must meet, or may spend. What is left out stays.
    Amend {
        /// Its check.
        check: Option<String>,
        /// What becomes of changes to the check's files.
        tests: Option<Tests>,
        /// Each counts from now.
        limits: Limits,
        /// From now on it may publish.
        #[serde(default)]
        publish: bool,
    },
    /// The runner has closed the harness between two steps. It says so until the next one is due.
    Advance,
    /// The prompt is the one for the review that is due.
    BeginReview,
    /// The review has ended.
    Reviewed {
        /// The reviewer's last message, or why there is none.
        reply: Result<String, String>,
    },
    /// The harness has said what the loop's requests cost by its own count, which may have some that the pack did not see.
    Cost {
        /// In US dollars, on top of what it has said before.
        usd: f64,
    },
    /// The harness has said how a usage limit stands.
    Usage {
        /// How much of it is used.
        percent: f64,
        /// When it starts again.
        resets_ms: u64,
    },
    /// The notice is the seconds that a command with no timeout of its own gets, or 0 outside a loop.
    CommandTimeout,
}

impl Control {
    /// The first version of the interface whose builds obey it. An older one could take it for a goal.
    pub fn first_interface(&self) -> &'static str {
        match self {
            Self::View
            | Self::Say { .. }
            | Self::Resume
            | Self::Pause { .. }
            | Self::End
            | Self::Freshen
            | Self::Usage { .. }
            | Self::CommandTimeout => "1.1.0",
            Self::Start { .. }
            | Self::ViewClosed
            | Self::Announce
            | Self::Attend
            | Self::Advance
            | Self::Seal
            | Self::Amend { .. }
            | Self::BeginReview
            | Self::Reviewed { .. }
            | Self::Cost { .. }
            | Self::Stall { .. }
            | Self::HarnessFailed { .. }
            | Self::Spend { .. } => "1.2.0",
        }
    }
}

/// What `loop-pack loop` asks of one loop.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// A shell command that must pass.
    pub check: Option<String>,
    /// The absolute path of a file whose boxes must all be ticked.
    pub plan: Option<String>,
    /// Each step begins in a new context.
    pub fresh: bool,
    /// By which commands can find it, in place of its id.
    pub name: Option<String>,
    /// In place of the settings' own.
    pub tests: Option<Tests>,
    /// A second agent judges each claim that has passed the check.
    pub review: bool,
    /// Each open box of the plan is a step, which is landed or parked by itself.
    pub each: Option<Each>,
    /// It may push to the default branch, merge and release.
    pub publish: bool,
}

/// How a backlog's steps are taken.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Each {
    /// How long one may take, if not the usual time. Zero is no limit.
    pub step_ms: Option<u64>,
    /// One that would be parked is first tried once more, with other arguments for the harness.
    pub escalates: bool,
}

/// What follows when the agent changes a file that decides the check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tests {
    /// The check must pass with the original too.
    #[default]
    Checked,
    /// The original is put back.
    Fixed,
    /// The change is only listed.
    Free,
}

impl std::str::FromStr for Tests {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match word.to_lowercase().as_str() {
            "checked" => Ok(Self::Checked),
            "fixed" => Ok(Self::Fixed),
            "free" => Ok(Self::Free),
            _ => Err("give checked, fixed or free"),
        }
    }
}

/// The budgets that were given for one loop, in place of the settings'. Zero is no limit.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// From its start.
    pub time_ms: Option<u64>,
    /// Lanes' are included.
    pub tokens: Option<u64>,
    /// Lanes' are included.
    pub requests: Option<u64>,
    /// In millionths of a US dollar. Lanes' and reviewers' are included.
    pub cost_micros: Option<u64>,
    /// The size above which its context is compacted.
    pub context_tokens: Option<u64>,
}
