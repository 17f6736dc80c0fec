//! Tells the holds' own judge of a transcript's calls, as loop-wait would have been told of them.

use std::collections::HashMap;

use polls::times::{GLANCE, MEANS_TO_WAIT};
use polls::{Effect, Finding, Reading, Repeats, commands, servers};

use crate::acts::{self, Act};
use crate::fingerprint::fingerprint;
use crate::results::{LazyContent, LazyHistories};

/// Only the difference between two folders matters, so these stand for the real ones.
const FOLDER: &str = "/work";
const HOME: &str = "/home";
/// A job whose end the transcript never shows would otherwise be kept for good.
const MOST_JOBS: usize = 64;
const MOST_READINGS: usize = 1_024;

/// What the calls before a request say of the model's wait.
#[derive(Default)]
pub struct Waiting {
    /// The wait that there was, if any, has ended.
    pub is_over: bool,
    /// Why the request would have been held.
    pub due: Option<Due>,
}

#[derive(Clone, Copy)]
pub enum Due {
    /// The model repeats a check that the pack can run for it.
    Check,
    /// It repeats one that the pack may not run, whose result has been the same since this time.
    Paced { since_ms: u64, pace_ms: u64 },
    /// It asks about a job or a lane.
    Asked(Asked),
}

#[derive(Clone, Copy, Default)]
pub struct Asked {
    pub patience_ms: u64,
    pub is_printing: bool,
    /// How many times the same wait was started before.
    pub restarts: u32,
    /// The latest request started the job.
    is_new: bool,
}

/// A call with its result.
pub struct Finished<'a> {
    pub act: &'a Act,
    /// A hash of the tool and its arguments.
    pub input: u32,
    pub result: &'a str,
    pub is_rejected: bool,
    /// Whether the result says that what it waited for goes on.
    pub is_still_waiting: bool,
}

#[derive(Default)]
pub struct Replay {
    /// The user's `hold.checks`.
    pub vouched: Vec<String>,
    /// The time of the latest request.
    pub now_ms: u64,
    repeats: Repeats<LazyHistories, LazyContent>,
    /// By the fingerprint of a command and its folder, since reading one takes longer than all the rest.
    readings: HashMap<u64, Reading>,
    /// The latest is last.
    jobs: Vec<Job>,
    /// What the model has glanced at since it last did anything else.
    glanced: Vec<String>,
    /// What the latest job that only waited was for, and how many times that was started again.
    last_wait: Option<(u32, u32)>,
    /// The key of the command that the wait is for.
    awaited: Option<u32>,
    /// The latest request's question, and how many other calls it made.
    asked: Option<Asked>,
    calls: u32,
    is_over: bool,
}

struct Job {
    id: String,
    is_server: bool,
    sounds_like_server: bool,
    is_search: bool,
    restarts: u32,
}

impl Replay {
    /// A request begins. Returns what the calls since the last one amount to.
    pub fn start_request(&mut self) -> Waiting {
        let has_nothing_to_act_on =
            |asked: &Asked| !self.repeats.has_worked || asked.is_new && self.calls <= 1;
        let asked = self.asked.filter(has_nothing_to_act_on).map(Due::Asked);
        let repeated = self.repeats.due().map(|repeat| {
            self.awaited = Some(repeat.key);
            match repeat.polled {
                Some(_) => Due::Check,
                None => Due::Paced {
                    since_ms: repeat.unchanged_since,
                    pace_ms: repeat.pace_ms,
                },
            }
        });
        self.repeats.start_request();
        self.asked = None;
        self.calls = 0;
        Waiting {
            is_over: std::mem::take(&mut self.is_over),
            due: asked.or(repeated),
        }
    }

    /// A person has spoken, or what the model waited for has happened.
    pub fn end_wait(&mut self) {
        self.repeats.clear();
        self.asked = None;
        self.is_over = true;
    }

