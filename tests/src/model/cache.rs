//! A provider's prompt cache. It goes by the real prefix, so whatever changes an earlier message is a miss.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use prices::Tokens;

#[derive(Clone)]
pub struct PromptCache {
    lifetime_ms: u64,
    /// When each prefix was last used, by its hash.
    used_ms: HashMap<u64, u64>,
}

impl PromptCache {
    pub fn new(lifetime_ms: u64) -> Self {
        Self {
            lifetime_ms,
            used_ms: HashMap::new(),
        }
    }

    /// Reads the longest prefix that is still there, and writes the rest. Each part of the prompt comes with its tokens.
    pub fn serve(&mut self, parts: &[(impl Hash, u64)], now_ms: u64) -> Tokens {
        let mut prefix = DefaultHasher::new();
        let mut tokens = Tokens::default();
        for (part, count) in parts {
            part.hash(&mut prefix);
            match self.used_ms.insert(prefix.finish(), now_ms) {
                Some(used_ms) if now_ms < used_ms + self.lifetime_ms => tokens.cache_read += count,
                _ => tokens.cache_write += count,
            }
        }
        tokens
    }
}
