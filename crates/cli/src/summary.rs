//! Prints a loop's summary.

use anyhow::Result;
use jiff::SignedDuration;
use loops::Summary;
use loops::find::Loop;

use crate::activity::{print_line, print_pretty_json};

/// The most lines of one row.
const LISTED: usize = 20;

pub fn print(found: &mut Loop, as_json: bool) -> Result<()> {
    let summary = Summary::of(found)?;
    if as_json {
        return print_pretty_json(&summary);
    }
    let Summary {
        id,
        outcome,
        requests,
        tokens,
        wakes,
        holds,
        restarts,
        session,
        ..
    } = &summary;
    let elapsed = SignedDuration::from_secs((summary.elapsed_ms / 1000) as i64);
    let spent = format!("{elapsed:#}, {requests} requests, {tokens} tokens");
    let waits = format!("{wakes} wakes, {holds} holds, {restarts} restarts");
    let last_words = summary.last_words.as_deref().unwrap_or_default();
    let handle = summary.name.clone().unwrap_or(format!("{id:.13}"));
    let next = format!("loop-pack resume {handle}, or loop-pack say {handle} TEXT");
    print_row("Outcome", [outcome.with_reason(&summary.why)])?;
    print_row("Goal", [format!("{:.300}", summary.goal)])?;
    print_row("Plan", &summary.plan)?;
    print_row("Spent", [spent])?;
    print_row("Waits", [waits])?;
    print_row("Blocked", &summary.blocks)?;
    print_row("Refused", &summary.refusals)?;
    print_row("Put back", &summary.put_back)?;
    print_row("Incidents", &summary.incidents)?;
    print_row("Commits", &summary.commits)?;
    print_row("Changed", &summary.changed_files)?;
    print_row("Last words", last_words.lines())?;
    print_row("Loop", [format!("{id} in {}", summary.folder)])?;
    print_row("Session", (session != id).then_some(session))?;
    print_row("Next", outcome.is_resting().then_some(next))
}

/// The last few lines, with the heading beside the first of them.
fn print_row(mut heading: &str, lines: impl IntoIterator<Item = impl ToString>) -> Result<()> {
    let lines: Vec<String> = lines.into_iter().map(|line| line.to_string()).collect();
    let earlier = lines.len().saturating_sub(LISTED);
    let cut = (earlier > 0).then(|| format!("({earlier} more, which --json has)"));
    for line in cut.iter().chain(&lines[earlier..]) {
        print_line(&format!("{:<12}{line}", std::mem::take(&mut heading)))?;
    }
    Ok(())
}
