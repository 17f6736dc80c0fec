//! The report as plain text.

use crate::cause::Cause;
use crate::conversation::Conversation;
use crate::text::{printable, shorten};
use crate::totals::{Count, Totals};
use crate::{Report, Skipped};

const TITLE_CHARS: usize = 40;
/// As in `log`. Some harnesses' ids begin with the time, so fewer would not tell them apart.
const ID_CHARS: usize = 13;

pub fn render(report: &Report, top: usize) -> String {
    let sections = [
        conversations(&report.conversations, top),
        causes(&report.totals),
        findings(report),
    ];
    let sections: Vec<_> = sections.into_iter().filter(|s| !s.is_empty()).collect();
    sections.join("\n")
}

fn conversations(all: &[Conversation], top: usize) -> String {
    if all.is_empty() || top == 0 {
        return String::new();
    }
    let head = [
        "ID",
        "HARNESS",
        "BEGAN (UTC)",
        "REQUESTS",
        "INPUT",
        "WASTE",
        "WAITED",
        "WASTE/H",
        "PROMPT",
    ];
    let rows = all.iter().take(top).map(|conversation| {
        let totals = &conversation.totals;
        let began = conversation.first_request_at.strftime("%Y-%m-%d %H:%M");
        let per_hour = totals.waste_per_hour();
        [
            format!("{:.ID_CHARS$}", printable(&conversation.header.id)),
            conversation.harness.name.to_owned(),
            began.to_string(),
            grouped(totals.all().requests),
            compact(totals.all().input_tokens),
            share(totals.waste(), totals),
            duration(totals.waiting_ms),
            per_hour.map_or("-".to_owned(), |rate| compact(rate.input_tokens)),
            shorten(conversation.title.as_deref().unwrap_or(""), TITLE_CHARS),
        ]
    });
    let mut text = columns(head, 3..8, rows);
    if all.len() > top {
        let more = grouped((all.len() - top) as u64);
        text += &format!("and {more} more; --top N lists them\n");
    }
    text
}

fn causes(totals: &Totals) -> String {
    let row = |name: String, count: Count| {
        [
            name,
            grouped(count.requests),
            grouped(count.input_tokens),
            share(count, totals),
        ]
    };
    let causes = Cause::ALL.map(|cause| {
        let mark = if cause.is_waste() { " (waste)" } else { "" };
        row(cause.label() + mark, totals.of(cause))
    });
    let sums = [
        row("total".to_owned(), totals.all()),
        row(
            "at one request per event (estimate)".to_owned(),
            totals.estimate(),
        ),
    ];
    let head = ["REACTED TO", "REQUESTS", "INPUT TOKENS", "SHARE"];
    columns(head, 1..4, causes.into_iter().chain(sums))
}

fn findings(
    Report {
        totals,
        holds,
        skipped,
        ..
    }: &Report,
) -> String {
    let mut text = format!(
        "Cached input tokens, included above: {}\n",
        grouped(totals.cached_input_tokens)
    );
    if let Some(rate) = totals.waste_per_hour() {
        text += &format!(
            "Waiting: {}, wasting {} requests and {} input tokens an hour\n",
            duration(totals.waiting_ms),
            grouped(rate.requests),
            compact(rate.input_tokens)
        );
    }
    if holds.count > 0 {
        text += &format!(
            "Holds: {}, for {} in all, in place of about {} checks\n",
            grouped(holds.count),
            duration(holds.held_ms),
            grouped(holds.absorbed_checks)
        );
    }
    text += &format!(
        "Calls rejected for a float argument: {}\n",
        grouped(totals.float_rejections)
    );
    let left_out = skipped.describe();
    if !left_out.is_empty() {
        text += &format!("Skipped: {left_out}\n");
    }
    text
}

impl Skipped {
    /// Empty if nothing was skipped.
    pub(crate) fn describe(&self) -> String {
        let counts = [
            (self.repeated_requests, "repeated request"),
            (self.unknown_rows, "unknown row"),
            (self.damaged_rows, "damaged row"),
            (self.other_files, "other file"),
        ];
        let phrases = counts.into_iter().filter_map(|(count, noun)| match count {
            0 => None,
            1 => Some(format!("1 {noun}")),
            _ => Some(format!("{} {noun}s", grouped(count))),
        });
        phrases.collect::<Vec<_>>().join(", ")
    }
}

/// Lines up `rows` under `head`, with the `numeric` columns to the right.
fn columns<const N: usize>(
    head: [&str; N],
    numeric: std::ops::Range<usize>,
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [head.map(str::to_owned)].into_iter().chain(rows).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let lines = rows.iter().map(|row| {
        let cells = row.iter().zip(widths).enumerate();
        let cells = cells.map(|(column, (cell, width))| {
            if numeric.contains(&column) {
                format!("{cell:>width$}  ")
            } else {
                format!("{cell:width$}  ")
            }
        });
        cells.collect::<String>().trim_end().to_owned() + "\n"
    });
    lines.collect()
}

fn share(part: Count, totals: &Totals) -> String {
    let whole = totals.all().input_tokens.max(1);
    format!("{:.1}%", 100.0 * part.input_tokens as f64 / whole as f64)
}

fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

fn compact(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        1000..999_950 => format!("{:.1}K", number as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1}M", number as f64 / 1e6),
        _ => format!("{:.1}B", number as f64 / 1e9),
    }
}

fn duration(ms: u64) -> String {
    match ms / 1000 {
        seconds @ 0..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", grouped(seconds / 3600), seconds / 60 % 60),
    }
}
