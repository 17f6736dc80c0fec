//! A file whose writing ends the loop.

use kit::types::{Instant, Message};
use kit::{machine, outbox};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::files;

/// File times come from a coarser clock than the pack's.
const CLOCK_SLACK_MS: u64 = 20;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Closeout {
    pub path: String,
    /// A pattern for the first line.
    pub header: Option<String>,
    pub headings: Vec<String>,
    /// An older file is left over from another loop, or from before a failed check.
    pub not_before: Instant,
}

impl Closeout {
    pub fn explain(&self) {
        let mut text = format!(
            "When the goal is met, write the closeout file {}.",
            self.path
        );
        if let Some(header) = &self.header {
            text += &format!(" Its first line must match `{header}`.");
        }
        if !self.headings.is_empty() {
            text += &format!(" It must have the lines `{}`.", self.headings.join("`, `"));
        }
        outbox::advise(&Message::new("loop-closeout", text, json!({})));
    }

    /// Nothing until the file is written. Then whether it counts, or what the model must fix.
    pub fn judge(&self) -> Option<Result<(), String>> {
        let file = machine::read_file(&self.path).ok()?;
        if file.modified + CLOCK_SLACK_MS < self.not_before {
            return None;
        }
        let flaw = match file.is_link {
            true => Some("it is a symbolic link".into()),
            false => self.flaw(&files::text(&file.content)),
        };
        Some(match flaw {
            Some(flaw) => Err(format!(
                "The closeout {} does not count: {flaw}.",
                self.path
            )),
            None => Ok(()),
        })
    }

    fn flaw(&self, text: &str) -> Option<String> {
        let Some(first) = text.trim().lines().next() else {
            return Some("it is empty".into());
        };
        if let Some(header) = &self.header
            && !Regex::new(header).is_ok_and(|pattern| pattern.is_match(first.trim_end()))
        {
            return Some(format!("its first line must match `{header}`"));
        }
        let present = |heading: &str| text.lines().any(|line| line.trim_end() == heading);
        let missing = self.headings.iter().find(|heading| !present(heading))?;
        Some(format!("it lacks the line `{missing}`"))
    }
}
