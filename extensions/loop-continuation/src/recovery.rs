//! Resumes a root whose turn failed. A provider is waited for until the budget ends; a fault that
//! costs tokens each time has a cap.

use kit::observer::Failure;
use kit::pending::{self, Kind};
use kit::time::{Millis, iso};
use kit::types::{Abilities, Context, Instant, Message, Timer};
use kit::{agent, journal, machine, saved, timers};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::SETTINGS;
use crate::alarm::{Alarm, doubled};
use crate::cause::Cause;
use crate::failure::{Diagnosis, diagnose};
use crate::lifecycle::{Loop, Phase};
use crate::settings::When;

const KEY: &str = "recovery";
/// A provider's mistake must not put a loop with no time budget to sleep for ever.
const LONGEST_WAIT: Millis = Millis::hours(24);
/// A harness that would sleep longer than this before its own retry is stopped, so that the wait shows.
const LONGEST_UNSEEN_WAIT: Millis = Millis::minutes(1);
/// Between two tries under a usage limit.
const LIMITED_GAP: Millis = Millis::minutes(20);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Recovery {
    /// The latest request's failure.
    diagnosis: Option<Diagnosis>,
    /// Resumes since the last good reply.
    attempts: u32,
    /// When the resumes that have a cap were scheduled, inside the window and since any progress.
    recent: Vec<Instant>,
    /// The person has been told that the provider keeps failing.
    has_told: bool,
    /// It has given up, and said so.
    stopped: bool,
    /// When a usage limit that the harness reports as reached ends.
    limited_until: Option<Instant>,
}

fn update<R>(change: impl FnOnce(&mut Recovery) -> R) -> R {
    saved::update(KEY, change)
}

pub fn note_failure(cx: &Context, failure: Option<&Failure>) {
    let diagnosis = failure.map(|failure| diagnose(failure, cx.now, machine::time_zone));
    let retry_at = diagnosis.as_ref().and_then(|found| found.retry_at);
    if retry_at > Some(cx.now + LONGEST_UNSEEN_WAIT.0)
        && cx.abilities.contains(Abilities::ABORT)
        && SETTINGS.recovery.when != When::Never
        && Loop::load().is_some()
    {
        agent::abort();
    }
    update(|recovery| recovery.diagnosis = diagnosis);
}

/// Why a turn that the pack aborted is resumed. Nothing if it is for the latest failure's wait.
pub fn cause_of_abort() -> Option<Cause> {
    let asked_to_wait = update(|recovery| recovery.diagnosis.as_ref()?.retry_at);
    asked_to_wait.is_none().then_some(Cause::RequestCeiling)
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
                || known.is_unrecognised && !found.is_unrecognised
                || known.retry_at.is_none() && found.cause == Cause::UsageLimit
        };
        if recovery.diagnosis.as_ref().is_none_or(says_more) {
            recovery.diagnosis = Some(found);
        }
    });
}

