//! `pi --mode rpc`. The bridge inside it does the waiting and the aborting.

use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};

use super::runtime::{self, PiRuntime};
use super::trust;
use crate::driver::{Driver, Profile, Setup, Signal, ensure_guarded, new_session_id, text};

/// The methods of an extension's request that wait for a person's answer.
const DIALOGS: [&str; 4] = ["select", "confirm", "input", "editor"];
/// The flags that start pi without the pack.
pub const SKIPPING_PACK: [&str; 2] = ["--no-extensions", "-ne"];

/// The driver for pi.
#[derive(Default)]
pub struct Rpc {
    session: String,
    profile: Profile,
}

impl Driver for Rpc {
    fn command(&mut self, setup: &Setup) -> Result<Command> {
        let home = setup.home;
        let args = setup.arguments;
        ensure_guarded(args, |flag, _| SKIPPING_PACK.contains(&flag))?;
        self.session = setup.session.map_or_else(new_session_id, String::from);
        self.profile.remarks.extend(trust::skipped(home, args));
        let pi = PiRuntime::of(&host_shim::Manifest::read(&home.current())?)?;
        let mut command = runtime::command(home, &pi.program)?;
        command
            .args(["--mode", "rpc", "--session-id", &self.session])
            .args(args)
            .env_remove("PI_SUBAGENT_CHILD");
        Ok(command)
    }

    fn profile(&self) -> Profile {
        self.profile.clone()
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
            "response" if line["id"] == "greeting" => {
                let model = &line["data"]["model"];
                let named = model["provider"].as_str().zip(model["id"].as_str());
                self.profile.model = named.map(|(provider, id)| format!("{provider}/{id}"));
                vec![Signal::Ready]
            }
            "message_update" => vec![Signal::Output],
            "auto_retry_start" => vec![Signal::Retries(None)],
            "agent_start" => vec![Signal::Began],
            "agent_settled" => vec![Signal::Idle(None)],
            "tool_execution_start" => vec![Signal::calls(&line["toolName"], &line["args"])],
            "message_end" if message["role"] == "assistant" => {
                let parts = message["content"].as_array().into_iter().flatten();
                let said = parts.filter_map(|part| part["text"].as_str()).collect();
                vec![Signal::Said(said)]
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
