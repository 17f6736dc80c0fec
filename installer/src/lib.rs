//! A home's builds: how they are made, tried, switched and examined. What is particular to a
//! harness comes in as an [`Integration`].

pub mod audit;
pub mod builds;
pub mod child;
mod choice;
pub mod deploy;
pub mod doctor;
pub mod files;
mod finding;
pub mod git;
pub mod handover;
pub mod install;
mod integration;
pub mod judge;
pub mod progress;
pub mod projects;
mod receipt;
pub mod rollback;
pub mod smoke;

pub use choice::Choice;
pub use finding::{Finding, Level};
pub use integration::{Flags, Integration};
pub use receipt::Receipt;
