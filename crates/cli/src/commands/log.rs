use std::collections::VecDeque;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use host_shim::store::{JournalEntry, JournalFilter};
use host_shim::{Home, Store};
use loops::find;
use serde_json::json;

use crate::activity::{self, iso, local_time, print_json, print_line};

const PAGE: u32 = 1_000;
const FOLLOW_GAP: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Args {
    /// Go on printing entries as they are written
    #[arg(long, short)]
    follow: bool,
    /// Only the conversations whose id starts like this, or the loop of this name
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

pub fn run(homes: &[Home], args: Args) -> Result<ExitCode> {
    let conversation = args.conversation.map(|handle| find::id_for(homes, &handle));
    let mut journals = Vec::new();
    for (_, store) in activity::stores(homes)? {
        let filter = JournalFilter {
            after: 0,
            kind: args.kind.as_deref(),
            conversation: conversation.as_deref(),
            // Even with none to print, the newest says where to follow from.
            last: args.last.map(|last| last.max(1)),
            page: Some(PAGE),
        };
        journals.push(Journal {
            store,
            filter,
            unprinted: VecDeque::new(),
        });
    }
    if let Some(last) = args.last {
        let mut latest = Vec::new();
        while let Some(entry) = take_oldest(&mut journals)? {
            latest.push(entry);
        }
        for entry in &latest[latest.len().saturating_sub(last as usize)..] {
            print(entry, args.json)?;
        }
    }
    loop {
        match take_oldest(&mut journals)? {
            Some(entry) => print(&entry, args.json)?,
            None if args.follow => std::thread::sleep(FOLLOW_GAP),
            None => break,
        }
    }
    if journals.iter().all(|journal| journal.filter.after == 0) {
        eprintln!("No entry in the journal matches.");
    }
    Ok(ExitCode::SUCCESS)
}

/// One home's, read a page at a time.
struct Journal<'a> {
    store: Store,
    filter: JournalFilter<'a>,
    unprinted: VecDeque<JournalEntry>,
}

fn take_oldest(journals: &mut [Journal]) -> Result<Option<JournalEntry>> {
    for journal in journals.iter_mut().filter(|it| it.unprinted.is_empty()) {
        for (position, entry) in journal.store.journal(&journal.filter)? {
            journal.filter.after = position;
            journal.unprinted.push_back(entry);
        }
        journal.filter.last = None;
    }
    let queues = journals.iter_mut().map(|journal| &mut journal.unprinted);
    let oldest = queues
        .filter(|it| !it.is_empty())
        .min_by_key(|it| it[0].at_ms);
    Ok(oldest.and_then(VecDeque::pop_front))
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
    let at = local_time(entry.at_ms);
    let id = &entry.conversation;
    let summary = &entry.summary;
    // Time-ordered UUIDs share their first eight digits for a minute, so that is too few.
    print_line(&format!("{at}  {id:<13.13}  {kind:<8}  {summary}"))
}
