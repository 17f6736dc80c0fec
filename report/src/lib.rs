//! What agents' transcripts say about where tokens went.
//!
//! The `rows` of the `files` stream through their harness's `format` to `classify`, which names the cause of
//! each request. The `ledger` drops repeats, `totals` adds up the rest, and `table` and `page`
//! draw the result.

mod calls;
mod cause;
mod classify;
mod conversation;
mod files;
pub mod format;
mod holds;
mod ledger;
mod page;
mod rows;
mod table;
mod text;
mod totals;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use conversation::Conversation;
use format::Source;
use holds::Holds;
use ledger::Ledger;
pub use text::{any_of, is_unprintable};
use totals::Totals;

/// Raised when a field of the JSON form changes meaning or goes away.
const JSON_VERSION: u32 = 1;

/// Requests and input tokens by cause. Serialises to the output of `loop-pack report --json`.
#[derive(Serialize)]
pub struct Report {
    version: u32,
    #[serde(flatten)]
    totals: Totals,
    holds: Holds,
    skipped: Skipped,
    /// Most wasteful first.
    conversations: Vec<Conversation>,
    #[serde(skip)]
    ledger: Ledger,
}

/// What was read and left out of the totals.
#[derive(Default, Serialize)]
struct Skipped {
    other_files: u64,
    unknown_rows: u64,
    damaged_rows: u64,
    repeated_requests: u64,
}

impl Report {
    /// Reads transcript files, and folders of them at any depth.
    pub fn read(paths: &[PathBuf], sources: &[Source]) -> Result<Self> {
        let mut skipped = Skipped::default();
        let mut totals = Totals::default();
        let mut conversations = Vec::new();
        let ledger = Ledger::new()?;
        for (number, transcript) in (0..).zip(files::find(paths, sources, &mut skipped)?) {
            let conversation = Conversation::read(&transcript, number, &ledger, &mut skipped)
                .with_context(|| files::cannot_read(&transcript.path))?;
            if let Some(conversation) = conversation {
                totals.merge(&conversation.totals);
                conversations.push(conversation);
            }
        }
        conversations.sort_by_key(|conversation| {
            let totals = &conversation.totals;
            Reverse((totals.waste().input_tokens, totals.all().input_tokens))
        });
        Ok(Self {
            version: JSON_VERSION,
            totals,
            holds: Holds::default(),
            skipped,
            conversations,
            ledger,
        })
    }

    /// Counts a hold, if it was in one of these conversations. A lane's id may follow its root's.
    pub fn add_hold(&mut self, conversation: &str, held_ms: u64, absorbed_checks: u64) {
        let id = conversation.rsplit('/').next();
        let mut known = self.conversations.iter();
        if known.any(|known| Some(known.header.id.as_str()) == id) {
            self.holds.count += 1;
            self.holds.held_ms += held_ms;
            self.holds.absorbed_checks += absorbed_checks;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.conversations.is_empty()
    }

    /// Plain text for a terminal, listing at most `top` conversations.
    pub fn table(&self, top: usize) -> String {
        table::render(self, top)
    }

    /// One HTML page that loads nothing.
    pub fn page(&self) -> Result<String> {
        page::render(self)
    }
}

/// The folders of a harness's home that hold transcripts.
pub fn transcript_folders(home: &Path, sources: &[Source]) -> Vec<PathBuf> {
    let names = BTreeSet::from_iter(sources.iter().flat_map(|source| source.folders));
    let folders = names.into_iter().map(|name| home.join(name));
    folders.filter(|folder| folder.is_dir()).collect()
}
