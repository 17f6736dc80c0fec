//! Prints a loop's summary: what needs a person, then the check, the work and the cost.

use anyhow::Result;
use evidence::Kind;
use jiff::SignedDuration;
use loops::find::Loop;
use loops::{CheckSummary, Summary};
use seams::loops::{Outcome, Step, StepOutcome};

use crate::activity::{print_line, print_pretty_json};

/// The most lines of one row, so that the whole fits a screen.
const LISTED: usize = 6;
const LISTED_IN_MARKDOWN: usize = 50;
const LINE_CHARS: usize = 100;

#[derive(Clone, Copy)]
pub enum Form {
    Text,
    Json,
    Markdown,
}

impl Form {
    pub fn of(is_json: bool) -> Self {
        if is_json { Self::Json } else { Self::Text }
    }
}

type Row = (&'static str, Vec<String>);

pub fn print(found: &mut Loop, form: Form) -> Result<()> {
    let summary = Summary::of(found)?;
    match form {
        Form::Json => print_pretty_json(&summary),
        Form::Markdown => print_markdown(&summary),
        Form::Text => {
            let mut rows = vec![
                ("Outcome", vec![summary.outcome.with_reason(&summary.why)]),
                next(&summary),
            ];
            rows.push(("Goal", vec![format!("{:.300}", summary.goal)]));
            rows.extend(findings(&summary));
            rows.extend(whereabouts(&summary));
            rows.iter().try_for_each(print_row)
        }
    }
}

pub fn dollars(usd: f64) -> String {
    if usd < 0.005 {
        "under $0.01".into()
    } else {
        format!("${usd:.2}")
    }
}

/// A step's title, where its work is, what it cost and why it was parked.
pub fn step(step: &Step) -> String {
    let commit = step.commit.as_ref().map(|it| format!("{it:.8}"));
    let facts: Vec<String> = [commit, step.branch.clone(), step.cost_usd.map(dollars)]
        .into_iter()
        .flatten()
        .collect();
    let mut line = format!("{:.80}", step.title);
    if !facts.is_empty() {
        line += &format!(" ({})", facts.join(", "));
    }
    line + &step
        .why
        .as_ref()
        .map(|why| format!(": {why}"))
        .unwrap_or_default()
}

/// What a person can do about it.
fn next(summary: &Summary) -> Row {
    let handle = summary
        .name
        .clone()
        .unwrap_or(format!("{:.13}", summary.id));
    let mut lines = Vec::new();
    if summary.outcome == Outcome::Unproven {
        lines.push(format!(
            "loop-pack diff {handle}, and then loop-pack say {handle} TEXT"
        ));
        if summary
            .check
            .as_ref()
            .is_some_and(|it| !it.changed_files.is_empty())
        {
            lines.push(format!(
                "loop-pack resume {handle} --tests free, if the changes to the check are right"
            ));
        }
    } else if summary.outcome.is_resting() {
        lines.push(format!(
            "loop-pack resume {handle}, or loop-pack say {handle} TEXT"
        ));
    }
    ("Next", lines)
}

/// The rows that a pull request has too.
fn findings(summary: &Summary) -> Vec<Row> {
    let files = |is_wanted: &dyn Fn(&evidence::ChangedFile) -> bool| {
        wrapped(
            summary
                .files
                .iter()
                .filter(|it| is_wanted(it))
                .map(|it| &it.path),
        )
    };
    let changed = match summary.record_fault {
        Some(_) => wrapped(summary.changed_files.iter()),
        None => files(&|it| it.change == Kind::Changed),
    };
    let check_files = summary.check.iter().flat_map(|it| &it.changed_files);
    let without_record = summary.record_fault.iter();
    let without_record =
        without_record.map(|fault| format!("{fault}, so the work is what git shows now"));
    let steps = |outcome| {
        summary
            .steps
            .iter()
            .filter(|it| it.outcome == outcome)
            .map(step)
            .collect()
    };
    // The steps name their commits.
    let commits = summary.commits.iter().filter(|_| summary.steps.is_empty());
    vec![
        ("Parked", steps(StepOutcome::Parked)),
        ("Open", steps(StepOutcome::Open)),
        ("Landed", steps(StepOutcome::Landed)),
        (
            "Check",
            vec![
                summary
                    .check
                    .as_ref()
                    .map_or("none, so the agent's word is taken".into(), check),
            ],
        ),
        ("Check files", wrapped(check_files)),
        ("Review", summary.review.iter().cloned().collect()),
        (
            "Plan",
            summary
                .plan
                .iter()
                .filter(|_| summary.steps.is_empty())
                .cloned()
                .collect(),
        ),
        ("Record", without_record.collect()),
        (
            "Base",
            summary.base.iter().map(|it| format!("{it:.8}")).collect(),
        ),
        ("Commits", commits.cloned().collect()),
        ("Added", files(&|it| it.change == Kind::Added)),
        ("Changed", changed),
        ("Deleted", files(&|it| it.change == Kind::Deleted)),
        ("Uncommitted", files(&|it| it.uncommitted)),
        ("Remotes", summary.remotes.clone()),
        ("Spent", vec![spent(summary)]),
    ]
}

/// The rows that are only of use on this machine.
fn whereabouts(summary: &Summary) -> Vec<Row> {
    let Summary {
        id,
        wakes,
        holds,
        restarts,
        session,
        ..
    } = summary;
    let last_words = summary.last_words.as_deref().unwrap_or_default().lines();
    vec![
        (
            "Waits",
            vec![format!("{wakes} wakes, {holds} holds, {restarts} restarts")],
        ),
        ("Blocked", summary.blocks.clone()),
        ("Refused", summary.refusals.clone()),
        ("Put back", summary.put_back.clone()),
        ("Set aside", summary.set_aside.clone()),
        ("Incidents", summary.incidents.clone()),
        ("Last words", last_words.map(String::from).collect()),
        ("Loop", vec![format!("{id} in {}", summary.folder)]),
        (
            "Session",
            (session != id)
                .then(|| session.clone())
                .into_iter()
                .collect(),
        ),
    ]
}

fn check(check: &CheckSummary) -> String {
    let result = |has_passed| match has_passed {
        Some(true) => "passed",
        Some(false) => "failed",
        None => "did not run",
    };
    let [before, after] = [check.passed_at_start, check.passed_at_end].map(result);
    format!(
        "`{}` {before} at the start, and {after} at the end",
        check.command
    )
}

fn spent(summary: &Summary) -> String {
    let elapsed = SignedDuration::from_secs((summary.elapsed_ms / 1000) as i64);
    let mut cost = String::new();
    if let Some(usd) = summary.cost_usd {
        cost = format!(", {}", dollars(usd));
        if summary.is_list_price {
            cost += " at list prices";
        }
        if let Some(model) = &summary.unpriced_model {
            cost += &format!(", without {model}, which has no price");
        }
    }
    format!(
        "{elapsed:#}, {} requests, {} tokens{cost}",
        summary.requests, summary.tokens
    )
}

/// Names between commas, on as few lines as fit.
fn wrapped<'a>(names: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for name in names {
        match lines.last_mut() {
            Some(line) if line.len() + name.len() < LINE_CHARS => *line += &format!(", {name}"),
            _ => lines.push(name.clone()),
        }
    }
    lines
}

