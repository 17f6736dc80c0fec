//! The report as one HTML page. Its script draws the embedded figures and writes transcript text
//! only as text nodes; its content security policy lets it load and send nothing.

mod timeline;

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use timeline::Timeline;

use crate::Report;
use crate::cache::MissCause;
use crate::cause::Cause;

#[derive(Serialize)]
struct Data<'a> {
    report: &'a Report,
    skipped: String,
    causes: [Value; Cause::ALL.len()],
    miss_causes: [Value; MissCause::ALL.len()],
    /// Their titles, by name.
    harnesses: Value,
    timeline: Timeline,
    /// In the order of the report's conversations.
    timelines: Vec<Timeline>,
}

pub fn render(report: &Report) -> Result<String> {
    let (timeline, timelines) = timelines(report)?;
    let data = Data {
        report,
        skipped: report.skipped.describe(),
        causes: Cause::ALL
            .map(|c| json!({"key": c.key(), "label": c.label(), "waste": c.is_waste()})),
        miss_causes: MissCause::ALL.map(|c| json!({"key": c.key(), "label": c.label()})),
        harnesses: report
            .conversations
            .iter()
            .map(|c| c.harness)
            .chain(
                report
                    .limits
                    .stretches
                    .iter()
                    .map(|stretch| stretch.harness),
            )
            .map(|harness| (harness.name, harness.title))
            .collect(),
        timeline,
        timelines,
    };
    // A page gets passed around.
    let mut data = serde_json::to_value(data)?;
    sys::secrets::mask_all(&mut data);
    Ok(format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = [
            include_str!("page.js"),
            include_str!("costs.js"),
            include_str!("limits.js"),
            "update({});\n"
        ]
        .concat(),
        // Without a `<`, nothing in the data can end its element or open a comment.
        data = serde_json::to_string(&data)?.replace('<', "\\u003c"),
    ))
}

fn timelines(report: &Report) -> Result<(Timeline, Vec<Timeline>)> {
    let conversations = || report.conversations.iter();
    let first = conversations().map(|c| c.first_request_at).min();
    let last = conversations().map(|c| c.last_request_at).max();
    let epoch = Timestamp::UNIX_EPOCH;
    let mut overall = Timeline::spanning(first.unwrap_or(epoch), last.unwrap_or(epoch));
    let mut each: Vec<_> = conversations()
        .map(|c| Timeline::spanning(c.first_request_at, c.last_request_at))
        .collect();
    let positions: HashMap<_, usize> = conversations().map(|c| c.number).zip(0..).collect();
    report.ledger.for_each(|entry| {
        if let Some(&position) = positions
            .get(&entry.conversation)
            .filter(|_| report.scope.covers(entry.at))
        {
            overall.add(entry);
            each[position].add(entry);
        }
    })?;
    Ok((overall, each))
}
