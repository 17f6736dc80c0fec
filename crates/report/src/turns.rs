//! A conversation turn by turn. A turn is a message to the model and the requests that follow it.

use jiff::Timestamp;
use serde::Serialize;

use crate::classify::Request;
use crate::totals::{Totals, as_spending};
use crate::usage::Spent;

#[derive(Serialize)]
pub struct Turn {
    pub at: Timestamp,
    /// Of its first request.
    pub cause: &'static str,
    pub prompt: Option<String>,
    /// From the last request of the turn before.
    pub gap_s: Option<f64>,
    pub duration_s: f64,
    /// The input of its largest request.
    pub context_tokens: u64,
    #[serde(flatten, serialize_with = "as_spending")]
    pub totals: Totals,
}

pub fn add(turns: &mut Vec<Turn>, request: &Request, spent: &Spent) {
    let Request { usage, cause, .. } = request;
    let since = |turn: &Turn| usage.at.duration_since(turn.at).as_secs_f64().max(0.0);
    if turns.is_empty() || request.opens_turn {
        turns.push(Turn {
            at: usage.at,
            cause: cause.key(),
            prompt: request.title.clone(),
            gap_s: turns
                .last()
                .map(|last| (since(last) - last.duration_s).max(0.0)),
            duration_s: 0.0,
            context_tokens: 0,
            totals: Totals::default(),
        });
    }
    if let Some(turn) = turns.last_mut() {
        turn.duration_s = turn.duration_s.max(since(turn));
        turn.context_tokens = turn.context_tokens.max(spent.input_tokens);
        turn.totals.add(*cause, spent);
    }
}
