//! Resumes a root whose turn failed, with backoff and a cap.

use kit::observer::Failure;
use kit::pending::{self, Kind};
use kit::time::{Millis, iso};
use kit::types::{Context, Instant, Message, Timer};
use kit::{agent, journal, machine, saved, timers};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::SETTINGS;
use crate::alarm::{Alarm, doubled};
use crate::failure::{Cause, Diagnosis, diagnose};
use crate::lifecycle::{Loop, Phase};
use crate::settings::When;

const KEY: &str = "recovery";
/// Credit rarely comes back by itself.
const QUOTA_RESUMES: u32 = 2;
/// Between two tries under a usage limit.
const LIMITED_GAP: Millis = Millis::minutes(20);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Recovery {
    /// The latest request's failure.
    diagnosis: Option<Diagnosis>,
    /// Resumes since the last good reply.
    attempts: u32,
    /// When the resumes inside the window were scheduled.
    recent: Vec<Instant>,
    quota_resumes: u32,
    /// It has given up, and said so.
    stopped: bool,
    /// When a usage limit that the harness reports as reached ends.
    limited_until: Option<Instant>,
}

fn update<R>(change: impl FnOnce(&mut Recovery) -> R) -> R {
    saved::update(KEY, change)
}

pub fn note_failure(cx: &Context, failure: Option<&Failure>) {
    update(|recovery| {
        recovery.diagnosis = failure.map(|failure| diagnose(failure, cx.now, machine::time_zone));
    });
}

/// For a harness that shows no requests, and gives the error as the turn's last message.
pub fn note_failure_text(cx: &Context, text: &str) {
    let failure = Failure {
        message: text.into(),
        http_status: None,
        retry_after: None,
    };
    update(|recovery| {
        let found = diagnose(&failure, cx.now, machine::time_zone);
        // The harness's own field for the cause comes only with the turn's end.
        let says_more = |known: &Diagnosis| {
            known.cause == Cause::ProviderError && found.cause != known.cause
                || known.retry_at.is_none() && found.is_limit
        };
        if recovery.diagnosis.as_ref().is_none_or(says_more) {
            recovery.diagnosis = Some(found);
        }
    });
}

pub fn note_limit(until: Instant) {
    update(|recovery| recovery.limited_until = Some(until));
}

pub fn succeeded() {
    restart_from(|old| Recovery {
        recent: old.recent.clone(),
        ..Recovery::default()
    });
}

/// A person has taken over.
pub fn forget() {
    restart_from(|_| Recovery::default());
}

fn restart_from(fresh: impl FnOnce(&Recovery) -> Recovery) {
    update(|recovery| {
        if recovery.attempts > 0 {
            Alarm::Resume.cancel();
        }
        *recovery = fresh(recovery);
    });
}

/// Arms the resume, or gives up. Without a `cause`, the latest failure is the cause.
pub fn schedule(cx: &Context, active: Option<&mut Loop>, cause: Option<Cause>) {
    let wanted = match (&active, SETTINGS.recovery.when) {
        (Some(active), _) if active.phase == Phase::Paused => return,
        (Some(_), when) => when != When::Never,
        (None, when) => when == When::Always,
    };
    let outcome = update(|recovery| {
        let diagnosis = match cause {
            Some(cause) => Diagnosis {
                cause,
                ..Diagnosis::default()
            },
            None => recovery.diagnosis.clone().unwrap_or_default(),
        };
        match wanted {
            true => recovery.schedule(cx, &diagnosis),
            false => Err(diagnosis.cause.name()),
        }
    });
    match (active, outcome) {
        (Some(active), Ok(())) => active.enter(Phase::Waiting),
        (Some(active), Err(cause)) => active.stall(&format!("not resumed after {cause}")),
        (None, _) => {}
    }
}

impl Recovery {
    /// Fails with the reason for giving up.
    fn schedule(&mut self, cx: &Context, diagnosis: &Diagnosis) -> Result<(), &'static str> {
        let settings = &SETTINGS.recovery;
        let cause = diagnosis.cause;
        let limited_until = self.limited_until.filter(|until| *until > cx.now);
        let is_limit = diagnosis.is_limit || limited_until.is_some();
        let retry_at = limited_until.or(diagnosis.retry_at);
        if cause.needs_a_person() {
            return Err(self.give_up(cause.name(), diagnosis));
        }
        if timers::get(Alarm::Resume.key()).is_some() {
            return Ok(());
        }
        self.recent.retain(|at| at + settings.window.0 > cx.now);
        if !is_limit && self.recent.len() >= settings.max_resumes {
            return Err(self.give_up("resume-cap", diagnosis));
        }
        if cause == Cause::Quota && retry_at.is_none() && !is_limit {
            if self.quota_resumes >= QUOTA_RESUMES {
                return Err(self.give_up(cause.name(), diagnosis));
            }
            self.quota_resumes += 1;
        }

        let backoff = match is_limit {
            true if retry_at.is_some() && self.attempts == 0 => settings.first_delay.0,
            true => LIMITED_GAP.0,
            false => doubled(settings.first_delay, self.attempts).min(settings.max_delay.0),
        };
        let due = (cx.now + backoff).max(retry_at.unwrap_or(0));
        let delay = Millis(due - cx.now);
        self.attempts += 1;
        self.stopped = false;
        self.recent.extend((!is_limit).then_some(cx.now));
        let name = if is_limit {
            "usage-limit"
        } else {
            cause.name()
        };
        let details = json!({
            "attempt": self.attempts,
            "cause": name,
            "detail": diagnosis.detail,
            "delayMs": delay.0,
            "at": iso(due),
        })
        .to_string();
        let summary = format!("resuming in {delay} after {name}");
        journal::write("recovery", &summary, &details);
        kit::news::inform(&format!("loop-continuation: {summary}."));
        Alarm::Resume.set(due, &format!("resume after {name}"), details);
        Ok(())
    }

    fn give_up(&mut self, why: &'static str, diagnosis: &Diagnosis) -> &'static str {
        Alarm::Resume.cancel();
        if std::mem::replace(&mut self.stopped, true) {
            return why;
        }
        let detail = &diagnosis.detail;
        let summary = format!("the agent is not resumed: {why} ({detail})");
        let lanes = pending::count(Kind::Lane);
        let (class, details) = if diagnosis.cause == Cause::ContextLength && lanes > 0 {
            (
                "loop-root-context-overflow",
                json!({ "live_runs": lanes, "detail": detail }),
            )
        } else {
            (
                "loop-root-recovery-stopped",
                json!({ "cause": why, "detail": detail }),
            )
        };
        journal::incident(class, &summary, &details.to_string());
        agent::notify(&format!(
            "loop-continuation: {summary}. Fix that, then send any message."
        ));
        why
    }
}

pub fn resume(timer: &Timer) {
    update(|recovery| recovery.diagnosis = None);
    let details: Value = serde_json::from_str(&timer.payload).unwrap_or_default();
    let text = format!(
        "loop-continuation: your last turn was cut short ({}). Carry on from where you were. \
         Before you repeat a step, check whether it has already taken effect.",
        details["cause"].as_str().unwrap_or_default()
    );
    let waited_ms = details["delayMs"].as_u64().unwrap_or(0);
    Alarm::Resume.wake(Message::new("loop-root-recovery", text, details), waited_ms);
}
