//! `pi --mode rpc`. The bridge inside it does the waiting and the aborting.

use std::process::Command;

use anyhow::Result;
use host_shim::Home;
use serde_json::{Value, json};

use super::runtime::{self, PiRuntime};
use crate::driver::{Driver, Signal, ensure_guarded, new_session_id, text};

const DIALOGS: [&str; 4] = ["select", "confirm", "input", "editor"];
pub const SKIPPING_PACK: [&str; 2] = ["--no-extensions", "-ne"];

pub struct Rpc {
    home: Home,
    session: String,
}

impl Rpc {
    pub fn new(home: &Home) -> Self {
        Self {
            home: home.clone(),
            session: new_session_id(),
        }
    }
}

impl Driver for Rpc {
    fn command(&mut self, session: Option<&str>, arguments: &[String]) -> Result<Command> {
        ensure_guarded(arguments, |flag, _| SKIPPING_PACK.contains(&flag))?;
        self.session = session.unwrap_or(&self.session).into();
        let pi = PiRuntime::of(&host_shim::Manifest::read(&self.home.current())?)?;
        let mut command = runtime::command(&self.home, &pi.program)?;
        command
            .args(["--mode", "rpc", "--session-id", &self.session])
            .args(arguments)
            .env_remove("PI_SUBAGENT_CHILD");
        Ok(command)
    }

    fn greeting(&self) -> Value {
        json!({"id": "greeting", "type": "get_state"})
    }

    fn session(&self) -> Option<&str> {
        Some(&self.session)
    }

    fn read(&mut self, line: &Value) -> Vec<Signal> {
        let message = &line["message"];
        match line["type"].as_str().unwrap_or_default() {
            "response" if line["success"] == false => vec![Signal::Fatal(text(&line["error"]))],
            "response" if line["id"] == "greeting" => vec![Signal::Ready],
            "agent_start" => vec![Signal::Began],
            "agent_settled" => vec![Signal::Idle(None)],
            "tool_execution_start" => vec![Signal::Calls(format!(
                "{} {}",
                text(&line["toolName"]),
                line["args"]
            ))],
            "message_end" if message["role"] == "assistant" => {
                let parts = message["content"].as_array().into_iter().flatten();
                vec![Signal::Said(
                    parts.filter_map(|part| part["text"].as_str()).collect(),
                )]
            }
            "extension_ui_request" if DIALOGS.iter().any(|dialog| line["method"] == *dialog) => {
                vec![
                    Signal::Send(
                        json!({"type": "extension_ui_response", "id": line["id"], "cancelled": true}),
                    ),
                    Signal::Refused(text(&line["title"])),
                ]
            }
            _ => Vec::new(),
        }
    }

    fn prompt(&self, text: &str) -> Value {
        json!({"type": "prompt", "message": text, "streamingBehavior": "steer"})
    }

    fn interrupt(&self) -> Value {
        json!({"type": "abort"})
    }

    fn ping(&self) -> Value {
        json!({"type": "get_state"})
    }
}
