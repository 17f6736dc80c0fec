//! Asks again after a request that came to nothing, a few times in a row at most.

use kit::observer::{Event, StopReason};
use kit::time::{Millis, iso};
use kit::turns::Stop;
use kit::types::{Context, Ending, Instant, Message, Wake};
use kit::{agent, journal, outbox, saved};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::SETTINGS;
use crate::request::Request;

/// Names both the saved state and the wake.
const KEY: &str = "follow-up";

/// Why a request came to nothing.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    /// It was cut off after too long without output.
    NoProgress,
    /// It was cut off after too long in all.
    Total,
    /// It used up its output limit with no answer.
    EmptyLength,
}

/// A request that came to nothing.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Loss {
    cause: Cause,
    request: Request,
    /// When it was cut off, or ended.
    at: Instant,
}

/// Where the asking again stands.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct FollowUps {
    /// Losses that were acted on since the last good reply or message from a person.
    attempts: u32,
    /// Acted on when the turn ends, since until then the harness may retry or a person interrupt.
    loss: Option<Loss>,
}

/// Records a loss, to be followed up when the turn ends.
pub fn note(cause: Cause, request: &Request, at: Instant) {
    let request = request.clone();
    saved::update(KEY, |state: &mut FollowUps| {
        state.loss = Some(Loss { cause, request, at });
    });
}

/// A person has spoken, so the count starts again and a queued follow-up is dropped.
pub fn reset() {
    saved::update(KEY, |state: &mut FollowUps| *state = FollowUps::default());
    outbox::withdraw(KEY);
}

/// Notes empty and good replies, and wakes the agent after a request that was cut off.
pub fn observe(cx: &Context, event: &Event) {
    match event {
        Event::RequestEnded(reply) => match reply.stop_reason {
            StopReason::Length if reply.empty => {
                if let Some(request) = Request::load() {
                    note(Cause::EmptyLength, &request, cx.now);
                }
            }
            // An abort may already be on its way, so a noted cut-off stays.
            StopReason::Finished | StopReason::ToolUse | StopReason::Length => {
                saved::update(KEY, |state: &mut FollowUps| {
                    state.attempts = 0;
                    state.loss.take_if(|loss| loss.cause == Cause::EmptyLength);
                });
            }
            StopReason::Error | StopReason::Aborted => {}
        },
        Event::Settled(Ending::Aborted) => {
            if let Some(message) = follow_up(|cause| cause != Cause::EmptyLength) {
                outbox::post(&Wake {
                    key: KEY.into(),
                    message,
                    news: false,
                    waited_ms: 0,
                });
            }
        }
        Event::Opened | Event::Settled(_) => {
            saved::update(KEY, |state: &mut FollowUps| state.loss = None);
        }
        _ => {}
    }
}

/// The follow-up that keeps the turn going, if it ends on an empty reply.
pub fn before_settle(stop: &Stop) -> Option<Message> {
    if stop.continued || stop.ending != Ending::Completed {
        return None;
    }
    follow_up(|cause| cause == Cause::EmptyLength)
}

/// Spends one attempt on the noted loss, if it is of the wanted kind.
/// Returns the message to send, or `None` if there is no loss or no follow-up is left.
fn follow_up(wanted: fn(Cause) -> bool) -> Option<Message> {
    saved::update(KEY, |state: &mut FollowUps| {
        let loss = state.loss.take().filter(|loss| wanted(loss.cause))?;
        state.attempts += 1;
        let message = loss.message(state.attempts);
        if !is_exhausted(state.attempts) {
            loss.report(state.attempts);
            return Some(message);
        }
        let is_first_too_many = state.attempts - 1 == SETTINGS.follow_ups;
        if is_first_too_many {
            loss.report(state.attempts);
            outbox::advise(&message);
            agent::notify(&format!(
                "request-ceiling: {}. No follow-ups are left.",
                loss.summary()
            ));
        } else {
            journal::write("ceiling", &loss.summary(), "{}");
        }
        None
    })
}

/// Whether this attempt, counting from 1, is beyond those allowed.
fn is_exhausted(attempt: u32) -> bool {
    attempt > SETTINGS.follow_ups
}

impl Loss {
    fn summary(&self) -> String {
        match self.cause {
            Cause::NoProgress => format!(
                "a request was cut off after {} without output",
                SETTINGS.no_progress
            ),
            Cause::Total => format!("a request was cut off after {} in all", SETTINGS.total),
            Cause::EmptyLength => "a request used up its output limit without an answer".into(),
        }
    }

    /// The name that details give to the time limit that was passed, if one was.
    fn limit_type(&self) -> Option<&'static str> {
        match self.cause {
            Cause::NoProgress => Some("inactivity"),
            Cause::Total => Some("absolute"),
            Cause::EmptyLength => None,
        }
    }

    /// The time from `start` to the loss.
    fn since(&self, start: Instant) -> Millis {
        Millis(self.at.saturating_sub(start))
    }

    /// Asks the model for a smaller step.
    fn message(&self, attempt: u32) -> Message {
        let text = format!(
            "request-ceiling: {}. None of its tool calls ran. Carry on with a smaller step: \
             think less, and make one tool call or give a short answer.",
            self.summary()
        );
        let details = json!({
            "kind": if self.cause == Cause::EmptyLength { "empty-length" } else { "wall-clock" },
            "limitType": self.limit_type(),
            "attempt": attempt,
            "exhausted": is_exhausted(attempt),
            "elapsedMs": self.since(self.request.started).0,
            "wallClockMs": SETTINGS.total.0,
            "inactivityMs": SETTINGS.no_progress.0,
            "absoluteMs": SETTINGS.total.0,
            "idleMs": self.since(self.request.silent_since()).0,
            "lastModelEventAt": self.request.last_output.map(iso),
        });
        Message::new("loop-request-incident", text, details)
    }

    /// Writes the incident.
    fn report(&self, attempt: u32) {
        let class = match self.cause {
            Cause::EmptyLength => "loop-request-empty-length-stop",
            Cause::NoProgress | Cause::Total => "loop-request-wall-clock-ceiling",
        };
        let suffix = if is_exhausted(attempt) {
            "-exhausted"
        } else {
            ""
        };
        let details = json!({
            "limit_type": self.limit_type(),
            "attempt": attempt,
            "elapsed_ms": self.since(self.request.started).0,
            "wall_clock_ms": SETTINGS.total.0,
            "inactivity_ms": SETTINGS.no_progress.0,
            "absolute_ms": SETTINGS.total.0,
            "idle_ms": self.since(self.request.silent_since()).0,
            "last_model_event_at": self.request.last_output.map(iso),
        });
        journal::incident(
            &format!("{class}{suffix}"),
            &self.summary(),
            &details.to_string(),
        );
    }
}
