//! The saved loop, and how it starts, pauses, resumes and ends.

use kit::text::shortened;
use kit::time::Millis;
use kit::types::{Abilities, Context, Instant};
use kit::{agent, journal, outbox, processes, saved, state};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::alarm::Alarm;
use crate::changes::Changes;
use crate::closeout::Closeout;
use crate::launch::{Launch, Terms};
use crate::spending::Spending;
use crate::{SETTINGS, files};

const KEY: &str = "loop";
const LAST_KEY: &str = "last loop";
const GOAL_KEY: &str = "goal";
/// Starts a prompt that is the pack's own, and no person's.
pub const OWN_PROMPT: &str = "[loop-pack] ";
/// Names both the process of the check command and the wake that reports its failure.
pub const CHECK: &str = "check";
/// The loop is saved on every event, so the whole goal is kept apart.
const GOAL_CHARACTERS: usize = 2000;
/// How long a refused request is held before the question is put again.
const HOLD: Millis = Millis::hours(1);

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// A turn is under way.
    #[default]
    Working,
    /// Idle, with something pending that will start a turn.
    Waiting,
    /// Idle after an interrupt or an incident. The loop starts no turn, but a wake still may.
    Stalled,
    /// No turn may run until a person speaks.
    Paused,
    Over,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loop {
    pub goal: String,
    /// It mirrors the harness's own goal.
    pub from_harness: bool,
    pub started: Instant,
    pub phase: Phase,
    /// Why it is stalled or paused.
    pub reason: String,
    /// The outbox stays held until the person's turn ends, so that no wake races it.
    holding: bool,
    /// Re-prompts since the last person, outside event, change of files or new reading.
    pub nudges: u32,
    /// The chain has had its incident.
    pub exhausted: bool,
    /// Check-ins since the last person or outside event.
    pub check_ins: u32,
    pub checking: bool,
    /// Watchers that have woken the agent and run on, as a server that is ready does.
    pub reported: Vec<String>,
    pub changes: Changes,
    pub closeout: Option<Closeout>,
    pub spending: Spending,
    pub terms: Terms,
    /// Where it began, the commit there, and the check that applied.
    pub folder: String,
    pub commit: Option<String>,
    pub first_check: Option<String>,
    /// The word for how it last stopped running.
    pub outcome: String,
    /// Unlike `spending`, these are never renewed.
    pub requests: u64,
    pub tokens: u64,
    /// The ends of its latest turns, oldest first.
    pub last_words: Vec<String>,
    /// The most boxes of the plan that have been ticked.
    pub ticked: usize,
    /// The reasons for which its latest claim to be done has been sent back once.
    pub doubts: Vec<String>,
    /// The prompt that is due in a new context, and how many there have been.
    pub next_step: Option<String>,
    pub steps: u32,
    /// No request goes before this, to spare a usage limit.
    pub resting_until: Instant,
}

impl Loop {
    pub fn load() -> Option<Self> {
        saved::load(KEY)
    }

    /// The running loop, or else the one that ended last.
    pub fn latest() -> Option<Self> {
        Self::load().or_else(|| saved::load(LAST_KEY))
    }

    pub fn whole_goal(&self) -> String {
        // An older build may have started another loop since.
        state::get(GOAL_KEY)
            .filter(|goal| self.has_goal(goal))
            .unwrap_or(self.goal.clone())
    }

    /// Edits the running loop, if there is one.
    pub fn update<R>(change: impl FnOnce(&mut Self) -> R) -> Option<R> {
        let before = Self::load()?;
        let mut after = before.clone();
        let result = change(&mut after);
        if after.phase == Phase::Over {
            state::remove(KEY);
            saved::save(LAST_KEY, &after);
        } else if after != before {
            saved::save(KEY, &after);
        }
        Some(result)
    }

    /// Takes the place of a running loop, whose watchers and timers go on.
    pub fn start(cx: &Context, launch: Launch) {
        let holding = Self::update(|old| {
            old.disarm();
            old.holding
        });
        let mut new = Self {
            goal: shortened(&launch.goal, GOAL_CHARACTERS),
            from_harness: launch.from_harness,
            started: cx.now,
            holding: holding.unwrap_or(false),
            closeout: launch.closeout,
            spending: Spending::since(cx.now, launch.limits),
            terms: launch.terms,
            folder: cx.folders.work.clone(),
            commit: files::output_of(
                &["git", "rev-parse", "--verify", "--quiet", "HEAD"],
                &cx.folders.work,
            ),
            first_check: SETTINGS.check.command.clone(),
            ..Self::default()
        };
        state::set(GOAL_KEY, &launch.goal);
        new.closeout.iter().for_each(Closeout::explain);
        new.changes.look(cx);
        agent::set_unattended(true);
        note(&format!("started: {}", shortened(&new.goal, 200)));
        saved::save(KEY, &new);
    }

