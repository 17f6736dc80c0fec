//! What the pack's holds saved. No transcript shows that, so it comes from the pack's journal.

use serde::Serialize;

#[derive(Clone, Copy, Default, Serialize)]
pub struct Holds {
    pub count: u64,
    pub held_ms: u64,
    /// The checks that the model would have made meanwhile, at the pace it had kept.
    pub absorbed_checks: u64,
}
