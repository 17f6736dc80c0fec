//! Bindings and helpers that every extension shares.
//!
//! An extension implements the `Guest` trait of each hook it needs and names those hooks in
//! [`export!`]. It imports only the capabilities that its code calls.

mod bindings;
pub mod saved;
pub mod settings;
pub mod text;
pub mod time;

pub use bindings::capabilities::loop_::pack::{
    agent, journal, machine, outbox, pending, probes, processes, rules, state, subjects, timers,
    types,
};
pub use bindings::{alarms, commands, gate, observer, setup, status, throttle, tools, turns};

impl types::Message {
    pub fn new(kind: &str, text: impl Into<String>, details: serde_json::Value) -> Self {
        Self {
            kind: kind.into(),
            text: text.into(),
            details: details.to_string(),
        }
    }
}
