//! Claude Code's `Stop`: wait in the background, or keep the turn open where something else would
//! re-prompt the model meanwhile.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use host_shim::Session;
use host_shim::observer::{Event, StopReason};
use host_shim::types::{Ending, Message};

use super::parking::Parked;
use super::{background, is_one_shot, requests, shell, wiring};
use crate::hooks::answer::Answer;
use crate::hooks::notes::{Flag, Json};
use crate::hooks::payload::Payload;
use crate::hooks::waiter::{self, Lanes, Waiter, persist};
use crate::hooks::{busy, events, jobs};

/// Set while a wait keeps the turn open.
const PARKED: Flag = Flag("parked");
/// The goal's judge is a model request.
const JUDGING: Duration = Duration::from_secs(60);
const HALTED: &str = "loop-pack stopped the goal's turn, since the agent has stopped and nothing \
                      will wake it. Any message continues.";
/// How many stops in a row other hooks have blocked, and Claude Code's own cap on that.
const BLOCKED_STOPS: Json<u32> = Json::new("blocked stops");
const USUAL_CAP: u32 = 8;
const CAPPED: &str = "A Stop hook has kept the turn going 8 times in a row with no tool call, so loop-pack \
                      ended it, as Claude Code would. Any message continues.";
const MADE_WAY: &str = "loop-pack let your message in. The goal stands.";

pub fn respond(session: &mut Session, payload: &Payload, ending: Ending) -> Result<Answer> {
    persist(session, shell::prepare_check)?;
    let mut parked = (ending == Ending::Completed)
        .then(|| Parked::find(&session.pack().home, &payload.agent.session_id))
        .flatten();
    // There this hook is in the foreground itself.
    let is_one_shot = is_one_shot();
    parked.take_if(|_| is_one_shot);
    if session.is_driven() {
        return continue_or_leave_to_runner(session, payload, ending, parked);
    }
    let waiter = persist(session, Waiter::take_over)?;
    let was_unasked = persist(session, requests::note_if_unseen)?;
    let nudge = persist(session, |session| settle(session, payload, ending))?;
    let can_park = is_one_shot || parked.is_some();
    if can_park && has_reached_the_cap(session, was_unasked)? && nudge.is_none() {
        return match parked {
            Some(parked) => {
                parked.give(&Answer::halt(CAPPED));
                wake_later(session, &waiter)
            }
            None => Ok(Answer::halt(CAPPED)),
        };
    }
    if was_unasked && can_park && !session.is_held()? {
        events::hold_request(session, background::follow)?;
    }

    // The judge is not asked while a task runs, and a schedule needs the turn to end.
    let has_tasks = background::listed(payload).next().is_some();
    if !(can_park && ending == Ending::Completed && !has_tasks && background::has_goal(session)?) {
        drop(parked);
        let nudge = nudge
            .map(|nudge| events::with_advice(session, nudge.text))
            .transpose()?;
        return Ok(wait(session, &waiter, nudge.as_deref())?.map_or_else(Answer::nothing, wake));
    }
    if nudge.is_some() {
        return leave_to_judge(session, &waiter, parked);
    }
    PARKED.set(session, true)?;
    let text = wait(session, &waiter, None)?;
    PARKED.set(session, false)?;
    match (text, parked) {
        (Some(text), parked) => Ok(continue_turn(text, parked)),
        // Only the end of the turn lets a queued message in.
        (None, Some(parked)) if !waiter.is_on_duty(session)? => {
            let waiter = Waiter::take_over(session)?;
            parked.give(&Answer::halt(MADE_WAY));
            wake_later(session, &waiter)
        }
        (None, parked) if !session.is_unattended()? || !waiter.is_on_duty(session)? => {
            leave_to_judge(session, &waiter, parked)
        }
        (None, Some(parked)) => {
            parked.give(&Answer::halt(HALTED));
            Ok(Answer::nothing())
        }
        (None, None) => Ok(Answer::halt(HALTED)),
    }
}

