//! A loop's outcome and what it did, for the morning.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use host_shim::now_ms;
use host_shim::store::JournalEntry;
use installer::git::Repository;
use jiff::SignedDuration;
use serde::Serialize;
use sys::secrets::masked;

use crate::activity::{iso, print_line, print_pretty_json};
use crate::find::Loop;

const LISTED: usize = 20;

/// What `summary` prints as JSON. It only grows.
#[derive(Serialize)]
pub struct Summary {
    id: String,
    name: Option<String>,
    outcome: String,
    why: String,
    goal: String,
    folder: String,
    /// The id by which the harness opens it.
    session: String,
    last_words: Option<String>,
    plan: Option<String>,
    started: String,
    elapsed_ms: u64,
    requests: u64,
    tokens: u64,
    wakes: usize,
    holds: usize,
    restarts: usize,
    blocks: Vec<String>,
    refusals: Vec<String>,
    /// The changes to what git would run that were taken back.
    put_back: Vec<String>,
    incidents: Vec<String>,
    /// Oldest first, each as its id and subject.
    commits: Vec<String>,
    changed_files: Vec<String>,
}

impl Summary {
    pub fn of(found: &mut Loop) -> Result<Self> {
        let Loop { session, view } = found;
        let mut entries = Vec::from_iter(
            session
                .journal_after(0)?
                .into_iter()
                .map(|(_, entry)| entry),
        );
        entries.retain(|entry| entry.at_ms >= view.started_ms);
        let concluded = entries
            .iter()
            .rfind(|entry| entry.details["outcome"] == view.outcome);
        let end_ms = concluded
            .or(entries.last().filter(|_| !view.is_running()))
            .map_or_else(now_ms, |entry| entry.at_ms);
        // A runner writes these after the end, as it clears up.
        let is_runners = |entry: &JournalEntry| ["refused", "put-back"].contains(&&*entry.kind);
        entries.retain(|entry| entry.at_ms <= end_ms + 1000 || is_runners(entry));
        let lines = |wanted: &dyn Fn(&JournalEntry) -> bool| {
            Vec::from_iter(
                entries
                    .iter()
                    .filter(|entry| wanted(entry))
                    .map(|entry| entry.summary.clone()),
            )
        };
        let of_kind = |kind: &str| lines(&|entry| entry.kind == kind);
        // The folder may be gone, or no repository.
        let (commits, changed_files) =
            work_since(Path::new(&view.folder), view.commit.as_deref(), end_ms).unwrap_or_default();
        Ok(Self {
            id: session.conversation().id.clone(),
            name: view.start.name.clone(),
            outcome: view.outcome.clone(),
            why: masked(&view.why).into(),
            goal: masked(&view.goal).into(),
            folder: view.folder.clone(),
            session: loops::latest_session(session)?,
            last_words: view.last_words.as_deref().map(|words| masked(words).into()),
            plan: view.plan.clone(),
            started: iso(view.started_ms),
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

    pub fn print(&self, as_json: bool) -> Result<()> {
        if as_json {
            return print_pretty_json(self);
        }
        let Self {
            id,
            requests,
            tokens,
            wakes,
            holds,
            restarts,
            ..
        } = self;
        let elapsed = SignedDuration::from_secs((self.elapsed_ms / 1000) as i64);
        let can_resume = ["paused", "stalled", "spent"].contains(&self.outcome.as_str());
        let why = self.why.trim_start_matches("done: ");
        let spent = format!("{elapsed:#}, {requests} requests, {tokens} tokens");
        let waits = format!("{wakes} wakes, {holds} holds, {restarts} restarts");
        let last_words = self.last_words.as_deref().unwrap_or_default();
        let handle = self.name.clone().unwrap_or(format!("{id:.13}"));
        let next = format!("loop-pack resume {handle}, or loop-pack say {handle} TEXT");
        print_row("Outcome", [format!("{}: {why}", self.outcome)])?;
        print_row("Goal", [format!("{:.300}", self.goal)])?;
        print_row("Plan", &self.plan)?;
        print_row("Spent", [spent])?;
        print_row("Waits", [waits])?;
        print_row("Blocked", &self.blocks)?;
        print_row("Refused", &self.refusals)?;
        print_row("Put back", &self.put_back)?;
        print_row("Incidents", &self.incidents)?;
        print_row("Commits", &self.commits)?;
        print_row("Changed", &self.changed_files)?;
        print_row("Last words", last_words.lines())?;
        print_row("Loop", [format!("{id} in {}", self.folder)])?;
        print_row("Session", (self.session != *id).then_some(&self.session))?;
        print_row("Next", can_resume.then_some(next))
    }
}

fn without_repeats(mut lines: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    lines
}

/// The last few lines, with the heading beside the first of them.
fn print_row(mut heading: &str, lines: impl IntoIterator<Item = impl ToString>) -> Result<()> {
    let lines = Vec::from_iter(lines.into_iter().map(|line| line.to_string()));
    let earlier = lines.len().saturating_sub(LISTED);
    let cut = (earlier > 0).then(|| format!("({earlier} more, which --json has)"));
    for line in cut.iter().chain(&lines[earlier..]) {
        print_line(&format!("{:<12}{line}", std::mem::take(&mut heading)))?;
    }
    Ok(())
}

/// The commits up to its end, and the files that differ now from where it began.
fn work_since(
    folder: &Path,
    commit: Option<&str>,
    end_ms: u64,
) -> Option<(Vec<String>, Vec<String>)> {
    let repository = Repository::around(folder).ok()??;
    let (range, until) = (
        commit.map_or("HEAD".into(), |commit| format!("{commit}..HEAD")),
        format!("--until=@{}", end_ms.div_ceil(1000)),
    );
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
