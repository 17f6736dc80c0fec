//! The list of a backlog's steps, and how it is kept in line with the plan's boxes.

use kit::saved;
use kit::text::{one_line, shortened};
use seams::evidence::LineEdit;
use seams::loops::{Step, StepOutcome};
use serde::{Deserialize, Serialize};

use crate::boxes;
use crate::plan::{Plan, PlanBox};

const KEY: &str = "steps";
const MOST_STEPS: usize = 500;
const TITLE_CHARS: usize = 300;
const DESCRIPTION_CHARS: usize = 4_000;
/// How many of the latest steps the next one is told of, so that its prompt does not grow with the plan.
const NOTED_STEPS: usize = 4;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub step: Step,
    pub kind: Kind,
    /// The lines under its box.
    pub description: String,
    /// It is parked, and a person has spoken since.
    pub is_due: bool,
    /// How often it has been parked, and when it last ended, as the number of steps begun by then.
    pub parkings: u32,
    pub ended: u32,
    /// The plan had its box when that was last read.
    has_box: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Box,
    /// The person has ticked its box or removed it, so it is no step.
    Settled,
    /// It has no box. It comes last, and proves the loop's check against the loop's start.
    WholeCheck,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps(pub Vec<Entry>);

impl Steps {
    pub fn load() -> Self {
        saved::load(KEY).unwrap_or_default()
    }

    pub fn save(&self) {
        saved::save(KEY, self);
    }

    /// At the start, which is the only time that `check:` and `tests:` are read.
    pub fn read(plan: &Plan) -> Result<Self, String> {
        let lines = plan.lines();
        let mut steps = Self::default();
        for found in plan.boxes.iter().filter(|it| it.is_top) {
            let mut entry = Entry::of(found, plan, &lines);
            if found.is_ticked {
                entry.kind = Kind::Settled;
            } else {
                entry.read_settings(&lines_under(found, plan, &lines))?;
            }
            steps.0.push(entry);
        }
        match steps.shown().len() {
            0 => Err("the plan has no open box that is not indented under another; add a step as `- [ ] step`".into()),
            1..=MOST_STEPS => Ok(steps),
            _ => Err(format!("the plan has over {MOST_STEPS} steps; split it between loops")),
        }
    }

    /// Takes up the boxes that are new. Returns the edits that leave only landed steps ticked, and the
    /// one that is `worked_on` if that `lands`.
    pub fn follow(&mut self, plan: &Plan, worked_on: Option<usize>, lands: bool) -> Vec<LineEdit> {
        let (mut found, new) = self.boxes_in(plan);
        let lines = plan.lines();
        for it in new {
            // If it is ticked, the agent has most likely reworded the box of its own step.
            let has_lost_box = |index: &usize| self.0[*index].has_box && found[*index].is_none();
            if it.is_ticked
                && let Some(index) = worked_on.filter(has_lost_box)
            {
                self.0[index].step.title = shortened(&it.title, TITLE_CHARS);
                found[index] = Some(it);
            } else if self.0.iter().filter(|it| it.kind == Kind::Box).count() < MOST_STEPS {
                self.0.push(Entry::of(it, plan, &lines));
                found.push(Some(it));
            }
        }
        let mut edits = Vec::new();
        for (index, (entry, its_box)) in self.0.iter_mut().zip(found).enumerate() {
            entry.has_box = its_box.is_some();
            let Some(its_box) = its_box.filter(|_| entry.kind == Kind::Box) else {
                continue;
            };
            let is_landing = lands && worked_on == Some(index);
            edits.extend(its_box.set(is_landing || entry.step.outcome == StepOutcome::Landed));
            if is_landing {
                let later = plan.boxes.iter().filter(|it| it.line > its_box.line);
                edits.extend(
                    later
                        .take_while(|it| !it.is_top)
                        .filter_map(|it| it.set(true)),
                );
            }
        }
        edits
    }

    /// Drops the steps whose boxes the person has ticked or removed, and takes their new descriptions.
    pub fn obey(&mut self, plan: &Plan) {
        let (found, new) = self.boxes_in(plan);
        let lines = plan.lines();
        for (entry, its_box) in self.0.iter_mut().zip(found) {
            if entry.kind != Kind::Box || entry.step.outcome == StepOutcome::Landed {
                continue;
            }
            match its_box {
                Some(it) if !it.is_ticked => {
                    entry.description = Entry::of(it, plan, &lines).description
                }
                None if !entry.has_box => {}
                _ => entry.kind = Kind::Settled,
            }
        }
        let ticked = new.into_iter().filter(|it| it.is_ticked);
        self.0.extend(ticked.map(|it| Entry {
            kind: Kind::Settled,
            ..Entry::of(it, plan, &lines)
        }));
    }

