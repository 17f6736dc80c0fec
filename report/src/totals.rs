//! Sums for one conversation or for all, and the figures derived from them.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

use serde::{Serialize, Serializer};
use serde_json::{Map, json};

use crate::cause::Cause;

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

impl Sum for Count {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Add::add)
    }
}

#[derive(Default)]
pub struct Totals {
    pub by_cause: [Count; Cause::ALL.len()],
    pub cached_input_tokens: u64,
    pub waiting_ms: u64,
    pub float_rejections: u64,
    /// The last request of each run of waste that no wake ended: the one that may have seen the event.
    pub last_checks: Count,
}

impl Totals {
    pub fn merge(&mut self, other: &Self) {
        for (count, more) in self.by_cause.iter_mut().zip(other.by_cause) {
            *count += more;
        }
        self.cached_input_tokens += other.cached_input_tokens;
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
        causes.map(|cause| self.of(cause)).sum()
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let causes = Cause::ALL.map(|cause| (cause.key().to_owned(), json!(self.of(cause))));
        json!({
            "requests": self.all().requests,
            "input_tokens": self.all().input_tokens,
            "cached_input_tokens": self.cached_input_tokens,
            "causes": Map::from_iter(causes),
            "waste": self.waste(),
            "waiting_s": self.waiting_ms as f64 / 1000.0,
            "waste_per_waiting_hour": self.waste_per_hour(),
            "float_rejections": self.float_rejections,
            "estimate_one_request_per_event": self.estimate(),
        })
        .serialize(serializer)
    }
}
