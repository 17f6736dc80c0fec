//! Turns a poll into a long poll: keeps the next model request back until there is news.
//!
//! Nothing is forged. The model learns the news from its own next call.

mod length;
mod repeats;

use gist::hash;
use kit::observer::FinishedCall;
use kit::pending::{self, Kind};
use kit::shell_observer::Run;
use kit::text::one_line;
use kit::time::{Millis, iso};
use kit::types::{Abilities, Action, Context, Instant, Message, Role};
use kit::{HOLD, PACE, journal, outbox, saved, timers};
use polls::{Effect, Finding, Reading};
use repeats::{Repeats, Saved};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::settings::SETTINGS;
use crate::{LABEL_CHARS, compaction, timer};

/// How long one look may take.
const LOOK_LIMIT: Millis = Millis::seconds(10);
/// The pack spends at most one part in this many of a hold on looks.
const LOOKING_SHARE: u64 = 4;

/// What the model keeps asking about: a job, a lane, a blocking call or a polled command.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Awaited {
    /// What messages call it.
    pub label: String,
    /// How long the model itself waits at a time.
    pub pace_ms: u64,
    /// It is a job that printed something while the model waited.
    pub is_printing: bool,
    /// How many times the model has lately started the same wait anew.
    pub restarts: u32,
    /// It is a job that the latest request started.
    pub is_new: bool,
    /// Set if the pack may not look at it: when it first gave its latest result.
    pub paced_since: Option<Instant>,
}

impl Awaited {
    /// How often the model would ask in this time. A real one takes a second, however fast this one was.
    fn checks_in(&self, span_ms: u64) -> u64 {
        span_ms / self.pace_ms.max(1000)
    }
}

/// One request that is being kept back.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Hold {
    /// When this hold began.
    since: Instant,
    /// The longest that it may last.
    length_ms: u64,
    #[serde(flatten)]
    awaited: Awaited,
    /// How many times it has looked and found no news.
    looks: u32,
    next_look: Instant,
}

impl Hold {
    fn timer(&self) -> &'static str {
        match self.awaited.paced_since {
            Some(_) => PACE,
            None => HOLD,
        }
    }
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
    /// How many times the model has itself waited for as long as a hold would last.
    own_waits: u32,
    /// How many calls the latest request made, other than to ask about something.
    calls: u32,
    /// The model has been told that a watcher would be cheaper.
    has_suggested_watcher: bool,
    /// The person has been told how to have a paced command held.
    has_suggested_check: bool,
    /// When a person last sent a message.
    heard_person: Instant,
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
        wait.calls = 0;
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
pub fn ran(cx: &Context, run: &Run, has_a_job: bool) {
    if !is_on(cx) {
        return;
    }
    let reading = repeats::read(cx, &run.command, &run.folder);
    let polled = reading.polled(&run.folder);
    let may_change = reading.may_change(|| has_a_job || has_other_work());
    let finding = Repeats::update(|repeats| {
        repeats.ran.push(run.call_id.clone());
        let output = run.output.as_deref();
        repeats.note(cx.now, &reading, polled, run.exit_code, output, may_change)
    });
    act_on(cx, finding, &run.command, &reading);
}

fn has_other_work() -> bool {
    pending::count(Kind::Process) + pending::count(Kind::Lane) > 0
}

/// Takes in any call that [`ran`] has not. The pack cannot repeat it, and only a command's results are compared.
pub fn tool_ended(cx: &Context, FinishedCall { call, outcome }: &FinishedCall) {
    if !is_on(cx) || call.action == Action::PollingWait {
        return;
    }
    update(|wait| wait.calls += 1);
    if Repeats::update(|repeats| repeats.ran.contains(&call.id)) {
        return;
    }
    let unknown = Reading::unknown(hash((&call.name, &call.arguments)));
    let (reading, name, output) = match &call.action {
        Action::Shell(shell) if !call.from_pack && !outcome.failed => {
            let folder = shell.folder.as_ref().unwrap_or(&cx.folders.work);
            let reading = repeats::read(cx, &shell.command, folder);
            (reading, &shell.command, Some(outcome.text.as_str()))
        }
        action if call.from_pack || matches!(action, Action::Write(_) | Action::Spawn(_)) => {
            let effect = Effect::Writes;
            (Reading { effect, ..unknown }, &call.name, None)
        }
        _ => (unknown, &call.name, None),
    };
    let finding = Repeats::update(|repeats| repeats.note(cx.now, &reading, None, 0, output, true));
    act_on(cx, finding, name, &reading);
}