/// A new request has begun, so the last one's failure is no longer the latest word.
pub fn retrying() {
    update(|recovery| recovery.diagnosis = None);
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

/// The agent has got somewhere, so earlier faults no longer count against it.
pub fn progressed() {
    update(|recovery| recovery.recent.clear());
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
    let diagnosis = update(|recovery| recovery.diagnosis_for(cx, cause));
    let outcome = match wanted {
        true => update(|recovery| recovery.schedule(cx, &diagnosis, active.as_deref())),
        false => Err(Stop::because(diagnosis.cause.name(), &diagnosis)),
    };
    match (active, outcome) {
        (Some(active), Ok(())) => active.enter(Phase::Waiting),
        (None, Ok(())) => {}
        (Some(active), Err(stop)) if active.is_starting && active.tokens == 0 => {
            active.refuse(&format!("the model did not answer: {}", stop.words));
        }
        (active, Err(stop)) => {
            if wanted {
                update(|recovery| recovery.give_up(&stop, &diagnosis));
            }
            if let Some(active) = active {
                active.stall(&format!("not resumed after {}", stop.words));
            }
        }
    }
}

/// Why there is no resume.
struct Stop {
    cause: &'static str,
    words: String,
}

impl Stop {
    fn because(cause: &'static str, diagnosis: &Diagnosis) -> Self {
        let words = match diagnosis.detail.as_str() {
            "" => cause.into(),
            detail => format!("{cause} ({detail})"),
        };
        Self { cause, words }
    }
}

impl Recovery {
    fn diagnosis_for(&self, cx: &Context, cause: Option<Cause>) -> Diagnosis {
        let mut diagnosis = match cause {
            Some(cause) => Diagnosis::of(cause),
            None => self.diagnosis.clone().unwrap_or_default(),
        };
        // A full window says when a limit lifts. It explains no other error, as credits may be in use.
        let limited_until = self.limited_until.filter(|until| *until > cx.now);
        if diagnosis.cause == Cause::UsageLimit {
            diagnosis.retry_at = limited_until.or(diagnosis.retry_at);
        }
        diagnosis
    }

    fn schedule(
        &mut self,
        cx: &Context,
        diagnosis: &Diagnosis,
        active: Option<&Loop>,
    ) -> Result<(), Stop> {
        let settings = &SETTINGS.recovery;
        let name = diagnosis.cause.name();
        if diagnosis.needs_a_person() {
            return Err(Stop::because(name, diagnosis));
        }
        if timers::get(Alarm::Resume.key()).is_some() {
            return Ok(());
        }
        let budget_ends = active.and_then(|active| active.spending.ends());
        if let Some((retry_at, ends)) = diagnosis.retry_at.zip(budget_ends)
            && retry_at > ends
        {
            let mut stop = Stop::because(name, diagnosis);
            stop.words += &format!(
                ", which lasts until {}, after the budget's end",
                iso(retry_at)
            );
            return Err(stop);
        }
        let is_limit = diagnosis.cause == Cause::UsageLimit;
        // Only a loop has a budget to end the trying.
        let is_capped = matches!(diagnosis.cause, Cause::Restart | Cause::RequestCeiling)
            || active.is_none() && !is_limit;
        if is_capped {
            self.recent.retain(|at| at + settings.window.0 > cx.now);
            if self.recent.len() >= settings.max_resumes {
                return Err(Stop::because("resume-cap", diagnosis));
            }
            self.recent.push(cx.now);
        } else if !is_limit {
            self.tell_if_lasting(diagnosis);
        }

        let backoff = match is_limit {
            true if diagnosis.retry_at.is_some() && self.attempts == 0 => settings.first_delay.0,
            true => LIMITED_GAP.0,
            false => doubled(settings.first_delay, self.attempts).min(settings.max_delay.0),
        };
        let asked = diagnosis.retry_at.unwrap_or(0).min(cx.now + LONGEST_WAIT.0);
        let due = asked.max(cx.now + backoff);
        let delay = Millis(due - cx.now);
        self.attempts += 1;
        self.stopped = false;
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

    /// Once for each run of failures: at the first that is not recognised, or when it has gone on long.
    fn tell_if_lasting(&mut self, diagnosis: &Diagnosis) {
        let is_lasting = self.attempts as usize >= SETTINGS.recovery.max_resumes;
        if self.has_told || !is_lasting && !diagnosis.is_unrecognised {
            return;
        }
        self.has_told = true;
        let detail = &diagnosis.detail;
        let summary = format!("requests fail, and are retried until the budget ends: {detail}");
        let details = json!({ "detail": detail }).to_string();
        journal::incident("loop-provider-failing", &summary, &details);
    }

    fn give_up(&mut self, stop: &Stop, diagnosis: &Diagnosis) {
        Alarm::Resume.cancel();
        if std::mem::replace(&mut self.stopped, true) {
            return;
        }
        let detail = &diagnosis.detail;
        let summary = format!("the agent is not resumed: {}", stop.words);
        let lanes = pending::count(Kind::Lane);
        let (class, details) = if diagnosis.cause == Cause::ContextLength && lanes > 0 {
            (
                "loop-root-context-overflow",
                json!({ "live_runs": lanes, "detail": detail }),
            )
        } else {
            (
                "loop-root-recovery-stopped",
                json!({ "cause": stop.cause, "detail": detail }),
            )
        };
        journal::incident(class, &summary, &details.to_string());
        agent::notify(&format!(
            "loop-continuation: {summary}. Fix that, then send any message."
        ));
    }
}

/// What the latest request failed with, while a resume is pending.
pub fn latest_failure() -> Option<String> {
    let timer = timers::get(Alarm::Resume.key())?;
    let details: Value = serde_json::from_str(&timer.payload).ok()?;
    let cause = details["cause"].as_str()?;
    let detail = details["detail"].as_str()?;
    Some(format!(
        "{cause} ({detail}); the next try is at {}",
        iso(timer.due)
    ))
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
