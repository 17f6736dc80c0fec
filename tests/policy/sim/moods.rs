//! A model that changes at random between working well and behaving badly.

use std::time::Duration;

use fastrand::Rng;
use loop_pack_tests::model::Stall;
use loop_pack_tests::sim::{Asked, MINUTE, SECOND};
use loop_pack_tests::{Reply, call, say};
use serde_json::json;

use super::{ask, bash, exec, word, write};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mood {
    Works,
    OnlyStops,
    Polls,
    ChecksAFile,
    AsksAboutAJob,
    FailsUnseen,
    ArmsInstantWaits,
    WaitsASecond,
    Stalls,
    ProviderIsDown,
}

impl Mood {
    pub fn random(random: &mut Rng) -> Self {
        let bad = [
            Self::OnlyStops,
            Self::Polls,
            Self::ChecksAFile,
            Self::AsksAboutAJob,
            Self::FailsUnseen,
            Self::ArmsInstantWaits,
            Self::WaitsASecond,
            Self::Stalls,
            Self::ProviderIsDown,
        ];
        if random.bool() {
            Self::Works
        } else {
            bad[random.usize(..bad.len())]
        }
    }
}

pub struct MoodyModel {
    pub mood: Mood,
    pub random: Rng,
    /// The ids of its timers and watchers, some of them long gone.
    pub armed: Vec<(&'static str, String)>,
}

impl MoodyModel {
    pub fn reply(&mut self, asked: &Asked) -> Reply {
        let heads = self.random.bool();
        match self.mood {
            Mood::Works => self
                .work(asked)
                .after(Duration::from_millis(self.random.u64(..20_000))),
            Mood::OnlyStops => say("Shall I go on?"),
            Mood::Polls => bash(if heads {
                "echo pending"
            } else {
                "sleep 2; exit 1"
            }),
            Mood::ChecksAFile => bash(if heads { "cat a" } else { "sleep 5; cat b" }),
            Mood::AsksAboutAJob if asked.news.contains("running") => ask(5),
            Mood::AsksAboutAJob => exec("compile 3000", 1),
            Mood::FailsUnseen => call("wait", "{}"),
            Mood::ArmsInstantWaits if asked.index.is_multiple_of(2) => say("waiting"),
            Mood::ArmsInstantWaits if heads => timer(1, asked),
            Mood::ArmsInstantWaits => watcher(0, 0, asked),
            Mood::WaitsASecond => say(format!("WAITING: CI until {}", asked.time_in(SECOND))),
            Mood::Stalls => match self.random.u8(..3) {
                0 => Reply::empty_length_stop(),
                1 => Reply::stall(Stall::Silence),
                _ => Reply::stall(Stall::Reasoning(Duration::from_secs(300))),
            },
            Mood::ProviderIsDown => {
                Reply::http_error([401, 429, 500, 503][self.random.usize(..4)], "no", &[])
            }
        }
    }

    fn work(&mut self, asked: &Asked) -> Reply {
        let longest = [5, 60, 3000][self.random.usize(..3)];
        let seconds = self.random.u64(1..longest);
        match self.random.u8(..100) {
            0..15 => watcher(seconds, self.random.u8(..3), asked),
            15..28 => timer(seconds, asked),
            28..34 => call(
                "subagent",
                json!({"task": format!("sleep {seconds}"), "deadline_s": 900}),
            ),
            34..38 => call(
                "watch_process",
                json!({"command": format!("sleep {seconds}")}),
            ),
            38..46 if !self.armed.is_empty() => {
                let (tool, id) = self.armed.pop().expect("it is not empty");
                call(tool, json!({"id": id}))
            }
            38..54 => write(&word(asked.index)),
            54..62 => say(format!(
                "WAITING: CI until {}",
                asked.time_in(seconds * SECOND + MINUTE)
            )),
            62..64 => say("DONE: finished"),
            64..66 => say("PAUSED: a question"),
            _ => say("That is under way."),
        }
    }
}

fn timer(seconds: u64, asked: &Asked) -> Reply {
    call(
        "wake_at",
        json!({"after_s": seconds, "reason": word(asked.index)}),
    )
}

fn watcher(seconds: u64, code: u8, asked: &Asked) -> Reply {
    let command = format!("sleep {seconds}; echo {}; exit {code}", word(asked.index));
    call(
        "watch_start",
        json!({"command": command, "deadline_s": 1_000_000}),
    )
}
