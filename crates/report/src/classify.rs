//! Names the cause of each request in one conversation, knowing nothing of any harness.

use std::collections::VecDeque;

use jiff::Timestamp;
use prices::Tokens;

use crate::acts::Act;
use crate::calls::{self, Purpose};
use crate::cause::Cause;
use crate::fingerprint::fingerprint as hash;
use crate::replay::{Finished, Replay, Waiting};
use crate::text;
use crate::usage::Usage;

/// How far back a result searches for its call.
const RECENT_CALLS: usize = 64;

/// What a transcript says of a usage limit.
#[derive(Clone, Copy, PartialEq)]
pub enum Allowance {
    /// How much of one window is used.
    Used {
        /// The window's length, which also tells it from the other windows.
        window_minutes: u32,
        /// The share that is used, from 0 to 100.
        percent: f64,
        /// When the window resets, in seconds since the Unix epoch, if the transcript says.
        resets_s: Option<i64>,
    },
    /// A request was refused. The error may name the window.
    Spent {
        /// The length of the window that is full. `None` if the error does not name it.
        window_minutes: Option<u32>,
    },
}

/// One request, with its cause.
pub struct Request {
    pub usage: Usage,
    pub cause: Cause,
    /// The start of what a person said to cause it.
    pub title: Option<String>,
    /// How many of its tool calls were rejected for a float.
    pub float_rejections: u64,
    /// It followed a message, and not only results.
    pub opens_turn: bool,
    pub waiting: Waiting,
    /// It was made beside the conversation, and not for the model's next reply.
    pub is_aside: bool,
    pub follows_compaction: bool,
}

/// The latest reply. It stays open until the next begins, since only the results of its calls
/// show whether a continuation was empty.
struct Reply {
    cause: Cause,
    title: Option<String>,
    usage: Option<Usage>,
    /// Calls that were work, or are unanswered and may be.
    working_calls: usize,
    float_rejections: u64,
    opens_turn: bool,
    waiting: Waiting,
    follows_compaction: bool,
}

/// A recent tool call.
struct Call {
    /// A hash of the call's id.
    id: u64,
    purpose: Purpose,
    /// A hash of the tool and its arguments.
    input: u64,
    act: Act,
    is_answered: bool,
}

/// Is told the events of one transcript in order, and names the cause of each request.
#[derive(Default)]
pub struct Classifier {
    /// The strongest thing to react to since the latest reply began.
    next_cause: Option<Cause>,
    title: Option<String>,
    reply: Option<Reply>,
    /// Newest first.
    calls: VecDeque<Call>,
    replay: Replay,
    /// A person has spoken, or a call has been answered.
    has_begun: bool,
    /// The requests whose cause is final, until they are taken.
    classed: Vec<Request>,
    /// Those made beside the open reply, which come after it.
    asides: Vec<Request>,
    /// The context has been compacted since the latest request.
    was_compacted: bool,
    /// Requests that were written twice in a row.
    pub repeats: u64,
    /// Its prompts are then its root's work, and no person's.
    pub is_lane: bool,
    /// A message has come since the latest reply began.
    was_prompted: bool,
    pub(crate) allowances: Vec<(Timestamp, Allowance)>,
}

impl Classifier {
    /// `checks` are the starts of the commands that the user has declared to have no effects.
    pub(crate) fn knowing(checks: &[String]) -> Self {
        let mut classifier = Self::default();
        classifier.replay.vouched = checks.to_vec();
        classifier
    }

    /// A message to the model. It is taken for `cause` unless the pack wrote it.
    pub fn prompt(&mut self, cause: Cause, message: &str) {
        self.was_prompted = true;
        // A reply that never got its usage was cut off, or is inherited history.
        if self.reply.as_ref().is_some_and(|r| r.usage.is_none()) {
            self.reply = None;
        }
        if calls::is_pack_wake(message) {
            self.note_cause(Cause::Wake);
            return;
        }
        if calls::is_from_pack(message) {
            self.note_cause(Cause::EmptyContinuation);
            return;
        }
        if cause == Cause::Person {
            self.has_begun = true;
            self.title = Some(text::title(message)).filter(|title| !title.is_empty());
        }
        self.note_cause(cause);
    }

    /// The model said something. Needed only where that is recorded ahead of the usage.
    pub fn begin_reply(&mut self) {
        if self.reply.as_ref().is_some_and(|r| r.usage.is_none()) {
            return;
        }
        let previous = self.reply.as_ref().map(|reply| reply.cause);
        let cause = match (self.next_cause.take(), previous) {
            // Whatever form it takes, the message that opens a conversation is someone's request.
            (None | Some(Cause::EmptyContinuation), None) if !self.has_begun => Cause::Person,
            (Some(noted), _) => noted,
            // With nothing new to react to, this is a retry.
            (None, previous) => previous.unwrap_or(Cause::Work),
        };
        if matches!(cause, Cause::Person | Cause::Wake) {
            self.replay.end_wait();
        }
        self.end_reply();
        self.reply = Some(Reply {
            cause,
            title: self.title.take(),
            usage: None,
            working_calls: 0,
            float_rejections: 0,
            opens_turn: std::mem::take(&mut self.was_prompted),
            waiting: self.replay.start_request(),
            follows_compaction: false,
        });
    }

    /// Records what the transcript said of a usage limit at this time.
    pub fn allowance(&mut self, at: Timestamp, allowance: Allowance) {
        self.allowances.push((at, allowance));
    }

