//! One reader per harness. Each turns rows into calls on the `Classifier` and decides nothing else.

mod claude;
mod codex;
mod content;
mod json;
mod pi;

use std::path::Path;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::classify::Classifier;

#[derive(Clone, Copy, Serialize)]
#[serde(into = "&str")]
pub enum Harness {
    Pi,
    Codex,
    Claude,
}

impl From<Harness> for &str {
    fn from(harness: Harness) -> Self {
        match harness {
            Harness::Pi => "pi",
            Harness::Codex => "codex",
            Harness::Claude => "claude",
        }
    }
}

impl Harness {
    pub fn format(self) -> Box<dyn Format> {
        match self {
            Self::Pi => Box::<pi::Pi>::default(),
            Self::Codex => Box::<codex::Codex>::default(),
            Self::Claude => Box::<claude::Claude>::default(),
        }
    }
}

pub trait Format {
    /// An error means that the row is damaged.
    fn read(&mut self, row: &str, classifier: &mut Classifier) -> serde_json::Result<Row>;

    fn stated_header(&mut self) -> Option<Header>;

    /// What the rows said about the conversation, or else the name of its file.
    fn header(&mut self, path: &Path) -> Header {
        self.stated_header().unwrap_or_else(|| Header {
            id: path.file_stem().unwrap_or_default().display().to_string(),
            cwd: None,
        })
    }
}

pub enum Row {
    Known,
    Unknown,
}

#[derive(Deserialize, Serialize)]
pub struct Header {
    pub id: String,
    pub cwd: Option<String>,
}

/// The fields that show which harness wrote a row.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Signature {
    #[serde(rename = "type")]
    kind: String,
    pub timestamp: Option<Timestamp>,
    parent_id: Option<IgnoredAny>,
    payload: Option<IgnoredAny>,
    session_id: Option<IgnoredAny>,
}

impl Signature {
    pub fn of(row: &str) -> Option<Self> {
        serde_json::from_str(row).ok()
    }

    pub fn harness(&self) -> Option<Harness> {
        match self.kind.as_str() {
            "session" => Some(Harness::Pi),
            "message" if self.parent_id.is_some() => Some(Harness::Pi),
            "session_meta" | "response_item" if self.payload.is_some() => Some(Harness::Codex),
            "user" | "assistant" if self.session_id.is_some() => Some(Harness::Claude),
            _ => None,
        }
    }
}
