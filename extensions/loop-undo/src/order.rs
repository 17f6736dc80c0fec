//! Has `loop-pack take-point` make a point.

use kit::losses::{How, Loss};
use kit::probes::{self, Probe};
use kit::time::Millis;
use kit::types::Context;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::SETTINGS;

/// The program keeps to the wait by itself. This is for starting it.
const MARGIN: Millis = Millis::seconds(10);
const NAMED_LOSSES: usize = 5;

/// Who changes the folder after a point.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Author {
    Agent,
    /// A command of the agent's that runs on, or else the person.
    Background,
    #[default]
    Person,
}

pub enum Outcome {
    Done,
    Slow,
    Failed(String),
}

pub struct Order<'a> {
    pub folder: &'a str,
    pub author: Author,
    pub call: &'a str,
    pub losses: &'a [Loss],
    /// The last call ended some time ago, unreported.
    pub is_late: bool,
}

/// Also returns those of the losses that could not be undone.
pub fn send(cx: &Context, order: Order, wait: Millis) -> (Outcome, Vec<String>) {
    let folders = &cx.folders;
    let order = json!({
        "folder": order.folder,
        "conversation": kit::conversation::id(),
        "at_ms": cx.now,
        "author": order.author,
        "call": order.call,
        "is_late": order.is_late,
        "wait_ms": wait.0,
        "losses": Value::from_iter(order.losses.iter().map(described)),
        "limits": {
            "keep_days": SETTINGS.keep_days.0,
            "file_mb": SETTINGS.max_file_mb.0,
            "total_mb": SETTINGS.max_total_mb.0,
        },
    });
    let program = format!("{}/current/bin/loop-pack", folders.pack);
    let probe = Probe {
        argv: vec![
            program,
            "take-point".into(),
            "--home".into(),
            folders.harness.clone(),
        ],
        folder: "/".into(),
        environment: Vec::new(),
        stdin: order.to_string(),
        timeout_ms: wait.0 + MARGIN.0,
    };
    let output = match probes::run(&probe) {
        Ok(output) => output,
        Err(failure) => return (Outcome::Failed(failure), Vec::new()),
    };
    let mut lines = output.stdout.lines().filter(|line| !line.is_empty());
    let outcome = match (lines.next(), output.stderr.trim()) {
        (Some("done"), _) => Outcome::Done,
        (Some("slow"), _) => Outcome::Slow,
        (_, "") => Outcome::Failed("making it was cut short".into()),
        (_, cause) => Outcome::Failed(cause.trim_start_matches("error: ").into()),
    };
    (
        outcome,
        lines.take(NAMED_LOSSES).map(String::from).collect(),
    )
}

fn described(loss: &Loss) -> Value {
    let how = match loss.how {
        How::Removed => "removed",
        How::Overwritten => "overwritten",
        How::Edited => "edited",
    };
    json!({"glob": loss.glob, "how": how})
}
