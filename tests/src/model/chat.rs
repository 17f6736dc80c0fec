//! OpenAI's chat completions.

use serde_json::{Value, json};

use super::wire::{Piece, Wire, items, text_of};
use super::{Message, Request};

#[derive(Default)]
pub struct ChatCompletions;

impl Wire for ChatCompletions {
    fn messages(body: &Value) -> Vec<Message> {
        let read = |message: &Value| Message {
            role: text_of(&message["role"]),
            text: text_of(&message["content"]),
        };
        items(&body["messages"]).map(read).collect()
    }

    fn tools(body: &Value) -> Vec<String> {
        let name = |tool: &Value| text_of(&tool["function"]["name"]);
        items(&body["tools"]).map(name).collect()
    }

    fn encode(&mut self, request: &Request, piece: Piece) -> String {
        let chunk = |delta: Value, finish: Option<&str>, usage: Value| {
            let chunk = json!({
                "id": format!("reply_{}", request.index),
                "object": "chat.completion.chunk",
                "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
                "usage": usage,
            });
            format!("data: {chunk}\n\n")
        };
        let delta = |delta| chunk(delta, None, Value::Null);
        match piece {
            Piece::Open => String::new(),
            Piece::KeepAlive => delta(json!({})),
            Piece::Reasoning(text) => delta(json!({"reasoning_content": text})),
            Piece::Text(text) => delta(json!({"content": text})),
            Piece::Call { position, id, call } => delta(json!({"tool_calls": [{
                "index": position,
                "id": id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
            }]})),
            Piece::Close(reply, usage) => {
                let finish = match (reply.length_stop, reply.calls.is_empty()) {
                    (true, _) => "length",
                    (false, true) => "stop",
                    (false, false) => "tool_calls",
                };
                let usage = json!({
                    "prompt_tokens": usage.input,
                    "completion_tokens": usage.output,
                    "prompt_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": request.written},
                });
                chunk(json!({}), Some(finish), usage) + "data: [DONE]\n\n"
            }
        }
    }
}
