//! Which background jobs the same text goes on to wait for or kill.
//!
//! `$!` expands to the job's number in the form `%3`, so a job can be followed through variables,
//! arrays and traps like any other text.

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
    /// The positions in `started` of the jobs that have a number.
    numbered: Vec<usize>,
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
        self.numbered.push(self.started.len());
        self.start(commands, Detachment::Ampersand(shell));
        dynamic(format!("%{}", self.numbered.len()))
    }

    /// The jobs that `targets` name. What cannot be followed, such as a pid file, may name any.
    fn named(&self, targets: &[&Word]) -> Vec<usize> {
        let mut named = Vec::new();
        for target in targets {
            let number = target.text.trim_start_matches('-').strip_prefix('%');
            match number.map(str::parse::<usize>) {
                Some(Ok(number)) => named.extend(self.numbered.get(number.wrapping_sub(1))),
                None if !is_dynamic(target) && target.text != "0" => {}
                _ => return self.numbered.clone(),
            }
        }
        named
    }

    fn named_or_all(&self, targets: &[&Word]) -> Vec<usize> {
        match targets {
            [] => self.numbered.clone(),
            _ => self.named(targets),
        }
    }

    pub fn wait(&mut self, targets: &[&Word], shell: usize) {
        for index in self.named_or_all(targets) {
            let job = &mut self.started[index];
            if job.detachment == Detachment::Ampersand(shell) && job.fate == Job::Detached {
                job.fate = Job::Awaited;
            }
        }
    }

    /// With no targets, kills every job: a kill by name or port may reach any of them.
    pub fn kill(&mut self, targets: &[&Word]) {
        for index in self.named_or_all(targets) {
            let job = &mut self.started[index];
            if job.fate == Job::Detached {
                job.fate = Job::Killed;
            }
        }
    }

    pub fn disown(&mut self, targets: &[&Word]) {
        for index in self.named_or_all(targets) {
            self.started[index].detachment = Detachment::Orphan;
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
