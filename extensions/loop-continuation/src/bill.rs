//! What a loop has cost since it began, in millionths of a US dollar.

use kit::tally::Cost;
use serde::{Deserialize, Serialize};

/// Two counts of the same requests. The pack's is never behind, and the harness's may have some that no hook sees.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bill {
    tallied: u64,
    reported: u64,
    /// Some of it is not known to be what was paid.
    pub is_list_price: bool,
    /// The latest model whose request had no price.
    pub unpriced_model: Option<String>,
}

impl Bill {
    pub fn micros(&self) -> u64 {
        self.tallied.max(self.reported)
    }

    /// `None` if no request has had a price.
    pub fn usd(&self) -> Option<f64> {
        (self.micros() > 0).then(|| self.micros() as f64 / 1e6)
    }

    pub fn tally(&mut self, cost: Cost) {
        self.tallied = self.tallied.saturating_add(cost.micros);
        self.is_list_price |= cost.is_list_price;
    }

    pub fn report(&mut self, usd: f64) {
        self.reported = self.reported.saturating_add(micros(usd));
    }
}

pub fn micros(usd: f64) -> u64 {
    (usd * 1e6).round() as u64
}
