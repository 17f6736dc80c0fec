//! git, through the person's own copy of it.

mod commands;
pub mod programs;
mod repository;

pub use commands::{own_filters_off, reading, without_hooks};
pub use repository::{LIMIT, Repository, command, words};
