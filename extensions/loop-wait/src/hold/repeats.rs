//! Keeps what the model has repeated in the component's state, and runs the looks.

use gist::{History, Novelty, Observation};
use kit::types::Context;
use kit::{saved, state};
use polls::{Histories, Reading, Repeat};

use crate::settings::SETTINGS;

const KEY: &str = "repeats";

pub type Repeats = polls::Repeats<SavedHistories>;

/// Lets [`Repeats`] be edited where it is saved.
pub trait Saved {
    fn update<R>(change: impl FnOnce(&mut Self) -> R) -> R;
}

impl Saved for Repeats {
    fn update<R>(change: impl FnOnce(&mut Self) -> R) -> R {
        saved::update(KEY, change)
    }
}

/// Each history is a value of its own, so that only the one in use is loaded.
#[derive(Clone, Default, PartialEq)]
pub struct SavedHistories;

impl Histories for SavedHistories {
    fn add(&mut self, key: u32, observation: &Observation) -> Novelty {
        saved::update(&history_key(key), |history: &mut History| {
            history.add(observation)
        })
    }

    fn remove(&mut self, key: u32) {
        state::remove(&history_key(key));
    }
}

/// Reads shell text that runs in `folder`, knowing the user's own checks.
pub fn read(cx: &Context, command: &str, folder: &str) -> Reading {
    Reading::of(command, folder, &cx.folders.user, &SETTINGS.hold.checks)
}

/// Runs the command in the model's place, and returns how many milliseconds that took.
/// `None` if it has news or could not be run. `is_first` marks the hold's first look.
pub fn look(repeat: &mut Repeat, is_first: bool) -> Option<u64> {
    let polled = repeat.polled.as_ref()?;
    // `git status` would otherwise rewrite the index.
    let command = format!("export GIT_OPTIONAL_LOCKS=0\n{}", polled.command);
    let Ok(seen) = kit::shell::rerun(&command, &polled.folder, super::LOOK_LIMIT.0) else {
        repeat.note_failed_look(is_first);
        return None;
    };
    // Not saved again: the history is of what the model has seen.
    let history = saved::load(&history_key(repeat.key)).unwrap_or_default();
    repeat.note_look(is_first, history, seen.exit_code, &seen.output);
    (!repeat.has_news).then_some(seen.took_ms)
}

fn history_key(key: u32) -> String {
    format!("seen {key}")
}
