use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use host_shim::pending::Kind;
use host_shim::types::Role;
use host_shim::{Conversation, Home, Pack, Session};
use seams::loops::Outcome;
use sys::text::printable;

use crate::activity::{self, print_line};

#[derive(clap::Args)]
pub struct Args {
    /// A watcher, timer or lane, or a conversation (or the start of its id) to stop all of its own
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    id: String,
    /// The conversation that the watcher or timer is in, if several have one by that id
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let store = activity::store(home)?;
    let id = &args.id;
    let start = args.conversation.as_deref().unwrap_or_default();
    let mut conversations = activity::conversations(&store)?;
    conversations.retain(|it| it.id.starts_with(start));
    let mut owners = Vec::new();
    for conversation in &conversations {
        let pending = activity::pending(&store, &conversation.id)?;
        if pending
            .iter()
            .any(|item| item.key == *id && matches!(item.kind, Kind::Process | Kind::Timer))
        {
            owners.push(conversation.clone());
        }
    }

    let (done, mut session) = if owners.is_empty() {
        let is_named = |it: &Conversation| it.id == *id || it.id.rsplit('/').next() == Some(id);
        let is_whole_id = conversations.iter().any(is_named);
        conversations.retain(|it| match is_whole_id {
            true => is_named(it),
            // The start of a root's id is also the start of its lanes'.
            false => it
                .id
                .strip_prefix(id)
                .is_some_and(|rest| !rest.contains('/')),
        });
        let conversation = only(conversations, id, "give more of it")?;
        let done = match conversation.role {
            Role::Root => format!("stopped every watcher and timer of {}", conversation.id),
            Role::Lane => format!(
                "told the lane {} to stop, and stopped its watchers",
                conversation.id
            ),
        };
        let mut session = Session::visit(Pack::running(home)?, conversation);
        session.stop_all()?;
        (done, session)
    } else {
        let conversation = only(owners, id, "add --conversation ID")?;
        let mut session = Session::visit(Pack::running(home)?, conversation);
        ensure!(session.stop(id)?, "{id} has already ended");
        (format!("stopped {id}"), session)
    };
    print_line(&done)?;
    // Only the report of its end: a timer that is due is for the harness.
    session.report_ended_processes()?;
    // A build may have no loops.
    let view = harnesses::control::view(&mut session).ok().flatten();
    if view.is_some_and(|view| view.outcome == Outcome::Stalled) {
        let id = printable(&session.conversation().id);
        eprintln!(
            "The loop waited for nothing else, so it has stalled. `loop-pack resume {id}` carries on."
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn only(mut candidates: Vec<Conversation>, id: &str, remedy: &str) -> Result<Conversation> {
    match candidates.len() {
        0 => bail!(
            "no watcher, timer, lane or conversation has the id {id}; `loop-pack status` lists them"
        ),
        1 => Ok(candidates.remove(0)),
        _ => {
            let ids = candidates
                .into_iter()
                .map(|it| it.id)
                .collect::<Vec<_>>()
                .join(", ");
            bail!("{id} matches in several conversations ({ids}); {remedy}")
        }
    }
}
