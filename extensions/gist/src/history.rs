//! Whether a command's output says anything that its earlier outputs did not.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{hash, shape};

const REMEMBERED_SHAPES: usize = 2_000;

/// One run of a command that looks at something.
pub struct Observation<'a> {
    /// The command's text. Lines that have gone count as a change only if this is as it was last time.
    pub command: &'a str,
    /// It shows a window on something that grows, as `tail` does.
    pub slides: bool,
    /// The command's exit status. Another one than last time is a change.
    pub exit_code: i32,
    /// What the command printed.
    pub output: &'a str,
    /// The output may have lost its start.
    pub is_cut: bool,
}

/// What an observation adds to the earlier ones.
#[derive(PartialEq)]
pub enum Novelty {
    /// It says what the earlier ones said, apart from clocks, counters and the like.
    Nothing,
    /// The model has read further back. That is worth reading, but nothing has happened.
    OlderLines,
    /// Something has happened: the exit status differs, or a kind of line has come or gone.
    Change,
}

/// What the earlier observations of one thing have shown.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    command: u32,
    exit_code: Option<i32>,
    /// How many lines of each shape the latest output had. Zero for those of earlier ones.
    shapes: BTreeMap<u32, u32>,
    /// The shapes that have been seen to arrive. An old run's "done" is in a log, but not here.
    arriving: BTreeSet<u32>,
    /// The latest output's first and last lines, exactly.
    ends: Option<(u32, u32)>,
}

impl History {
    /// Adds an observation, and says what was new in it. All of the first one is.
    pub fn add(&mut self, observation: &Observation) -> Novelty {
        let is_cut = observation.is_cut;
        let lines = crate::lines(observation.output).skip(is_cut.into());
        let (exact, shapes): (Vec<_>, Vec<_>) = lines.map(|line| (hash(line), shape(line))).unzip();
        let mut counts = BTreeMap::new();
        for shape in &shapes {
            *counts.entry(*shape).or_insert(0) += 1;
        }
        let is_same_command = self.command == hash(observation.command);
        let (first, last) = self.ends.unzip();

        // `tail -n 40` after `tail -n 20` shows older lines.
        let known_from = exact.iter().position(|line| Some(*line) == first);
        let (older, recent) =
            shapes.split_at(known_from.filter(|_| observation.slides).unwrap_or(0));
        let [has_older, has_unseen] = [older, recent]
            .map(|shapes| shapes.iter().any(|shape| !self.shapes.contains_key(shape)));
        let known_to = exact.iter().rposition(|line| Some(*line) == last);
        let gained = known_to.map_or(&[][..], |at| &shapes[at + 1..]);
        let has_unusual = gained.iter().any(|shape| !self.arriving.contains(shape));
        let has_lost = match observation.slides || is_cut {
            true => !is_cut && shapes.len() < self.shapes.values().sum::<u32>() as usize,
            false => self
                .shapes
                .iter()
                .any(|(shape, had)| counts.get(shape).unwrap_or(&0) < had),
        };
        let is_news = self.exit_code != Some(observation.exit_code)
            || has_unseen
            || has_unusual
            || has_lost && is_same_command;

        if self.shapes.len() > REMEMBERED_SHAPES {
            *self = Self::default();
        }
        self.shapes.values_mut().for_each(|count| *count = 0);
        self.shapes.extend(counts);
        self.arriving.extend(gained.iter().chain(shapes.last()));
        self.ends = exact.first().copied().zip(exact.last().copied());
        self.command = hash(observation.command);
        self.exit_code = Some(observation.exit_code);
        match (is_news, has_older) {
            (true, _) => Novelty::Change,
            (_, true) => Novelty::OlderLines,
            _ => Novelty::Nothing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the last of these observations is news. `|` ends a line.
    fn is_news(observations: &[(&str, &str)]) -> bool {
        let mut memory = History::default();
        let news = observations.iter().map(|(command, output)| {
            memory.add(&Observation {
                command,
                slides: command.starts_with("tail"),
                exit_code: 0,
                is_cut: false,
                output: &output.replace('|', "\n"),
            })
        });
        news.fold(false, |_, seen| seen == Novelty::Change)
    }

    #[test]
    fn a_log_that_gains_lines_of_a_known_shape_has_no_news() {
        assert!(!is_news(&[
            ("cat", "start|step 1"),
            ("cat", "start|step 1|step 2")
        ]));
        assert!(!is_news(&[
            ("tail", "start|step 1"),
            ("tail", "step 8|step 9")
        ]));
        assert!(!is_news(&[
            ("tail -1", "step 2"),
            ("tail -3", "start|step 2|step 3")
        ]));
        assert!(!is_news(&[
            ("tail -3", "start|step 2"),
            ("tail -1", "step 2")
        ]));
    }

    #[test]
    fn a_new_kind_of_line_is_news_wherever_it_falls() {
        assert!(is_news(&[("tail", "wait"), ("tail", "wait|error|wait")]));
        assert!(is_news(&[("cat", ""), ("cat", "done")]));
    }

    #[test]
    fn a_line_that_an_earlier_run_left_is_news_when_it_comes_again() {
        assert!(is_news(&[
            ("cat", "done|step 1"),
            ("cat", "done|step 1|done")
        ]));
    }

    #[test]
    fn a_line_that_goes_is_news() {
        assert!(is_news(&[("ps", "12 make|13 make"), ("ps", "12 make")]));
        assert!(is_news(&[("tail", "step 1|step 2"), ("tail", "step 1")]));
        assert!(is_news(&[
            ("cat", "idle"),
            ("cat", "busy"),
            ("cat", "idle")
        ]));
    }
}
