//! The seam between the transport and a provider's API.

use serde_json::{Value, json};

use super::{Call, HttpError, Message, Reply, Request, Usage};

/// A step of a streamed reply.
pub enum Piece<'a> {
    Open,
    KeepAlive,
    Reasoning(&'a str),
    Text(&'a str),
    Call {
        position: usize,
        id: String,
        call: &'a Call,
    },
    Close(&'a Reply, Usage),
}

/// One API's format. Each reply gets a fresh value, which can track the blocks it has opened.
pub trait Wire: Default + 'static {
    /// The answer to a request that is not for the model, such as a token count. It is not recorded.
    fn aside(_path: &str) -> Option<Value> {
        None
    }

    fn messages(body: &Value) -> Vec<Message>;

    fn tools(body: &Value) -> Vec<String>;

    fn error(error: &HttpError) -> Value {
        json!({"error": {"message": error.message}})
    }

    /// The server-sent events for a piece, with their blank lines.
    fn encode(&mut self, request: &Request, piece: Piece) -> String;
}

/// The text of content that is a string or a list of parts.
pub fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().filter_map(|p| p["text"].as_str()).collect(),
        _ => String::new(),
    }
}

/// The items of a JSON array, or none.
pub fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

/// A server-sent event that is named after its `type`.
pub fn named_event(event: Value) -> String {
    format!("event: {}\ndata: {event}\n\n", text_of(&event["type"]))
}