/// The last `most` lines, after one that says how many are left out.
fn last_few(lines: &[String], most: usize) -> Vec<String> {
    let earlier = lines.len().saturating_sub(most);
    let cut = (earlier > 0).then(|| format!("({earlier} more lines, which --json has)"));
    cut.into_iter()
        .chain(lines[earlier..].iter().cloned())
        .collect()
}

fn print_row((heading, lines): &Row) -> Result<()> {
    // Each parked step needs a person.
    let most = if *heading == "Parked" {
        usize::MAX
    } else {
        LISTED
    };
    for (index, line) in last_few(lines, most).iter().enumerate() {
        let heading = if index == 0 { heading } else { "" };
        print_line(&format!("{heading:<13}{line}"))?;
    }
    Ok(())
}

fn print_markdown(summary: &Summary) -> Result<()> {
    print_line(&format!(
        "**Outcome:** {}",
        escaped(&summary.outcome.with_reason(&summary.why))
    ))?;
    print_line("")?;
    print_line(&format!("**Goal:** {}", escaped(&summary.goal)))?;
    print_line("")?;
    for (heading, lines) in findings(summary) {
        match &last_few(&lines, LISTED_IN_MARKDOWN)[..] {
            [] => {}
            [line] => print_line(&format!("- **{heading}:** {}", escaped(line)))?,
            lines => {
                print_line(&format!("- **{heading}:**"))?;
                lines
                    .iter()
                    .try_for_each(|line| print_line(&format!("  - {}", escaped(line))))?;
            }
        }
    }
    Ok(())
}

/// The agent wrote much of this, so none of it may become markup, a link to an issue or a mention.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '@' | '#' => format!("\\{c}\u{200b}"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '~' | '&' | '$' => format!("\\{c}"),
        _ => c.into(),
    };
    text.chars().map(escape).collect()
}
