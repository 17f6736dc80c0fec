//! One line of `doctor`.

use anyhow::Result;
use serde::Serialize;

/// The result of one of `doctor`'s checks.
#[derive(Serialize)]
pub struct Finding {
    /// Whether the check passed, and how much it matters if not.
    pub level: Level,
    /// A word for what was checked.
    pub check: &'static str,
    /// What was found, in words for the user. It can have several lines.
    pub detail: String,
    /// What the user should do about it. `None` for a check that passed.
    pub remedy: Option<String>,
}

/// How serious a finding is.
#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Nothing is wrong.
    Ok,
    /// The user should know, but `doctor` still succeeds.
    Warning,
    /// Makes `doctor` exit 1.
    Problem,
}

impl Finding {
    /// A check that passed.
    pub fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self {
            level: Level::Ok,
            check,
            detail: detail.into(),
            remedy: None,
        }
    }

    /// Something that the user should know of, which does not make `doctor` fail.
    pub fn warning(
        check: &'static str,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            level: Level::Warning,
            check,
            detail: detail.into(),
            remedy: Some(remedy.into()),
        }
    }

    /// A failed check, which makes `doctor` exit 1.
    pub fn problem(
        check: &'static str,
        detail: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            level: Level::Problem,
            ..Self::warning(check, detail, remedy)
        }
    }

    /// Passes with the outcome's text, or is a problem with its error.
    pub fn of(check: &'static str, outcome: Result<String>, remedy: &str) -> Self {
        match outcome {
            Ok(detail) => Self::ok(check, detail),
            Err(error) => Self::problem(check, format!("{error:#}"), remedy),
        }
    }
}