    /// Takes in a call. Returns whether it was a repeat with no news.
    pub fn note(&mut self, call: &Finished) -> bool {
        let unknown = Reading::unknown(call.input);
        let (exit_code, output) = acts::unframed(call.result);
        let (reading, folder, output) = match call.act {
            _ if call.is_rejected && !matches!(call.act, Act::Read) => (unknown, FOLDER, None),
            Act::Ask { job, .. } if !call.is_still_waiting => {
                self.jobs.retain(|known| known.id != *job);
                self.end_wait();
                return false;
            }
            Act::Ask { job, patience_ms } => {
                self.ask(job, *patience_ms, &output, false);
                return false;
            }
            Act::Run {
                command, folder, ..
            } => {
                let folder = folder.as_deref().unwrap_or(FOLDER);
                (self.read(command, folder), folder, Some(&*output))
            }
            Act::Read => {
                let reading = Reading {
                    effect: Effect::Reads,
                    without_pauses: Some(String::new()),
                    ..unknown
                };
                (reading, FOLDER, Some(&*output))
            }
            Act::Write => {
                self.last_wait = None;
                (
                    Reading {
                        effect: Effect::Writes,
                        ..unknown
                    },
                    FOLDER,
                    None,
                )
            }
            Act::Other => (unknown, FOLDER, None),
        };
        self.calls += 1;
        self.glanced.clear();
        let job = acts::started_job(call.result);
        let polled = reading.polled(folder).filter(|_| job.is_none());
        let may_change = reading.may_change(|| !self.jobs.is_empty());
        let finding =
            self.repeats
                .note(self.now_ms, &reading, polled, exit_code, output, may_change);
        let is_unchanged = self.repeats.is_unchanged(reading.key);
        let has_news = !is_unchanged && self.awaited.take_if(|key| *key == reading.key).is_some();
        self.is_over |= finding == Finding::Work || has_news;
        if let (
            Some(id),
            Act::Run {
                command,
                patience_ms,
                ..
            },
        ) = (job, call.act)
        {
            self.start_job(id, command);
            self.ask(id, *patience_ms, output.unwrap_or_default(), true);
            return false;
        }
        is_unchanged
    }

    fn read(&mut self, command: &str, folder: &str) -> Reading {
        if self.readings.len() == MOST_READINGS {
            self.readings.clear();
        }
        let known = self.readings.entry(fingerprint((command, folder)));
        known
            .or_insert_with(|| Reading::of(command, folder, HOME, &self.vouched))
            .clone()
    }

    fn start_job(&mut self, id: &str, command: &str) {
        let commands = commands::within(command, HOME);
        let mut restarts = 0;
        if let Some(key) = commands::waits_for(&commands) {
            let same = self.last_wait.filter(|(last, _)| *last == key);
            restarts = same.map_or(0, |(_, earlier)| earlier + 1);
            self.last_wait = Some((key, restarts));
        }
        if self.jobs.len() == MOST_JOBS {
            self.jobs.remove(0);
        }
        self.jobs.push(Job {
            id: id.into(),
            is_server: servers::is_started_by(command, HOME),
            sounds_like_server: false,
            is_search: commands::searches(&commands),
            restarts,
        });
    }

    /// An id that is no job's is taken for a lane's.
    fn ask(&mut self, id: &str, patience_ms: u64, output: &str, is_new: bool) {
        let mut asked = Asked {
            patience_ms,
            is_new,
            ..Asked::default()
        };
        if let Some(job) = self.jobs.iter_mut().rfind(|job| job.id == id) {
            if !output.is_empty() {
                job.sounds_like_server = servers::is_announced_in(output);
            }
            if job.is_server || job.sounds_like_server || servers::prompts_in(output) {
                return;
            }
            asked.is_printing = !output.is_empty() && !job.is_search;
            asked.restarts = job.restarts;
        }
        if is_new && patience_ms < MEANS_TO_WAIT.0 {
            return;
        }
        if patience_ms <= GLANCE.0 && !self.glanced.iter().any(|earlier| earlier == id) {
            self.glanced.push(id.into());
            return;
        }
        self.asked = Some(asked);
    }
}
