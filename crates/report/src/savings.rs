//! What the pack would have saved, had the model done as the transcript shows.

use std::ops::AddAssign;

use jiff::{SignedDuration, Timestamp};
use prices::Table;
use serde::Serialize;

use crate::amounts::{Amount, Dollars};
use crate::cache::Cache;
use crate::cause::Cause;
use crate::classify::Request;

/// Two estimates for the same requests, so they are not to be added.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Savings {
    /// The polls that holds would have kept from being sent.
    pub holds: Amount,
    /// Had each run of waste been a silent wait. Its dollars are less the misses that silence causes.
    pub watchers: Amount,
}

impl AddAssign for Savings {
    fn add_assign(&mut self, other: Self) {
        self.holds += other.holds;
        self.watchers += other.watchers;
    }
}

/// Replaces each run of waste with one request: the wake that ended it, or else its last, which
/// may have seen the event.
#[derive(Default)]
pub struct SilentWaits {
    saved: Amount,
    /// The latest request that would have been sent.
    last_sent: Option<Timestamp>,
    /// The run's requests before its latest.
    dropped: Amount,
    latest: Option<Check>,
}

/// A request that may end a silence.
struct Check {
    amount: Amount,
    /// What the silence before it would add to its cost. `None` if that is not known.
    extra_usd: Option<f64>,
}

impl SilentWaits {
    pub fn add(&mut self, request: &Request, amount: Amount, cache: &Cache, prices: &Table) {
        let at = request.usage.at;
        let is_in_run = request.cause.is_waste() || request.cause == Cause::Wake;
        if is_in_run {
            let silence = self
                .last_sent
                .map_or(SignedDuration::ZERO, |sent| at.duration_since(sent));
            let extra_usd = match cache.lifetime() {
                Some(lifetime) if silence >= lifetime => {
                    cache.cost_of_expiry(&request.usage, prices)
                }
                _ => Some(0.0),
            };
            if let Some(earlier) = self.latest.replace(Check { amount, extra_usd }) {
                self.dropped += earlier.amount;
            }
        }
        if !request.cause.is_waste() {
            self.end_run();
            self.last_sent = Some(at);
        }
    }

    pub fn finish(mut self) -> Amount {
        self.end_run();
        self.saved
    }

    fn end_run(&mut self) {
        let Some(kept) = self.latest.take() else {
            return;
        };
        let Amount { count, cost_usd } = std::mem::take(&mut self.dropped);
        let net_usd = cost_usd
            .0
            .zip(kept.extra_usd)
            .map(|(saved, extra)| saved - extra);
        self.saved += Amount {
            count,
            cost_usd: Dollars(net_usd),
        };
    }
}
