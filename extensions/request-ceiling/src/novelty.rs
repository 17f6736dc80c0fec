//! Tells a tool call that gets somewhere from one that does not, by comparing it with recent calls.

use gist::{content, hash};
use kit::observer::FinishedCall;
use kit::types::{Action, ShellMode, ToolCall};
use serde::{Deserialize, Serialize};

/// The list is saved after every call, so it is kept short.
const REMEMBERED: usize = 128;
/// Within a cycle this short a call is a repeat, and only its output can make it worth anything.
const SHORT_CYCLE: usize = 8;

/// What a call achieved, from least to most. A request is as good as its best call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Worth {
    /// A repeat, a known error, a polling wait, or no visible call at all.
    #[default]
    Nothing,
    /// A new call failed in a new way, or a repeat showed a new time and no more. Fine, up to a point.
    NewFailure,
    /// A new timer or watcher was started or stopped. Its worth shows when it ends.
    Armed,
    /// A new call succeeded with output that was seen before, or a repeat showed other numbers.
    NewCall,
    /// A new write, or output in new words.
    Progress,
}

/// What the model's recent calls were, and what they showed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// Hashes of a call and of its output, oldest first.
    calls: Vec<(u32, u32)>,
    /// Hashes of recent writes. Kept apart, so that undoing and redoing one edit stays a cycle.
    writes: Vec<u32>,
    /// Hashes of recent outputs with their numbers, and with their times too.
    figures: Vec<u32>,
    /// The calls that compactions have made the model forget.
    forgotten: Vec<u32>,
}

impl History {
    /// Says what the call achieved, and remembers it.
    pub fn appraise(&mut self, finished: &FinishedCall) -> Worth {
        let FinishedCall { call, outcome } = finished;
        let call_hash = hash((&call.name, canonical(&call.arguments)));
        if matches!(call.action, Action::Write(_)) && !outcome.failed {
            return self.appraise_write(call_hash);
        }

        let words = words_without_numbers(&outcome.text);
        let output_hash = hash(&words);
        let is_wordless = words.is_empty();
        let mut latest = self.calls.iter().rev().take(SHORT_CYCLE);
        let repeated = latest.any(|(earlier, _)| *earlier == call_hash)
            || self.calls.contains(&(call_hash, output_hash));
        let known_output = self.calls.iter().any(|(_, seen)| *seen == output_hash)
            || call.arguments.contains(outcome.text.trim());
        remember(&mut self.calls, (call_hash, output_hash));
        let new_numbers = self.note_figures(content(&outcome.text));
        let new_times = self.note_figures(hash(&outcome.text));

        if call.action == Action::PollingWait {
            if outcome.failed || known_output {
                return Worth::Nothing;
            }
            return Worth::Progress;
        }
        if repeated {
            return if call.from_pack {
                Worth::Nothing
            } else if !known_output {
                Worth::Progress
            } else if new_numbers && !outcome.failed {
                Worth::NewCall
            } else if new_times && is_wordless {
                Worth::NewFailure
            } else {
                Worth::Nothing
            };
        }
        match (outcome.failed, known_output) {
            (true, true) => Worth::Nothing,
            (true, false) => Worth::NewFailure,
            _ if arms_a_wait(call) => Worth::Armed,
            (false, true) => Worth::NewCall,
            (false, false) => Worth::Progress,
        }
    }

    /// The model has lost what it read, and may read it again, unless that is all it has done
    /// since the last time.
    pub fn compacted(&mut self) {
        let mut calls: Vec<_> = self.calls.iter().map(hash).collect();
        calls.retain(|call| !self.forgotten.contains(call));
        if calls.is_empty() {
            return;
        }
        for call in calls {
            remember(&mut self.forgotten, call);
        }
        *self = Self {
            forgotten: std::mem::take(&mut self.forgotten),
            ..Self::default()
        };
    }

    /// Remembers a hash of output with its numbers, and returns whether it is new.
    fn note_figures(&mut self, figures: u32) -> bool {
        let is_new = !self.figures.contains(&figures);
        remember(&mut self.figures, figures);
        is_new
    }

    /// A write is progress unless the same one was made lately.
    fn appraise_write(&mut self, call_hash: u32) -> Worth {
        if self.writes.contains(&call_hash) {
            return Worth::Nothing;
        }
        remember(&mut self.writes, call_hash);
        // With a file changed, everything is worth reading again.
        self.calls.clear();
        Worth::Progress
    }
}

/// Whether the call is to one of the pack's tools, which start and stop timers and watchers.
fn arms_a_wait(call: &ToolCall) -> bool {
    match &call.action {
        Action::Shell(shell) => shell.mode == ShellMode::Watched,
        _ => call.from_pack,
    }
}

/// Adds the item, and drops the oldest if the list is full.
fn remember<T>(list: &mut Vec<T>, item: T) {
    if list.len() >= REMEMBERED {
        list.remove(0);
    }
    list.push(item);
}

/// The arguments in one spelling, since key order and spacing do not make a call new.
fn canonical(arguments: &str) -> String {
    serde_json::from_str::<serde_json::Value>(arguments)
        .map_or_else(|_| arguments.into(), |value| value.to_string())
}

/// Times, counters and ids do not make output new.
fn words_without_numbers(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit()))
        .collect()
}
