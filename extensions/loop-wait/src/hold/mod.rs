//! Turns a poll into a long poll: keeps the next model request back until there is news.
//!
//! Nothing is forged. The model learns the news from its own next call.

mod polled;
mod repeats;

use gist::hash;
use kit::observer::FinishedCall;
use kit::pending::{self, Kind};
use kit::shell_observer::Run;
use kit::text::one_line;
use kit::time::{Millis, iso};
use kit::types::{Abilities, Action, Context, Instant, Message, Role};
use kit::{HOLD, journal, outbox, saved, timers};
use polled::Reading;
use repeats::{Finding, Repeats};
use serde::{Deserialize, Serialize};
use serde_json::json;
use shell::effects::Effect;

use crate::settings::SETTINGS;
use crate::{LABEL_CHARS, timer};

/// How long one look may take.
const LOOK_LIMIT: Millis = Millis::seconds(10);
/// The pack spends at most one part in this many of a hold on looks.
const LOOKING_SHARE: u64 = 4;

/// What the model keeps asking about: a job, a lane, a blocking call or a polled command.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Awaited {
    /// What messages call it.
    pub label: String,
    /// How long the model itself waits at a time.
    pub pace_ms: u64,
}

/// One request that is being kept back.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Hold {
    /// When this hold began.
    since: Instant,
    /// The label and the pace of what is [`Awaited`].
    label: String,
    pace_ms: u64,
    /// How many times it has looked and found no news.
    looks: u32,
    next_look: Instant,
}

/// The model's wait for one thing, which may span several holds.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Wait {
    /// The hold that is under way.
    hold: Option<Hold>,
    /// The job, lane or blocking call that the latest request asked about.
    asked: Option<Awaited>,
    /// How many of this wait's holds have run out. Each doubles the length of the next.
    caps: u32,
    /// When this wait's first hold began. `None` until then.
    since: Option<Instant>,
    /// The model's next pause is spared if it is no longer than this.
    served_ms: u64,
    /// No request has started since a hold ended.
    is_just_over: bool,
    /// The model has been told of the wakes that are queued now.
    has_mentioned_wake: bool,
}

/// Why a hold ends.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    /// A look gave a changed result.
    News,
    /// Something else gave the model reason to go on, such as a wake, a job's end or a compaction.
    Event,
    /// The hold has lasted as long as it may.
    Cap,
    /// The command cannot be run in the model's place, or the harness did not keep the request back.
    Failure,
    /// A person spoke or stopped it, the turn ended, or holds are off.
    Person,
    /// The conversation was opened again.
    Restart,
}

fn update<R>(change: impl FnOnce(&mut Wait) -> R) -> R {
    saved::update(HOLD, change)
}

/// Whether holds are enabled, and the harness can delay a request.
fn is_on(cx: &Context) -> bool {
    SETTINGS.hold.enabled && cx.abilities.contains(Abilities::DELAY)
}

/// A request has gone to the model, so what the last one did no longer counts.
pub fn request_started(cx: &Context) {
    update(|wait| {
        // Still there only if the harness did not keep to it.
        wait.end(cx, End::Failure);
        wait.asked = None;
        let follows_hold = wait.is_just_over;
        wait.is_just_over = false;
        if !follows_hold && !Repeats::update(|repeats| repeats.is_owed_news()) {
            wait.served_ms = 0;
        }
        if wait.has_mentioned_wake && pending::count(Kind::Wake) == 0 {
            wait.has_mentioned_wake = false;
        }
    });
    Repeats::update(Repeats::start_request);
}

/// Takes in a shell command that the model ran.
pub fn ran(cx: &Context, run: &Run) {
    if !is_on(cx) {
        return;
    }
    let reading = Reading::of(&run.command, &run.folder, &cx.folders.user);
    let polled = reading.polled(&run.folder);
    let finding = Repeats::update(|repeats| {
        repeats.ran.push(run.call_id.clone());
        repeats.note(cx, &reading, polled, run.exit_code, run.output.as_deref())
    });
    act_on(cx, finding, &run.command);
}

