//! The loop as people see it.

use kit::time::{Millis, iso};
use kit::types::Context;

use crate::SETTINGS;
use crate::lifecycle::{Loop, Phase};

/// For the status line.
pub fn line(cx: &Context, active: &Loop) -> String {
    let mut parts = vec![format!("loop {}", phase(active))];
    if active.nudges > 0 {
        parts.push(format!("nudges {}/{}", active.nudges, SETTINGS.nudges));
    }
    let shares = active
        .spending
        .gauges(cx.now)
        .map(|gauge| gauge.used.saturating_mul(100) / gauge.limit);
    if let Some(percent) = shares.max() {
        parts.push(format!("budget {}%", percent.min(100)));
    }
    parts.join(" · ")
}

/// For `/loop`.
pub fn report(cx: &Context, active: &Loop) -> String {
    let spending = &active.spending;
    let why = match active.phase {
        Phase::Paused | Phase::Stalled => format!(": {}. Any message resumes it.", active.reason),
        _ => String::new(),
    };
    let age = Millis(cx.now.saturating_sub(active.started));
    let mut lines = vec![
        format!("Loop {}{why}", phase(active)),
        format!("Goal: {}", active.goal),
        format!("Started: {} ({age} ago)", iso(active.started)),
        format!("Re-prompts: {} of {}", active.nudges, SETTINGS.nudges),
        format!(
            "Spent: {} requests, {} tokens",
            spending.requests, spending.tokens
        ),
    ];
    lines.extend(
        spending
            .gauges(cx.now)
            .map(|gauge| format!("Budget: {}", gauge.describe())),
    );
    lines.extend(
        SETTINGS
            .check
            .command
            .iter()
            .map(|command| format!("Check: {command}")),
    );
    lines.extend(
        active
            .closeout
            .iter()
            .map(|closeout| format!("Closeout: {}", closeout.path)),
    );
    lines.join("\n")
}

fn phase(active: &Loop) -> &'static str {
    match active.phase {
        _ if active.checking => "checking",
        Phase::Working => "working",
        Phase::Waiting => "waiting",
        Phase::Stalled => "stalled",
        Phase::Paused => "paused",
        Phase::Over => "over",
    }
}
