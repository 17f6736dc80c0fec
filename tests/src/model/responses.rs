//! OpenAI's Responses API, which Codex speaks. A tool in a namespace is named `namespace.tool`.

use serde_json::{Value, json};

use super::wire::{Piece, Wire, items, named_event, text_of};
use super::{Call, Message, Request};

/// Tools whose input is plain text.
const FREEFORM_TOOLS: [&str; 2] = ["exec", "apply_patch"];

#[derive(Default)]
pub struct Responses {
    text: String,
}

impl Wire for Responses {
    fn messages(body: &Value) -> Vec<Message> {
        let read = |item: &Value| {
            let (role, text) = match item["type"].as_str()? {
                "message" => (item["role"].as_str()?, &item["content"]),
                "agent_message" => ("user", &item["content"]),
                "function_call" | "custom_tool_call" => ("assistant", &Value::Null),
                "function_call_output" | "custom_tool_call_output" => ("tool", &item["output"]),
                _ => return None,
            };
            Some(Message {
                role: role.into(),
                text: text_of(text),
            })
        };
        items(&body["input"]).filter_map(read).collect()
    }

    fn tools(body: &Value) -> Vec<String> {
        // Code-mode models get their tools as input items.
        let in_input = items(&body["input"]).flat_map(|item| items(&item["tools"]));
        let names = |tool: &Value| {
            let name = text_of(&tool["name"]);
            if tool["type"] != "namespace" {
                return vec![name];
            }
            let qualified = |member: &Value| format!("{name}.{}", text_of(&member["name"]));
            items(&tool["tools"]).map(qualified).collect()
        };
        let tools = items(&body["tools"]).chain(in_input);
        tools.flat_map(names).collect()
    }

    fn encode(&mut self, request: &Request, piece: Piece) -> String {
        let id = format!("resp_{}", request.index);
        let progress = |kind| named_event(json!({"type": kind, "response": {"id": id}}));
        match piece {
            Piece::Open => progress("response.created"),
            Piece::KeepAlive | Piece::Reasoning(_) => progress("response.in_progress"),
            Piece::Text(text) => {
                let item = json!({"type": "message", "id": format!("msg_{}", request.index), "role": "assistant", "content": []});
                let added = self.text.is_empty().then(|| {
                    named_event(json!({"type": "response.output_item.added", "item": item}))
                });
                self.text += text;
                added.unwrap_or_default()
                    + &named_event(json!({"type": "response.output_text.delta", "delta": text}))
            }
            Piece::Call { id, call, .. } => self.finish_text(request) + &done(call_item(id, call)),
            Piece::Close(_, usage) => {
                let usage = json!({
                    "input_tokens": usage.input,
                    "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": request.written},
                    "output_tokens": usage.output,
                    "output_tokens_details": {"reasoning_tokens": 0},
                    "total_tokens": usage.input + usage.output,
                });
                let response = json!({"id": id, "usage": usage});
                self.finish_text(request)
                    + &named_event(json!({"type": "response.completed", "response": response}))
            }
        }
    }
}

impl Responses {
    fn finish_text(&mut self, request: &Request) -> String {
        if self.text.is_empty() {
            return String::new();
        }
        done(json!({
            "type": "message",
            "id": format!("msg_{}", request.index),
            "role": "assistant",
            "content": [{"type": "output_text", "text": std::mem::take(&mut self.text)}],
        }))
    }
}

fn done(item: Value) -> String {
    named_event(json!({"type": "response.output_item.done", "item": item}))
}

fn call_item(id: String, Call { name, arguments }: &Call) -> Value {
    if FREEFORM_TOOLS.contains(&name.as_str()) {
        return json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": arguments});
    }
    let (namespace, name) = match name.split_once('.') {
        Some((namespace, name)) => (Some(namespace), name),
        None => (None, name.as_str()),
    };
    json!({
        "type": "function_call",
        "call_id": id,
        "namespace": namespace,
        "name": name,
        "arguments": arguments,
    })
}