/// Takes in any call that [`ran`] has not. The pack cannot repeat it, so it counts as work.
pub fn tool_ended(cx: &Context, FinishedCall { call, .. }: &FinishedCall) {
    if !is_on(cx) || call.action == Action::PollingWait {
        return;
    }
    let mut reading = Reading::unknown(hash((&call.name, &call.arguments)));
    if call.from_pack || matches!(call.action, Action::Write(_) | Action::Spawn(_)) {
        reading.effect = Effect::Writes;
    }
    let finding = Repeats::update(|repeats| {
        if repeats.ran.contains(&call.id) {
            return Finding::Nothing;
        }
        repeats.note(cx, &reading, None, 0, None)
    });
    act_on(cx, finding, &call.name);
}

/// Ends the wait, or tells the model of it, as the finding calls for.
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
        Finding::Wait => {
            let was_told = update(|wait| wait.since.is_some());
            if was_told {
                return;
            }
            advise(format!(
                "`{command}` keeps giving the same result, so you are held after it until it has news, or for {} at first. Run it again to see which.",
                SETTINGS.hold.cap(0)
            ));
            announce(&command);
        }
    }
}

/// The model has asked about something that is still running, so its next request may be held.
pub fn asked(asked: Awaited) {
    update(|wait| wait.asked = Some(asked));
}

/// Begins, keeps up or ends a hold. Returns when to ask again, or `None` if the request may go.
pub fn before_request(cx: &Context) -> Option<Instant> {
    if !is_on(cx) {
        end(cx, End::Person);
        return None;
    }
    let is_held = update(|wait| {
        if wait.hold.is_none() {
            wait.begin_if_due(cx);
        }
        wait.hold.is_some()
    });
    if !is_held {
        return None;
    }
    match timers::get(HOLD).map(|timer| timer.due) {
        // That is how `loop-pack stop hold` shows.
        None => end(cx, End::Person),
        // A clock that was set back must not stretch the hold.
        Some(until) if until <= cx.now || until > cx.now + SETTINGS.hold.max.0 => end(cx, End::Cap),
        Some(until) => match update(|wait| wait.look(cx)) {
            Ok(next_look) => return Some(next_look.min(until)),
            // The counts stay, so that the model's next poll is still known for the same one.
            Err(why) => end_hold_only(cx, why),
        },
    }
    None
}

/// Ends the hold, if there is one, and with anything but a cap the wait that it is part of.
pub fn end(cx: &Context, why: End) {
    end_hold_only(cx, why);
    if why != End::Cap {
        Repeats::update(Repeats::clear);
        update(Wait::forget);
    }
}

/// Ends the hold and lets the next request go, but keeps the wait and the counts of repeats.
fn end_hold_only(cx: &Context, why: End) {
    update(|wait| {
        wait.end(cx, why);
        wait.asked = None;
    });
    Repeats::update(|repeats| repeats.has_worked = true);
}

/// A wake ends the wait. A model that was held is told how to get it.
pub fn wake_posted(cx: &Context) {
    update(|wait| {
        if wait.hold.is_some() {
            wait.mention_wake();
        }
    });
    end(cx, End::Event);
}

/// The command without its pauses, if a hold has served them.
/// A hold takes the place of the model's own pause, so news is not kept waiting behind it.
pub fn shorten(cx: &Context, command: &str) -> Option<String> {
    let served_ms = update(|wait| wait.served_ms);
    if served_ms == 0 {
        return None;
    }
    let reading = Reading::of(command, &cx.folders.work, &cx.folders.user);
    let is_watched = reading.effect <= Effect::AsksRemote
        && Repeats::update(|repeats| repeats.is_watching(reading.key));
    let is_spared = reading.pause_ms <= served_ms && (is_watched || reading.effect == Effect::Idle);
    if !is_spared {
        return None;
    }
    reading.without_pauses
}

impl Wait {
    /// What the next request is to be held for, if anything.
    fn awaited(&self) -> Option<Awaited> {
        Repeats::update(|repeats| {
            if self.asked.is_some() && !repeats.has_worked {
                return self.asked.clone();
            }
            let due = repeats.due()?;
            let polled = due.polled.as_ref()?;
            Some(Awaited {
                label: format!("`{}`", polled.label()),
                pace_ms: due.pace_ms,
            })
        })
    }