fn continue_or_leave_to_runner(
    session: &mut Session,
    payload: &Payload,
    ending: Ending,
    parked: Option<Parked>,
) -> Result<Answer> {
    let was_unasked = persist(session, requests::note_if_unseen)?;
    let is_capped = has_reached_the_cap(session, was_unasked)?;
    let Some(nudge) = persist(session, |session| settle(session, payload, ending))? else {
        if is_capped && !parked.is_some_and(|parked| parked.give(&Answer::halt(CAPPED))) {
            return Ok(Answer::halt(CAPPED));
        }
        return Ok(Answer::nothing());
    };
    events::hold_request(session, background::follow)?;
    let text = events::with_advice(session, nudge.text)?;
    requests::start(session)?;
    Ok(continue_turn(text, parked))
}

/// The pack's wakes need Claude Code's cap lifted, so the person's own hooks are held to it here.
/// `was_unasked` says that neither the pack, a prompt nor a tool's result began the last request.
fn has_reached_the_cap(session: &mut Session, was_unasked: bool) -> Result<bool> {
    let is_lifted = std::env::var(wiring::CAP).is_ok_and(|cap| cap == "0");
    let count = match was_unasked && is_lifted && !background::has_goal(session)? {
        true => BLOCKED_STOPS.read(session)?.unwrap_or(0) + 1,
        false => 0,
    };
    BLOCKED_STOPS.write(session, (1..USUAL_CAP).contains(&count).then_some(&count))?;
    Ok(count >= USUAL_CAP)
}

/// Through the parked hook, if that is still there.
fn continue_turn(text: String, parked: Option<Parked>) -> Answer {
    match parked.is_some_and(|parked| parked.give(&Answer::block(&text))) {
        true => Answer::nothing(),
        false => wake(text),
    }
}

/// A queued message cannot reach the model while the turn is kept open, so that ends the wait.
fn follow_at_rest(session: &mut Session) -> Result<()> {
    background::follow(session)?;
    if background::queued(session)? > 0 && (is_one_shot() || PARKED.is_set(session)?) {
        waiter::relieve(session)?;
    }
    Ok(())
}

/// Waits for an idle agent. Returns the text that starts its next request.
fn wait(session: &mut Session, waiter: &Waiter, nudge: Option<&str>) -> Result<Option<String>> {
    let is_parked = PARKED.is_set(session)?;
    let lanes = match (is_one_shot(), is_parked) {
        (true, _) => Lanes::NativeAfterHook,
        (false, true) => Lanes::Native,
        (false, false) => Lanes::NativeInLoop,
    };
    let text = waiter.wait(session, lanes, (follow_at_rest, is_parked), nudge)?;
    if text.is_some() {
        persist(session, requests::start)?;
    }
    Ok(text)
}

/// A one-shot run takes an exit code of 2 with some words, such as "No such file", for a hook that
/// is missing, and drops it.
fn wake(text: String) -> Answer {
    match is_one_shot() {
        true => Answer::block(&text),
        false => Answer::Rewake(text),
    }
}

fn settle(session: &mut Session, payload: &Payload, ending: Ending) -> Result<Option<Message>> {
    PARKED.set(session, false)?;
    waiter::confirm(session)?;
    background::follow_from(session, payload)?;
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

pub fn wake_later(session: &mut Session, waiter: &Waiter) -> Result<Answer> {
    Ok(wait(session, waiter, None)?.map_or_else(Answer::nothing, wake))
}

/// The judge re-prompts the model or ends the goal. No hook runs for the latter, so it is awaited.
fn leave_to_judge(
    session: &mut Session,
    waiter: &Waiter,
    parked: Option<Parked>,
) -> Result<Answer> {
    // Letting go of it starts the wait. With none, this hook is itself what holds the turn.
    if parked.map(drop).is_none() {
        return Ok(Answer::nothing());
    }
    let started = Instant::now();
    busy::busy_for(JUDGING);
    while waiter.is_on_duty(session)? && started.elapsed() < JUDGING {
        background::follow(session)?;
        if !background::has_goal(session)? {
            session.observe(Event::Settled(Ending::Completed))?;
            return wake_later(session, waiter);
        }
        sleep(Duration::from_millis(jobs::FOLLOW_GAP_MS));
    }
    Ok(Answer::nothing())
}
