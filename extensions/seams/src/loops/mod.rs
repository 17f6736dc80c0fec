//! Between loop-continuation and whatever runs, steers or shows a loop.

mod control;
mod outcome;
mod view;

pub use control::{Control, Each, Limits, Terms, Tests};
pub use outcome::Outcome;
pub use view::{Evidence, HarnessGoal, Start, Step, StepOutcome, Trial, View};

/// The command that takes a [`Control`] as its argument. Its notice is the [`View`], or `null`.
pub const COMMAND: &str = "loop";

/// The kind of a message that relays what a person said to a loop.
pub const FROM_PERSON: &str = "loop-person";

/// The permit of a loop that may publish.
pub const PUBLISH: &str = "publish";
