//! Follows a conversation's prompt cache, to find the requests that missed it and why.

use jiff::{SignedDuration, Timestamp};
use polls::times::usual_lifetime;
use prices::{Price, Table};

use crate::amounts::Amount;
use crate::cause::Cause;
use crate::classify::Request;
use crate::usage::Usage;

/// Providers cache nothing below a size, and this is the largest such size.
const LEAST_MISSED_TOKENS: u64 = 4_096;
const LONG_LIFETIME: SignedDuration = SignedDuration::from_hours(1);

/// Why a request did not find its context in the cache.
#[derive(Clone, Copy)]
pub enum MissCause {
    ExpiredInWait,
    ExpiredWhileAway,
    /// A command or a reply took longer than the cache lasts.
    ExpiredInWork,
    Compaction,
    ModelChange,
    /// Nothing else explains it: the tools, the instructions or the history changed, or the provider dropped it early.
    ChangedPrefix,
}

impl MissCause {
    /// Indexed by `cause as usize`.
    pub const ALL: [Self; 6] = [
        Self::ExpiredInWait,
        Self::ExpiredWhileAway,
        Self::ExpiredInWork,
        Self::Compaction,
        Self::ModelChange,
        Self::ChangedPrefix,
    ];

    /// The spelling in JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::ExpiredInWait => "expired_in_wait",
            Self::ExpiredWhileAway => "expired_while_away",
            Self::ExpiredInWork => "expired_in_work",
            Self::Compaction => "compaction",
            Self::ModelChange => "model_change",
            Self::ChangedPrefix => "changed_prefix",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::ExpiredInWait => "expired in a wait",
            Self::ExpiredWhileAway => "expired while the person was away",
            Self::ExpiredInWork => "expired during slow work",
            Self::Compaction => "compaction",
            Self::ModelChange => "model change",
            Self::ChangedPrefix => "changed prefix",
        }
    }
}

/// What the latest request left in the provider's cache.
#[derive(Default)]
pub struct Cache {
    tokens: u64,
    model: String,
    renewed: Timestamp,
    /// The provider has been seen to cache this model's context.
    is_used: bool,
    /// The latest write was for the longer lifetime.
    is_long: bool,
}

impl Cache {
    /// Takes in the next request. If that missed the cache, returns why, the tokens that it sent
    /// again, and how much more they cost than a read.
    pub fn follow(&mut self, request: &Request, prices: &Table) -> Option<(MissCause, Amount)> {
        let Usage {
            at, model, tokens, ..
        } = &request.usage;
        if request.is_aside || tokens.input() == 0 {
            // That is how a harness keeps the cache warm.
            if *model == self.model && tokens.cache_read > self.tokens / 2 {
                self.renewed = *at;
            }
            return None;
        }
        let readable = self.tokens.min(tokens.input());
        let missed = readable.saturating_sub(tokens.cache_read);
        let is_miss =
            self.is_used && tokens.cache_read < readable / 2 && missed >= LEAST_MISSED_TOKENS;
        let cause = is_miss.then(|| self.cause_of_miss(request));

        let written = tokens.cache_write + tokens.cache_write_long;
        if *model != self.model {
            *self = Self {
                model: model.clone(),
                ..Self::default()
            };
        }
        self.tokens = tokens.input();
        self.renewed = *at;
        self.is_used |= tokens.cache_read + written > 0;
        if written > 0 {
            self.is_long = tokens.cache_write_long > tokens.cache_write;
        }

        let cause = cause?;
        let extra = prices.price_at(model, tokens.input()).map(|price| {
            let paid = if written > 0 {
                self.write_price(&price)
            } else {
                price.input
            };
            dollars(missed, paid - price.cache_read)
        });
        Some((cause, Amount::one(missed, extra)))
    }

    /// How long the cache outlasts a request. `None` if the provider has not been seen to cache.
    pub fn lifetime(&self) -> Option<SignedDuration> {
        self.is_used.then(|| match self.is_long {
            true => LONG_LIFETIME,
            false => SignedDuration::from_millis(usual_lifetime(&self.model).0.cast_signed()),
        })
    }

    /// How much more a request would have cost had the cache expired. `None` if its model has no price.
    pub fn cost_of_expiry(&self, usage: &Usage, prices: &Table) -> Option<f64> {
        let price = prices.price_at(&usage.model, usage.tokens.input())?;
        Some(dollars(
            usage.tokens.cache_read,
            self.write_price(&price) - price.cache_read,
        ))
    }

    fn write_price(&self, price: &Price) -> f64 {
        match self.is_long {
            true => price.cache_write_long,
            false => price.cache_write,
        }
    }

    fn cause_of_miss(&self, request: &Request) -> MissCause {
        let gap = request.usage.at.duration_since(self.renewed);
        match request.cause {
            _ if request.follows_compaction => MissCause::Compaction,
            _ if request.usage.model != self.model => MissCause::ModelChange,
            _ if self.lifetime().is_some_and(|lifetime| gap < lifetime) => MissCause::ChangedPrefix,
            Cause::Person => MissCause::ExpiredWhileAway,
            cause if cause.follows_waiting() => MissCause::ExpiredInWait,
            _ => MissCause::ExpiredInWork,
        }
    }
}

fn dollars(tokens: u64, per_million: f64) -> f64 {
    tokens as f64 * per_million / 1e6
}
