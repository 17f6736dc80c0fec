//! A user's rule or extension, from its source to a tested component.

mod compile;
pub mod extension_cases;
mod lines;
mod playing;
pub mod report;
pub mod rule_cases;
mod sharing;
mod template;

pub use compile::{component_of, kept_builds};
pub use lines::Lines;
pub use sharing::share;
pub use template::{Language, Sample, write_project};
