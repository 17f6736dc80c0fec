//! One line of `doctor`.

use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub struct Finding {
    pub level: Level,
    /// A word for what was checked.
    pub check: &'static str,
    pub detail: String,
    pub remedy: Option<String>,
}

#[derive(Serialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    /// Makes `doctor` exit 1.
    Problem,
}

impl Finding {
    pub fn ok(check: &'static str, detail: impl Into<String>) -> Self {
        Self {
            level: Level::Ok,
            check,
            detail: detail.into(),
            remedy: None,
        }
    }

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
