//! The process that outlives a runner. It reads a pipe from it, and so notices its death, however
//! that comes. It then ends the harness, and has the person told.

use std::io::{self, PipeWriter, Write};
use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use harnesses::control;
use host_shim::types::{Abilities, Role};
use host_shim::{Conversation, Home, Pack, Session};
use seams::loops::Control;
use serde::{Deserialize, Serialize};
use serde_json::{Deserializer, json};
use sys::git::programs::GitPrograms;
use sys::processes::{LOOP_MARK, Marked};

use crate::put_back::put_back;
use crate::remains::{end_agents, end_remains};

const DIED: &str = "its runner was killed, so its harness has been ended";
/// How often git's hooks and settings are put back, while watchers outlast the runner.
const PUT_BACK_GAP: Duration = Duration::from_secs(1);

/// What a keeper is told first.
#[derive(Serialize, Deserialize)]
pub(crate) struct Charge {
    pub mark: String,
    pub folder: PathBuf,
    pub scratch: PathBuf,
    /// Only behind a fence.
    pub git_programs: Option<GitPrograms>,
}

#[derive(Serialize, Deserialize)]
enum Word {
    /// The conversation's id, once it has one.
    Conversation(String),
    /// The runner has ended in good order.
    Released,
}

/// The runner's end. Dropping it unreleased counts as dying.
pub(crate) struct Keeper {
    pipe: PipeWriter,
}

impl Keeper {
    pub fn start(home: &Home, charge: &Charge) -> Result<Self> {
        let (reader, mut pipe) = io::pipe()?;
        let mut command = Command::new(home.current().join("bin/loop-pack"));
        command.args(["keep", "--home"]).arg(home.root());
        host_shim::detach(command.stdin(reader).current_dir("/"))?;
        // It holds the other end, and a write would wait for it even if the keeper had gone.
        drop(command);
        let sent = pipe.write_all(&serde_json::to_vec(charge)?);
        sent.context("the current build is older than this loop-pack: run `loop-pack install`")?;
        Ok(Self { pipe })
    }

    pub fn keep(&mut self, conversation: &str) {
        self.tell(&Word::Conversation(conversation.into()));
    }

    pub fn release(mut self) {
        self.tell(&Word::Released);
    }

    /// The loop can do without a keeper that has been killed.
    fn tell(&mut self, word: &Word) {
        let _ = writeln!(self.pipe, "{}", json!(word));
    }
}

/// The keeper's own process.
pub fn run(home: &Home) -> Result<()> {
    let mut input = Deserializer::from_reader(io::stdin());
    let mut charge = Charge::deserialize(&mut input)?;
    let mut id = None;
    let mut is_released = false;
    for word in input.into_iter().map_while(Result::ok) {
        match word {
            Word::Conversation(conversation) => id = Some(conversation),
            Word::Released => is_released = true,
        }
    }
    if !is_released {
        end_agents(&charge.mark);
        let _ = std::fs::remove_dir_all(&charge.scratch);
    }
    let marked = Marked::with(LOOP_MARK, &charge.mark);
    let has_work = !is_released || charge.git_programs.is_some() && !marked.find().is_empty();
    let Some(id) = id.filter(|_| has_work) else {
        return Ok(());
    };
    let harness = harnesses::of(home)?;
    let conversation = Conversation {
        id,
        harness: harness.identity(),
        role: Role::Root,
        cwd: charge.folder,
        abilities: Abilities::empty(),
    };
    let session = &mut Session::visit(Pack::running(home)?, conversation);
    if let Some(programs) = &mut charge.git_programs {
        // The person must be told, whatever state the repository is in.
        let _ = put_back(programs, session);
    }
    // Another runner may have taken the loop up already.
    if !is_released && !session.is_driven() {
        if control::view(session).map_or(true, |view| view.is_some_and(|it| it.is_running())) {
            let _ = control::ask(session, &Control::Stall { why: DIED.into() });
            let _ = session.incident("loop-runner-died", &format!("the loop stalled: {DIED}"));
        }
        end_remains(session, harness)?;
    }
    while let Some(programs) = &mut charge.git_programs
        && !session.is_driven()
    {
        let has_watchers = !marked.find().is_empty();
        let _ = put_back(programs, session);
        if !has_watchers {
            break;
        }
        sleep(PUT_BACK_GAP);
    }
    Ok(())
}