    /// A project's settings go when the shell leaves it, or when its file changes. Its check stays.
    pub fn check_command(&self, cx: &Context) -> Option<String> {
        let usual = SETTINGS.check.command.as_ref();
        let usual = usual.filter(|_| cx.folders.work.starts_with(&self.folder));
        let asked = self.terms.check.as_ref();
        asked.or(usual).or(self.first_check.as_ref()).cloned()
    }

    pub fn has_goal(&self, goal: &str) -> bool {
        self.goal == shortened(goal, GOAL_CHARACTERS)
    }

    pub fn end(&mut self, outcome: &str, why: &str) {
        self.disarm();
        self.phase = Phase::Over;
        self.release_wakes();
        agent::set_unattended(false);
        self.conclude("ended", outcome, why);
    }

    pub fn pause(&mut self, why: &str) {
        self.pause_as("paused", why);
    }

    pub fn pause_as(&mut self, outcome: &str, why: &str) {
        self.disarm();
        (self.phase, self.holding) = (Phase::Paused, true);
        outbox::hold();
        self.conclude("paused", outcome, why);
        kit::news::inform(&format!("Loop paused: {why}. Any message resumes it."));
    }

    pub fn stall(&mut self, why: &str) {
        if matches!(self.phase, Phase::Working | Phase::Waiting) {
            self.phase = Phase::Stalled;
            self.conclude("stalled", "stalled", why);
        }
    }

    /// The person is there, so nobody is told.
    pub fn interrupt(&mut self) {
        self.enter(Phase::Stalled);
        if self.phase == Phase::Stalled {
            self.reason = "interrupted".into();
        }
    }

    /// The `outcome` of an entry has the shim run `on_end`.
    fn conclude(&mut self, verb: &str, outcome: &str, why: &str) {
        (self.outcome, self.reason) = (outcome.into(), why.into());
        let details = json!({"outcome": outcome, "goal": self.goal});
        journal::write("loop", &format!("{verb}: {why}"), &details.to_string());
    }

    /// Only a person ends a pause.
    pub fn enter(&mut self, phase: Phase) {
        if !matches!(self.phase, Phase::Paused | Phase::Over) {
            self.phase = phase;
        }
    }

    pub fn hear_person(&mut self) {
        if self.phase == Phase::Paused {
            note("resumed by a person");
        }
        (self.phase, self.next_step, self.resting_until) = (Phase::Working, None, 0);
        self.hear_news();
        self.stop_check();
    }

    pub fn hear_news(&mut self) {
        self.check_ins = 0;
        self.reset_chain();
    }

    pub fn reset_chain(&mut self) {
        (self.nudges, self.exhausted) = (0, false);
    }

    /// Returns the number of this re-prompt, or nothing if the chain is used up.
    pub fn spend_nudge(&mut self, reason: &str) -> Option<u32> {
        let limit = SETTINGS.nudges;
        if self.nudges < limit {
            self.nudges += 1;
            self.enter(Phase::Working);
            let details = json!({ "nudge": self.nudges, "reason": reason });
            let summary = format!("{} of {limit}: {reason}", self.nudges);
            journal::write("nudge", &summary, &details.to_string());
            return Some(self.nudges);
        }
        let summary = format!("{limit} re-prompts in a row changed nothing");
        self.stall(&summary);
        if !std::mem::replace(&mut self.exhausted, true) {
            let details = json!({ "goal": self.goal, "reason": reason }).to_string();
            journal::incident("loop-continuation-chain-exhausted", &summary, &details);
            agent::notify(&format!("Loop stalled: {summary}. Any message resumes it."));
        }
        None
    }

    /// A turn has ended, so what was armed for the wait before it has no further use.
    pub fn close_turn(&mut self) {
        Alarm::Waiting.cancel();
        Alarm::CheckIn.cancel();
        self.release_wakes();
    }

    /// The harness starts turns of its own, for a goal or a returning lane, even during a pause.
    pub fn refuse_request(&self, cx: &Context) -> Option<Instant> {
        if self.phase != Phase::Paused {
            return Some(self.resting_until);
        }
        if cx.abilities.contains(Abilities::ABORT) {
            agent::abort();
        }
        Some(cx.now + HOLD.0)
    }

    pub fn release_wakes(&mut self) {
        if self.holding && self.phase != Phase::Paused {
            self.holding = false;
            outbox::release();
        }
    }

    fn disarm(&mut self) {
        Alarm::ALL.into_iter().for_each(Alarm::cancel);
        self.stop_check();
    }

    fn stop_check(&mut self) {
        outbox::withdraw(CHECK);
        if std::mem::take(&mut self.checking) {
            processes::stop(CHECK);
        }
    }
}

fn note(summary: &str) {
    journal::write("loop", summary, "{}");
}
