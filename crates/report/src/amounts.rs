//! Requests, tokens and dollars that add up.

use std::ops::{Add, AddAssign};

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Default, Serialize)]
pub struct Count {
    pub requests: u64,
    pub input_tokens: u64,
}

/// The sum of the costs that are known. `None` while none is.
#[derive(Clone, Copy, Default)]
pub struct Dollars(pub Option<f64>);

/// Some requests, and the dollars that they stand for.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Amount {
    #[serde(flatten)]
    pub count: Count,
    pub cost_usd: Dollars,
}

impl Count {
    pub fn one(input_tokens: u64) -> Self {
        Self {
            requests: 1,
            input_tokens,
        }
    }
}

impl Amount {
    pub fn one(input_tokens: u64, cost_usd: Option<f64>) -> Self {
        Self {
            count: Count::one(input_tokens),
            cost_usd: Dollars(cost_usd),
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

impl AddAssign for Dollars {
    fn add_assign(&mut self, other: Self) {
        self.0 = self.0.into_iter().chain(other.0).reduce(Add::add);
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.cost_usd += other.cost_usd;
    }
}

impl Serialize for Dollars {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0.map(|usd| (usd * 1e6).round() / 1e6).serialize(to)
    }
}
