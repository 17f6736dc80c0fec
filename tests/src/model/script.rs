//! What a script sees and what it can answer, in no particular wire format.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// How many requests came before this one.
    pub index: usize,
    pub at: Instant,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    pub messages: Vec<Message>,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    /// The tokens that it wrote to the server's prompt cache, if there is one.
    pub written: u64,
    /// What the server reported. Missing until the reply is complete, and if it never is.
    pub usage: Option<Usage>,
    pub ended: Option<Instant>,
    /// The client left before the reply was complete.
    pub disconnected: bool,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub role: String,
    pub text: String,
}

impl Request {
    /// The text of the last message.
    pub fn last(&self) -> &str {
        self.messages.last().map_or("", |message| &message.text)
    }

    /// The text of every message since the model last spoke: what this request reacts to.
    pub fn added(&self) -> String {
        let spoke = self.messages.iter().rposition(|m| m.role == "assistant");
        join(&self.messages[spoke.map_or(0, |position| position + 1)..])
    }

    /// The text of every message, the system prompt included.
    pub fn transcript(&self) -> String {
        join(&self.messages)
    }

    /// How many times the model has spoken in this request's conversation.
    pub fn turn(&self) -> usize {
        let spoken = self.messages.iter().filter(|m| m.role == "assistant");
        spoken.count()
    }

    /// What the server charges for it, in dollars. One that had no answer is free.
    pub fn cost(&self, price: &prices::Price) -> f64 {
        let usage = self.usage.unwrap_or_default();
        let cache_write = self.written.min(usage.input);
        price.cost(&prices::Tokens {
            fresh: usage.input - usage.cached - cache_write,
            cache_read: usage.cached,
            cache_write,
            cache_write_long: 0,
            output: usage.output,
        })
    }

    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }
}

fn join(messages: &[Message]) -> String {
    let texts: Vec<&str> = messages.iter().map(|m| m.text.as_str()).collect();
    texts.join("\n")
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Cached tokens included.
    pub input: u64,
    pub cached: u64,
    pub output: u64,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: String,
    /// Sent verbatim, so it can hold `60.0` or broken JSON.
    pub arguments: String,
}

/// A stream that goes on until the client leaves.
#[derive(Clone, Copy, Debug)]
pub enum Stall {
    /// Not even the response's headers are sent.
    BeforeHeaders,
    Silence,
    /// Frames that carry no output.
    KeepAlives,
    /// A reasoning delta at this interval.
    Reasoning(Duration),
    /// A text delta at this interval.
    Text(Duration),
}

#[derive(Clone, Debug)]
pub struct HttpError {
    pub status: u16,
    pub message: String,
    pub headers: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    /// Ends on the output limit.
    pub length_stop: bool,
    pub stall: Option<Stall>,
    pub error: Option<HttpError>,
    /// Between the headers and the first output.
    pub delay: Duration,
    /// By default a quarter of the request's bytes in, half of them cached, and ten out. A server with a cache counts them.
    pub usage: Option<Usage>,
    /// Those of a reply that is no error.
    pub headers: Vec<(String, String)>,
}

pub fn say(text: impl Into<String>) -> Reply {
    Reply {
        text: text.into(),
        ..Reply::default()
    }
}

/// One tool call. `arguments` is a JSON value or raw text.
pub fn call(name: &str, arguments: impl ToString) -> Reply {
    Reply::default().and_call(name, arguments)
}

impl Reply {
    pub fn stall(stall: Stall) -> Self {
        Self {
            stall: Some(stall),
            ..Self::default()
        }
    }

    /// Spends the whole output budget and says nothing. With less spent, pi would take a `length`
    /// stop for a full context and compact.
    pub fn empty_length_stop() -> Self {
        let usage = Usage {
            input: 100,
            cached: 0,
            output: 16_384,
        };
        Self {
            length_stop: true,
            ..Self::default().with_usage(usage)
        }
    }

    pub fn http_error(status: u16, message: &str, headers: &[(&str, &str)]) -> Self {
        let error = HttpError {
            status,
            message: message.into(),
            headers: owned(headers),
        };
        Self {
            error: Some(error),
            ..Self::default()
        }
    }

    pub fn and_call(mut self, name: &str, arguments: impl ToString) -> Self {
        self.calls.push(Call {
            name: name.into(),
            arguments: arguments.to_string(),
        });
        self
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn with_headers(self, headers: &[(&str, &str)]) -> Self {
        Self {
            headers: owned(headers),
            ..self
        }
    }

    pub fn with_usage(self, usage: Usage) -> Self {
        Self {
            usage: Some(usage),
            ..self
        }
    }
}

fn owned(headers: &[(&str, &str)]) -> Vec<(String, String)> {
    let own = |(name, value): &(&str, &str)| (name.to_string(), value.to_string());
    headers.iter().map(own).collect()
}

/// A script that plays each reply once, and says "ok" ever after.
pub fn in_order(replies: impl Into<Vec<Reply>>) -> impl Fn(&Request) -> Reply + Send + Sync {
    let replies = replies.into();
    move |request| replies.get(request.index).cloned().unwrap_or(say("ok"))
}
