//! Waits on behalf of an idle agent, and hands each wake over once.
//!
//! Every stop starts a waiter while older ones may still run, so the conversation names the one
//! whose turn it is. What that one hands over stays in the outbox until a later hook shows that
//! the harness took it. An interrupt in between only means that it is handed over again.

use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use host_shim::pending::Kind;
use host_shim::store::{self, fresh_id};
use host_shim::{Session, now_ms};
use serde::{Deserialize, Serialize};

use super::jobs::{self, Follow};
use super::notes::{Ids, Text};
use super::sleeper::Sleeper;
use super::{busy, exclusively, lanes};

/// Harnesses label a wake as something else, and give it back to the pack as a prompt.
const AFTER_HEADING: &str = ", not an error or a message from the user:";

/// How every prompt of the pack's own begins.
pub const MARK: &str = "[loop-pack] ";
const RELAYING: &str = "[loop-pack] The user has sent a message:";

const ON_DUTY: Text = Text("waiter");
/// The ids of the messages that were handed over and not yet confirmed.
const HANDED_OVER: Ids = Ids("handed over");
const LANE_CHECK_MS: u64 = 5_000;
/// A busy or full disk must not end a night's wait.
const RETRY_GAP: Duration = Duration::from_secs(5);
/// It goes on trying, but after this many the user is told.
const QUIET_RETRIES: u32 = 3;

/// What running subagents mean to a wait.
#[derive(Clone, Copy)]
pub enum Lanes {
    /// The harness wakes the root when one returns.
    Native,
    /// The same, and the wait lasts as long as a loop does, so that a person can reach it from outside.
    NativeInLoop,
    /// The same, but not while this hook runs.
    NativeAfterHook,
    /// Only the pack can wake the root. The function ends those that died without a word.
    Watched(fn(&mut Session) -> Result<()>),
}

enum Step {
    Wake(String),
    /// Nothing is pending, wakes are held, a turn began, or a newer waiter took over.
    Leave,
    SleepUntil(Option<u64>),
}

/// A process's claim to hand over a conversation's next wake. Only the newest claim counts.
#[derive(Serialize, Deserialize)]
pub struct Waiter {
    token: String,
}

impl Waiter {
    /// Relieves any other.
    pub fn take_over(session: &mut Session) -> Result<Self> {
        let token = fresh_id();
        let _alone = exclusively(&session.pack().home)?;
        ON_DUTY.write(session, Some(&token))?;
        Ok(Self { token })
    }

    /// Whether it is still the one to hand a wake over, and has not been relieved.
    pub fn is_on_duty(&self, session: &mut Session) -> Result<bool> {
        Ok(ON_DUTY.read(session)?.as_ref() == Some(&self.token))
    }

    /// Returns the wake, if one comes. `nudge` is text that is ready now, and goes once the
    /// components let a request go. The transcript is followed while a job runs, or `always`.
    pub fn wait(
        &self,
        session: &mut Session,
        lanes: Lanes,
        (follow, always): (Follow, bool),
        nudge: Option<&str>,
    ) -> Result<Option<String>> {
        let sleeper = Sleeper::begin(session)?;
        let mut failures = 0;
        loop {
            busy::busy_for(Duration::MAX);
            match self.look(session, lanes, follow, nudge) {
                Ok(Step::Wake(text)) => return Ok(Some(text)),
                Ok(Step::Leave) => return Ok(None),
                Ok(Step::SleepUntil(until_ms)) => {
                    failures = 0;
                    // A probe has shortened the entry's patience.
                    busy::busy_for(Duration::MAX);
                    let follows = always || jobs::live(session).is_ok_and(|live| !live.is_empty());
                    let follow_ms = follows.then(|| now_ms() + jobs::FOLLOW_GAP_MS);
                    sleeper.sleep(session, until_ms.into_iter().chain(follow_ms).min());
                }
                Err(error) => pause_after(session, &error, &mut failures),
            }
        }
    }

    /// One look, for a caller that has other things to wait for too.
    pub fn glance(
        &self,
        session: &mut Session,
        lanes: Lanes,
        follow: Follow,
    ) -> Result<Option<String>> {
        Ok(match self.look(session, lanes, follow, None)? {
            Step::Wake(text) => Some(text),
            _ => None,
        })
    }