/// Ends the wait, or tells the model of it, as the finding calls for.
/// The advice comes before the hold, since some harnesses can add nothing to a request that is held.
fn act_on(cx: &Context, finding: Finding, command: &str, reading: &Reading) {
    let command = one_line(command, LABEL_CHARS);
    match finding {
        Finding::Nothing => {}
        Finding::Work => update(Wait::forget),
        Finding::UnheldWait => suggest_watcher(cx, &command),
        Finding::PacedWait => {
            let delay_ms = Repeats::update(|repeats| {
                let due = repeats.due()?;
                polls::times::paced_ms(cx.now, due.unchanged_since, due.pace_ms)
            });
            if delay_ms.is_none() {
                return;
            }
            suggest_watcher(cx, &command);
            if let Some(start) = &reading.unknown_start {
                suggest_check(&command, start);
            }
        }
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

/// Tells the model, once in a wait, of a cheaper way to wait for this command.
pub fn suggest_watcher(cx: &Context, command: &str) {
    if update(|wait| std::mem::replace(&mut wait.has_suggested_watcher, true)) {
        return;
    }
    let tool = match cx.role {
        Role::Root => "watch_start",
        Role::Lane => "watch_process",
    };
    advise(format!(
        "each look at `{command}` costs a request. {tool} can run one command that ends when what you wait for happens, such as the program's own `wait`."
    ));
}

/// Tells the person, once in a wait, of the setting that would have this command held.
fn suggest_check(command: &str, start: &str) {
    if update(|wait| std::mem::replace(&mut wait.has_suggested_check, true)) {
        return;
    }
    let text = format!(
        "the model polls `{command}`, which can only be paced. If that has no effects, have it held: put checks = [{}] under [loop-wait.hold] in config.toml",
        json!(start)
    );
    journal::write(PACE, &text, "{}");
    kit::news::inform(&format!("loop-wait: {text}"));
}

/// A person has sent a message, which ends any wait.
pub fn hear_person(cx: &Context) {
    end(cx, End::Person);
    update(|wait| wait.heard_person = cx.now);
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
    let hold = update(|wait| {
        if wait.hold.is_none() {
            wait.begin_if_due(cx);
        }
        wait.hold.clone()
    })?;
    match timers::get(hold.timer()).map(|timer| timer.due) {
        // That is how `loop-pack stop hold` shows.
        None => end(cx, End::Person),
        // A clock that was set back must not stretch the hold.
        Some(until) if until <= cx.now || until > cx.now + hold.length_ms => end(cx, End::Cap),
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
    let reading = repeats::read(cx, command, &cx.folders.work);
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
            // The call that starts a job counts as work, but if it was the only one it has no result to act on.
            let is_only_call = |asked: &Awaited| asked.is_new && self.calls <= 1;
            if let Some(asked) = &self.asked
                && (!repeats.has_worked || is_only_call(asked))
            {
                return Some(asked.clone());
            }
            let due = repeats.due()?;
            Some(Awaited {
                label: match &due.polled {
                    Some(polled) => format!("`{}`", polled.label(LABEL_CHARS)),
                    None => "a command that the model polls".into(),
                },
                pace_ms: due.pace_ms,
                paced_since: due.polled.is_none().then_some(due.unchanged_since),
                ..Awaited::default()
            })
        })
    }

    /// Begins a hold if the model is waiting, unless it must first be told of a queued wake.
    fn begin_if_due(&mut self, cx: &Context) {
        let Some(awaited) = self.awaited() else {
            return;
        };
        let length_ms = match self.mention_wake() {
            true => None,
            false => self.next_length_ms(cx, &awaited),
        };
        let Some(length_ms) = length_ms else {
            // The question is put again before the same request.
            self.asked = None;
            Repeats::update(|repeats| repeats.has_worked = true);
            return;
        };
        if self.asked.is_some() && self.since.is_none() {
            announce(&awaited.label);
        }
        self.since
            .get_or_insert(awaited.paced_since.unwrap_or(cx.now));
        let reason = match awaited.paced_since {
            Some(_) => format!("pacing {}", awaited.label),
            None => format!("holding for news of {}", awaited.label),
        };
        let hold = Hold {
            since: cx.now,
            length_ms,
            awaited,
            looks: 0,
            next_look: cx.now,
        };
        timer::set(cx, hold.timer(), cx.now + length_ms, &reason, None);
        self.hold = Some(hold);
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
        if hold.awaited.paced_since.is_some() {
            return Ok(hold.since + hold.length_ms);
        }
        let is_first = hold.looks == 0;
        match Repeats::update(|repeats| look_at_watched(repeats, is_first, waited_ms))? {
            Some(gap_ms) => {
                hold.looks += 1;
                hold.next_look = cx.now + gap_ms;
            }
            // Only an event or the cap can end this hold.
            None => hold.next_look = hold.since + hold.length_ms,
        }
        Ok(hold.next_look)
    }

    /// Ends the hold, if there is one, and writes it in the journal.
    fn end(&mut self, cx: &Context, why: End) {
        let Some(hold) = self.hold.take() else {
            return;
        };
        timers::cancel(hold.timer());
        let held = Millis(cx.now.saturating_sub(hold.since));
        if why == End::Cap {
            self.caps += 1;
            if self.is_worth_compacting(cx, &hold.awaited) {
                compaction::cut_turn();
            }
        }
        if hold.awaited.paced_since.is_some() {
            let summary = format!("kept a request back for {held}");
            return journal::write(PACE, &summary, &json!({ "held_ms": held.0 }).to_string());
        }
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
            let silence = Millis(cx.now.saturating_sub(self.since.unwrap_or(hold.since)));
            advise(format!(
                "by {}, {} had had no news for {silence}.",
                iso(cx.now),
                hold.awaited.label
            ));
        }
        let absorbed = hold.awaited.checks_in(held.0);
        let summary = format!(
            "{} for {held}, in place of {absorbed} checks; ended by {ended}",
            hold.awaited.label
        );
        let details =
            json!({ "held_ms": held.0, "absorbed": absorbed, "looks": hold.looks, "ended": ended });
        journal::write("hold", &summary, &details.to_string());
    }

    /// The wait is over, so the next hold is a first one again.
    fn forget(&mut self) {
        self.caps = 0;
        self.own_waits = 0;
        self.has_suggested_watcher = false;
        self.has_suggested_check = false;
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
        match repeats::look(repeat, is_first) {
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
    let typing = match kit::context::levers().sees_messages {
        true => "",
        false => " A message that you type waits until then.",
    };
    kit::news::inform(&format!(
        "loop-wait: holding the model's next request until there is news of {label}. An interrupt ends the hold.{typing}"
    ));
}
