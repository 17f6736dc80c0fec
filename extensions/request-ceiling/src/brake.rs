//! The spin brake: feeds events to [`Spin`], and carries out what it decides.

use kit::observer::{Event, FinishedCall, StopReason};
use kit::time::{Millis, iso};
use kit::types::{Abilities, Action, Context, Ending, Instant, Message};
use kit::{agent, journal, outbox, pending, saved};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::SETTINGS;
use crate::novelty::{History, Worth};
use crate::spin::{Response, Round, Spin};

const KEY: &str = "brake";
/// Incidents notify a person, so a model that spins on and off makes few of them.
const INCIDENT_GAP: Millis = Millis::hours(1);

const ADVICE: &str = "request-ceiling: your last requests changed nothing. They repeated calls, \
    kept failing, or waited for no time. More of them will be delayed, longer each time. To wait \
    for something, run one command that ends when it happens, with watch_start (then end your \
    turn) or watch_process. If a call keeps failing, read its error and try another way. If you \
    are blocked, say so and end your turn.";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Brake {
    spin: Spin,
    history: History,
    /// The latest request, until the next one is about to start.
    round: Option<Round>,
    last_tool: Option<String>,
    last_incident: Option<Instant>,
}

fn update<R>(cx: &Context, change: impl FnOnce(&mut Brake) -> R) -> Option<R> {
    (SETTINGS.brake.enabled && cx.abilities.contains(Abilities::DELAY))
        .then(|| saved::update(KEY, change))
}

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

pub fn hear_news(cx: &Context) {
    update(cx, |brake| brake.spin.relent());
}

pub fn observe(cx: &Context, event: &Event) {
    if matches!(event, Event::RequestProgressed(_)) {
        return;
    }
    update(cx, |brake| match event {
        Event::RequestStarted => {
            brake.round = Some(Round::default());
            brake.spin.held_until = None;
        }
        Event::RequestEnded(reply) => {
            if let Some(round) = &mut brake.round {
                round.ended = Some(cx.now);
                round.lost = matches!(reply.stop_reason, StopReason::Error | StopReason::Aborted);
            }
        }
        Event::ToolEnded(finished) => brake.tool_ended(cx, finished),
        Event::WakePosted(wake) => brake.spin.woken(wake, &SETTINGS.brake),
        Event::LaneEnded(_) => brake.spin.relent(),
        Event::Compacted => brake.history.compacted(),
        Event::Settled(Ending::Interrupted) => brake.reset(),
        Event::Opened | Event::Settled(_) => brake.spin.held_until = None,
        _ => {}
    });
}

pub fn before_request(cx: &Context) -> Option<Instant> {
    update(cx, |brake| {
        // A hold ends with the news, and a delay would not.
        if kit::is_holding() {
            brake.reset();
        }
        if let Some(round) = brake.round.take() {
            brake.judge(cx, &round);
        }
        // A clock that was set back must not stretch the delay.
        let latest = cx.now + SETTINGS.brake.max_delay.0;
        let held = brake.spin.held_until.filter(|until| *until > cx.now);
        brake.spin.held_until = held.map(|until| until.min(latest));
        brake.spin.held_until
    })?
}

pub fn describe(cx: &Context) -> Option<String> {
    let until = saved::load::<Brake>(KEY)?.spin.held_until?;
    (until > cx.now).then(|| format!("braked until {}", iso(until)))
}

impl Brake {
    fn reset(&mut self) {
        *self = Self {
            last_incident: self.last_incident,
            ..Self::default()
        };
    }

    fn tool_ended(&mut self, cx: &Context, finished: &FinishedCall) {
        let mut worth = self.history.appraise(finished);
        // A fast model arms dozens of one-second timers before the first one fires.
        if worth == Worth::Armed && finished.call.action == Action::Other && timer_is_imminent(cx) {
            worth = Worth::Nothing;
        }
        if let Some(round) = &mut self.round {
            round.worth = round.worth.max(worth);
        }
        self.last_tool = Some(finished.call.name.clone());
    }

    fn judge(&mut self, cx: &Context, round: &Round) {
        let pause = round.ended.map_or(0, |ended| cx.now.saturating_sub(ended));
        if pause >= SETTINGS.brake.slow.0 {
            return self.reset();
        }
        match self.spin.judge(round, &SETTINGS.brake) {
            Response::Go => {}
            Response::Advise => {
                outbox::advise(&Message::new("loop-spin-brake", ADVICE, json!({})));
                journal::write("brake", "told the model that it is spinning", "{}");
            }
            Response::Delay(delay) => self.delay(cx, delay),
        }
    }

    fn delay(&mut self, cx: &Context, delay: Millis) {
        self.spin.held_until = Some(cx.now + delay.0);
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

fn timer_is_imminent(cx: &Context) -> bool {
    let soonest = pending::items(pending::Kind::Timer, 1);
    let due = soonest.first().and_then(|timer| timer.due);
    due.is_some_and(|due| due < cx.now + SETTINGS.brake.instant.0)
}
