//! What is particular to each harness. Components never see any of it.

pub mod pi;
pub mod push_fence;
