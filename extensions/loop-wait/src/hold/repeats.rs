//! Tells a model that is waiting from one that is working, by what it repeats and what comes back.

use gist::{History, Novelty, Observation};
use kit::types::{Context, Instant};
use kit::{saved, state};
use serde::{Deserialize, Serialize};
use shell::effects::Effect;

use super::check::{Look, Reading};

const KEY: &str = "repeats";
/// The same result this many times, the first included, is a wait.
const WAITING_AT: u32 = 3;
/// A command that this many requests have passed without is forgotten.
const WINDOW: u32 = 8;
/// The shim keeps the last 16 KiB, so output this long may have lost its start.
const MAYBE_CUT_BYTES: usize = 15 << 10;
const MOST_TRACKED: usize = 12;
const MOST_WATCHED: usize = 4;
/// After this many looks that disagreed with the model's own, the pack cannot see what it sees.
const MOST_DOUBTS: u32 = 2;

/// What the model did between two runs of a check, from least to most.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
enum Between {
    #[default]
    Nothing,
    /// Something that may have been meant to change the result, or that showed something new.
    Work,
    /// Something that it had not done lately.
    NewWork,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Repeat {
    key: u32,
    /// Requests since it last ran.
    age: u32,
    /// How many times in a row it has given the same result.
    count: u32,
    between: Between,
    /// It has once been repeated with nothing in between, as no confirmation of work is.
    is_polled: bool,
    /// It has reached `WAITING_AT`, or was on its way there beside one that did.
    is_watched: bool,
    /// The pack has seen news in it that the model has yet to see.
    pub has_news: bool,
    /// That news was there at the first look, so it may only be a difference in how the two ran.
    is_disputed: bool,
    doubts: u32,
    paused_runs: u32,
    last_run: Instant,
    /// The time between the model's last two runs of it.
    pub pace_ms: u64,
    pub look: Option<Look>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Repeats {
    /// The latest is last.
    tracked: Vec<Repeat>,
    /// The check that the latest request repeated once too often.
    due: Option<u32>,
    /// The latest request also did something whose result the model should have at once.
    pub has_worked: bool,
    /// The calls of the latest request that were reported as `ran`.
    pub ran: Vec<String>,
}

/// What one more run of a command amounts to.
#[derive(PartialEq)]
pub enum Finding {
    Nothing,
    /// The wait is over, or there never was one.
    Work,
    Wait,
    /// It pauses and runs this again and again, and no hold can take its place.
    UnheldWait,
}

impl Repeats {
    pub fn update<R>(change: impl FnOnce(&mut Self) -> R) -> R {
        saved::update(KEY, change)
    }

    pub fn start_request(&mut self) {
        self.due = None;
        self.has_worked = false;
        self.ran = Vec::new();
        self.tracked.iter_mut().for_each(|repeat| repeat.age += 1);
        self.forget(|repeat| repeat.age > WINDOW);
    }

    /// Whatever the model waited for has happened, or it has moved on.
    pub fn clear(&mut self) {
        self.due = None;
        self.has_worked = true;
        self.forget(|_| true);
    }

    /// `result` is the exit code and output, the latter missing if it is as it was.
    pub fn note(
        &mut self,
        cx: &Context,
        reading: &Reading,
        look: Option<Look>,
        result: (i32, Option<&str>),
    ) -> Finding {
        if reading.effect == Effect::Idle {
            return Finding::Nothing;
        }
        let earlier = self.tracked.extract_if(.., |r| r.key == reading.key).next();
        let is_first = earlier.is_none();
        let acts =
            reading.effect == Effect::Writes || reading.effect == Effect::Unknown && is_first;
        if acts {
            self.clear();
            state::remove(&memory_key(reading.key));
        }
        let mut repeat = earlier.unwrap_or_default();
        let is_news = match (&look, result) {
            (Some(look), (exit_code, Some(output))) => {
                saved::update(&memory_key(reading.key), |memory: &mut History| {
                    let seen = memory.add(&observation(look, exit_code, output));
                    self.has_worked |= seen == Novelty::OlderLines;
                    seen == Novelty::Change
                })
            }
            (Some(_), (_, None)) => is_first || repeat.has_news,
            (None, _) => true,
        };
        let ends_wait = is_news && repeat.is_watched;
        repeat.ran(cx, reading, look, is_news);

        let between = match (is_first, is_news) {
            (true, _) => Between::NewWork,
            (_, true) => Between::Work,
            _ => Between::Nothing,
        };
        for other in &mut self.tracked {
            if between > other.between {
                other.between = between;
            }
            // A last look at something else is no wait.
            other.count = if ends_wait { 0 } else { other.count };
        }
        self.has_worked |= is_news;
        let is_due = repeat.count >= WAITING_AT
            && repeat.is_polled
            && repeat.between < Between::NewWork
            && repeat.doubts < MOST_DOUBTS;
        repeat.between = Between::Nothing;
        let is_unheld = repeat.paused_runs == WAITING_AT && repeat.count < WAITING_AT && !ends_wait;
        self.tracked.push(repeat);
        let oldest = self.tracked[0].key;
        if self.tracked.len() > MOST_TRACKED {
            self.forget(|repeat| repeat.key == oldest);
        }
        if is_due {
            self.due = Some(reading.key);
        }
        match self.due() {
            Some(_) if is_due => Finding::Wait,
            _ if acts || ends_wait => Finding::Work,
            _ if is_unheld => Finding::UnheldWait,
            _ => Finding::Nothing,
        }
    }

    /// The check for which the next request is to be held.
    pub fn due(&self) -> Option<&Repeat> {
        let key = self
            .due
            .filter(|_| !self.has_worked && !self.is_owed_news())?;
        self.tracked.iter().find(|repeat| repeat.key == key)
    }

    /// The model is on its way to news, perhaps by way of another check.
    pub fn is_owed_news(&self) -> bool {
        self.tracked.iter().any(|repeat| repeat.has_news)
    }

    /// The checks that a hold looks at, the latest first.
    pub fn watched(&mut self) -> impl Iterator<Item = &mut Repeat> {
        let steady = self.tracked.iter_mut().rev().filter(|repeat| {
            repeat.look.is_some()
                && repeat.doubts < MOST_DOUBTS
                && (repeat.is_watched || repeat.count > 1)
        });
        steady.take(MOST_WATCHED)
    }

    pub fn is_watching(&self, key: u32) -> bool {
        let mut tracked = self.tracked.iter();
        tracked.any(|repeat| repeat.key == key && repeat.is_watched)
    }

    fn forget(&mut self, is_gone: impl Fn(&Repeat) -> bool) {
        for repeat in self.tracked.extract_if(.., |repeat| is_gone(repeat)) {
            state::remove(&memory_key(repeat.key));
        }
    }
}

impl Repeat {
    fn ran(&mut self, cx: &Context, reading: &Reading, look: Option<Look>, is_news: bool) {
        self.doubts += u32::from(self.is_disputed && !is_news);
        self.is_polled |= !is_news && self.between == Between::Nothing;
        self.count = if is_news { 1 } else { self.count + 1 };
        self.paused_runs += u32::from(reading.pause_ms > 0);
        // The time since a held check is the hold's, and says nothing of the model.
        if !self.is_watched {
            self.pace_ms = cx.now.saturating_sub(self.last_run);
        }
        self.key = reading.key;
        self.look = look;
        self.last_run = cx.now;
        self.age = 0;
        self.has_news = false;
        self.is_disputed = false;
    }

    /// Runs the check in the model's place. Returns how long that took, unless the wait is over.
    pub fn look_again(&mut self, is_first: bool) -> Option<u64> {
        let look = self.look.as_ref()?;
        // `git status` would otherwise rewrite the index.
        let command = format!("export GIT_OPTIONAL_LOCKS=0\n{}", look.command);
        self.is_watched = true;
        let Ok(seen) = kit::shell::rerun(&command, &look.folder, super::LOOK_LIMIT.0) else {
            self.doubts += u32::from(is_first);
            return None;
        };
        // Not saved: the memory is of what the model has seen.
        let mut memory: History = saved::load(&memory_key(self.key)).unwrap_or_default();
        self.has_news =
            memory.add(&observation(look, seen.exit_code, &seen.output)) == Novelty::Change;
        self.is_disputed = self.has_news && is_first;
        if self.has_news {
            return None;
        }
        self.doubts = 0;
        Some(seen.took_ms)
    }
}

fn observation<'a>(look: &'a Look, exit_code: i32, output: &'a str) -> Observation<'a> {
    Observation {
        command: &look.command,
        slides: look.slides,
        exit_code,
        output,
        is_cut: output.len() > MAYBE_CUT_BYTES,
    }
}

fn memory_key(key: u32) -> String {
    format!("seen {key}")
}
