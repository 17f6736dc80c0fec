//! Limits on a loop's time, tokens and requests: one warning, then a pause.

use kit::observer::Reply;
use kit::time::Millis;
use kit::types::{Context, Instant, Message};
use kit::{journal, outbox};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::SETTINGS;
use crate::alarm::Alarm;
use crate::lifecycle::{Loop, Phase};

/// The warning comes with a tenth of a budget left, but no sooner than this before the end.
const LONGEST_WRAP_UP: Millis = Millis::minutes(30);
/// It leaves room for at least this many requests.
const WRAP_UP_REQUESTS: u64 = 2;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spending {
    since: Instant,
    pub tokens: u64,
    pub requests: u64,
    /// The size of the latest request, as a guess at the next.
    last_tokens: u64,
    warned: Option<Warning>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Warning {
    at: Instant,
    requests: u64,
}

/// One budget that has a limit.
pub struct Gauge {
    pub name: &'static str,
    pub used: u64,
    pub limit: u64,
    /// What is left when the warning is due.
    reserve: u64,
    /// The model has had its chance to act on the warning.
    binding: bool,
}

impl Gauge {
    fn is_near(&self) -> bool {
        self.used.saturating_add(self.reserve) >= self.limit
    }

    pub fn describe(&self) -> String {
        match self.name {
            "time" => format!("{} of {}", Millis(self.used), Millis(self.limit)),
            unit => format!("{} of {} {unit}", self.used, self.limit),
        }
    }
}

impl Spending {
    pub fn since(now: Instant) -> Self {
        Self {
            since: now,
            ..Self::default()
        }
    }

    pub fn add(&mut self, reply: &Reply) {
        self.last_tokens = reply.input_tokens.saturating_add(reply.output_tokens);
        self.tokens = self.tokens.saturating_add(self.last_tokens);
        self.requests += 1;
    }

    pub fn gauges(&self, now: Instant) -> impl Iterator<Item = Gauge> + use<> {
        let budget = &SETTINGS.budget;
        let answered = self
            .warned
            .is_some_and(|warning| self.requests > warning.requests);
        let gauges = [
            Gauge {
                name: "time",
                used: now.saturating_sub(self.since),
                limit: budget.time.0,
                reserve: wrap_up_ms(),
                binding: self.warned.is_some() && now >= self.next_review(),
            },
            Gauge {
                name: "tokens",
                used: self.tokens,
                limit: budget.tokens,
                reserve: (budget.tokens / 10)
                    .max(self.last_tokens.saturating_mul(WRAP_UP_REQUESTS)),
                binding: answered,
            },
            Gauge {
                name: "requests",
                used: self.requests,
                limit: budget.requests,
                reserve: (budget.requests / 10).max(WRAP_UP_REQUESTS),
                binding: true,
            },
        ];
        gauges.into_iter().filter(|gauge| gauge.limit > 0)
    }

    /// A warning that came late, because the machine slept, still leaves time to wrap up.
    fn next_review(&self) -> Instant {
        let end = self.since + SETTINGS.budget.time.0;
        match self.warned {
            Some(warning) => end.max(warning.at + wrap_up_ms()),
            None => end - wrap_up_ms(),
        }
    }
}

fn wrap_up_ms() -> u64 {
    (SETTINGS.budget.time.0 / 10).min(LONGEST_WRAP_UP.0)
}

/// Runs at the start and from the budget's timer. A stalled loop spends nothing, so it is let be.
pub fn review(cx: &Context, active: &mut Loop) {
    if active.phase != Phase::Stalled && !enforce(cx, active) {
        set_timer(active);
    }
}

fn set_timer(active: &Loop) {
    if SETTINGS.budget.time.0 > 0 {
        Alarm::Budget.set(
            active.spending.next_review(),
            "loop time budget",
            String::new(),
        );
    }
}

/// Returns whether the loop is paused.
pub fn enforce(cx: &Context, active: &mut Loop) -> bool {
    if active.phase == Phase::Paused {
        return true;
    }
    warn_if_near(cx, active);
    let mut gauges = active.spending.gauges(cx.now);
    let Some(gauge) = gauges.find(|gauge| gauge.binding && gauge.used >= gauge.limit) else {
        return false;
    };
    let summary = format!("its budget is spent ({})", gauge.describe());
    let details = json!({
        "budget": gauge.name,
        "used": gauge.used,
        "limit": gauge.limit,
        "goal": active.goal,
    });
    active.pause(&summary);
    journal::incident(
        "loop-budget-spent",
        &format!("the loop paused: {summary}"),
        &details.to_string(),
    );
    true
}

pub fn warn_if_near(cx: &Context, active: &mut Loop) {
    let spending = &mut active.spending;
    if spending.warned.is_some() || !spending.gauges(cx.now).any(|gauge| gauge.is_near()) {
        return;
    }
    spending.warned = Some(Warning {
        at: cx.now,
        requests: spending.requests,
    });
    set_timer(active);
    journal::write("budget", "told the model to wrap up", "{}");
    match active.phase {
        Phase::Waiting => Alarm::Budget.wake(warning(cx, active), 0),
        _ => outbox::advise(&warning(cx, active)),
    }
}

fn warning(cx: &Context, active: &Loop) -> Message {
    let near = active.spending.gauges(cx.now).filter(Gauge::is_near);
    let text = format!(
        "loop-continuation: the loop's budget is nearly spent ({}), and then it will be paused. \
         Wrap up now: save your work, say what is left, and end with DONE: or PAUSED:.",
        near.map(|gauge| gauge.describe())
            .collect::<Vec<_>>()
            .join(", ")
    );
    Message::new("loop-budget", text, json!({}))
}

/// A person who speaks to a loop whose budget is spent grants it again.
pub fn renew_if_spent(cx: &Context, active: &mut Loop) {
    if active
        .spending
        .gauges(cx.now)
        .any(|gauge| gauge.used >= gauge.limit)
    {
        active.spending = Spending::since(cx.now);
        journal::write("budget", "renewed by a person", "{}");
    }
    set_timer(active);
}
