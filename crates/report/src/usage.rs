//! What one request used, and what that cost.

use jiff::Timestamp;
use prices::{Table, Tokens};

/// One request as the transcript records it.
#[derive(Default)]
pub struct Usage {
    /// Equal in every copy of the record. Keys that sort by time keep the ledger fast.
    pub key: String,
    /// A second name, by which a copy that has lost the key may refer to it.
    pub alias: Option<String>,
    /// If a request with this alias has been read, this is a copy of it.
    pub copy_of: Option<String>,
    /// The time that the transcript gives the request.
    pub at: Timestamp,
    /// Empty if the transcript does not say.
    pub model: String,
    /// Its input by kind, and its output.
    pub tokens: Tokens,
    /// The cost in US dollars. `None` if the transcript records none.
    pub cost_usd: Option<f64>,
}

/// What one request adds to the totals.
#[derive(Clone, Copy)]
pub struct Spent {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
    pub output_tokens: u64,
    /// Dollars, as the transcript records them.
    pub recorded_usd: Option<f64>,
    /// Dollars at list prices, if it records none.
    pub list_usd: Option<f64>,
}

impl Usage {
    pub(crate) fn spent(&self, prices: &Table) -> Spent {
        Spent {
            input_tokens: self.tokens.input(),
            cached_input_tokens: self.tokens.cache_read,
            output_tokens: self.tokens.output,
            recorded_usd: self.cost_usd,
            list_usd: match self.cost_usd {
                Some(_) => None,
                None => prices.cost(&self.model, &self.tokens),
            },
        }
    }
}

impl Spent {
    pub fn usd(&self) -> Option<f64> {
        self.recorded_usd.or(self.list_usd)
    }

    /// It used tokens, and nothing says what they cost.
    pub fn is_unpriced(&self) -> bool {
        self.usd().is_none() && self.input_tokens + self.output_tokens > 0
    }
}
