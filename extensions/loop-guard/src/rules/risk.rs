//! What a look at the repository showed of a command that it could not clear.

use std::fmt;

use shell::words::excerpt;

pub enum Risk {
    /// The state could not be read, so the text decides.
    Unknown,
    /// The commands before it may change the state.
    Unsettled,
    /// A sentence that says what would be harmed.
    Seen(String),
}

impl Risk {
    /// `what` follows the name of a file or a branch.
    pub fn to(name: &str, what: &str) -> Self {
        Self::Seen(format!("`{}` {what}.", excerpt(name)))
    }
}

/// What could not be read is a risk.
pub fn known<T>(fact: Option<T>) -> Result<T, Risk> {
    fact.ok_or(Risk::Unknown)
}

/// Empty, or a sentence after a space.
impl fmt::Display for Risk {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unknown => Ok(()),
            Self::Unsettled => write!(
                out,
                " The commands before it may change what is at stake: in a call of its own, it is judged by the repository's state."
            ),
            Self::Seen(sentence) => write!(out, " {sentence}"),
        }
    }
}
