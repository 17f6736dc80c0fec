//! What the model is told.

use kit::pending::Item;
use kit::text::{listed, shortened};
use kit::time::{Millis, iso};
use kit::types::{Instant, Message};
use seams::loops::Terms;
use serde_json::json;

use crate::SETTINGS;
use crate::ending::{Marker, has_earlier_done};

macro_rules! endings {
    () => {
        "End a turn only with one of these as its last line:\n\
         DONE: <what was achieved>\n\
         PAUSED: <what you need from a person>\n\
         WAITING: <what for> until <YYYY-MM-DDTHH:MMZ>\n\
         While a watcher, timer or subagent is pending, just end your turn: it will wake you."
    };
}

pub const RULES: &str = concat!(
    "This is a loop: nobody is watching, so keep working until the goal is met. \
     Never weaken a test or the check to get there: if one is wrong, PAUSED: is the right answer. ",
    endings!()
);

const ADVICE: &str = "Take the next step now. Do not stop to announce a step, to offer to go on, \
    or to list decisions that you can make yourself.";

/// It follows the advice, even where that is the user's own.
const NO_APPROVAL: &str = "This message is automatic, and is no answer to a question of yours. If you asked \
    for leave to merge, push, revert or delete something, you do not have it: do other work, or end with PAUSED:.";

const MISPLACED: &str = "misplaced-done";

/// Why a turn is not allowed to end.
pub struct Reason {
    pub name: &'static str,
    explanation: &'static str,
}

impl Reason {
    /// `text` is the turn's last message.
    pub fn of(marker: Option<&Marker>, text: &str) -> Self {
        let (name, explanation) = match marker {
            Some(Marker::Waiting { until: Some(_), .. }) => {
                ("stale-waiting", "the time in your WAITING line has passed")
            }
            Some(Marker::Waiting { until: None, .. }) => (
                "untimed-waiting",
                "your WAITING line has no time in the form below",
            ),
            Some(Marker::Done(_)) => ("open-plan", "the plan is not finished"),
            None if has_earlier_done(text) => (
                MISPLACED,
                "your DONE: was not on the last line, so it did not count",
            ),
            _ => ("unmarked", "you stopped, but the loop is not over"),
        };
        Self { name, explanation }
    }

    /// For a new context, in which a stop with no marker is no mistake.
    pub fn hint(&self) -> Option<String> {
        (self.name == MISPLACED).then(|| format!("In the last one, {}.", self.explanation))
    }
}

pub fn rules() -> Message {
    Message::new("loop-rules", RULES, json!({}))
}

/// The key and the kind of the wake for a message that a person sent from outside.
pub const PERSON: &str = seams::loops::FROM_PERSON;

pub fn briefing(goal: &str, terms: &Terms) -> String {
    let mut text = format!("Goal: {goal}\n\n");
    if let Some(plan) = &terms.plan {
        text += &format!(
            "The plan is in {plan}. Work through its open boxes, and tick each when it is finished.\n"
        );
    }
    if let Some(check) = &terms.check {
        text += &format!("The loop is done only if this passes: {check}\n");
    }
    if terms.fresh {
        text += "Take one step, then stop, with notes for the next and no ending line unless one applies. \
            The next step starts in a new context, with only the goal, the plan and those notes.\n";
    }
    text + RULES
}

/// For one step of a backlog, which must pass `check`.
pub fn step_briefing(goal: &str, terms: &Terms, brief: &str, check: Option<String>) -> String {
    let plan = terms.plan.as_deref().unwrap_or_default();
    let mut text = format!(
        "Goal: {goal}\n\nThe plan is in {plan}. You have one step of it, and the others are not yours. \
         DONE: means that this step is finished. loop-pack then ticks its box and commits, with your last message \
         as the account.\n{brief}\n"
    );
    if let Some(check) = check {
        text += &format!("The step is done only if this passes: {check}\n");
    }
    text + RULES
}

pub fn reminder(mut text: String, said: &[String]) -> Message {
    for words in said {
        text += &format!("\n\nEarlier in this loop, the user said: {words}");
    }
    Message::new("loop-rules", text, json!({}))
}

pub fn nudge(
    now: Instant,
    goal: &str,
    count: u32,
    reason: Reason,
    flaw: Option<String>,
) -> Message {
    let text = format!(
        "loop-continuation (re-prompt {count} of {}): {}, and nothing is pending that would wake \
         you. It is now {}.\nGoal: {}\n{}{}\n{NO_APPROVAL}\n{}",
        SETTINGS.nudges,
        reason.explanation,
        iso(now),
        shortened(goal, 300),
        flaw.map(|flaw| flaw + "\n").unwrap_or_default(),
        SETTINGS.nudge_text.as_deref().unwrap_or(ADVICE),
        endings!(),
    );
    let details = json!({ "nudge": count, "reason": reason.name });
    Message::new("loop-continuation", text, details)
}

pub fn check_in(count: u32, silence: Millis, awaited: &[Item]) -> Message {
    let mut text = format!(
        "loop-continuation (check-in {count} of {}): nothing has happened for {silence}. If \
         something is stuck, deal with it. If all is well, just end your turn. Pending:",
        SETTINGS.check_ins
    );
    for item in awaited {
        text += &format!("\n{}", listed(item));
    }
    if awaited.is_empty() {
        text += " nothing.";
    }
    Message::new("loop-check-in", text, json!({ "check_in": count }))
}