    /// Begins a hold if the model is waiting, unless it must first be told of a queued wake.
    fn begin_if_due(&mut self, cx: &Context) {
        let Some(Awaited { label, pace_ms }) = self.awaited() else {
            return;
        };
        if self.mention_wake() {
            Repeats::update(|repeats| repeats.has_worked = true);
            return;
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
    }

    /// Tells the model once that a wake is queued, and returns whether it did so now.
    /// A wake reaches the model only once its turn has ended, which one that polls may never know.
    fn mention_wake(&mut self) -> bool {
        let is_due = !self.has_mentioned_wake && pending::count(Kind::Wake) > 0;
        if is_due {
            self.has_mentioned_wake = true;
            advise("a wake is queued. End your turn to read it.".into());
        }
        is_due
    }

    /// Looks, if it is time to. Returns when to look next, or why there is no next time.
    fn look(&mut self, cx: &Context) -> Result<Instant, End> {
        let waited_ms = cx.now.saturating_sub(self.since.unwrap_or(cx.now));
        let hold = self.hold.as_mut().ok_or(End::Failure)?;
        if hold.next_look > cx.now && hold.since <= cx.now {
            return Ok(hold.next_look);
        }
        let is_first = hold.looks == 0;
        match Repeats::update(|repeats| look_at_watched(repeats, is_first, waited_ms))? {
            Some(gap_ms) => {
                hold.looks += 1;
                hold.next_look = cx.now + gap_ms;
            }
            // Only an event or the cap can end this hold.
            None => hold.next_look = cx.now + SETTINGS.hold.max.0,
        }
        Ok(hold.next_look)
    }

    /// Ends the hold, if there is one, and writes it in the journal.
    fn end(&mut self, cx: &Context, why: End) {
        let Some(hold) = self.hold.take() else {
            return;
        };
        timers::cancel(HOLD);
        let held = Millis(cx.now.saturating_sub(hold.since));
        self.is_just_over = true;
        self.served_ms = match why {
            _ if self.asked.is_some() => 0,
            End::News | End::Event => u64::MAX,
            End::Cap => held.0,
            End::Failure | End::Person | End::Restart => 0,
        };
        let ended = match why {
            End::News | End::Event => "news",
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

    /// The wait is over, so the next hold is a first one again.
    fn forget(&mut self) {
        self.caps = 0;
        self.since = None;
        self.served_ms = 0;
    }
}

/// Looks at each watched command. Returns the milliseconds until the next look, `None` if there is
/// nothing to look at, or why the hold ends.
fn look_at_watched(
    repeats: &mut Repeats,
    is_first: bool,
    waited_ms: u64,
) -> Result<Option<u64>, End> {
    let mut longest_gap_ms: Option<u64> = None;
    let mut spent_ms = 0;
    for repeat in repeats.watched() {
        match repeat.look(is_first) {
            Some(took_ms) => spent_ms += took_ms,
            None if repeat.has_news => return Err(End::News),
            None => return Err(End::Failure),
        }
        let is_remote = repeat.polled.as_ref().is_some_and(|it| it.is_remote);
        let gap_ms = usual_gap_ms(waited_ms, is_remote).max(spent_ms * LOOKING_SHARE);
        longest_gap_ms = Some(gap_ms.max(longest_gap_ms.unwrap_or(0)));
    }
    Ok(longest_gap_ms)
}

/// The time between two looks. The longer a wait has been, the less a second matters.
fn usual_gap_ms(waited_ms: u64, is_remote: bool) -> u64 {
    match is_remote {
        true => (waited_ms / 20).clamp(2_000, 30_000),
        false => (waited_ms / 60).clamp(1_000, 5_000),
    }
}

/// Tells the model, with its next request.
fn advise(text: String) {
    outbox::advise(&Message::new(
        "loop-hold",
        format!("loop-wait: {text}"),
        json!({}),
    ));
}

/// Tells the person that a hold begins.
fn announce(label: &str) {
    kit::news::inform(&format!(
        "loop-wait: holding the model's next request until there is news of {label}. An interrupt ends the hold."
    ));
}
