//! Names the cause of each request in one conversation, knowing nothing of any harness.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;

use crate::calls::{self, Purpose};
use crate::cause::Cause;
use crate::text;

/// How far back a result looks for its call, and a call for an earlier copy of itself.
const RECENT_CALLS: usize = 64;

/// One request as the transcript records it.
pub struct Usage {
    /// Equal in every copy of the record. Keys that sort by time keep the ledger fast.
    pub key: String,
    pub at: Timestamp,
    /// Cached tokens included.
    pub input_tokens: u64,
    pub cached_input_tokens: u64,
}

pub struct Request {
    pub usage: Usage,
    pub cause: Cause,
    /// The start of what a person said to cause it.
    pub title: Option<String>,
    /// How many of its tool calls were rejected for a float.
    pub float_rejections: u64,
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
}

struct Call {
    id: u64,
    purpose: Purpose,
    input: u64,
    answer: Option<Answer>,
}

struct Answer {
    output: String,
    /// `Classifier::novelties` once this answer was in.
    novelties: u64,
}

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
}

impl Classifier {
    /// A message to the model. It is taken for `cause` unless the pack wrote it.
    pub fn prompt(&mut self, cause: Cause, message: &str) {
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
        });
    }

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

    /// A request made beside the conversation, which leaves what the model has heard as it was.
    pub fn upkeep(&mut self, usage: Usage) {
        self.classed.push(Request {
            usage,
            cause: Cause::Upkeep,
            title: None,
            float_rejections: 0,
        });
    }

    pub fn call(&mut self, id: &str, tool: &str, arguments: &str) {
        let (id, input) = (hash(id), hash((tool, arguments)));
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
        if purpose == Purpose::Work && self.is_unchanged(input, output) {
            cause = Cause::Poll;
        }
        self.calls[index].answer = Some(Answer {
            output: output.to_owned(),
            novelties: self.novelties,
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
            cause => cause,
        };
        self.classed.extend(reply.usage.map(|usage| Request {
            usage,
            cause,
            title: reply.title,
            float_rejections: reply.float_rejections,
        }));
    }

    /// The requests whose cause has become final.
    pub fn take_classed(&mut self) -> impl Iterator<Item = Request> {
        self.classed.drain(..)
    }

    fn hear(&mut self, cause: Cause) {
        self.heard = Some(self.heard.map_or(cause, |heard| heard.min(cause)));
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

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
