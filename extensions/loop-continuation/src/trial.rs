//! The check's first run, before the work. It shows that the check can run, and how it stands.

use kit::alarms::{Exit, ProcessEnd, ProcessInfo};
use kit::journal;
use kit::text::{shortened, tail};
use kit::types::{Context, Message};
use seams::loops::Trial;
use serde_json::json;

use crate::alarm::Alarm;
use crate::check;
use crate::lifecycle::{Loop, Phase, TRIAL, anything_pending};

/// A shell's exit codes for a program that cannot be run, and for one that cannot be found.
const NO_PROGRAM: [i32; 2] = [126, 127];

pub fn schedule(cx: &Context, active: &mut Loop) {
    if active.check_command(cx).is_some() {
        active.trial = Trial::Running;
        Alarm::Trial.set(cx.now, "the check's first run", String::new());
    }
}

pub fn start(cx: &Context, active: &mut Loop) {
    if let Some(command) = active.check_command(cx) {
        check::start(cx, active, TRIAL, command, String::new());
    }
}

pub fn ended(cx: &Context, active: &mut Loop, process: &ProcessInfo, end: &ProcessEnd) {
    let command = active.check_command(cx).unwrap_or(process.command.clone());
    let last_line = shortened(tail(&end.tail, 1).concat().trim(), 200);
    let mut how = check::outcome(&end.exit);
    if !matches!(end.exit, Exit::Code(0)) && !last_line.is_empty() {
        how += &format!(" ({last_line})");
    }
    journal::write("check", &format!("at the start, `{command}` {how}"), "{}");
    // What the check itself wrote is not the agent's progress.
    active.changes.scan_folder(cx);

    let remedy = match &end.exit {
        Exit::Code(code) if NO_PROGRAM.contains(code) && blames(&last_line, &command) => {
            Some("correct the command, or make its program executable")
        }
        Exit::Deadline => {
            Some("have it end by itself, as under `timeout`, or raise `check.deadline`")
        }
        Exit::Error(_) => Some("run `loop-pack doctor`"),
        _ => None,
    };
    active.trial = match end.exit {
        Exit::Code(0) => Trial::Passed,
        Exit::Stopped | Exit::Error(_) => Trial::Unknown,
        _ => Trial::Failed { how: how.clone() },
    };
    if let Some(remedy) = remedy {
        let why = format!("its check `{command}` {how}: {remedy}");
        match active.is_starting && active.requests == 0 {
            true => active.refuse(&why),
            false => active.pause(&why),
        }
    } else if active.phase == Phase::Waiting && !anything_pending() && !active.is_between_steps() {
        // The model has ended a turn meanwhile, and this was all that was pending.
        let text = format!("loop-continuation: at the start, the check {how}. Carry on.");
        Alarm::Trial.wake(Message::new("loop-continuation", text, json!({})), 0);
    }
}

/// Whether the shell's complaint is about a word of the check itself. A program that is missing
/// further in, as behind `npm test` before `npm ci`, is the agent's to mend.
fn blames(complaint: &str, command: &str) -> bool {
    let words = |text: &str| {
        let words = text.split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c));
        words
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let own = words(command);
    // The first part names the shell.
    let mut parts = complaint.split(": ").skip(1);
    parts.any(|part| !words(part).is_empty() && words(part).iter().all(|word| own.contains(word)))
}
