//! The harness's own shell tool: what it does, and how the pack runs commands as it would.

use std::rc::Rc;

use anyhow::Result;

use super::Session;
use super::transaction::hook;
use crate::pending::Kind;
use crate::runtime::{Shells, end_of};
use crate::shell::Reach;
use crate::shell_observer::{Event, Question};

impl Session {
    /// Sets the arguments that come before each supervised command from now on, such as a sandbox
    /// and then `bash -c`. With none, it is `bash -c`, or `sh -c` where there is no bash.
    pub fn set_shell(&mut self, arguments: Vec<String>) {
        self.shells().watcher = arguments;
    }

    /// Sets the arguments that give a command the shell tool's environment and rights. Until then,
    /// nothing is run again.
    pub fn set_rerun_shell(&mut self, arguments: Vec<String>) {
        self.shells().rerun = Some(arguments);
    }

    /// Sets how a watcher's rights compare with the shell tool's. `reach` is asked only when it
    /// matters, so it may read files.
    pub fn set_watcher_reach(&mut self, reach: impl Fn() -> Reach + 'static) {
        self.shells().reach = Some(Rc::new(reach));
    }

    /// Tells the components what the harness's shell tool did. They see only the end of long output.
    pub fn observe_shell(&mut self, mut happened: Event) -> Result<()> {
        let output = match &mut happened {
            Event::Ran(run) => run.output.as_mut(),
            Event::JobStarted(job) => Some(&mut job.output),
            Event::Asked(question) => Some(&mut question.output),
            Event::JobEnded(end) => Some(&mut end.output),
            _ => None,
        };
        if let Some(output) = output {
            *output = end_of(output);
        }
        let outcome = self.transact(|event| {
            event
                .answers(0, hook!(shell_observer.call_observe(&happened)))
                .collect()
        });
        self.traced("shell", &happened, outcome)
    }

    /// The model has waited this long for its lanes with a tool of the harness's, and none has returned.
    pub fn observe_wait_for_lanes(&mut self, patience_ms: u64) -> Result<()> {
        let Some(lane) = self.pending(Kind::Lane)?.into_iter().next() else {
            return Ok(());
        };
        self.observe_shell(Event::Asked(Question {
            job: Some(lane.key),
            patience_ms,
            output: String::new(),
        }))
    }

    /// The settings for running commands, to change them.
    pub(super) fn shells(&mut self) -> &mut Shells {
        Rc::make_mut(&mut self.shells)
    }
}
