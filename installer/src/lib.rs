//! A home's builds: how they are made, tried, switched and examined. What is particular to a
//! harness comes in as an [`Integration`].

pub mod builds;
mod choice;
pub mod deploy;
pub mod doctor;
mod finding;
pub mod handover;
pub mod install;
mod integration;
pub mod judge;
pub mod name;
mod receipt;
pub mod rollback;
pub mod smoke;
mod trial_home;

pub use choice::Choice;
pub use finding::{Finding, Level};
pub use integration::{Flags, Integration};
pub use receipt::Receipt;
pub use trial_home::TrialHome;
