//! Decides what follows a turn in a loop.

use kit::pending::{self, Item, Kind};
use kit::text::{listed, shortened};
use kit::time::{Millis, iso};
use kit::types::{Context, Instant, Message, Timer, Wake};
use seams::watchers;
use serde_json::json;

use crate::alarm::{Alarm, doubled};
use crate::ending::{Marker, is_doubtful, marker};
use crate::lifecycle::{Loop, OWN_PROMPT, Phase, anything_pending};
use crate::plan::Plan;
use crate::{SETTINGS, budget, check, prompts, recovery};

/// A deadline this far in the past is a mistake, not a slow reply.
const STALE: Millis = Millis::seconds(5);
const AWAITED: [Kind; 3] = [Kind::Lane, Kind::Process, Kind::Timer];
const LISTED_PER_KIND: u32 = 10;
const KEPT_TURNS: usize = 3;
const KEPT_BYTES_PER_TURN: usize = 3000;

/// Returns the nudge, if the turn is to go on.
pub fn decide(cx: &Context, active: &mut Loop, text: &str) -> Option<Message> {
    active.close_turn();
    keep_last_words(active, text);
    let marker = marker(text);
    if active.phase == Phase::Paused && !matches!(marker, Some(Marker::Done(_))) {
        return None;
    }
    if pending::items(Kind::Wake, u32::MAX)
        .iter()
        .any(|wake| wake.key == prompts::PERSON)
    {
        // The model has yet to hear what a person said.
        active.enter(Phase::Waiting);
        return None;
    }
    if active.changes.shell_changed_files(cx) {
        recovery::progressed();
        active.reset_chain();
    }
    let plan_flaw = review_plan(active);

    let closeout = active.closeout.as_ref().and_then(|file| file.judge());
    let claim = match (&marker, &closeout) {
        (Some(Marker::Done(summary)), _) => Some(*summary),
        (_, Some(Ok(()))) => Some("the closeout file is written"),
        _ => None,
    };
    if let Some(summary) = claim.filter(|_| plan_flaw.is_none()) {
        let doubt = doubt(active, marker.is_some() && is_doubtful(text));
        if doubt.is_none() {
            check::claim_done(cx, active, summary);
        }
        return doubt.filter(|_| active.phase != Phase::Paused);
    }
    active.doubts.clear();
    match &marker {
        Some(Marker::Paused(why)) => active.pause(&shortened(why, 200)),
        _ if budget::enforce(cx, active) => {}
        Some(Marker::Waiting {
            what,
            until: Some(until),
        }) if until + STALE.0 > cx.now => wait_until(cx, active, what, *until),
        _ if anything_pending() && !has_stopped_early(active, text) => wait_for_pending(cx, active),
        _ => {
            let flaw = plan_flaw.or(closeout.and_then(Result::err));
            let reason = prompts::Reason::of(marker.as_ref(), text);
            let Some(count) = active.spend_nudge(reason.name) else {
                check::stall(cx, active, reason.name);
                return None;
            };
            if !active.terms.fresh {
                return Some(prompts::nudge(cx.now, &active.goal, count, reason, flaw));
            }
            let notes = active.last_words.join("\n---\n");
            let flaw = flaw.or(reason.hint()).unwrap_or_default();
            active.steps += 1;
            active.next_step = Some(format!(
                "{OWN_PROMPT}Take the next step. {flaw}\nYour notes from the last ones, oldest first:\n{notes}"
            ));
            active.enter(Phase::Waiting);
        }
    }
    None
}

fn keep_last_words(active: &mut Loop, text: &str) {
    let words = &mut active.last_words;
    words.push(
        text[text.ceil_char_boundary(text.len().saturating_sub(KEPT_BYTES_PER_TURN))..].into(),
    );
    words.drain(..words.len().saturating_sub(KEPT_TURNS));
}

/// A ticked box is progress. Returns what keeps the plan from being finished.
fn review_plan(active: &mut Loop) -> Option<String> {
    let path = active.terms.plan.clone()?;
    let plan = match Plan::read(&path) {
        Ok(plan) => plan,
        Err(problem) => return Some(format!("Restore the plan: {problem}.")),
    };
    if plan.ticked > active.ticked {
        active.ticked = plan.ticked;
        active.reset_chain();
    }
    Some(format!(
        "{path} has {} boxes ticked. The next is: {}",
        plan.progress(),
        plan.open.first()?
    ))
}

