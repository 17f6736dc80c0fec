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

/// Names both the saved chain and its wake.
const KEY: &str = "follow-up";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    NoProgress,
    Total,
    EmptyLength,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Loss {
    cause: Cause,
    request: Request,
    at: Instant,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Chain {
    attempts: u32,
    /// Acted on when the turn ends, since until then the harness may retry or a person interrupt.
    loss: Option<Loss>,
}

pub fn note(cause: Cause, request: &Request, at: Instant) {
    let request = request.clone();
    saved::update(KEY, |chain: &mut Chain| {
        chain.loss = Some(Loss { cause, request, at });
    });
}

pub fn reset() {
    saved::update(KEY, |chain: &mut Chain| *chain = Chain::default());
    outbox::withdraw(KEY);
}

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
                saved::update(KEY, |chain: &mut Chain| {
                    chain.attempts = 0;
                    chain.loss.take_if(|loss| loss.cause == Cause::EmptyLength);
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
            saved::update(KEY, |chain: &mut Chain| chain.loss = None);
        }
        _ => {}
    }
}

pub fn before_settle(stop: &Stop) -> Option<Message> {
    if stop.continued || stop.ending != Ending::Completed {
        return None;
    }
    follow_up(|cause| cause == Cause::EmptyLength)
}

/// Spends one attempt on the noted loss, if it is of the wanted kind.
fn follow_up(wanted: fn(Cause) -> bool) -> Option<Message> {
    saved::update(KEY, |chain: &mut Chain| {
        let loss = chain.loss.take().filter(|loss| wanted(loss.cause))?;
        chain.attempts += 1;
        let message = loss.message(chain.attempts);
        match chain.attempts.saturating_sub(SETTINGS.follow_ups) {
            0 => {
                loss.report(chain.attempts);
                return Some(message);
            }
            1 => {
                loss.report(chain.attempts);
                outbox::advise(&message);
                agent::notify(&format!(
                    "request-ceiling: {}. No follow-ups are left.",
                    loss.summary()
                ));
            }
            _ => journal::write("ceiling", &loss.summary(), "{}"),
        }
        None
    })
}

fn exhausted(attempt: u32) -> bool {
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

    fn limit_type(&self) -> Option<&'static str> {
        match self.cause {
            Cause::NoProgress => Some("inactivity"),
            Cause::Total => Some("absolute"),
            Cause::EmptyLength => None,
        }
    }

    fn since(&self, start: Instant) -> Millis {
        Millis(self.at.saturating_sub(start))
    }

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
            "exhausted": exhausted(attempt),
            "elapsedMs": self.since(self.request.started).0,
            "wallClockMs": SETTINGS.total.0,
            "inactivityMs": SETTINGS.no_progress.0,
            "absoluteMs": SETTINGS.total.0,
            "idleMs": self.since(self.request.silent_since()).0,
            "lastModelEventAt": self.request.last_output.map(iso),
        });
        Message::new("loop-request-incident", text, details)
    }

    fn report(&self, attempt: u32) {
        let class = match self.cause {
            Cause::EmptyLength => "loop-request-empty-length-stop",
            Cause::NoProgress | Cause::Total => "loop-request-wall-clock-ceiling",
        };
        let suffix = if exhausted(attempt) { "-exhausted" } else { "" };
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
