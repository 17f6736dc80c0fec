//! A loop's outcome and what it did, for the morning.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use host_shim::now_ms;
use host_shim::store::JournalEntry;
use seams::loops::Outcome;
use serde::Serialize;
use sys::git::Repository;
use sys::secrets::masked;

use crate::find::Loop;

/// What `summary` prints as JSON. It only grows.
#[derive(Serialize)]
pub struct Summary {
    pub id: String,
    pub name: Option<String>,
    pub outcome: Outcome,
    pub why: String,
    pub goal: String,
    pub folder: String,
    /// The id by which the harness opens it.
    pub session: String,
    pub last_words: Option<String>,
    pub plan: Option<String>,
    pub started: String,
    pub elapsed_ms: u64,
    pub requests: u64,
    pub tokens: u64,
    pub wakes: usize,
    pub holds: usize,
    pub restarts: usize,
    pub blocks: Vec<String>,
    pub refusals: Vec<String>,
    /// The changes to what git would run that were taken back.
    pub put_back: Vec<String>,
    pub incidents: Vec<String>,
    /// Oldest first, each as its id and subject.
    pub commits: Vec<String>,
    pub changed_files: Vec<String>,
}

impl Summary {
    pub fn of(found: &mut Loop) -> Result<Self> {
        let Loop { session, view } = found;
        let journal = session.journal_after(0)?.into_iter();
        let mut entries: Vec<_> = journal.map(|(_, entry)| entry).collect();
        entries.retain(|entry| entry.at_ms >= view.started_ms);
        let concluded = entries
            .iter()
            .rfind(|entry| entry.details["outcome"] == view.outcome.word());
        let end_ms = concluded
            .or(entries.last().filter(|_| !view.is_running()))
            .map_or_else(now_ms, |entry| entry.at_ms);
        // A runner writes these after the end, as it clears up.
        let is_runners = |entry: &JournalEntry| ["refused", "put-back"].contains(&&*entry.kind);
        entries.retain(|entry| entry.at_ms <= end_ms + 1000 || is_runners(entry));
        let lines = |is_wanted: &dyn Fn(&JournalEntry) -> bool| -> Vec<String> {
            let wanted = entries.iter().filter(|entry| is_wanted(entry));
            wanted.map(|entry| entry.summary.clone()).collect()
        };
        let of_kind = |kind: &str| lines(&|entry| entry.kind == kind);
        // The folder may be gone, or no repository.
        let (commits, changed_files) =
            work_since(Path::new(&view.folder), view.commit.as_deref(), end_ms).unwrap_or_default();
        Ok(Self {
            id: session.conversation().id.clone(),
            name: view.start.name.clone(),
            outcome: view.outcome,
            why: masked(&view.why).into(),
            goal: masked(&view.goal).into(),
            folder: view.folder.clone(),
            session: crate::latest_session(session)?,
            last_words: view.last_words.as_deref().map(|words| masked(words).into()),
            plan: view.plan.clone(),
            started: sys::time::iso(view.started_ms),
            elapsed_ms: end_ms.saturating_sub(view.started_ms),
            requests: view.requests,
            tokens: view.tokens,
            wakes: of_kind("wake").len(),
            holds: of_kind("hold").len(),
            restarts: of_kind("restart").len(),
            blocks: of_kind("block"),
            refusals: without_repeats(of_kind("refused")),
            put_back: of_kind("put-back"),
            incidents: lines(&|entry| entry.is_incident),
            commits,
            changed_files,
        })
    }
}

fn without_repeats(mut lines: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    lines
}

/// The commits up to its end, and the files that differ now from where it began.
fn work_since(
    folder: &Path,
    commit: Option<&str>,
    end_ms: u64,
) -> Option<(Vec<String>, Vec<String>)> {
    let repository = Repository::around(folder).ok()??;
    let range = commit.map_or("HEAD".into(), |commit| format!("{commit}..HEAD"));
    let until = format!("--until=@{}", end_ms.div_ceil(1000));
    let commits = repository
        .lines(&["log", "--reverse", "--format=%h %s", &until, &range, "--"])
        .unwrap_or_default();
    let mut files = match commit {
        Some(commit) => repository.lines(&["diff", "--name-only", commit, "--"]),
        None => repository.lines(&["ls-files"]),
    }
    .ok()?;
    files.extend(
        repository
            .lines(&["ls-files", "--others", "--exclude-standard"])
            .ok()?,
    );
    files.sort();
    Some((commits, files))
}
