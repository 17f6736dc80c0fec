//! The spin brake: feeds events to [`Spin`], and carries out what it decides.

use kit::observer::{Event, FinishedCall, StopReason};
use kit::time::{Millis, iso};
use kit::types::{Abilities, Action, Context, Ending, Instant, Message};
use kit::{agent, journal, outbox, pending, saved};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::SETTINGS;
use crate::novelty::{History, Worth};
use crate::spin::{Round, Spin, Step};

const KEY: &str = "brake";
/// Incidents notify a person, so a model that spins on and off makes few of them.
const INCIDENT_GAP: Millis = Millis::hours(1);

const ADVICE: &str = "request-ceiling: your last requests changed nothing. They repeated calls, \
    kept failing, or waited for no time. More of them will be delayed, longer each time. To wait \
    for something, run one command that ends when it happens, with watch_start (then end your \
    turn) or watch_process. If a call keeps failing, read its error and try another way. If you \
    are blocked, say so and end your turn.";

/// All that the brake saves.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Brake {
    spin: Spin,
    /// The recent calls, with which each new one is compared.
    history: History,
    /// The latest request, until the next one is about to start.
    round: Option<Round>,
    /// The name of the latest call's tool, for the journal and the incident.
    last_tool: Option<String>,
    /// The latest call failed.
    has_failed: bool,
    /// When the brake last wrote an incident.
    last_incident: Option<Instant>,
}

/// Edits the saved brake. `None` if it is turned off, or the harness cannot delay a request.
fn update<R>(cx: &Context, change: impl FnOnce(&mut Brake) -> R) -> Option<R> {
    if !SETTINGS.brake.enabled || !cx.abilities.contains(Abilities::DELAY) {
        return None;
    }
    Some(saved::update(KEY, change))
}

/// Releases the brake and clears its counts, as a person's message does.
pub fn reset() {
    saved::update(KEY, Brake::reset);
}

/// A model that ends its turn after a slow wait is not spinning, even if the wait fell in a delay.
pub fn turn_ending(cx: &Context) {
    update(cx, |brake| {
        if brake.spin.slow_wake {
            brake.reset();
        }
    });
}

/// A job has ended or a message is queued, which ends a delay.
pub fn note_outside_event(cx: &Context) {
    update(cx, |brake| brake.spin.note_outside_event());
}

/// Keeps the record of the latest request, and releases the brake on the events that do so.
pub fn observe(cx: &Context, event: &Event) {
    if matches!(event, Event::RequestProgressed(_)) {
        return;
    }
    update(cx, |brake| match event {
        Event::RequestStarted => {
            brake.round = Some(Round::default());
            brake.spin.delayed_until = None;
        }
        Event::RequestEnded(reply) => {
            if let Some(round) = &mut brake.round {
                round.ended = Some(cx.now);
                round.lost = matches!(reply.stop_reason, StopReason::Error | StopReason::Aborted);
            }
        }
        Event::ToolEnded(finished) => brake.tool_ended(cx, finished),
        Event::WakePosted(wake) => brake.spin.note_wake(wake, &SETTINGS.brake),
        Event::LaneEnded(_) => brake.spin.note_outside_event(),
        Event::Compacted => brake.history.compacted(),
        Event::Settled(Ending::Interrupted) => brake.reset(),
        Event::Opened | Event::Settled(_) => brake.spin.delayed_until = None,
        _ => {}
    });
}

/// Judges the request that is over. Returns when the next may go, or `None` if it may go now.
pub fn before_request(cx: &Context) -> Option<Instant> {
    update(cx, |brake| {
        // A hold ends with the news, and a delay would not. Pacing is enough for a poll that works.
        let is_plain_poll = !brake.has_failed && !brake.spin.advised && kit::is_pacing();
        if kit::is_holding() || is_plain_poll {
            brake.reset();
        }
        if let Some(round) = brake.round.take() {
            brake.judge(cx, &round);
        }
        brake.spin.delayed_until = match brake.spin.delayed_until {
            // A clock that was set back must not stretch the delay.
            Some(until) if until > cx.now => Some(until.min(cx.now + SETTINGS.brake.max_delay.0)),
            _ => None,
        };
        brake.spin.delayed_until
    })
    .flatten()
}

/// The brake's part of the status line, while it delays a request.
pub fn describe(cx: &Context) -> Option<String> {
    let until = saved::load::<Brake>(KEY)?.spin.delayed_until?;
    (until > cx.now).then(|| format!("braked until {}", iso(until)))
}

impl Brake {
    /// Forgets everything but when the last incident was.
    fn reset(&mut self) {
        *self = Self {
            last_incident: self.last_incident,
            ..Self::default()
        };
    }

    /// Credits the latest request with what this call achieved.
    fn tool_ended(&mut self, cx: &Context, finished: &FinishedCall) {
        let mut worth = self.history.appraise(finished);
        // A fast model arms dozens of one-second timers before the first one fires.
        if worth == Worth::Armed && finished.call.action == Action::Other && timer_is_imminent(cx) {
            worth = Worth::Nothing;
        }
        if let Some(round) = &mut self.round {
            round.worth = round.worth.max(worth);
        }
        self.has_failed = finished.outcome.failed;
        self.last_tool = Some(finished.call.name.clone());
    }

    /// Advises or delays the model, as the round calls for. A long pause after it ends the spin.
    fn judge(&mut self, cx: &Context, round: &Round) {
        let pause_ms = round.ended.map_or(0, |ended| cx.now.saturating_sub(ended));
        if pause_ms >= SETTINGS.brake.slow.0 {
            self.reset();
            return;
        }
        match self.spin.judge(round, &SETTINGS.brake) {
            Step::Go => {}
            Step::Advise => {
                outbox::advise(&Message::new("loop-spin-brake", ADVICE, json!({})));
                journal::write("brake", "told the model that it is spinning", "{}");
            }
            Step::Delay(delay) => self.delay(cx, delay),
        }
    }

    /// Delays the next request. The first delay of a spin is an incident, unless one was written lately.
    fn delay(&mut self, cx: &Context, delay: Millis) {
        self.spin.delayed_until = Some(cx.now + delay.0);
        let summary = format!("the model's requests change nothing; the next one waits {delay}");
        let details = json!({ "delay_ms": delay.0, "last_tool": self.last_tool }).to_string();
        journal::write("brake", &summary, &details);
        let reported = self
            .last_incident
            .is_some_and(|at| cx.now.abs_diff(at) < INCIDENT_GAP.0);
        if self.spin.delays == 1 && !reported {
            self.last_incident = Some(cx.now);
            journal::incident("loop-spin-brake", &summary, &details);
            agent::notify(&format!(
                "request-ceiling: {summary}. A message or an interrupt releases it."
            ));
        }
    }
}

/// Whether a timer is due so soon that waiting for it is no wait.
fn timer_is_imminent(cx: &Context) -> bool {
    let soonest = pending::items(pending::Kind::Timer, 1);
    let due = soonest.first().and_then(|timer| timer.due);
    due.is_some_and(|due| due < cx.now + SETTINGS.brake.instant.0)
}
