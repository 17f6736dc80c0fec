//! Names the cause of each request in one conversation, knowing nothing of any harness.

use std::collections::VecDeque;

use gist::{History, Novelty};
use jiff::Timestamp;

use crate::calls::{self, Purpose};
use crate::cause::Cause;
use crate::checks::Check;
use crate::fingerprint::fingerprint as hash;
use crate::text;

/// How far back a result looks for its call, and a call for an earlier copy of itself.
const RECENT_CALLS: usize = 64;

/// One request as the transcript records it.
pub struct Usage {
    /// Equal in every copy of the record. Keys that sort by time keep the ledger fast.
    pub key: String,
    /// The time that the transcript gives the request.
    pub at: Timestamp,
    /// Cached tokens included.
    pub input_tokens: u64,
    /// The part of `input_tokens` that was read from the provider's cache.
    pub cached_input_tokens: u64,
    /// The tokens that the model wrote in its reply.
    pub output_tokens: u64,
    /// The cost in US dollars. `None` if the transcript records none.
    pub cost_usd: Option<f64>,
}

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

pub struct Request {
    pub usage: Usage,
    pub cause: Cause,
    /// The start of what a person said to cause it.
    pub title: Option<String>,
    /// How many of its tool calls were rejected for a float.
    pub float_rejections: u64,
    /// It followed a message, and not only results.
    pub opens_turn: bool,
    /// All that it followed were checks with no news, by the rule that holds use.
    pub is_repeat: bool,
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
    is_repeat: bool,
}

struct Call {
    id: u64,
    purpose: Purpose,
    input: u64,
    check: Option<Check>,
    answer: Option<Answer>,
}

struct Answer {
    output: String,
    /// `Classifier::novelties` once this answer was in.
    novelties: u64,
    /// Of its check's results so far, once that has been repeated.
    memory: Option<History>,
}

/// Is told the events of one transcript in order, and names the cause of each request.
#[derive(Default)]
pub struct Classifier {
    /// The strongest thing to react to since the latest reply began.
    heard: Option<Cause>,
    title: Option<String>,
    reply: Option<Reply>,
    calls: VecDeque<Call>,
    /// Counts prompts from a person, and results of work that had not been seen before.
    novelties: u64,
    classed: Vec<Request>,
    /// Requests that were written twice in a row.
    pub repeats: u64,
    /// Its prompts are then its root's work, and no person's.
    pub is_lane: bool,
    was_prompted: bool,
    /// Whether every result since the latest reply began was a repeat, if there was any.
    all_repeat: Option<bool>,
    pub(crate) allowances: Vec<(Timestamp, Allowance)>,
}

impl Classifier {
    /// A message to the model. It is taken for `cause` unless the pack wrote it.
    pub fn prompt(&mut self, cause: Cause, message: &str) {
        self.was_prompted = true;
        self.all_repeat = Some(false);
        // A reply that never got its usage was cut off, or is inherited history.
        if self.reply.as_ref().is_some_and(|r| r.usage.is_none()) {
            self.reply = None;
        }
        if calls::is_pack_wake(message) {
            return self.hear(Cause::Wake);
        }
        if calls::is_from_pack(message) {
            return self.hear(Cause::EmptyContinuation);
        }
        if cause == Cause::Person {
            self.novelties += 1;
            self.title = Some(text::title(message)).filter(|title| !title.is_empty());
        }
        self.hear(cause);
    }

