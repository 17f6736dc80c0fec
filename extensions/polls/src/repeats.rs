//! Tells a model that is waiting from one that is working, by what it repeats and what comes back.

use gist::{History, Novelty, Observation};
use kit::types::Instant;
use serde::{Deserialize, Serialize};
use shell::effects::Effect;

use crate::reading::{PolledCommand, Reading};

/// The same result this many times, the first included, is a wait.
const WAITING_AT: u32 = 3;
/// A command that has run this often with no edit in between is being watched, whatever it prints.
const WATCHING_AT: u32 = 5;
/// A command that this many requests have passed without is forgotten.
const WINDOW: u32 = 8;
/// The shim keeps the last 16 KiB, so output this long may have lost its start.
const MAYBE_CUT_BYTES: usize = 15 << 10;
/// How many commands are remembered. The one that ran longest ago gives way.
const MOST_TRACKED: usize = 12;
/// How many commands one hold looks at.
const MOST_WATCHED: usize = 4;
/// After this many looks that disagreed with the model's own, the pack cannot see what it sees.
const MOST_MISMATCHES: u32 = 2;

/// Where the [`History`] of each command's output is kept, under its [`Reading::key`].
pub trait Histories: Default {
    /// Adds to a history, which begins with this if there is none.
    fn add(&mut self, key: u32, observation: &Observation) -> Novelty;

    /// Forgets a history.
    fn remove(&mut self, key: u32);
}

/// Stands for the result of a command that the pack cannot run. Two are equal if they differ only in
/// clocks, durations and spinners.
pub trait Content: PartialEq + Default {
    /// For one result.
    fn of(exit_code: i32, output: &str) -> Self;
}

/// A hash, which is small enough to save.
impl Content for u32 {
    fn of(exit_code: i32, output: &str) -> Self {
        gist::hash((exit_code, gist::content(output)))
    }
}

/// What the model did between two runs of a command, from least to most.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
enum Between {
    /// At most it paused, or repeated other commands with the same results.
    #[default]
    Nothing,
    /// Something that may have been meant to change the result, or that showed something new.
    Work,
    /// Something that it had not done lately.
    NewWork,
}

/// One command or other call that the model has made lately, and how its runs went.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, bound(deserialize = "C: Default + Deserialize<'de>"))]
pub struct Repeat<C = u32> {
    /// Its [`Reading::key`].
    pub key: u32,
    /// Requests since it last ran.
    age: u32,
    /// How many times in a row it has given the same result.
    count: u32,
    /// The most that the model has done since it last ran this.
    between: Between,
    /// It once gave the same result with nothing in between, so it does not just confirm work.
    is_polled: bool,
    /// A hold has looked at it, for its own sake or beside another command.
    is_watched: bool,
    /// The pack has seen news in it that the model has yet to see.
    pub has_news: bool,
    /// That news was there at the first look, so it may only be a difference in how the two ran.
    is_disputed: bool,
    /// First looks that failed, or saw news that the model did not. A look with no news clears it.
    #[serde(rename = "doubts")]
    mismatches: u32,
    /// How many of its runs had a `sleep` in them.
    paused_runs: u32,
    /// How many times it has run since the model last did something that may have had effects.
    runs: u32,
    /// Its latest result, if the pack cannot run it.
    content: Option<C>,
    /// When it first gave its latest result.
    pub unchanged_since: Instant,
    /// When the model last ran it. Looks do not count.
    last_run: Instant,
    /// The time between the model's last two runs of it.
    pub pace_ms: u64,
    /// What to run for a look. `None` if the pack cannot run it.
    #[serde(rename = "look")]
    pub polled: Option<PolledCommand>,
}

/// The calls that the model has made lately, and what its latest request did.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    default,
    bound(deserialize = "H: Default, C: Default + Deserialize<'de>")
)]
pub struct Repeats<H, C = u32> {
    #[serde(skip)]
    histories: H,
    /// The latest is last.
    tracked: Vec<Repeat<C>>,
    /// The key of the command that the latest request repeated once too often.
    due: Option<u32>,
    /// The latest request also did something whose result the model should have at once.
    pub has_worked: bool,
    /// The calls of the latest request that were reported as `ran`.
    pub ran: Vec<String>,
}

