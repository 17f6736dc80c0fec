//! What is particular to each harness. Components never see any of it.

mod claude;
pub mod codex;
pub mod hook;
pub mod mcp;
pub mod pi;
pub mod push_fence;