/// Sends a claim to be done back, once for each reason.
fn doubt(active: &mut Loop, may_be_a_mention: bool) -> Option<Message> {
    let lanes: Vec<_> = pending::items(Kind::Lane, LISTED_PER_KIND)
        .iter()
        .map(listed)
        .collect();
    let mention = "your last line may only mention DONE:. If the whole goal is met, end with DONE: on a plain line of its own. If not, carry on.";
    let working = format!(
        "these subagents are still working:\n{}\nEnd your turn to wait for them, or stop them, or end with DONE: again to leave them.",
        lanes.join("\n")
    );
    let reasons = [
        ("mention", may_be_a_mention, mention),
        ("lanes", !lanes.is_empty(), &working),
    ];
    let (reason, _, text) = reasons.into_iter().find(|(reason, holds, _)| {
        *holds && !active.doubts.iter().any(|raised| raised == reason)
    })?;
    if active.phase != Phase::Paused {
        active.doubts.push(reason.into());
    }
    Some(Message::new(
        "loop-continuation",
        format!("loop-continuation: the loop is not over yet, because {text}"),
        json!({"reason": reason}),
    ))
}

pub fn note_report(active: &mut Loop, wake: &Wake) {
    let Ok(report) = serde_json::from_str::<watchers::Report>(&wake.message.details) else {
        return;
    };
    active.reported.retain(|id| *id != report.id);
    if report
        .receipt
        .is_some_and(|it| it.phase == watchers::Phase::Running)
    {
        active.reported.push(report.id);
    }
}

/// All that is pending has reported already, and the model does not say that it waits for more.
fn has_stopped_early(active: &Loop, text: &str) -> bool {
    let has_reported = |watcher: &Item| active.reported.contains(&watcher.key);
    !active.reported.is_empty()
        && active.nudges < SETTINGS.nudges
        && !kit::text::says_waiting(text)
        && [Kind::Lane, Kind::Timer, Kind::Wake].map(pending::count) == [0; 3]
        && pending::items(Kind::Process, u32::MAX)
            .iter()
            .all(has_reported)
}

fn wait_until(cx: &Context, active: &mut Loop, what: &str, until: Instant) {
    let soonest = pending::items(Kind::Timer, 1)
        .pop()
        .and_then(|timer| timer.due);
    if soonest.is_none_or(|due| due > until) {
        Alarm::Waiting.set(until, &shortened(what, 200), cx.now.to_string());
    }
    active.enter(Phase::Waiting);
}

pub fn wait_ended(cx: &Context, timer: &Timer) {
    let id = &timer.key;
    let since = timer.payload.parse().unwrap_or(cx.now);
    let reason = format!(
        "it is past {}; you were waiting for: {}",
        iso(timer.due),
        timer.label
    );
    let details = json!({ "id": id, "reason": reason });
    let message = Message::new("loop-wake", format!("WAKE {id}: {reason}"), details);
    Alarm::Waiting.wake(message, cx.now.saturating_sub(since));
}

pub fn wait_for_pending(cx: &Context, active: &mut Loop) {
    if active.check_ins < SETTINGS.check_ins {
        Alarm::CheckIn.set(cx.now + silence(active).0, "loop check-in", String::new());
    }
    active.enter(Phase::Waiting);
}

pub fn check_in(active: &mut Loop) {
    // A turn is under way, and its end arms the next check-in.
    if active.phase != Phase::Waiting {
        return;
    }
    let silence = silence(active);
    active.check_ins += 1;
    let awaited: Vec<Item> = AWAITED
        .into_iter()
        .flat_map(|kind| pending::items(kind, LISTED_PER_KIND))
        .collect();
    Alarm::CheckIn.wake(
        prompts::check_in(active.check_ins, silence, &awaited),
        silence.0,
    );
}

fn silence(active: &Loop) -> Millis {
    Millis(doubled(SETTINGS.check_in, active.check_ins))
}
