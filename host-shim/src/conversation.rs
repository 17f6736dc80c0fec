//! Whose events a session handles, and what it can ask of their harness.

use std::path::PathBuf;

use crate::types::{Abilities, Role};

/// All that the shim knows of a harness.
#[derive(Clone, Copy, Debug)]
pub struct Identity {
    pub name: &'static str,
    /// The files in a home that make it load the pack.
    pub wiring: &'static [&'static str],
    /// The shell text that a call to one of its other tools amounts to, if that is known.
    pub equivalent: fn(&str, &serde_json::Value) -> Option<String>,
    /// The arguments that make a call with these give each lane a worktree, if any can.
    pub isolation: fn(&serde_json::Value) -> Option<serde_json::Value>,
}

impl Identity {
    /// Any harness that the pack does not know.
    pub const OTHER: Self = Self {
        name: "other",
        wiring: &[],
        equivalent: |_, _| None,
        isolation: |_| None,
    };
}

#[derive(Clone, Debug)]
pub struct Conversation {
    pub id: String,
    pub harness: Identity,
    pub role: Role,
    pub cwd: PathBuf,
    pub abilities: Abilities,
}

/// Something for the adapter to do now.
#[derive(Clone, Debug, PartialEq)]
pub enum Directive {
    Abort,
    /// Report the current request's progress at most once in this many milliseconds.
    ReportProgress(u64),
    /// Show this to the person, as a warning.
    Notify(String),
    /// The same, when nothing is wrong.
    Inform(String),
}
