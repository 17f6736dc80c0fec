//! Codex's `Stop`: continue the turn, park in the hook, or go idle and leave a process behind to wait.

use anyhow::Result;
use host_shim::Session;
use host_shim::types::Ending;
use seams::loops::HarnessGoal;

use super::wake::{LANES, wake};
use super::{ONE_SHOT, detached, goal, host, jobs, shell};
use crate::control;
use crate::hooks::answer::Answer;
use crate::hooks::events;
use crate::hooks::payload::Payload;
use crate::hooks::waiter::{self, Waiter, persist};

/// Handles `Stop`. It can block until the next wake.
pub fn respond(session: &mut Session, payload: &Payload) -> Result<Answer> {
    let mut notices = Vec::new();
    // Parking is right whether or not there is a goal, so it is what doubt leads to.
    let under_goal = goal::follow_if_known(session).unwrap_or_else(|error| {
        notices.push(format!("loop-pack cannot read the goal: {error:#}"));
        true
    });
    persist(session, jobs::follow)?;
    persist(session, |session| {
        shell::prepare_check(session, payload.agent.thread())
    })?;
    let last_words = payload.text("last_assistant_message");
    let nudge = persist(session, |session| {
        events::settle(session, Ending::Completed, last_words)
    })?;
    let text = match nudge {
        Some(nudge) => Some(nudge),
        None if session.is_driven() && !under_goal => None,
        None => wait(session, payload, under_goal)?,
    };
    if under_goal && text.is_none() {
        let view = control::view(session).ok().flatten();
        let home = &session.pack().home;
        let thread = &payload.agent.session_id;
        let notice = match view.map(|view| view.harness_goal).unwrap_or_default() {
            HarnessGoal::Complete => goal::complete(home, thread),
            HarnessGoal::Pause => goal::pause(home, thread),
        };
        notices.extend(notice);
        goal::suspended(session)?;
    }
    let answer = text.map_or_else(Answer::nothing, |text| Answer::block(&text));
    Ok(answer.with_notices([events::notices(session), notices].concat()))
}

/// Waits in this hook and returns the wake, unless a detached process can wait in its place.
fn wait(session: &mut Session, payload: &Payload, under_goal: bool) -> Result<Option<String>> {
    if !waiter::is_needed(session, LANES)? {
        return Ok(None);
    }
    let waiter = persist(session, Waiter::take_over)?;
    let can_idle = !under_goal && !waiter::has_due_wake(session, LANES)?;
    if can_idle
        && let Ok(codex) = host()
        && !codex.has_argument(&ONE_SHOT)
    {
        detached::start(session, payload.agent.clone(), codex.program, waiter)?;
        return Ok(None);
    }
    wake(session, &waiter, None)
}