    /// Each entry's box, and the top-level boxes that are nobody's.
    fn boxes_in<'a>(&self, plan: &'a Plan) -> (Vec<Option<&'a PlanBox>>, Vec<&'a PlanBox>) {
        let titles: Vec<String> = self.0.iter().map(|it| it.step.title.clone()).collect();
        let mut unclaimed = plan.boxes.iter().filter(|it| it.is_top).collect();
        (boxes::take_for(&titles, &mut unclaimed), unclaimed)
    }

    /// The first step that can be taken.
    pub fn next(&self) -> Option<usize> {
        let is_ready = |it: &Entry| it.step.outcome == StepOutcome::Open || it.is_due;
        self.0
            .iter()
            .position(|it| it.kind != Kind::Settled && is_ready(it))
    }

    pub fn count(&self, outcome: StepOutcome) -> usize {
        self.shown()
            .iter()
            .filter(|it| it.outcome == outcome)
            .count()
    }

    /// Such as `8 landed, 2 parked`.
    pub fn tally(&self) -> String {
        let mut tally = format!("{} landed", self.count(StepOutcome::Landed));
        for (outcome, word) in [(StepOutcome::Parked, "parked"), (StepOutcome::Open, "open")] {
            if self.count(outcome) > 0 {
                tally += &format!(", {} {word}", self.count(outcome));
            }
        }
        tally
    }

    /// The whole check is a step only if it took work.
    pub fn shown(&self) -> Vec<Step> {
        let is_shown = |it: &&Entry| match it.kind {
            Kind::Box => true,
            Kind::Settled => false,
            Kind::WholeCheck => it.step.commit.is_some() || it.step.branch.is_some(),
        };
        self.0
            .iter()
            .filter(is_shown)
            .map(|it| it.step.clone())
            .collect()
    }

    /// A line for each of the latest steps, oldest first.
    pub fn notes(&self) -> Vec<String> {
        let mut ended: Vec<&Entry> = self.0.iter().filter(|it| it.ended > 0).collect();
        ended.sort_by_key(|it| it.ended);
        let note = |Entry { step, .. }: &&Entry| {
            let word = if step.outcome == StepOutcome::Landed {
                "landed"
            } else {
                "parked"
            };
            let why = one_line(step.why.as_deref().unwrap_or_default(), 140);
            format!("- {} ({word}): {why}", shortened(&step.title, 60))
        };
        ended[ended.len().saturating_sub(NOTED_STEPS)..]
            .iter()
            .map(note)
            .collect()
    }
}

impl Entry {
    fn of(found: &PlanBox, plan: &Plan, lines: &[&str]) -> Self {
        Self {
            step: Step {
                title: shortened(&found.title, TITLE_CHARS),
                ..Step::default()
            },
            description: shortened(
                lines_under(found, plan, lines).join("\n").trim_end(),
                DESCRIPTION_CHARS,
            ),
            has_box: true,
            ..Self::default()
        }
    }

    pub fn for_whole_check(command: String) -> Self {
        Self {
            step: Step {
                title: "Make the loop's check pass".into(),
                check: Some(command),
                ..Step::default()
            },
            kind: Kind::WholeCheck,
            ..Self::default()
        }
    }

    fn read_settings(&mut self, lines: &[&str]) -> Result<(), String> {
        let title = &self.step.title;
        if title.is_empty() {
            return Err("a box of the plan has no title; write the step after it".into());
        }
        for line in lines {
            let line = line.trim_start_matches(|c: char| c.is_whitespace() || "-*+_".contains(c));
            let Some((key, value)) = line.split_once(':') else {
                continue;
            };
            let value = value.trim_start_matches(['*', '_']).trim();
            let value = value
                .strip_prefix('`')
                .and_then(|it| it.strip_suffix('`'))
                .unwrap_or(value);
            match key.trim_end_matches(['*', '_']).to_lowercase().as_str() {
                "check" if value.is_empty() || self.step.check.is_some() => {
                    return Err(format!(
                        "the step \"{title}\" needs one `check:` line at most, with its command on that line"
                    ));
                }
                "check" => self.step.check = Some(value.into()),
                // With more words it is prose.
                "tests" if !value.contains(' ') => {
                    let tests = value.parse().map_err(|remedy| {
                        format!("the step \"{title}\" has `tests: {value}`; {remedy}")
                    });
                    self.step.tests = Some(tests?);
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Up to the next step or heading.
fn lines_under<'a>(found: &PlanBox, plan: &Plan, lines: &[&'a str]) -> Vec<&'a str> {
    let later = &plan.boxes[plan.boxes.partition_point(|it| it.line <= found.line)..];
    let end = later
        .iter()
        .find(|it| it.is_top)
        .map_or(lines.len(), |it| it.line);
    let under = lines[found.line + 1..end].iter().copied();
    under.take_while(|line| !line.starts_with('#')).collect()
}
