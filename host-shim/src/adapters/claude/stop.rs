//! Claude Code's `Stop`: wait in the background, or keep the turn open where something else would
//! re-prompt the model meanwhile.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::parking::Parked;
use super::{background, is_one_shot, requests};
use crate::Session;
use crate::adapters::hook::answer::Answer;
use crate::adapters::hook::payload::Payload;
use crate::adapters::hook::waiter::{self, Lanes, Outcome, Waiter, persist};
use crate::adapters::hook::{entry, events, jobs};
use crate::observer::{Event, StopReason};
use crate::types::{Ending, Message};

/// Set while a wait keeps the turn open.
const PARKED: &str = "parked";
/// The goal's judge is a model request.
const JUDGING: Duration = Duration::from_secs(60);
const HALTED: &str = "loop-pack stopped the goal's turn, since the agent has stopped and nothing \
                      will wake it. Any message continues.";

pub fn respond(session: &mut Session, payload: &Payload, ending: Ending) -> Result<Answer> {
    let mut parked = (ending == Ending::Completed)
        .then(|| Parked::find(&session.pack().home, &payload.agent.session_id))
        .flatten();
    // There this hook is in the foreground itself.
    let is_one_shot = is_one_shot();
    parked.take_if(|_| is_one_shot);
    let waiter = persist(|| Waiter::take_over(session))?;
    let was_unasked = persist(|| requests::note_if_unseen(session))?;
    let nudge = persist(|| settle(session, payload, ending))?;
    let can_park = is_one_shot || parked.is_some();
    if was_unasked && can_park && !session.is_held()? {
        events::hold_request(session, background::follow)?;
    }

    // The judge is not asked while a task runs.
    let has_tasks = payload.fields["background_tasks"]
        .as_array()
        .is_some_and(|tasks| !tasks.is_empty());
    if !(can_park && ending == Ending::Completed && !has_tasks && background::has_goal(session)?) {
        drop(parked);
        let nudge = nudge
            .map(|nudge| events::with_advice(session, nudge.text))
            .transpose()?;
        return Ok(wait(session, &waiter, nudge.as_deref())?.map_or_else(Answer::nothing, wake));
    }
    let answer = match nudge {
        Some(_) => None,
        None => hold_goal(session, &waiter)?,
    };
    match (answer, parked) {
        (Some(answer), None) => Ok(answer),
        (Some(answer), Some(parked)) => match parked.give(&answer) {
            true => Ok(Answer::nothing()),
            false => Ok(answer.blocking_text().map_or_else(Answer::nothing, wake)),
        },
        (None, None) => Ok(Answer::nothing()),
        // The judge re-prompts the model, or ends the goal.
        (None, Some(parked)) => {
            drop(parked);
            await_judge(session, &waiter)
        }
    }
}

/// A person's prompt cannot reach the model while the turn is kept open.
pub fn make_way(session: &mut Session) -> Result<()> {
    match session.note(PARKED)? {
        Some(_) => waiter::relieve(session),
        None => Ok(()),
    }
}

/// Waits for an idle agent. Returns the text that starts its next request.
pub fn wait(session: &mut Session, waiter: &Waiter, nudge: Option<&str>) -> Result<Option<String>> {
    let lanes = if is_one_shot() {
        Lanes::NativeAfterHook
    } else {
        Lanes::Native
    };
    let is_parked = session.note(PARKED)?.is_some();
    let Outcome::Wake(text) = waiter.wait(
        session,
        lanes,
        (background::follow_at_rest, is_parked),
        nudge,
    )?
    else {
        return Ok(None);
    };
    persist(|| requests::start(session))?;
    Ok(Some(text))
}

/// A one-shot run takes an exit code of 2 with some words, such as "No such file", for a hook that
/// is missing, and drops it.
pub fn wake(text: String) -> Answer {
    match is_one_shot() {
        true => Answer::block(&text),
        false => Answer::Rewake(text),
    }
}

fn settle(session: &mut Session, payload: &Payload, ending: Ending) -> Result<Option<Message>> {
    session.set_note(PARKED, None)?;
    waiter::confirm(session)?;
    super::follow(session, payload)?;
    let text = payload.text("last_assistant_message");
    if ending == Ending::Failed {
        let error = [payload.text("error"), payload.text("error_details"), text].join(" ");
        requests::end(session, payload, StopReason::Error, Some(error))?;
    } else {
        requests::end(session, payload, StopReason::Finished, None)?;
        background::report_list(session, payload)?;
    }
    events::decide(session, ending, text)
}

/// Returns nothing to leave the next step to the judge.
fn hold_goal(session: &mut Session, waiter: &Waiter) -> Result<Option<Answer>> {
    session.set_note(PARKED, Some(""))?;
    let text = wait(session, waiter, None)?;
    session.set_note(PARKED, None)?;
    Ok(match text {
        Some(text) => Some(Answer::block(&text)),
        None if waiter.is_on_duty(session)? && session.is_unattended()? => {
            Some(Answer::halt(HALTED))
        }
        None => None,
    })
}

/// No hook runs when a goal is met, and its loop would seem to go on.
fn await_judge(session: &mut Session, waiter: &Waiter) -> Result<Answer> {
    let started = Instant::now();
    entry::busy_for(JUDGING);
    while waiter.is_on_duty(session)? && started.elapsed() < JUDGING {
        background::follow(session)?;
        if !background::has_goal(session)? {
            session.observe(Event::Settled(Ending::Completed))?;
            return Ok(wait(session, waiter, None)?.map_or_else(Answer::nothing, wake));
        }
        sleep(Duration::from_millis(jobs::FOLLOW_GAP_MS));
    }
    Ok(Answer::nothing())
}
