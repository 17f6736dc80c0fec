//! A provider's bill, on virtual time, for a context that keeps its size until it is compacted.

use host_shim::Usage;
use host_shim::context::Compaction;
use prices::{Price, Tokens};

use super::{HOUR, MINUTE};
use crate::billing::list_price;
use crate::model::PromptCache;

const REPLY_TOKENS: u64 = 100;
const SUMMARY_TOKENS: u64 = 3_000;
const COMPACTED_TOKENS: u64 = 25_000;

/// The terms on which a model is served.
#[derive(Clone, Copy, Debug)]
pub struct Provider {
    pub price: Price,
    pub lifetime_ms: u64,
    pub is_metered: bool,
    /// What the harness offers.
    pub compaction: Option<Compaction>,
}

impl Provider {
    /// Metered, at the list prices of a model that has a cache of 5, 30 or 60 minutes.
    pub fn with_cache_of(minutes: u64) -> Self {
        Self {
            price: list_price(match minutes {
                30 => "gpt-6.2-sol",
                _ => "claude-opus-5-5",
            }),
            lifetime_ms: minutes * MINUTE,
            is_metered: true,
            compaction: Some(Compaction::Cached),
        }
    }
}

#[derive(Clone)]
pub struct Meter {
    pub provider: Provider,
    pub usd: f64,
    pub tokens: u64,
    context_tokens: u64,
    compactions: u32,
    cache: PromptCache,
}

impl Meter {
    /// The context is in the cache at time zero.
    pub fn new(provider: Provider, context_tokens: u64) -> Self {
        let mut cache = PromptCache::new(provider.lifetime_ms);
        cache.serve(&[(0_u32, context_tokens)], 0);
        Self {
            provider,
            usd: 0.0,
            tokens: 0,
            context_tokens,
            compactions: 0,
            cache,
        }
    }

    pub fn request(&mut self, at_ms: u64) -> Usage {
        let input = self.read_context(at_ms);
        self.charge(input, REPLY_TOKENS)
    }

    /// A request that only keeps the cache warm.
    pub fn warm(&mut self, at_ms: u64) {
        let input = self.read_context(at_ms);
        self.charge(input, 1);
    }

    pub fn compact(&mut self, at_ms: u64) -> Usage {
        let input = match self.provider.compaction {
            Some(Compaction::Cached) => self.read_context(at_ms),
            _ => Tokens {
                fresh: self.context_tokens,
                ..Tokens::default()
            },
        };
        self.compactions += 1;
        self.context_tokens = self.context_tokens.min(COMPACTED_TOKENS);
        Usage {
            is_aside: true,
            ..self.charge(input, SUMMARY_TOKENS)
        }
    }

    pub fn grow(&mut self, tokens: u64) {
        self.context_tokens += tokens;
    }

    fn read_context(&mut self, at_ms: u64) -> Tokens {
        let context = [(self.compactions, self.context_tokens)];
        let mut tokens = self.cache.serve(&context, at_ms);
        if self.provider.lifetime_ms >= HOUR {
            tokens.cache_write_long = std::mem::take(&mut tokens.cache_write);
        }
        tokens
    }

    fn charge(&mut self, input: Tokens, output: u64) -> Usage {
        let tokens = Tokens { output, ..input };
        self.usd += self.provider.price.cost(&tokens);
        self.tokens += tokens.input() + output;
        Usage {
            tokens,
            price: Some(self.provider.price),
            lifetime_ms: Some(self.provider.lifetime_ms),
            is_metered: Some(self.provider.is_metered),
            ..Usage::default()
        }
    }
}
