//! What agents' transcripts say about where tokens went.
//!
//! The `rows` of the `files` stream through their harness's `format` to `classify`, which names the cause of
//! each request, with `replay` to judge polls. The `ledger` drops repeats, `cache` finds misses,
//! `savings` imagines the pack, `totals` adds it all up, and `table` and `page` draw the result.

mod acts;
mod amounts;
mod cache;
mod calls;
mod cause;
mod classify;
mod conversation;
mod files;
mod fingerprint;
pub mod format;
mod holds;
mod ledger;
mod limits;
mod page;
mod replay;
mod results;
mod rows;
mod savings;
mod scope;
mod table;
mod text;
mod totals;
mod turns;
mod usage;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use conversation::Conversation;
use format::Source;
use holds::Holds;
use ledger::Ledger;
use limits::Limits;
pub use scope::Scope;
use serde::Serialize;
use sys::text::any_of;
use totals::Totals;

/// Raised when a field of the JSON form changes meaning or goes away.
const JSON_VERSION: u32 = 1;

/// Requests and input tokens by cause. Serialises to the output of `loop-pack report --json`.
#[derive(Serialize)]
pub struct Report {
    version: u32,
    #[serde(flatten)]
    totals: Totals,
    unpriced_models: BTreeSet<String>,
    holds: Holds,
    skipped: Skipped,
    #[serde(flatten)]
    limits: Limits,
    /// Most wasteful first.
    conversations: Vec<Conversation>,
    #[serde(skip)]
    ledger: Ledger,
    #[serde(skip)]
    scope: Scope,
}

/// What a report takes from the user's config.
pub struct Settings {
    /// For the requests whose cost is not recorded.
    pub prices: prices::Table,
    /// The starts of the user's own commands that holds may run again.
    pub checks: Vec<String>,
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
    /// Reads transcript files, and folders of them at any depth. `first_of` gives the id of the
    /// conversation that one carries on in a new context, or else its own.
    pub fn read(
        paths: &[PathBuf],
        sources: &[Source],
        scope: Scope,
        settings: &Settings,
        first_of: &dyn Fn(&str) -> String,
    ) -> Result<Self> {
        let mut skipped = Skipped::default();
        let mut conversations = Vec::new();
        let ledger = Ledger::new()?;
        for (number, transcript) in (0..).zip(files::find(paths, sources, &mut skipped)?) {
            let conversation =
                Conversation::read(&transcript, number, &ledger, &scope, settings, &mut skipped);
            conversations.push(conversation.with_context(|| files::cannot_read(&transcript.path))?);
        }
        let limits = Limits::find(&ledger, sources, &scope, &join_lanes(&mut conversations))?;
        conversations.retain(|conversation| {
            conversation.totals.all().requests + conversation.lanes.requests > 0
        });
        if let Some(start) = &scope.conversation {
            keep_one(&mut conversations, start, first_of)?;
        }
        conversations.retain(|conversation| conversation.totals.all().requests > 0);
        let mut totals = Totals::default();
        conversations
            .iter()
            .for_each(|conversation| totals.merge(&conversation.totals));
        conversations.sort_by_key(|conversation| {
            let totals = &conversation.totals;
            Reverse((totals.waste().input_tokens, totals.all().input_tokens))
        });
        Ok(Self {
            version: JSON_VERSION,
            totals,
            unpriced_models: conversations
                .iter()
                .flat_map(|it| it.unpriced_models.clone())
                .collect(),
            holds: Holds::default(),
            skipped,
            conversations,
            ledger,
            limits,
            scope,
        })
    }

    /// Counts a hold, if it was in one of these conversations. A lane's id may follow its root's.
    pub fn add_hold(
        &mut self,
        conversation: &str,
        at: jiff::Timestamp,
        held_ms: u64,
        absorbed_checks: u64,
    ) {
        let id = conversation.rsplit('/').next();
        let mut known = self.conversations.iter();
        if self.scope.covers(at) && known.any(|known| Some(known.header.id.as_str()) == id) {
            self.holds.count += 1;
            self.holds.held_ms += held_ms;
            self.holds.absorbed_checks += absorbed_checks;
        }
    }

    /// Whether no conversation had a request in scope.
    pub fn is_empty(&self) -> bool {
        self.conversations.is_empty()
    }

    /// Plain text for a terminal, listing at most `top` conversations.
    pub fn table(&self, top: usize) -> String {
        table::render(self, top)
    }

    /// The same for the stretches that ended at a usage limit.
    pub fn limits_table(&self, top: usize) -> String {
        table::limits(&self.limits.stretches, top)
    }

    /// One HTML page that loads nothing.
    pub fn page(&self) -> Result<String> {
        page::render(self)
    }
}

/// Adds what each lane spent to its root. Returns the id and title that each conversation counts under.
fn join_lanes(all: &mut [Conversation]) -> HashMap<u32, (String, Option<String>)> {
    let places: HashMap<_, _> = all.iter().map(|it| it.header.id.clone()).zip(0..).collect();
    let mut roots = HashMap::new();
    for place in 0..all.len() {
        let above = std::iter::successors(Some(place), |&place: &usize| {
            places.get(all[place].header.root.as_ref()?).copied()
        });
        let root = above.take(all.len()).last().unwrap_or(place);
        if root != place {
            let spent = all[place].totals.all();
            all[root].lanes += spent;
            all[place].header.root = Some(all[root].header.id.clone());
        }
        roots.insert(
            all[place].number,
            (all[root].header.id.clone(), all[root].title.clone()),
        );
    }
    roots
}

fn keep_one(
    all: &mut Vec<Conversation>,
    start: &str,
    first_of: &dyn Fn(&str) -> String,
) -> Result<()> {
    let matching = all
        .iter()
        .map(|it| &it.header.id)
        .filter(|id| id.starts_with(start));
    let mut ids: BTreeSet<_> = matching.cloned().collect();
    if ids.contains(start) {
        ids.retain(|id| id == start);
    }
    ensure!(
        !ids.is_empty(),
        "no conversation with requests has an id that starts with {start}: `loop-pack report` lists them"
    );
    ensure!(
        ids.len() == 1,
        "{start} could be {}: give more of the id",
        any_of(ids.iter().take(5).map(String::as_str))
    );
    all.retain(|it| {
        [&it.header.id]
            .into_iter()
            .chain(&it.header.root)
            .any(|id| ids.contains(id) || ids.contains(&first_of(id)))
    });
    all.iter_mut()
        .filter(|it| !ids.contains(&it.header.id))
        .for_each(|lane| lane.turns = None);
    Ok(())
}

/// The folders of a harness's home that contain transcripts.
pub fn transcript_folders(home: &Path, sources: &[Source]) -> Vec<PathBuf> {
    let names: BTreeSet<_> = sources.iter().flat_map(|source| source.folders).collect();
    let folders = names.into_iter().map(|name| home.join(name));
    folders.filter(|folder| folder.is_dir()).collect()
}