    /// A request failed with this message, which counts if it speaks of a usage limit.
    pub fn error(&mut self, at: Timestamp, message: &str) {
        const SIGNS: &str =
            "usage limit|usage_limit|usagelimit|hour limit|session limit|weekly limit|daily limit";
        const WINDOWS: [(&str, u32); 4] = [
            ("5-hour", 300),
            ("session limit", 300),
            ("daily", 1_440),
            ("weekly", 10_080),
        ];
        let message = message.to_lowercase();
        let was_hit = message
            .split_once("hit your ")
            .is_some_and(|(_, what)| what.contains("limit") && !what.starts_with("rate"));
        if was_hit || SIGNS.split('|').any(|sign| message.contains(sign)) {
            let named = WINDOWS.iter().find(|(word, _)| message.contains(word));
            let window_minutes = named.map(|(_, minutes)| *minutes);
            self.allowance(at, Allowance::Spent { window_minutes });
        }
    }

    /// The model answered a request. The same key twice in a row counts as one request.
    pub fn request(&mut self, usage: Usage) {
        let latest = self.reply.as_ref().and_then(|reply| reply.usage.as_ref());
        if latest.is_some_and(|latest| latest.key == usage.key) {
            // The same row again, so the reply stays open.
            self.repeats += 1;
            return;
        }
        self.begin_reply();
        self.replay.now_ms = usage.at.as_millisecond().try_into().unwrap_or(0);
        if let Some(reply) = &mut self.reply {
            reply.usage = Some(usage);
            reply.follows_compaction = std::mem::take(&mut self.was_compacted);
        }
    }

    /// A later part of the open reply has counted these tokens.
    pub fn tokens_so_far(&mut self, tokens: Tokens) {
        if let Some(usage) = self.reply.as_mut().and_then(|reply| reply.usage.as_mut()) {
            let output = usage.tokens.output.max(tokens.output);
            if tokens.input() > usage.tokens.input() {
                usage.tokens = tokens;
            }
            usage.tokens.output = output;
        }
    }

    /// A request made beside the conversation, which leaves the next reply's cause as it was.
    pub fn aside(&mut self, cause: Cause, usage: Usage) {
        self.asides.push(Request {
            usage,
            cause,
            title: None,
            float_rejections: 0,
            opens_turn: false,
            waiting: Waiting::default(),
            is_aside: true,
            follows_compaction: false,
        });
    }

    /// The context has been replaced by a summary.
    pub fn compacted(&mut self) {
        self.was_compacted = true;
    }

    /// The model called a tool. `id` ties the call to its [`Self::result`].
    pub fn call(&mut self, id: &str, tool: &str, arguments: &str) {
        let id = hash(id);
        let input = hash((tool, arguments));
        let is_open = |call: &Call| call.id == id && call.input == input && !call.is_answered;
        if self.calls.iter().any(is_open) {
            return;
        }
        let purpose = Purpose::of(tool, arguments);
        if matches!(purpose, Purpose::Work | Purpose::Arm)
            && let Some(reply) = &mut self.reply
        {
            reply.working_calls += 1;
        }
        self.calls.truncate(RECENT_CALLS - 1);
        self.calls.push_front(Call {
            id,
            purpose,
            input,
            act: Act::of(tool, arguments, purpose),
            is_answered: false,
        });
    }

    /// `rejected` means that the tool did not run, as opposed to a command that ran and failed.
    pub fn result(&mut self, id: &str, output: &str, rejected: bool) {
        let id = hash(id);
        let Some(index) = self.calls.iter().position(|call| call.id == id) else {
            self.note_cause(Cause::Work);
            return;
        };
        let call = &mut self.calls[index];
        if std::mem::replace(&mut call.is_answered, true) {
            return;
        }
        self.has_begun = true;
        let purpose = call.purpose;
        let mut cause = purpose.cause(output, rejected);
        let is_repeat = self.replay.note(&Finished {
            act: &call.act,
            input: call.input as u32,
            result: output,
            is_rejected: rejected,
            is_still_waiting: cause == Cause::Poll,
        });
        if purpose == Purpose::Work && is_repeat {
            cause = Cause::Poll;
        }
        if let Some(reply) = &mut self.reply {
            if rejected && calls::is_float_rejection(output) {
                reply.float_rejections += 1;
            }
            let was_counted_as_work = matches!(purpose, Purpose::Work | Purpose::Arm);
            if was_counted_as_work && cause != Cause::Work {
                reply.working_calls = reply.working_calls.saturating_sub(1);
            }
        }
        self.note_cause(cause);
    }

    /// Closes the latest reply. Call it at the end of the transcript.
    pub fn end_reply(&mut self) {
        if let Some(reply) = self.reply.take() {
            self.class(reply);
        }
        self.classed.append(&mut self.asides);
    }

    fn class(&mut self, reply: Reply) {
        let cause = match reply.cause {
            Cause::EmptyContinuation if reply.working_calls > 0 => Cause::Work,
            Cause::Person if self.is_lane => Cause::Work,
            cause => cause,
        };
        if let Some(usage) = reply.usage {
            self.classed.push(Request {
                usage,
                cause,
                title: reply.title,
                float_rejections: reply.float_rejections,
                opens_turn: reply.opens_turn,
                waiting: reply.waiting,
                is_aside: false,
                follows_compaction: reply.follows_compaction,
            });
        }
    }

    /// The requests whose cause has become final.
    pub fn take_classed(&mut self) -> impl Iterator<Item = Request> {
        self.classed.drain(..)
    }

    /// Notes something that the next reply reacts to. The cause that [`Cause`] lists first wins.
    fn note_cause(&mut self, cause: Cause) {
        let strongest = self.next_cause.map_or(cause, |noted| noted.min(cause));
        self.next_cause = Some(strongest);
    }
}
