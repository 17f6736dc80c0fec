//! Which background jobs the same text goes on to wait for or kill.
//!
//! `$!` expands to the job's number in the form `%3`, so a job can be followed through variables,
//! arrays and traps like any other text.

use std::collections::BTreeSet;
use std::ops::Range;

use rule_sdk::{Command, Job, Word};

use crate::words::{dynamic, is_dynamic};

/// How commands leave the foreground.
#[derive(Clone, Copy, PartialEq)]
pub enum Detachment {
    /// With `&`, in the shell of this number.
    Ampersand(usize),
    /// As `nohup` does: harmless inside a job that is waited for or killed.
    Hangup,
    /// Out of the shell's reach, as after `disown`.
    Orphan,
    /// Into a terminal multiplexer's session.
    Session,
}

struct Started {
    commands: Range<usize>,
    detachment: Detachment,
    fate: Job,
}

#[derive(Default)]
pub struct Jobs {
    started: Vec<Started>,
    /// For each job that has a number, the positions in `started` that the number stands for.
    numbered: Vec<Range<usize>>,
    /// The positions of those that nothing has waited for or killed yet.
    running: BTreeSet<usize>,
}

impl Jobs {
    pub fn start(&mut self, commands: Range<usize>, detachment: Detachment) {
        self.started.push(Started {
            commands,
            detachment,
            fate: Job::Detached,
        });
    }

    /// Returns the value of `$!`.
    pub fn start_in_shell(&mut self, commands: Range<usize>, shell: usize) -> Word {
        let position = self.started.len();
        self.numbered.push(position..position + 1);
        self.running.insert(position);
        self.start(commands, Detachment::Ampersand(shell));
        dynamic(format!("%{}", self.numbered.len()))
    }

    pub fn count(&self) -> usize {
        self.numbered.len()
    }

    /// The jobs after the first `count` are alternatives, so a number of one stands for them all.
    pub fn tie(&mut self, count: usize) {
        if let Some(first) = self.numbered.get(count) {
            let all = first.start..self.started.len();
            self.numbered[count..].fill(all);
        }
    }

    /// The running jobs that `targets` name, or all if there are no targets. What cannot be
    /// followed, such as a pid file, may name any.
    fn named(&self, targets: &[&Word]) -> Vec<usize> {
        let all = || self.running.iter().copied().collect();
        let mut named = Vec::new();
        for target in targets {
            let number = target.text.trim_start_matches('-').strip_prefix('%');
            match number.map(str::parse::<usize>) {
                Some(Ok(number)) => named.extend(self.numbered.get(number.wrapping_sub(1))),
                None if !is_dynamic(target) && target.text != "0" => {}
                _ => return all(),
            }
        }
        if targets.is_empty() {
            return all();
        }
        named.dedup();
        let running = |range: &Range<usize>| self.running.range(range.clone()).copied();
        named.into_iter().flat_map(running).collect()
    }

    fn end(&mut self, position: usize, fate: Job) {
        self.running.remove(&position);
        self.started[position].fate = fate;
    }

    pub fn wait(&mut self, targets: &[&Word], shell: usize) {
        for position in self.named(targets) {
            if self.started[position].detachment == Detachment::Ampersand(shell) {
                self.end(position, Job::Awaited);
            }
        }
    }

    /// Waiting by watching a process id, which any shell can do.
    pub fn outlast(&mut self, targets: &[&Word]) {
        for position in self.named(targets) {
            self.end(position, Job::Awaited);
        }
    }

    /// With no targets, kills every job: a kill by name or port may reach any of them.
    pub fn kill(&mut self, targets: &[&Word]) {
        for position in self.named(targets) {
            self.end(position, Job::Killed);
        }
    }

    pub fn leave_running(&mut self) {
        self.running.clear();
    }

    pub fn disown(&mut self, targets: &[&Word]) {
        for position in self.named(targets) {
            self.started[position].detachment = Detachment::Orphan;
        }
    }

    pub fn end_sessions(&mut self) {
        for job in &mut self.started {
            if job.detachment == Detachment::Session {
                job.fate = Job::Killed;
            }
        }
    }

    pub fn settle(&self, commands: &mut [Command]) {
        // A job is recorded after the jobs inside it, so this goes from the outside in.
        for job in self.started.iter().rev() {
            for command in &mut commands[job.commands.clone()] {
                if job.detachment != Detachment::Hangup || command.job == Job::Foreground {
                    command.job = command.job.max(job.fate);
                }
            }
        }
    }
}
