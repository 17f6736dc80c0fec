//! The harness's own process, which says what no event does: its program and how it was started.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use host_shim::Session;
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::notes::Json;

/// The entry, a shell and a wrapper or two can stand in between.
const GENERATIONS: usize = 6;

/// A process of the operating system, as it was when it was found.
#[derive(Serialize, Deserialize)]
pub struct Process {
    /// Its pid.
    pub id: u32,
    /// The path of its executable.
    pub program: PathBuf,
    /// Its command line, with the program first. Empty in one that was read from a note.
    #[serde(skip)]
    pub arguments: Vec<OsString>,
    /// With the id, it tells this process from any later one.
    pub started: u64,
}

const NOTE: Json<Process> = Json::new("harness process");

impl Process {
    /// This process's parent, then its parent, and so on.
    pub fn ancestors() -> impl Iterator<Item = Self> {
        let mut system = System::new();
        let mut next = Some(Pid::from_u32(std::os::unix::process::parent_id()));
        let wanted = ProcessRefreshKind::nothing()
            .with_exe(UpdateKind::Always)
            .with_cmd(UpdateKind::Always);
        let step = move || {
            let id = next?;
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
            let process = system.process(id)?;
            next = process.parent();
            Some(Self {
                id: id.as_u32(),
                started: process.start_time(),
                program: process.exe()?.into(),
                arguments: process.cmd().to_vec(),
            })
        };
        std::iter::from_fn(step).take(GENERATIONS)
    }

    /// Records which process has the conversation, or that none is known.
    pub fn note(session: &mut Session, harness: Option<&Self>) -> Result<()> {
        NOTE.write(session, harness)
    }

    /// The process that was last recorded for the conversation. It may have exited since.
    pub fn noted(session: &mut Session) -> Result<Option<Self>> {
        NOTE.read(session)
    }

    /// Whether it still runs. A zombie does not count, nor a later process with the same pid.
    pub fn is_alive(&self) -> bool {
        let mut system = System::new();
        let id = Pid::from_u32(self.id);
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[id]),
            false,
            ProcessRefreshKind::nothing(),
        );
        system.process(id).is_some_and(|found| {
            found.start_time().abs_diff(self.started) <= 2
                && found.status() != sysinfo::ProcessStatus::Zombie
        })
    }

    /// What follows each use of a long option, after a space or `=`.
    pub fn values_of(&self, option: &str) -> Vec<String> {
        let words: Vec<_> = self
            .arguments
            .iter()
            .map(|word| word.to_string_lossy())
            .collect();
        let value = |at: usize| match words[at].strip_prefix(option)? {
            "" => words.get(at + 1).map(|next| next.to_string()),
            rest => rest.strip_prefix('=').map(String::from),
        };
        (0..words.len()).filter_map(value).collect()
    }

    /// Whether one of its arguments is exactly one of `spellings`.
    pub fn has_argument(&self, spellings: &[&str]) -> bool {
        let is_given = |word: &&str| self.arguments.iter().skip(1).any(|given| given == word);
        spellings.iter().any(is_given)
    }
}
