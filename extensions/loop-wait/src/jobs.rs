//! The commands that the harness runs on for the model. One that can end is pending work.

use std::collections::BTreeMap;

use kit::observer::FinishedCall;
use kit::pending::{self, Kind};
use kit::shell_observer::{self, JobEnd, Question};
use kit::text::{one_line, quoted, tail};
use kit::time::Millis;
use kit::types::{Action, Context, Instant, Message, Timer, Wake};
use kit::{outbox, saved, timers};
use polls::times::{GLANCE, MEANS_TO_WAIT};
use polls::{commands, servers};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::cache::Cache;
use crate::hold::{self, Awaited, End};
use crate::settings::SETTINGS;
use crate::{JOB_TIMER, LABEL_CHARS, WAKE_KIND, blocking, timer};

const KEY: &str = "jobs";
/// At this start of the same wait, the model is told of watchers.
const ADVISED_AT: u32 = 3;
/// Metered, a loop is next reminded of a job after this many times its age.
const REMINDER_FACTOR: u64 = 3;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Jobs {
    by_id: BTreeMap<String, Job>,
    /// What the model has glanced at since it last did anything else.
    glanced: Vec<Option<String>>,
    /// The latest job that did nothing but wait, as [`commands::waits_for`] gives it, and how often in a row it has been started.
    last_wait: Option<(u32, u32)>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Job {
    label: String,
    started: Instant,
    ends_with_turn: bool,
    /// By its command, and by the last thing that it printed.
    is_server: bool,
    sounds_like_server: bool,
    /// It searches, so its output may be noise that the model would cut short.
    is_search: bool,
    /// The latest request started it.
    is_new: bool,
    /// How many times the same wait was started before it.
    restarts: u32,
    /// The model has done other work since it started this or asked about it.
    is_left_behind: bool,
    /// A person has stopped the wait for it.
    is_dismissed: bool,
    /// The agent is idle, and waits for it.
    is_awaited: bool,
    reminders: u32,
    /// Set once it has ended.
    report: Option<String>,
}

fn update<R>(change: impl FnOnce(&mut Jobs) -> R) -> R {
    saved::update(KEY, change)
}

pub fn started(cx: &Context, job: shell_observer::Job) {
    let label = one_line(&job.command, LABEL_CHARS);
    let commands = commands::within(&job.command, &cx.folders.user);
    let starts = update(|jobs| {
        let starts = commands::waits_for(&commands).map_or(1, |key| jobs.count_start(key));
        jobs.by_id.entry(job.id).or_insert_with(|| Job {
            label: label.clone(),
            is_new: true,
            restarts: starts - 1,
            is_search: commands::searches(&commands),
            started: cx.now,
            ends_with_turn: job.ends_with_turn,
            is_server: servers::is_started_by(&job.command, &cx.folders.user),
            sounds_like_server: servers::is_announced_in(&job.output),
            ..Job::default()
        });
        starts
    });
    if starts == ADVISED_AT {
        hold::suggest_watcher(cx, &label);
    }
}

pub fn any_runs() -> bool {
    update(|jobs| jobs.by_id.values().any(|job| job.report.is_none()))
}

/// A line for each that still runs, for the model.
pub fn listed() -> Vec<String> {
    update(|jobs| {
        let running = jobs.by_id.iter().filter(|(_, job)| job.report.is_none());
        running
            .map(|(id, job)| format!("- job {id}, in your own shell tool: {}", job.label))
            .collect()
    })
}

pub fn asked(question: Question) {
    let named = |label: String| Awaited {
        label,
        pace_ms: question.patience_ms,
        ..Awaited::default()
    };
    let awaited = update(|jobs| {
        let job = question.job.as_ref().and_then(|id| jobs.by_id.get_mut(id));
        if job.as_ref().is_some_and(|job| job.is_new) && question.patience_ms < MEANS_TO_WAIT.0 {
            return None;
        }
        let awaited = match (&question.job, job) {
            (None, _) => blocking::is_open().then(|| named("watch_process".into())),
            (Some(id), None) => is_lane(id).then(|| named(format!("subagent {id}"))),
            (Some(id), Some(job)) => job.asked(&question.output).then(|| Awaited {
                is_printing: !question.output.is_empty() && !job.is_search,
                is_new: job.is_new,
                restarts: job.restarts,
                ..named(format!("job {id}"))
            }),
        };
        let is_first_glance =
            question.patience_ms <= GLANCE.0 && !jobs.glanced.contains(&question.job);
        if is_first_glance {
            jobs.glanced.push(question.job.clone());
        }
        awaited.filter(|_| !is_first_glance)
    });
    if let Some(awaited) = awaited {
        hold::asked(awaited);
    }
}

pub fn ended(cx: &Context, end: &JobEnd) {
    let is_known = update(|jobs| {
        let job = jobs
            .by_id
            .get_mut(&end.id)
            .filter(|job| job.report.is_none())?;
        let code = end.exit_code.map_or("null".into(), |code| code.to_string());
        job.report = Some(format!(
            "JOB {} ({}): ended exit_code={code}\n{}",
            end.id,
            job.label,
            quoted(&tail(&end.output, SETTINGS.tail_lines))
        ));
        if job.is_awaited {
            job.wake(cx, &end.id);
            jobs.by_id.remove(&end.id);
        }
        Some(())
    });
    if is_known.is_some() {
        hold::end(cx, End::Event);
    }
}

pub fn collected(cx: &Context, id: &str) {
    timers::cancel(&timer_key(id));
    outbox::withdraw(&timer_key(id));
    if update(|jobs| jobs.by_id.remove(id)).is_some_and(|job| job.report.is_none()) {
        hold::end(cx, End::Event);
    }
}

pub fn tool_ended(FinishedCall { call, .. }: &FinishedCall) {
    if call.action == Action::PollingWait {
        return;
    }
    update(|jobs| {
        jobs.glanced.clear();
        if matches!(call.action, Action::Write(_)) {
            jobs.last_wait = None;
        }
        // The model may well have seen the result by other means, and has not asked for it.
        jobs.by_id.retain(|_, job| job.report.is_none());
        jobs.by_id
            .values_mut()
            .for_each(|job| job.is_left_behind = true);
    });
}

/// Makes what still runs pending, and has the agent woken for what ended unseen.
pub fn turn_ending(cx: &Context, last_words: &str) {
    let says_waiting = kit::text::says_waiting(last_words);
    update(|jobs| {
        jobs.by_id.retain(|id, job| {
            let is_wanted = match job.is_server || job.sounds_like_server {
                true => cx.unattended && says_waiting,
                false => cx.unattended || says_waiting || !job.ends_with_turn,
            };
            // It may be a server that nothing gave away, so a loop is nudged once before it waits.
            let is_doubtful =
                std::mem::take(&mut job.is_left_behind) && cx.unattended && !says_waiting;
            match job.report {
                _ if job.is_dismissed || !is_wanted => {}
                Some(_) => job.wake(cx, id),
                None if is_doubtful => {}
                None => job.await_end(cx, id, says_waiting),
            }
            job.report.is_none()
        });
    });
}

pub fn request_started() {
    update(|jobs| {
        for (id, job) in &mut jobs.by_id {
            if job.is_awaited {
                timers::cancel(&timer_key(id));
            }
            job.is_awaited = false;
            job.is_new = false;
        }
    });
}

/// A loop is told that its job still runs. In a chat, the wait just ends.
pub fn timer_fired(cx: &Context, timer: &Timer) {
    let id = timer.key.trim_start_matches(JOB_TIMER);
    update(|jobs| {
        let Some(job) = jobs.by_id.get_mut(id) else {
            return;
        };
        job.is_awaited = false;
        job.reminders += 1;
        if cx.unattended {
            let age = Millis(cx.now.saturating_sub(job.started));
            let text = format!(
                "JOB {id}: still running after {age}. End your turn to wait on, or go on with other work."
            );
            post(id, text, false, age.0);
        }
    });
}

pub fn dismiss_all() {
    update(|jobs| {
        for job in jobs.by_id.values_mut() {
            job.is_awaited = false;
            job.is_dismissed = true;
        }
    });
}

/// A harness takes its jobs with it when it exits.
pub fn forget_all() {
    for id in update(std::mem::take).by_id.keys() {
        timers::cancel(&timer_key(id));
    }
}

impl Jobs {
    /// Returns how many times in a row this wait has now been started.
    fn count_start(&mut self, key: u32) -> u32 {
        let starts = match self.last_wait {
            Some((last, starts)) if last == key => starts + 1,
            _ => 1,
        };
        self.last_wait = Some((key, starts));
        starts
    }
}

impl Job {
    /// Returns whether asking about it is to be held.
    fn asked(&mut self, output: &str) -> bool {
        self.is_left_behind = false;
        self.is_dismissed = false;
        if !output.is_empty() {
            self.sounds_like_server = servers::is_announced_in(output);
        }
        let will_end = !self.is_server && !self.sounds_like_server && !servers::prompts_in(output);
        will_end && self.report.is_none()
    }

    fn await_end(&mut self, cx: &Context, id: &str, says_waiting: bool) {
        let usual_max = SETTINGS.hold.usual_max();
        let mut patience = match cx.unattended {
            true if says_waiting => usual_max,
            true => SETTINGS.hold.cap(self.reminders),
            false if self.ends_with_turn => usual_max,
            false => SETTINGS.watch_deadline,
        };
        // Each reminder may miss the cache, so they grow rare.
        if cx.unattended && SETTINGS.hold.max.is_none() && Cache::metered().is_some() {
            let age_ms = cx.now.saturating_sub(self.started);
            patience = patience.max(Millis(age_ms * REMINDER_FACTOR));
        }
        timer::set(cx, &timer_key(id), cx.now + patience.0, &self.label, None);
        self.is_awaited = true;
    }

    fn wake(&self, cx: &Context, id: &str) {
        timers::cancel(&timer_key(id));
        let report = self.report.clone().unwrap_or_default();
        post(id, report, true, cx.now.saturating_sub(self.started));
    }
}

fn post(id: &str, text: String, news: bool, waited_ms: u64) {
    outbox::post(&Wake {
        key: timer_key(id),
        message: Message::new(WAKE_KIND, text, json!({ "id": timer_key(id) })),
        news,
        waited_ms,
    });
}

fn is_lane(id: &str) -> bool {
    let lanes = pending::items(Kind::Lane, u32::MAX);
    lanes.iter().any(|lane| lane.key == id)
}

fn timer_key(id: &str) -> String {
    format!("{JOB_TIMER}{id}")
}
