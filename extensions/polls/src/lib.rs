//! What a poll is. loop-wait holds a model by this, and the report replays transcripts through it.
//!
//! Nothing here calls the shim, since the report runs with none.

pub mod commands;
mod reading;
mod repeats;
pub mod servers;
pub mod times;

pub use reading::{PolledCommand, Reading};
pub use repeats::{Content, Finding, Histories, Repeat, Repeats};
pub use shell::effects::Effect;
