//! Sums for one conversation or for all, and the figures derived from them.

use std::ops::{Add, AddAssign};

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::cause::Cause;
use crate::classify::Usage;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Count {
    pub requests: u64,
    pub input_tokens: u64,
}

impl Count {
    pub fn one(input_tokens: u64) -> Self {
        Self {
            requests: 1,
            input_tokens,
        }
    }
}

impl Add for Count {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            requests: self.requests + other.requests,
            input_tokens: self.input_tokens + other.input_tokens,
        }
    }
}

impl AddAssign for Count {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[derive(Default)]
pub struct Totals {
    pub by_cause: [Count; Cause::ALL.len()],
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
    /// Of the requests whose cost is recorded.
    pub cost_usd: Option<f64>,
    /// The polls that a hold would have kept from being sent.
    pub absorbable: Count,
    pub waiting_ms: u64,
    pub float_rejections: u64,
    /// The last request of each run of waste that no wake ended: the one that may have seen the event.
    pub last_checks: Count,
}

impl Totals {
    pub fn add(&mut self, cause: Cause, usage: &Usage) {
        self.by_cause[cause as usize] += Count::one(usage.input_tokens);
        self.cached_input_tokens += usage.cached_input_tokens;
        self.output_tokens += usage.output_tokens;
        self.pay(usage.cost_usd);
    }

    fn pay(&mut self, cost_usd: Option<f64>) {
        self.cost_usd = self.cost_usd.into_iter().chain(cost_usd).reduce(Add::add);
    }

    pub fn merge(&mut self, other: &Self) {
        for (count, more) in self.by_cause.iter_mut().zip(other.by_cause) {
            *count += more;
        }
        self.cached_input_tokens += other.cached_input_tokens;
        self.output_tokens += other.output_tokens;
        self.pay(other.cost_usd);
        self.absorbable += other.absorbable;
        self.waiting_ms = self.waiting_ms.saturating_add(other.waiting_ms);
        self.float_rejections += other.float_rejections;
        self.last_checks += other.last_checks;
    }

    pub fn of(&self, cause: Cause) -> Count {
        self.by_cause[cause as usize]
    }

    pub fn all(&self) -> Count {
        self.sum(|_| true)
    }

    pub fn waste(&self) -> Count {
        self.sum(Cause::is_waste)
    }

    /// The figures that any set of requests has.
    fn spending(&self) -> Value {
        let causes = Cause::ALL.map(|cause| (cause.key().to_owned(), json!(self.of(cause))));
        json!({
            "requests": self.all().requests,
            "input_tokens": self.all().input_tokens,
            "cached_input_tokens": self.cached_input_tokens,
            "output_tokens": self.output_tokens,
            "cost_usd": self.cost_usd.map(|cost| (cost * 1e6).round() / 1e6),
            "causes": Map::from_iter(causes),
            "waste": self.waste(),
        })
    }

    /// What the same conversations would have cost at one request per event.
    pub fn estimate(&self) -> Count {
        self.sum(|cause| !cause.is_waste()) + self.last_checks
    }

    /// None if there was no waiting.
    pub fn waste_per_hour(&self) -> Option<Count> {
        let hours = self.waiting_ms as f64 / 3_600_000.0;
        let rate = |amount: u64| (amount as f64 / hours).round() as u64;
        let waste = self.waste();
        (self.waiting_ms > 0).then(|| Count {
            requests: rate(waste.requests),
            input_tokens: rate(waste.input_tokens),
        })
    }

    fn sum(&self, wanted: impl Fn(Cause) -> bool) -> Count {
        let causes = Cause::ALL.into_iter().filter(|&cause| wanted(cause));
        causes.fold(Count::default(), |sum, cause| sum + self.of(cause))
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut figures = self.spending();
        figures["waiting_s"] = json!(self.waiting_ms as f64 / 1000.0);
        figures["waste_per_waiting_hour"] = json!(self.waste_per_hour());
        figures["float_rejections"] = json!(self.float_rejections);
        figures["estimate_one_request_per_event"] = json!(self.estimate());
        figures["absorbable"] = json!(self.absorbable);
        figures.serialize(serializer)
    }
}

pub fn as_spending<S: Serializer>(totals: &Totals, to: S) -> Result<S::Ok, S::Error> {
    totals.spending().serialize(to)
}
