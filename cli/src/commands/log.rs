use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use host_shim::Home;
use host_shim::store::{JournalEntry, JournalFilter};
use serde_json::json;

use crate::activity::{self, iso, local_time, print_json, print_line};

const PAGE: u32 = 1_000;
const FOLLOW_GAP: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// Go on printing entries as they are written
    #[arg(long, short)]
    follow: bool,
    /// Only the conversations whose id starts like this
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// Only entries of this kind, such as wake or block
    #[arg(long)]
    kind: Option<String>,
    /// Only the last N entries
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<u32>,
    /// One JSON object a line
    #[arg(long)]
    json: bool,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let store = activity::store(home)?;
    let mut filter = JournalFilter {
        after: 0,
        kind: args.kind.as_deref(),
        conversation: args.conversation.as_deref(),
        last: args.last,
        page: Some(PAGE),
    };
    if args.last == Some(0) {
        filter.last = Some(1);
        filter.after = store.journal(&filter)?.pop().map_or(0, |newest| newest.0);
    }
    loop {
        let page = store.journal(&filter)?;
        let has_more = page.len() == PAGE as usize;
        filter.last = None;
        for (position, entry) in page {
            filter.after = position;
            print(&entry, args.json)?;
        }
        if has_more {
            continue;
        }
        if !args.follow {
            if filter.after == 0 {
                eprintln!("No entry in the journal matches.");
            }
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(FOLLOW_GAP);
    }
}

fn print(entry: &JournalEntry, as_json: bool) -> Result<()> {
    if as_json {
        return print_json(&json!({
            "at": iso(entry.at_ms),
            "conversation": entry.conversation,
            "component": entry.component,
            "kind": entry.kind,
            "summary": entry.summary,
            "details": entry.details,
            "incident": entry.is_incident,
        }));
    }
    let kind = match entry.is_incident {
        true => &format!("incident {}:", entry.kind),
        false => &entry.kind,
    };
    let (at, id, summary) = (local_time(entry.at_ms), &entry.conversation, &entry.summary);
    // Time-ordered UUIDs share their first eight digits for a minute, so that is too few.
    print_line(&format!("{at}  {id:<13.13}  {kind:<8}  {summary}"))
}
