//! Verdicts outside any harness, and a user's rule from its source to a tested component.

mod cases;
mod compile;
mod judge;
mod lines;
mod name;
mod template;
mod trial;

pub use cases::{Cases, Report};
pub use compile::component_of;
pub use judge::{Judge, Role, Verdict, judge_shell};
pub use lines::Lines;
pub use name::BAD_INPUT;
pub use template::{Language, write_project};
pub use trial::Trial;
