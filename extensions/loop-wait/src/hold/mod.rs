//! Turns a poll into a long poll: keeps the next model request back until there is news.
//!
//! Nothing is forged. The model learns the news from its own next call.

mod check;
mod repeats;

use check::Reading;
use gist::hash;
use kit::observer::FinishedCall;
use kit::pending::{self, Kind};
use kit::shell_observer::Run;
use kit::text::one_line;
use kit::time::{Millis, iso};
use kit::types::{Abilities, Action, Context, Instant, Message, Role};
use kit::{HOLD, journal, outbox, saved, timers};
use repeats::{Finding, Repeats};
use serde::{Deserialize, Serialize};
use serde_json::json;
use shell::effects::Effect;

use crate::settings::SETTINGS;
use crate::{LABEL_CHARS, timer};

const LOOK_LIMIT: Millis = Millis::seconds(10);
/// The pack spends at most this share of a hold in running checks.
const LOOKING_SHARE: u64 = 4;

/// What the model asked about, other than by a check.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub label: String,
    /// How long the model itself waits at a time.
    pub pace_ms: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Hold {
    since: Instant,
    label: String,
    pace_ms: u64,
    looks: u32,
    next_look: Instant,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Wait {
    hold: Option<Hold>,
    /// What the latest request asked about.
    asked: Option<Asked>,
    /// How many holds have run out since there was news, and when the first began.
    caps: u32,
    since: Option<Instant>,
    /// The model's next pause is spared if it is no longer than this.
    served_ms: u64,
    /// No request has started since a hold ended.
    is_just_over: bool,
    has_mentioned_wake: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    News,
    Cap,
    /// The check cannot be run in the model's place.
    Failure,
    Person,
    Restart,
}

fn update<R>(change: impl FnOnce(&mut Wait) -> R) -> R {
    saved::update(HOLD, change)
}

fn is_on(cx: &Context) -> bool {
    SETTINGS.hold.enabled && cx.abilities.contains(Abilities::DELAY)
}

pub fn request_started(cx: &Context) {
    update(|wait| {
        // Still there only if the harness did not keep to it.
        wait.end(cx, End::Failure);
        wait.asked = None;
        if !std::mem::take(&mut wait.is_just_over)
            && !Repeats::update(|repeats| repeats.is_owed_news())
        {
            wait.served_ms = 0;
        }
        wait.has_mentioned_wake = wait.has_mentioned_wake && pending::count(Kind::Wake) > 0;
    });
    Repeats::update(Repeats::start_request);
}

pub fn ran(cx: &Context, run: &Run) {
    if !is_on(cx) {
        return;
    }
    let reading = Reading::of(&run.command, &run.folder, &cx.folders.user);
    let result = (run.exit_code, run.output.as_deref());
    let finding = Repeats::update(|repeats| {
        repeats.ran.push(run.call_id.clone());
        repeats.note(cx, &reading, reading.look(&run.folder), result)
    });
    act_on(cx, finding, &run.command);
}

pub fn tool_ended(cx: &Context, FinishedCall { call, .. }: &FinishedCall) {
    if !is_on(cx) || call.action == Action::PollingWait {
        return;
    }
    let mut reading = Reading::unknown(hash((&call.name, &call.arguments)));
    if call.from_pack || matches!(call.action, Action::Write(_) | Action::Spawn(_)) {
        reading.effect = Effect::Writes;
    }
    let finding = Repeats::update(|repeats| {
        (!repeats.ran.contains(&call.id)).then(|| repeats.note(cx, &reading, None, (0, None)))
    });
    act_on(cx, finding.unwrap_or(Finding::Nothing), &call.name);
}

/// The advice comes before the hold, since some harnesses can add nothing to a request that is held.
fn act_on(cx: &Context, finding: Finding, command: &str) {
    let command = one_line(command, LABEL_CHARS);
    let tool = match cx.role {
        Role::Root => "watch_start",
        Role::Lane => "watch_process",
    };
    match finding {
        Finding::Nothing => {}
        Finding::Work => update(Wait::forget),
        Finding::UnheldWait => advise(format!(
            "each look at `{command}` costs a request. {tool} can run one command that ends when what you wait for happens."
        )),
        Finding::Wait if update(|wait| wait.since.is_some()) => {}
        Finding::Wait => {
            advise(format!(
                "`{command}` keeps giving the same result, so you are held after it until it has news, or for {} at first. Run it again to see which.",
                SETTINGS.hold.cap(0)
            ));
            announce(&command);
        }
    }
}

pub fn asked(asked: Asked) {
    update(|wait| wait.asked = Some(asked));
}

pub fn before_request(cx: &Context) -> Option<Instant> {
    if !is_on(cx) {
        end(cx, End::Person);
        return None;
    }
    let until = update(|wait| {
        if wait.hold.is_none() {
            wait.begin(cx)?;
        }
        Some(timers::get(HOLD).map(|timer| timer.due))
    })?;
    match until {
        // That is how `loop-pack stop hold` shows.
        None => end(cx, End::Person),
        // A clock that was set back must not stretch the hold.
        Some(until) if until <= cx.now || until > cx.now + SETTINGS.hold.max.0 => end(cx, End::Cap),
        Some(until) => match update(|wait| wait.look(cx)) {
            Ok(next_look) => return Some(next_look.min(until)),
            // The counts stay, so that the model's next check is still known for the same one.
            Err(why) => stand_down(cx, why),
        },
    }
    None
}

/// Ends the hold, if there is one, and with anything but a cap the wait that it is part of.
pub fn end(cx: &Context, why: End) {
    stand_down(cx, why);
    if why != End::Cap {
        Repeats::update(Repeats::clear);
        update(Wait::forget);
    }
}

fn stand_down(cx: &Context, why: End) {
    update(|wait| {
        wait.end(cx, why);
        wait.asked = None;
    });
    Repeats::update(|repeats| repeats.has_worked = true);
}

pub fn wake_posted(cx: &Context) {
    update(|wait| wait.hold.is_some() && wait.mention_wake());
    end(cx, End::News);
}

/// A hold takes the place of the model's own pause, so news is not kept waiting behind it.
pub fn shorten(cx: &Context, command: &str) -> Option<String> {
    let served_ms = update(|wait| wait.served_ms);
    if served_ms == 0 {
        return None;
    }
    let reading = Reading::of(command, &cx.folders.work, &cx.folders.user);
    let is_the_check = reading.effect <= Effect::AsksRemote
        && Repeats::update(|repeats| repeats.is_watching(reading.key));
    let is_spared =
        reading.pause_ms <= served_ms && (is_the_check || reading.effect == Effect::Idle);
    reading.at_once.filter(|_| is_spared)
}

impl Wait {
    fn begin(&mut self, cx: &Context) -> Option<()> {
        let (label, pace_ms) = Repeats::update(|repeats| match &self.asked {
            Some(asked) if !repeats.has_worked => Some((asked.label.clone(), asked.pace_ms)),
            _ => {
                let due = repeats.due()?;
                Some((format!("`{}`", due.look.as_ref()?.label()), due.pace_ms))
            }
        })?;
        if self.mention_wake() {
            Repeats::update(|repeats| repeats.has_worked = true);
            return None;
        }
        if self.asked.is_some() && self.since.is_none() {
            announce(&label);
        }
        self.since.get_or_insert(cx.now);
        let until = cx.now + SETTINGS.hold.cap(self.caps).0;
        timer::set(
            cx,
            HOLD,
            until,
            &format!("holding for news of {label}"),
            None,
        );
        self.hold = Some(Hold {
            since: cx.now,
            label,
            pace_ms,
            looks: 0,
            next_look: cx.now,
        });
        Some(())
    }

    /// A wake reaches the model only once its turn has ended, which one that polls may never know.
    fn mention_wake(&mut self) -> bool {
        let is_due = !self.has_mentioned_wake && pending::count(Kind::Wake) > 0;
        if is_due {
            self.has_mentioned_wake = true;
            advise("a wake is queued. End your turn to read it.".into());
        }
        is_due
    }

    /// Returns when to look next, or why there is no next time.
    fn look(&mut self, cx: &Context) -> Result<Instant, End> {
        let waited_ms = cx.now.saturating_sub(self.since.unwrap_or(cx.now));
        let hold = self.hold.as_mut().ok_or(End::Failure)?;
        if hold.next_look > cx.now && hold.since <= cx.now {
            return Ok(hold.next_look);
        }
        let gap_ms = Repeats::update(|repeats| {
            let mut gap_ms = None;
            let mut spent_ms = 0;
            for repeat in repeats.watched() {
                let Some(took_ms) = repeat.look_again(hold.looks == 0) else {
                    return Err(if repeat.has_news {
                        End::News
                    } else {
                        End::Failure
                    });
                };
                spent_ms += took_ms;
                let is_remote = repeat.look.as_ref().is_some_and(|look| look.is_remote);
                gap_ms = gap_ms.max(Some(
                    gap(waited_ms, is_remote).max(spent_ms * LOOKING_SHARE),
                ));
            }
            Ok(gap_ms)
        })?;
        hold.looks += u32::from(gap_ms.is_some());
        hold.next_look = cx.now + gap_ms.unwrap_or(SETTINGS.hold.max.0);
        Ok(hold.next_look)
    }

    fn end(&mut self, cx: &Context, why: End) {
        let Some(hold) = self.hold.take() else {
            return;
        };
        timers::cancel(HOLD);
        let held = Millis(cx.now.saturating_sub(hold.since));
        self.is_just_over = true;
        self.served_ms = match why {
            _ if self.asked.is_some() => 0,
            End::News => u64::MAX,
            End::Cap => held.0,
            End::Failure | End::Person | End::Restart => 0,
        };
        let ended = match why {
            End::News => "news",
            End::Cap => "its time limit",
            End::Failure => "a failure",
            End::Person => "a person",
            End::Restart => "a restart",
        };
        if why == End::Cap {
            self.caps += 1;
            let silence = Millis(cx.now.saturating_sub(self.since.unwrap_or(hold.since)));
            advise(format!(
                "by {}, {} had had no news for {silence}.",
                iso(cx.now),
                hold.label
            ));
        }
        // A real model takes about a second to ask again, however fast this one was.
        let absorbed = held.0 / hold.pace_ms.max(1000);
        let summary = format!(
            "{} for {held}, in place of {absorbed} checks; ended by {ended}",
            hold.label
        );
        let details =
            json!({ "held_ms": held.0, "absorbed": absorbed, "looks": hold.looks, "ended": ended });
        journal::write("hold", &summary, &details.to_string());
    }

    fn forget(&mut self) {
        self.caps = 0;
        self.since = None;
        self.served_ms = 0;
    }
}

/// The longer a wait has been, the less a second matters.
fn gap(waited_ms: u64, is_remote: bool) -> u64 {
    match is_remote {
        true => (waited_ms / 20).clamp(2_000, 30_000),
        false => (waited_ms / 60).clamp(1_000, 5_000),
    }
}

fn advise(text: String) {
    outbox::advise(&Message::new(
        "loop-hold",
        format!("loop-wait: {text}"),
        json!({}),
    ));
}

fn announce(label: &str) {
    kit::news::inform(&format!(
        "loop-wait: holding the model's next request until there is news of {label}. An interrupt ends the hold."
    ));
}
