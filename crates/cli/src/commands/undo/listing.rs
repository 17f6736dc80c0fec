//! `undo --list`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use undo::{Author, Change, Entry, History, Point};

use crate::activity::{iso, local_time, print_line, print_pretty_json};

/// Of one point's changes, in a listing for people.
const SHOWN_CHANGES: usize = 5;
const SHOWN_LEFT_OUT: usize = 20;

/// `folder` is from the points' own. What lies outside it is not shown.
pub fn print(history: &History, folder: &Path, is_json: bool) -> Result<ExitCode> {
    let mut listing = Vec::new();
    let mut said = None;
    for point in &history.points {
        let mut changes = history.changes(point.id, point.id + 1);
        changes.retain(|change| change.path.starts_with(folder));
        let changes = described(&changes, ["added", "deleted", "modified"]);
        // With no call and no change after it, it is the same as the next.
        if changes.is_empty() && point.call.is_empty() {
            continue;
        }
        let left_out = history.left_out(point.id).into_iter();
        let left_out: Vec<(&Path, &str)> = left_out
            .filter(|(path, _)| path.starts_with(folder) || folder.starts_with(path))
            .map(|(path, why)| (path, why.reason()))
            .collect();
        if is_json {
            listing.push(as_json(point, &changes, &left_out));
            continue;
        }
        let mark = if point.is_incomplete {
            " (incomplete)"
        } else {
            ""
        };
        let time = local_time(point.at_ms);
        print_line(&format!("{}  {time}{mark}  {}", point.id, occasion(point)))?;
        let lines = changes
            .iter()
            .map(|(change, path)| format!("{change:8} {path}"));
        print_some(lines, SHOWN_CHANGES)?;
        if changes.is_empty() {
            print_line("    nothing changed")?;
        }
        if said.as_ref() != Some(&left_out) {
            let line =
                |(path, reason): &(&Path, &str)| format!("left out {} ({reason})", path.display());
            print_some(left_out.iter().map(line), SHOWN_LEFT_OUT)?;
        } else if !left_out.is_empty() {
            print_line("    left out the same")?;
        }
        said = Some(left_out);
    }
    if is_json {
        print_pretty_json(&listing)?;
    } else if said.is_none() {
        eprintln!("Nothing has changed here since the first restore point.");
    }
    Ok(ExitCode::SUCCESS)
}

fn as_json(point: &Point, changes: &[(&str, String)], left_out: &[(&Path, &str)]) -> Value {
    let changes = changes
        .iter()
        .map(|(change, path)| json!({"path": path, "change": change}));
    let left_out = left_out
        .iter()
        .map(|(path, reason)| json!({"path": path.to_string_lossy(), "reason": reason}));
    json!({
        "id": point.id,
        "time": iso(point.at_ms),
        "by": point.author.word(),
        "call": point.call,
        "incomplete": point.is_incomplete,
        "changed": Value::from_iter(changes),
        "left_out": Value::from_iter(left_out),
    })
}

fn print_some(lines: impl ExactSizeIterator<Item = String>, most: usize) -> Result<()> {
    let more = lines.len().saturating_sub(most);
    let rest = (more > 0).then(|| format!("and {more} more"));
    lines
        .take(most)
        .chain(rest)
        .try_for_each(|line| print_line(&format!("    {line}")))
}

/// What followed a point.
pub fn occasion(point: &Point) -> String {
    let call = point.call.split_whitespace().collect::<Vec<_>>().join(" ");
    match point.author {
        Author::Person => "before your own changes".into(),
        Author::Background if call.is_empty() => {
            "before changes of yours, or of a command in the background".into()
        }
        _ => format!("before: {call}"),
    }
}

/// `words` are for a path that comes, goes and differs. A `.git` is one path.
pub fn described(changes: &[Change], words: [&'static str; 3]) -> Vec<(&'static str, String)> {
    let describe = |change: &Change| {
        let repository = change.repository();
        let path = repository.unwrap_or(&change.path);
        let word = match (&change.before, &change.after) {
            _ if path != change.path => words[2],
            (None, _) => words[0],
            (_, None) => words[1],
            _ => words[2],
        };
        let is_folder = repository.is_some()
            || change
                .after
                .as_ref()
                .or(change.before.as_ref())
                .is_some_and(Entry::is_folder);
        (
            word,
            format!("{}{}", path.display(), if is_folder { "/" } else { "" }),
        )
    };
    let mut described: Vec<_> = changes.iter().map(describe).collect();
    described.dedup_by(|later, first| later.1 == first.1);
    described
}
