//! `loop-pack serve`: one conversation as JSON Lines on stdin and stdout. See docs/protocol.md.

mod adapter;
mod convert;
mod input;
mod lines;
mod output;
mod parked;
mod push_fence;
mod server;

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use anyhow::{Result, anyhow};
use schemars::JsonSchema;
use serde_json::{Value, json};

pub use self::adapter::Adapter;
use self::input::{Input, Request};
use self::output::{Output, Results};
use self::server::Server;
use crate::{Doorbell, Home, Pack, now_ms};

/// Within a version, the protocol only gains requests, notices and optional fields.
const PROTOCOL: u32 = 1;
/// Sleeps do not count the time that a laptop is suspended, and timers do.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// Bounds the memory of lines that are read ahead.
const READ_AHEAD: usize = 8;

#[expect(clippy::large_enum_variant, reason = "nearly all of them are lines")]
enum Stimulus {
    Line(Result<Input, Output>),
    Rung,
    Closed,
}

/// The lines that `loop-pack serve` reads and writes.
#[derive(JsonSchema)]
#[expect(
    missing_docs,
    reason = "a described reference loses its name in the bridges' types"
)]
pub struct Protocol {
    pub input: Input,
    pub output: Output,
    pub results: Results,
}

/// The protocol's JSON Schema, as in docs/protocol.schema.json.
pub fn schema() -> Value {
    schemars::schema_for!(Protocol).into()
}

/// Serves until stdin ends. Timers, watchers and wakes stay in the store for the next shim.
pub fn serve(home: &Home, adapters: &[&'static Adapter]) -> Result<()> {
    let Some(mut server) = await_open(home, adapters)? else {
        return Ok(());
    };
    let (sender, stimuli) = mpsc::sync_channel(READ_AHEAD);
    let ringer = sender.clone();
    let ring = move || drop(ringer.send(Stimulus::Rung));
    let doorbell = Doorbell::listen(home, server.conversation_id(), ring).map_err(|error| {
        server.report(anyhow!(error).context("a watcher's end may be noticed a minute late"))
    });
    std::thread::spawn(move || forward_lines(&sender));

    server.catch_up();
    while step(&mut server, &stimuli) {}
    drop(doorbell);
    Ok(())
}

fn await_open(home: &Home, adapters: &[&'static Adapter]) -> Result<Option<Server>> {
    while let Some(line) = lines::read(&mut std::io::stdin().lock()) {
        let Ok(Input { id, request }) = line.map_err(Output::send) else {
            continue;
        };
        let Request::Open(open) = request else {
            let refusal = anyhow!("no conversation is open; send `open` first");
            Output::answer(id, Err(refusal)).send();
            continue;
        };
        let adapter = adapters.iter().find(|it| it.identity.name == open.harness);
        let (server, opened) = Pack::running(home)
            .and_then(|pack| Server::open(pack, open, adapter.copied()))
            .inspect_err(|error| Output::answer(id, Err(anyhow!("{error:#}"))).send())?;
        Output::answer(id, Ok(json!(opened))).send();
        return Ok(Some(server));
    }
    Ok(None)
}

fn forward_lines(sender: &SyncSender<Stimulus>) {
    let mut stdin = std::io::stdin().lock();
    let lines = std::iter::from_fn(|| lines::read(&mut stdin)).map(Stimulus::Line);
    let _ = lines
        .chain([Stimulus::Closed])
        .try_for_each(|stimulus| sender.send(stimulus).ok());
}

/// Sleeps until there is something to do, and does it. Returns false when the harness has gone.
fn step(server: &mut Server, stimuli: &Receiver<Stimulus>) -> bool {
    let due_ms = server.next_due();
    let first = match due_ms {
        Some(due_ms) => {
            let sleep = Duration::from_millis(due_ms.saturating_sub(now_ms()));
            stimuli.recv_timeout(sleep.min(LONGEST_SLEEP)).ok()
        }
        None => stimuli.recv().ok(),
    };
    let mut stale = first.is_none();
    for stimulus in first.into_iter().chain(stimuli.try_iter().take(READ_AHEAD)) {
        match stimulus {
            Stimulus::Line(Ok(input)) => {
                // A verdict is the hot path, and the call's end is reported soon after.
                stale |= !matches!(input.request, Request::ToolCall { .. });
                server.handle(input);
            }
            Stimulus::Line(Err(refusal)) => refusal.send(),
            Stimulus::Rung => stale = true,
            Stimulus::Closed => return false,
        }
    }
    if stale || due_ms.is_some_and(|due_ms| due_ms <= now_ms()) {
        server.catch_up();
    }
    true
}
