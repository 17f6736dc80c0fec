//! What the pack needs of the operating system. It knows nothing of harnesses, components or loops.

pub mod fence;
pub mod git;
pub mod git_programs;
pub mod paths;
pub mod processes;
pub mod secrets;
