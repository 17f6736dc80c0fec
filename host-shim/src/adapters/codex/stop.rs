//! Codex's `Stop`: continue the turn, park in the hook, or go idle and leave a waker behind.

use anyhow::Result;

use super::{goal, host, jobs, subagents, waker};
use crate::Session;
use crate::adapters::hook::answer::Answer;
use crate::adapters::hook::events;
use crate::adapters::hook::payload::Payload;
use crate::adapters::hook::waiter::{self, Lanes, Outcome, Waiter, persist};
use crate::session::fit;
use crate::types::Ending;

pub const LANES: Lanes = Lanes::Watched(subagents::end_dead);
/// The subcommands that exit when the turn ends.
pub const ONE_SHOT: [&str; 3] = ["exec", "e", "review"];

/// Codex cuts the middle out of longer text from a hook.
const LONGEST_WAKE: usize = 10_000;

pub fn respond(session: &mut Session, payload: &Payload) -> Result<Answer> {
    let mut notices = Vec::new();
    // Parking is right whether or not there is a goal, so it is what doubt leads to.
    let under_goal = goal::follow_if_known(session).unwrap_or_else(|error| {
        notices.push(format!("loop-pack cannot read the goal: {error:#}"));
        true
    });
    persist(|| jobs::follow(session))?;
    let text = payload.text("last_assistant_message");
    let text = match persist(|| events::settle(session, Ending::Completed, text))? {
        Some(nudge) => Some(nudge),
        None => wait(session, payload, under_goal)?,
    };
    if under_goal && text.is_none() {
        let (home, thread) = (&session.pack().home, &payload.agent.session_id);
        notices.extend(goal::pause(home, thread));
        goal::suspended(session)?;
    }
    let answer = text.map_or_else(Answer::nothing, |text| Answer::block(&text));
    Ok(answer.with_notices([events::notices(session), notices].concat()))
}

fn wait(session: &mut Session, payload: &Payload, under_goal: bool) -> Result<Option<String>> {
    if !waiter::is_needed(session, LANES)? {
        return Ok(None);
    }
    let waiter = persist(|| Waiter::take_over(session))?;
    let can_idle = !under_goal && !waiter::has_news(session, LANES)?;
    if let Some(codex) = host()
        .ok()
        .filter(|codex| can_idle && !codex.has_argument(&ONE_SHOT))
    {
        waker::start(session, payload, codex.program, waiter)?;
        return Ok(None);
    }
    wake(session, &waiter, None)
}

/// Waits for the text that starts the agent's next request.
pub fn wake(session: &mut Session, waiter: &Waiter, nudge: Option<&str>) -> Result<Option<String>> {
    let Outcome::Wake(text) = waiter.wait(session, LANES, (jobs::follow, false), nudge)? else {
        return Ok(None);
    };
    subagents::await_answers(session)?;
    let text = text + &subagents::answers(session)?;
    Ok(Some(fit(&session.pack().home, text, LONGEST_WAKE)))
}