    fn look(
        &self,
        session: &mut Session,
        lanes: Lanes,
        follow: Follow,
        nudge: Option<&str>,
    ) -> Result<Step> {
        if !self.is_on_duty(session)? {
            return Ok(Step::Leave);
        }
        follow(session)?;
        session.tick()?;
        if let Lanes::Watched(sweep) = lanes {
            sweep(session)?;
        }
        // Asked before the news is, because a lane or timer turns into news and never back.
        let keeps_waiting = keeps_waiting(session, lanes)?;
        if nudge.is_none() && !keeps_waiting && !matches!(lanes, Lanes::Watched(_)) {
            return Ok(Step::Leave);
        }
        if due_text(session, lanes, nudge)?.is_none() {
            let watching = matches!(lanes, Lanes::Watched(_)) && !lanes::live(session)?.is_empty();
            return Ok(match keeps_waiting {
                true => Step::SleepUntil(watching.then(|| now_ms() + LANE_CHECK_MS)),
                false => Step::Leave,
            });
        }
        if let Some(until_ms) = session.before_request()? {
            return Ok(Step::SleepUntil(Some(until_ms)));
        }

        let _alone = exclusively(&session.pack().home)?;
        let on_duty = self.is_on_duty(session)?;
        let Some((ids, text)) = due_text(session, lanes, nudge)?.filter(|_| on_duty) else {
            return Ok(Step::SleepUntil(Some(0)));
        };
        HANDED_OVER.write(session, &ids)?;
        Ok(Step::Wake(text))
    }
}

/// For a step on the way to a wait. If it gave up, nobody would be waiting.
pub fn persist<T>(
    session: &mut Session,
    mut step: impl FnMut(&mut Session) -> Result<T>,
) -> Result<T> {
    let mut failures = 0;
    loop {
        match step(session) {
            Err(error) if store::is_passing(&error) => pause_after(session, &error, &mut failures),
            Err(error) => {
                let effect = "the agent has stopped, and nothing will wake it";
                alarm(session, effect, &error);
                return Err(error);
            }
            outcome => return outcome,
        }
    }
}

fn pause_after(session: &mut Session, error: &anyhow::Error, failures: &mut u32) {
    *failures += 1;
    if *failures == QUIET_RETRIES {
        alarm(session, "a wait goes on, but no wake can arrive", error);
    }
    busy::busy_for(2 * RETRY_GAP);
    sleep(RETRY_GAP);
}

/// With no way to report it, there is still the next try, or the caller's own error.
fn alarm(session: &mut Session, effect: &str, error: &anyhow::Error) {
    let _ = session.incident("loop-pack-store-fault", &format!("{effect}: {error:#}"));
}

/// Whether [`Waiter::wait`] has anything to do.
pub fn is_needed(session: &mut Session, lanes: Lanes) -> Result<bool> {
    Ok(keeps_waiting(session, lanes)? || has_news(session, lanes)?)
}

/// Whether there is something to wake the agent with right now.
pub fn has_news(session: &mut Session, lanes: Lanes) -> Result<bool> {
    Ok(due_text(session, lanes, None)?.is_some())
}

fn keeps_waiting(session: &mut Session, lanes: Lanes) -> Result<bool> {
    if matches!(lanes, Lanes::NativeInLoop) && session.is_unattended()? {
        return Ok(true);
    }
    if session.is_held()? {
        return Ok(false);
    }
    // In this order, since each can turn into a wake while the others are being counted.
    for kind in Kind::ALL {
        let counts = kind != Kind::Lane || !matches!(lanes, Lanes::NativeAfterHook);
        if counts && !session.pending(kind)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// What is to wake the agent now: the ids of what is in the outbox, and the text for the model.
fn due_text(
    session: &mut Session,
    lanes: Lanes,
    nudge: Option<&str>,
) -> Result<Option<(Vec<String>, String)>> {
    let mut parts = Vec::from_iter(nudge.map(String::from));
    if !matches!(lanes, Lanes::Native | Lanes::NativeInLoop) && !session.is_held()? {
        let returned = lanes::unreported(session)?.into_iter();
        parts.extend(returned.map(|id| lanes::announcement(&id)));
    }
    let delivery = session.next_delivery()?;
    parts.extend(delivery.iter().map(|found| found.message.text.clone()));
    let is_persons = delivery
        .as_ref()
        .is_some_and(|found| found.message.kind == seams::loops::FROM_PERSON);
    let heading = match is_persons {
        true => RELAYING.into(),
        false => [seams::WAKE_HEADING, AFTER_HEADING].concat(),
    };
    let ids = delivery.map(|found| found.ids).unwrap_or_default();
    Ok((!parts.is_empty()).then(|| (ids, format!("{heading}\n{}", parts.join("\n\n")))))
}

/// The agent is no longer idle.
pub fn relieve(session: &mut Session) -> Result<()> {
    let _alone = exclusively(&session.pack().home)?;
    ON_DUTY.write(session, None)
}

/// The harness has taken what was handed over.
pub fn confirm(session: &mut Session) -> Result<()> {
    let ids = HANDED_OVER.read(session)?;
    if !ids.is_empty() {
        session.acknowledge(&ids)?;
        HANDED_OVER.write(session, &[])?;
    }
    Ok(())
}

/// The harness may not have what was handed over, so no hook is to confirm it. Returns its ids.
pub fn take_back(session: &mut Session) -> Result<Vec<String>> {
    let ids = HANDED_OVER.read(session)?;
    HANDED_OVER.write(session, &[])?;
    Ok(ids)
}

/// The harness has dropped whatever it was doing.
pub fn recall(session: &mut Session) -> Result<()> {
    relieve(session)?;
    take_back(session).map(drop)
}