/// What one more run of a command amounts to.
#[derive(PartialEq)]
pub enum Finding {
    /// It shows neither work nor a wait.
    Nothing,
    /// The wait is over, or there never was one.
    Work,
    /// The model polls, and its next request is to be held.
    Wait,
    /// The same, but the pack may not run the command, so the request is only paced.
    PacedWait,
    /// It runs this again and again, with results that differ, so no hold can take its place.
    UnheldWait,
}

impl<H: Histories, C: Content> Repeats<H, C> {
    /// Forgets what the last request did, and the commands that have not run for a while.
    pub fn start_request(&mut self) {
        self.due = None;
        self.has_worked = false;
        self.ran = Vec::new();
        for repeat in &mut self.tracked {
            repeat.age += 1;
        }
        self.forget(|repeat| repeat.age > WINDOW);
    }

    /// Whatever the model waited for has happened, or it has moved on.
    pub fn clear(&mut self) {
        self.due = None;
        self.has_worked = true;
        self.forget(|_| true);
    }

    /// Starts every count again. An unknown command stays known, or two that alternate would each be new for ever.
    fn restart_counts(&mut self) {
        self.due = None;
        self.has_worked = true;
        self.forget(|repeat| repeat.polled.is_some());
        for repeat in &mut self.tracked {
            *repeat = Repeat {
                key: repeat.key,
                age: repeat.age,
                ..Repeat::default()
            };
        }
    }

    /// Takes in one call of the model's. `polled` is `None` if the pack cannot run it, and `output` if
    /// it is the same as last time, or is not to be compared. `may_change` is false if nothing runs
    /// that could change the result.
    pub fn note(
        &mut self,
        now: Instant,
        reading: &Reading,
        polled: Option<PolledCommand>,
        exit_code: i32,
        output: Option<&str>,
        may_change: bool,
    ) -> Finding {
        if reading.effect == Effect::Idle {
            return Finding::Nothing;
        }
        let earlier = self.tracked.extract_if(.., |r| r.key == reading.key).next();
        let is_first = earlier.is_none();
        let may_have_acted =
            reading.effect == Effect::Writes || (reading.effect == Effect::Unknown && is_first);
        let mut repeat = earlier.unwrap_or_default();
        if may_have_acted {
            self.restart_counts();
            self.histories.remove(reading.key);
            repeat = Repeat::default();
        }
        let has_changed = match (&polled, output) {
            (Some(polled), Some(output)) => {
                let novelty = self
                    .histories
                    .add(reading.key, &observation(polled, exit_code, output));
                if novelty == Novelty::OlderLines {
                    self.has_worked = true;
                }
                novelty == Novelty::Change
            }
            (Some(_), None) => is_first || repeat.has_news,
            // It may have effects, so even a count that has changed may show work.
            (None, Some(output)) => {
                let content = Some(C::of(exit_code, output));
                std::mem::replace(&mut repeat.content, content) != repeat.content
            }
            (None, None) => true,
        };
        let ends_wait = has_changed && repeat.is_watched;
        repeat.note_run(now, reading, polled, has_changed);

        let between = if is_first {
            Between::NewWork
        } else if has_changed || repeat.polled.is_none() {
            Between::Work
        } else {
            Between::Nothing
        };
        for other in &mut self.tracked {
            if between > other.between {
                other.between = between;
            }
            // A last run of something else is no wait.
            if ends_wait {
                other.count = 0;
            }
        }
        if has_changed {
            self.has_worked = true;
        }
        let is_due = repeat.count >= WAITING_AT
            && may_change
            && repeat.is_polled
            && repeat.between < Between::NewWork
            && repeat.mismatches < MOST_MISMATCHES;
        repeat.between = Between::Nothing;
        let is_unheld = (repeat.paused_runs == WAITING_AT || repeat.runs == WATCHING_AT)
            && output.is_some()
            && repeat.count < WAITING_AT
            && !ends_wait;
        let wait = match repeat.polled {
            Some(_) => Finding::Wait,
            None => Finding::PacedWait,
        };
        self.tracked.push(repeat);
        if self.tracked.len() > MOST_TRACKED {
            let oldest = self.tracked[0].key;
            self.forget(|repeat| repeat.key == oldest);
        }
        if is_due {
            self.due = Some(reading.key);
        }
        if is_due && self.due().is_some() {
            wait
        } else if may_have_acted || ends_wait {
            Finding::Work
        } else if is_unheld {
            Finding::UnheldWait
        } else {
            Finding::Nothing
        }
    }

