//! The command that must pass before a loop is done.

use kit::alarms::{Exit, ProcessEnd, ProcessInfo};
use kit::processes::{self, Process};
use kit::text::{quoted, shortened, tail};
use kit::types::{Context, Message, Wake};
use kit::{journal, outbox};
use serde_json::{Value, json};

use crate::lifecycle::{BEFORE_STALL, CHECK, Loop, Phase, anything_pending};
use crate::proof::{self, Next};
use crate::{SETTINGS, budget, review};

const TAIL_LINES: usize = 80;

/// Begins to judge a claim, unless one is being judged.
pub fn claim_done(cx: &Context, active: &mut Loop, summary: &str) {
    active.enter(Phase::Waiting);
    if active.checking {
        return;
    }
    active.claim.summary = shortened(summary, 200);
    active.claim.doubt_of_tests = None;
    if active.claim_command(cx).is_none() {
        return review::request(cx, active);
    }
    active.stop_trial();
    proof::put_tests_back(cx, active);
    proceed(cx, active, Next::RunCheck);
}

fn proceed(cx: &Context, active: &mut Loop, next: Next) {
    match next {
        Next::RunCheck => {
            let command = active.claim_command(cx).unwrap_or_default();
            active.checking = true;
            start(cx, active, CHECK, command, active.claim.summary.clone());
        }
        Next::SendBack(reason) => send_back(cx, active, &reason),
        Next::Review => review::request(cx, active),
        Next::Doubt(doubt) => proof::reject(active, doubt),
    }
}

/// Tells the agent why a claim that passed its check is not believed. It costs no nudge.
pub fn send_back(cx: &Context, active: &mut Loop, reason: &str) {
    let first_line = shortened(reason.lines().next().unwrap_or_default(), 300);
    journal::write("sent-back", &first_line, "{}");
    if void_claim(cx, active) {
        let text = format!("loop-continuation: the loop is not done, because {reason}");
        wake(active, text, json!({"reason": "sent-back"}), 0);
    }
}

/// Returns whether the loop may go on to another claim.
fn void_claim(cx: &Context, active: &mut Loop) -> bool {
    // What the check itself wrote is not the agent's progress, and the old closeout is void.
    active.changes.scan_folder(cx);
    if let Some(closeout) = &mut active.closeout {
        closeout.not_before = cx.now;
    }
    !budget::enforce(cx, active)
}

/// The wake starts the turn, and outlives a restart.
fn wake(active: &mut Loop, text: String, details: Value, waited_ms: u64) {
    active.enter(Phase::Waiting);
    outbox::post(&Wake {
        key: CHECK.into(),
        message: Message::new("loop-continuation", text, details),
        news: false,
        waited_ms,
    });
}

/// The nudges are used up. The work may be finished all the same, so the person is told how the check stands.
pub fn stall(cx: &Context, active: &mut Loop, reason: &str) {
    match active.claim_command(cx).filter(|_| !active.exhausted) {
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
    active.check_passes = Some(matches!(end.exit, Exit::Code(0)));
    active.changes.scan_folder(cx);
    // Something may have woken the agent meanwhile.
    if active.phase == Phase::Waiting && !anything_pending() {
        active.run_out_of_nudges(&process.payload, Some(verdict));
    }
}

pub fn ended(cx: &Context, active: &mut Loop, process: &ProcessInfo, end: &ProcessEnd) {
    active.checking = false;
    active.claim.summary.clone_from(&process.payload);
    let output = tail(&end.tail, TAIL_LINES);
    let swapped = active.claim.swapped;
    let Some(was_swapped) = active.unswap(cx) else {
        return;
    };
    let next = match (&end.exit, swapped) {
        (Exit::Stopped, _) => return active.pause("a person stopped its check command"),
        (Exit::Code(0), None) => {
            active.check_passes = Some(true);
            active.claim.output = output.join("\n");
            proof::after_check(cx, active)
        }
        (Exit::Error(_), _) | (_, None) => return failed(cx, active, process, end),
        // Another command has put the agent's files back meanwhile, so this run shows nothing.
        (_, Some(swapped)) if !was_swapped => proof::swap(cx, active, swapped),
        (Exit::Code(0), Some(swapped)) => proof::after_swap(cx, active, swapped, None),
        (exit, Some(swapped)) => {
            proof::after_swap(cx, active, swapped, Some((outcome(exit), output)))
        }
    };
    proceed(cx, active, next);
}

/// Gives the agent the output, which costs a nudge.
fn failed(cx: &Context, active: &mut Loop, process: &ProcessInfo, end: &ProcessEnd) {
    let verdict = format!("`{}` {}", process.command, outcome(&end.exit));
    journal::write("check", &verdict, "{}");
    active.check_passes = Some(false);
    if !void_claim(cx, active) {
        return;
    }
    let Some(count) = active.spend_nudge("check-failed") else {
        return active.run_out_of_nudges("check-failed", Some(format!("its check {verdict}")));
    };
    let text = format!(
        "loop-continuation (re-prompt {count} of {}): the loop is not done, because its check \
         {verdict}. Fix the cause, then end with DONE: again. Full log: {}\n{}",
        SETTINGS.nudges,
        process.log_path,
        quoted(&tail(&end.tail, TAIL_LINES)),
    );
    let details = json!({ "nudge": count, "reason": "check-failed" });
    wake(
        active,
        text,
        details,
        end.ended.saturating_sub(process.started),
    );
}
