//! The kinds of token, and the price of each.

/// Dollars per million tokens of each kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    /// Input that is neither read from the prompt cache nor written to it.
    pub input: f64,
    /// Output, reasoning included.
    pub output: f64,
    /// Input that is read from the cache.
    pub cache_read: f64,
    /// Input that is written to the cache, for its usual lifetime.
    pub cache_write: f64,
    /// Input that is written to the cache, for its longer lifetime.
    pub cache_write_long: f64,
}

/// The tokens of a request. Each is counted in one field only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Input that was neither read from the prompt cache nor written to it.
    pub fresh: u64,
    /// Input that was read from the cache.
    pub cache_read: u64,
    /// Input that was written to the cache, for its usual lifetime.
    pub cache_write: u64,
    /// Input that was written to the cache, for its longer lifetime.
    pub cache_write_long: u64,
    /// Output, reasoning included.
    pub output: u64,
}

impl Tokens {
    /// All of the input, which is the size of the request's context.
    pub fn input(&self) -> u64 {
        [self.cache_read, self.cache_write, self.cache_write_long]
            .into_iter()
            .fold(self.fresh, u64::saturating_add)
    }
}

impl Price {
    /// In dollars.
    pub fn cost(&self, tokens: &Tokens) -> f64 {
        let millionths = self.input * tokens.fresh as f64
            + self.cache_read * tokens.cache_read as f64
            + self.cache_write * tokens.cache_write as f64
            + self.cache_write_long * tokens.cache_write_long as f64
            + self.output * tokens.output as f64;
        millionths / 1e6
    }
}
