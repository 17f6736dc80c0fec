//! The command that must pass before a loop is done.

use kit::alarms::{Exit, ProcessEnd, ProcessInfo};
use kit::processes::{self, Process};
use kit::text::{quoted, shortened, tail};
use kit::types::{Context, Message, Wake};
use kit::{journal, outbox, pending};
use seams::loops::Outcome;
use serde_json::json;

use crate::lifecycle::{BEFORE_STALL, CHECK, Loop, Phase, anything_pending};
use crate::{SETTINGS, budget};

const TAIL_LINES: usize = 80;

pub fn claim_done(cx: &Context, active: &mut Loop, summary: &str) {
    let summary = shortened(summary, 200);
    let Some(command) = active.check_command(cx) else {
        return finish(active, &summary);
    };
    active.stop_trial();
    active.enter(Phase::Waiting);
    if !std::mem::replace(&mut active.checking, true) {
        start(cx, active, CHECK, command, summary);
    }
}

/// The nudges are used up. The work may be finished all the same, so the person is told how the check stands.
pub fn stall(cx: &Context, active: &mut Loop, reason: &str) {
    match active.check_command(cx).filter(|_| !active.exhausted) {
        Some(command) => {
            active.enter(Phase::Waiting);
            start(cx, active, BEFORE_STALL, command, reason.into());
        }
        None => active.run_out_of_nudges(reason, None),
    }
}

pub fn start(cx: &Context, active: &mut Loop, key: &str, command: String, payload: String) {
    journal::write("check", &format!("running `{command}`"), "{}");
    let started = processes::start(&Process {
        key: key.into(),
        command: from_first_folder(cx, active, command),
        label: "the loop's check command".into(),
        deadline: cx.now + SETTINGS.check.deadline.0,
        retry_after_ms: None,
        alert: None,
        payload,
    });
    if let Err(error) = started {
        active.pause(&format!("its check command cannot start: {error}"));
    }
}

fn from_first_folder(cx: &Context, active: &Loop, command: String) -> String {
    if active.folder.is_empty() || active.folder == cx.folders.work {
        return command;
    }
    let folder = shlex::try_quote(&active.folder).expect("no path has a NUL");
    format!("cd {folder} || exit; {command}")
}

/// Words that follow the command.
pub fn outcome(exit: &Exit) -> String {
    match exit {
        Exit::Code(0) => "passed".into(),
        Exit::Code(code) => format!("exited with code {code}"),
        Exit::Signal(name) => format!("was ended by {name}"),
        Exit::Deadline => format!("did not finish in {}", SETTINGS.check.deadline),
        Exit::Error(error) => format!("could not run: {error}"),
        Exit::Stopped => "was stopped".into(),
    }
}

pub fn ended_before_stall(
    cx: &Context,
    active: &mut Loop,
    process: &ProcessInfo,
    end: &ProcessEnd,
) {
    let verdict = format!("its check `{}` {}", process.command, outcome(&end.exit));
    journal::write("check", &verdict, "{}");
    active.changes.scan_folder(cx);
    // Something may have woken the agent meanwhile.
    if active.phase == Phase::Waiting && !anything_pending() {
        active.run_out_of_nudges(&process.payload, Some(verdict));
    }
}

pub fn ended(cx: &Context, active: &mut Loop, process: &ProcessInfo, end: &ProcessEnd) {
    active.checking = false;
    let outcome = match &end.exit {
        Exit::Code(0) => return finish(active, &process.payload),
        Exit::Stopped => return active.pause("a person stopped its check command"),
        exit => outcome(exit),
    };
    let verdict = format!("`{}` {outcome}", process.command);
    journal::write("check", &verdict, "{}");
    // What the check itself wrote is not the agent's progress, and the old closeout is void.
    active.changes.scan_folder(cx);
    if let Some(closeout) = &mut active.closeout {
        closeout.not_before = cx.now;
    }
    if budget::enforce(cx, active) {
        return;
    }
    let Some(count) = active.spend_nudge("check-failed") else {
        return active.run_out_of_nudges("check-failed", Some(format!("its check {verdict}")));
    };
    // The wake starts the turn, and outlives a restart.
    active.enter(Phase::Waiting);
    let text = format!(
        "loop-continuation (re-prompt {count} of {}): the loop is not done, because its check \
         {verdict}. Fix the cause, then end with DONE: again. Full log: {}\n{}",
        SETTINGS.nudges,
        process.log_path,
        quoted(&tail(&end.tail, TAIL_LINES)),
    );
    let details = json!({ "nudge": count, "reason": "check-failed" });
    outbox::post(&Wake {
        key: CHECK.into(),
        message: Message::new("loop-continuation", text, details),
        news: false,
        waited_ms: end.ended.saturating_sub(process.started),
    });
}

fn finish(active: &mut Loop, summary: &str) {
    active.end(Outcome::Done, &Outcome::Done.with_reason(summary));
    pending::clear();
    kit::news::inform(&format!("Loop done: {summary}"));
}
