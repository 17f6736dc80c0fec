//! Anthropic's Messages API, which Claude Code speaks.

use serde_json::{Value, json};

use super::wire::{Piece, Wire, items, named_event, text_of};
use super::{HttpError, Message, Request};

#[derive(Default)]
pub struct AnthropicMessages {
    blocks: usize,
    in_text: bool,
}

impl Wire for AnthropicMessages {
    fn aside(path: &str) -> Option<Value> {
        let endpoint = path.split('?').next()?;
        (!endpoint.ends_with("/messages")).then(|| json!({"input_tokens": 1000}))
    }

    fn messages(body: &Value) -> Vec<Message> {
        let system = Message {
            role: "system".into(),
            text: text_of(&body["system"]),
        };
        let read = |message: &Value| {
            let content = &message["content"];
            let results: String = items(content).map(|p| text_of(&p["content"])).collect();
            Message {
                role: text_of(&message["role"]),
                text: results + &text_of(content),
            }
        };
        let messages = items(&body["messages"]).map(read);
        std::iter::once(system).chain(messages).collect()
    }

    fn tools(body: &Value) -> Vec<String> {
        let name = |tool: &Value| text_of(&tool["name"]);
        items(&body["tools"]).map(name).collect()
    }

    fn error(error: &HttpError) -> Value {
        json!({"type": "error", "error": {"type": "api_error", "message": error.message}})
    }

    fn encode(&mut self, request: &Request, piece: Piece) -> String {
        match piece {
            Piece::Open => named_event(json!({"type": "message_start", "message": {
                "id": format!("msg_{}", request.index),
                "type": "message",
                "role": "assistant",
                "model": request.body["model"],
                "content": [],
                "usage": {"input_tokens": 0, "output_tokens": 0},
            }})),
            Piece::KeepAlive | Piece::Reasoning(_) => named_event(json!({"type": "ping"})),
            Piece::Text(text) => {
                let start = if self.in_text {
                    String::new()
                } else {
                    self.start_block(json!({"type": "text", "text": ""}))
                };
                self.in_text = true;
                start + &self.delta(json!({"type": "text_delta", "text": text}))
            }
            Piece::Call { id, call, .. } => {
                self.in_text = false;
                let block = json!({"type": "tool_use", "id": id, "name": call.name, "input": {}});
                let input = json!({"type": "input_json_delta", "partial_json": call.arguments});
                self.start_block(block) + &self.delta(input)
            }
            Piece::Close(reply, usage) => {
                let stop_reason = match (reply.length_stop, reply.calls.is_empty()) {
                    (true, _) => "max_tokens",
                    (false, true) => "end_turn",
                    (false, false) => "tool_use",
                };
                let end = json!({
                    "type": "message_delta",
                    "delta": {"stop_reason": stop_reason},
                    "usage": {
                        "input_tokens": usage.input - usage.cached - request.written,
                        "cache_creation_input_tokens": request.written,
                        "cache_read_input_tokens": usage.cached,
                        "output_tokens": usage.output,
                    },
                });
                let stop = json!({"type": "message_stop"});
                self.stop_block() + &named_event(end) + &named_event(stop)
            }
        }
    }
}

impl AnthropicMessages {
    fn start_block(&mut self, block: Value) -> String {
        let previous = self.stop_block();
        let index = self.blocks;
        self.blocks += 1;
        let start = json!({"type": "content_block_start", "index": index, "content_block": block});
        previous + &named_event(start)
    }

    fn delta(&self, delta: Value) -> String {
        let index = self.blocks - 1;
        named_event(json!({"type": "content_block_delta", "index": index, "delta": delta}))
    }

    fn stop_block(&self) -> String {
        let stop = |index| named_event(json!({"type": "content_block_stop", "index": index}));
        self.blocks.checked_sub(1).map(stop).unwrap_or_default()
    }
}