    /// The model said something. Needed only where that is recorded ahead of the usage.
    pub fn begin_reply(&mut self) {
        if self.reply.as_ref().is_some_and(|r| r.usage.is_none()) {
            return;
        }
        let previous = self.reply.as_ref().map(|reply| reply.cause);
        let cause = match (self.heard.take(), previous) {
            // Whatever form it takes, the message that opens a conversation is someone's request.
            (None | Some(Cause::EmptyContinuation), None) if self.novelties == 0 => Cause::Person,
            (Some(heard), _) => heard,
            // With nothing new to react to, this is a retry.
            (None, previous) => previous.unwrap_or(Cause::Work),
        };
        self.end_reply();
        self.reply = Some(Reply {
            cause,
            title: self.title.take(),
            usage: None,
            working_calls: 0,
            float_rejections: 0,
            opens_turn: std::mem::take(&mut self.was_prompted),
            is_repeat: self.all_repeat.take() == Some(true),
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
            self.allowance(
                at,
                Allowance::Spent {
                    window_minutes: named.map(|(_, minutes)| *minutes),
                },
            );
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
        if let Some(reply) = &mut self.reply {
            reply.usage = Some(usage);
        }
    }

    /// A later part of the open reply has counted this much output.
    pub fn output_so_far(&mut self, tokens: u64) {
        if let Some(usage) = self.reply.as_mut().and_then(|reply| reply.usage.as_mut()) {
            usage.output_tokens = usage.output_tokens.max(tokens);
        }
    }

    /// A request made beside the conversation, which leaves what the model has heard as it was.
    pub fn upkeep(&mut self, usage: Usage) {
        self.classed.push(Request {
            usage,
            cause: Cause::Upkeep,
            title: None,
            float_rejections: 0,
            opens_turn: false,
            is_repeat: false,
        });
    }

    /// The model called a tool. `id` ties the call to its [`Self::result`].
    pub fn call(&mut self, id: &str, tool: &str, arguments: &str) {
        let id = hash(id);
        let input = hash((tool, arguments));
        let is_open = |call: &Call| call.id == id && call.input == input && call.answer.is_none();
        if self.calls.iter().any(is_open) {
            return;
        }
        let purpose = Purpose::of(tool, arguments);
        if let (Purpose::Work | Purpose::Arm, Some(reply)) = (purpose, &mut self.reply) {
            reply.working_calls += 1;
        }
        self.calls.truncate(RECENT_CALLS - 1);
        self.calls.push_front(Call {
            id,
            purpose,
            input,
            check: Check::of(tool, arguments),
            answer: None,
        });
    }

    /// `rejected` means that the tool did not run, as opposed to a command that ran and failed.
    pub fn result(&mut self, id: &str, output: &str, rejected: bool) {
        let id = hash(id);
        let Some(index) = self.calls.iter().position(|call| call.id == id) else {
            return self.hear(Cause::Work);
        };
        let Call { purpose, input, .. } = self.calls[index];
        if self.calls[index].answer.is_some() {
            return;
        }
        let mut cause = purpose.cause(output, rejected);
        let (has_no_news, memory) = self.look_again(index, output);
        if purpose == Purpose::Work && (has_no_news || self.is_unchanged(input, output)) {
            cause = Cause::Poll;
        }
        let is_repeat = has_no_news || purpose == Purpose::Block && cause == Cause::Poll;
        self.all_repeat = Some(self.all_repeat != Some(false) && is_repeat && !rejected);
        self.calls[index].answer = Some(Answer {
            output: output.to_owned(),
            novelties: self.novelties,
            memory,
        });
        if let Some(reply) = &mut self.reply {
            reply.float_rejections += u64::from(rejected && calls::is_float_rejection(output));
            if cause != Cause::Work && purpose <= Purpose::Arm {
                reply.working_calls = reply.working_calls.saturating_sub(1);
            }
        }
        self.hear(cause);
    }

    /// Closes the latest reply. Call it at the end of the transcript.
    pub fn end_reply(&mut self) {
        let Some(reply) = self.reply.take() else {
            return;
        };
        let cause = match reply.cause {
            Cause::EmptyContinuation if reply.working_calls > 0 => Cause::Work,
            Cause::Person if self.is_lane => Cause::Work,
            cause => cause,
        };
        self.classed.extend(reply.usage.map(|usage| Request {
            usage,
            cause,
            title: reply.title,
            float_rejections: reply.float_rejections,
            opens_turn: reply.opens_turn,
            is_repeat: reply.is_repeat,
        }));
    }

    /// The requests whose cause has become final.
    pub fn take_classed(&mut self) -> impl Iterator<Item = Request> {
        self.classed.drain(..)
    }

    fn hear(&mut self, cause: Cause) {
        self.heard = Some(self.heard.map_or(cause, |heard| heard.min(cause)));
    }

    /// Whether this repeats a check that has no news, with no work since its last run.
    fn look_again(&mut self, index: usize, output: &str) -> (bool, Option<History>) {
        let Some(check) = self.calls[index].check else {
            return (false, None);
        };
        let same = self
            .calls
            .iter_mut()
            .filter(|call| call.check == Some(check));
        let latest = same.filter_map(|call| call.answer.as_mut()).next();
        let Some(earlier) = latest.filter(|earlier| earlier.novelties == self.novelties) else {
            return (false, None);
        };
        let mut memory = earlier.memory.take().unwrap_or_else(|| {
            let mut memory = History::default();
            memory.add(&check.observation(&earlier.output));
            memory
        });
        (
            memory.add(&check.observation(output)) == Novelty::Nothing,
            Some(memory),
        )
    }

    /// Whether this call has given this output before, with nothing new since. A test that fails
    /// the same way after an edit is therefore still work.
    fn is_unchanged(&mut self, input: u64, output: &str) -> bool {
        let same_call = self.calls.iter().filter(|call| call.input == input);
        match same_call.filter_map(|call| call.answer.as_ref()).next() {
            Some(earlier) if gist(&earlier.output).eq(gist(output)) => {
                earlier.novelties == self.novelties
            }
            _ => {
                self.novelties += 1;
                false
            }
        }
    }
}

/// The start of an output without hexadecimal digits, and so without clocks, percentages and ids.
fn gist(output: &str) -> impl Iterator<Item = u8> {
    const COMPARED_BYTES: usize = 512;
    let kept = output.bytes().filter(|byte| !byte.is_ascii_hexdigit());
    kept.take(COMPARED_BYTES)
}