    /// The command for which the next request is to be held.
    pub fn due(&self) -> Option<&Repeat<C>> {
        if self.has_worked || self.is_owed_news() {
            return None;
        }
        let key = self.due?;
        self.tracked.iter().find(|repeat| repeat.key == key)
    }

    /// The model is on its way to news, perhaps by way of another command.
    pub fn is_owed_news(&self) -> bool {
        self.tracked.iter().any(|repeat| repeat.has_news)
    }

    /// The commands that a hold looks at, the latest first.
    pub fn watched(&mut self) -> impl Iterator<Item = &mut Repeat<C>> {
        let steady = self.tracked.iter_mut().rev().filter(|repeat| {
            repeat.polled.is_some()
                && repeat.mismatches < MOST_MISMATCHES
                && (repeat.is_watched || repeat.count > 1)
        });
        steady.take(MOST_WATCHED)
    }

    /// Whether the latest run of the command with this key gave the same result as the one before.
    pub fn is_unchanged(&self, key: u32) -> bool {
        let mut tracked = self.tracked.iter();
        tracked.any(|repeat| repeat.key == key && repeat.count > 1)
    }

    /// Whether a hold has looked at the command with this key.
    pub fn is_watching(&self, key: u32) -> bool {
        let mut tracked = self.tracked.iter();
        tracked.any(|repeat| repeat.key == key && repeat.is_watched)
    }

    /// Drops these commands, with the history of their output.
    fn forget(&mut self, is_gone: impl Fn(&Repeat<C>) -> bool) {
        for repeat in self.tracked.extract_if(.., |repeat| is_gone(repeat)) {
            self.histories.remove(repeat.key);
        }
    }
}

impl<C> Repeat<C> {
    /// Counts a run by the model. `has_changed` compares its result with the model's earlier ones.
    fn note_run(
        &mut self,
        now: Instant,
        reading: &Reading,
        polled: Option<PolledCommand>,
        has_changed: bool,
    ) {
        if has_changed {
            self.count = 1;
            self.unchanged_since = now;
        } else {
            self.count += 1;
            if self.is_disputed {
                self.mismatches += 1;
            }
            if self.between == Between::Nothing {
                self.is_polled = true;
            }
        }
        self.runs += 1;
        if reading.pause_ms > 0 {
            self.paused_runs += 1;
        }
        // The time since a held command is the hold's, and says nothing of the model.
        if !self.is_watched && self.count <= WAITING_AT {
            self.pace_ms = now.saturating_sub(self.last_run);
        }
        self.key = reading.key;
        self.polled = polled;
        self.last_run = now;
        self.age = 0;
        self.has_news = false;
        self.is_disputed = false;
    }

    /// Notes a look that could not be run. `is_first` marks a hold's first.
    pub fn note_failed_look(&mut self, is_first: bool) {
        self.is_watched = true;
        if is_first {
            self.mismatches += 1;
        }
    }

    /// Compares what a look saw with the `history` of what the model has seen, and sets `has_news`.
    pub fn note_look(
        &mut self,
        is_first: bool,
        mut history: History,
        exit_code: i32,
        output: &str,
    ) {
        let Some(polled) = &self.polled else {
            return;
        };
        self.is_watched = true;
        self.has_news = history.add(&observation(polled, exit_code, output)) == Novelty::Change;
        self.is_disputed = self.has_news && is_first;
        if !self.has_news {
            self.mismatches = 0;
        }
    }
}

fn observation<'a>(polled: &'a PolledCommand, exit_code: i32, output: &'a str) -> Observation<'a> {
    Observation {
        command: &polled.command,
        slides: polled.slides,
        exit_code,
        output,
        is_cut: output.len() > MAYBE_CUT_BYTES,
    }
}
