//! Waiting that costs model requests, or keeps the root from its wakes.

use rule_sdk::{Action, Command, Job, Millis, Role, Runs, ShellMode, Subject};
use serde::Deserialize;
use serde_json::json;
use shell::programs::{self, Does};
use shell::words::sleep_s;

use crate::subject::Reading;

pub const ROOT_POLL: &str = "root-poll";
pub const POLLING_WAIT: &str = "polling-wait";

/// A list of unknown length is taken to have this many items, so that a pause of a second or two
/// between them passes for pacing and a longer one for polling.
const ASSUMED_ITEMS: f64 = 10.0;
/// A longer command is not repeated in the reason.
const MAX_SHOWN_BYTES: usize = 500;

#[derive(Deserialize)]
#[serde(default)]
pub struct RootPoll {
    limit: Millis,
}

impl Default for RootPoll {
    fn default() -> Self {
        Self {
            limit: Millis::seconds(30),
        }
    }
}

impl RootPoll {
    pub fn judge(&self, subject: &Subject) -> Option<String> {
        let Action::Shell(shell) = &subject.call.action else {
            return None;
        };
        if subject.role != Role::Root || shell.mode != ShellMode::Foreground {
            return None;
        }
        let wait = total_wait_s(&subject.commands);
        if wait == 0.0 || wait * 1000.0 < self.limit.0 as f64 {
            return None;
        }
        let command = if shell.command.len() <= MAX_SHOWN_BYTES {
            shell.command.trim()
        } else {
            "<the same command>"
        };
        let mut call = json!({"command": command});
        if subject.commands.iter().any(follows_output) {
            call["wake_on"] = "<regex for the line you are waiting for>".into();
        }
        Some(format!(
            "This can wait for {} or more in the foreground. Call watch_start {call} and end your turn: \
             you are woken with the result. To wait for a time, call wake_at.",
            self.limit
        ))
    }
}

fn total_wait_s(commands: &[Command]) -> f64 {
    // Indexed by wrapper, with the whole text last. Jobs wait side by side, so only the longest counts.
    let mut in_turn = vec![0.0_f64; commands.len() + 1];
    let mut longest_job = in_turn.clone();
    for (index, command) in commands.iter().enumerate().rev() {
        let runs = match command.runs {
            Runs::AtMost(count) => count as f64,
            Runs::PerItem => ASSUMED_ITEMS,
            Runs::Unbounded => f64::MAX,
        };
        // What tmux is sent runs in a shell of its own.
        if command.job > Job::Awaited || command.program == "tmux" {
            continue;
        }
        let limit = command
            .time_limit_ms
            .map_or(f64::MAX, |ms| ms as f64 / 1000.0 * runs);
        let wait = (own_wait_s(command) * runs + in_turn[index].max(longest_job[index])).min(limit);
        let parent = command
            .parent
            .map_or(commands.len(), |parent| parent as usize);
        if command.job
            == commands
                .get(parent)
                .map_or(Job::Foreground, |parent| parent.job)
        {
            in_turn[parent] += wait;
        } else {
            longest_job[parent] = longest_job[parent].max(wait);
        }
    }
    in_turn[commands.len()].max(longest_job[commands.len()])
}

pub fn never_ends(command: &Command) -> bool {
    own_wait_s(command) == f64::MAX
}

fn own_wait_s(command: &Command) -> f64 {
    let endless = match command.program.as_str() {
        "sleep" | "gsleep" => return sleep_s(&command.argv[1..]),
        "watch" => !programs::arguments(command).operands.is_empty(),
        // One that blocks until its result, as `gh run watch` does, is the cheapest wait there is.
        _ => follows_output(command),
    };
    if endless && !programs::arguments(command).has("--help --version") {
        f64::MAX
    } else {
        0.0
    }
}

fn follows_output(command: &Command) -> bool {
    programs::does(command, Does::Follows)
}

pub fn polling_wait(reading: &Reading) -> Option<String> {
    let instead = match reading.role {
        Role::Root => {
            "End your turn: you are woken when a lane returns, and watch_start or wake_at can wait for anything else"
        }
        Role::Lane => "Use watch_process, which waits for a command in one call",
    };
    let name = &reading.call.name;
    (reading.call.action == Action::PollingWait)
        .then(|| format!("`{name}` waits by making you ask again and again. {instead}."))
}
