//! Earlier results, kept as they came. Most commands are never repeated, so a result is studied
//! only when there is a second one to compare it with.

use std::collections::HashMap;

use gist::{History, Novelty, Observation};
use polls::{Content, Histories};

use crate::rows::CUT;

#[derive(Default)]
pub struct LazyContent {
    exit_code: i32,
    output: String,
}

impl Content for LazyContent {
    fn of(exit_code: i32, output: &str) -> Self {
        Self {
            exit_code,
            output: output.into(),
        }
    }
}

impl PartialEq for LazyContent {
    fn eq(&self, other: &Self) -> bool {
        let digest = |it: &Self| <u32 as Content>::of(it.exit_code, &it.output);
        digest(self) == digest(other)
    }
}

#[derive(Default)]
pub struct LazyHistories(HashMap<u32, Seen>);

enum Seen {
    Once {
        command: String,
        exit_code: i32,
        output: String,
    },
    Often(History),
}

impl Histories for LazyHistories {
    fn add(&mut self, key: u32, observation: &Observation) -> Novelty {
        let mut history = match self.0.remove(&key) {
            Some(Seen::Often(history)) => history,
            Some(Seen::Once {
                command,
                exit_code,
                output,
            }) => {
                let first = Observation {
                    command: &command,
                    exit_code,
                    output: &output,
                    ..*observation
                };
                let mut history = History::default();
                history.add(&end_of(&first));
                history
            }
            None => {
                let once = Seen::Once {
                    command: observation.command.into(),
                    exit_code: observation.exit_code,
                    output: observation.output.into(),
                };
                self.0.insert(key, once);
                return Novelty::Change;
            }
        };
        let novelty = history.add(&end_of(observation));
        self.0.insert(key, Seen::Often(history));
        novelty
    }

    fn remove(&mut self, key: u32) {
        self.0.remove(&key);
    }
}

/// Of a long result only the end is compared, as in a hold.
fn end_of<'a>(observation: &Observation<'a>) -> Observation<'a> {
    let end = observation.output.rsplit_once(CUT);
    let end = end.map(|(_, rest)| rest.split_once('\n').map_or(rest, |(_, end)| end));
    Observation {
        output: end.unwrap_or(observation.output),
        is_cut: end.is_some(),
        ..*observation
    }
}
