//! `claude -p` with stream-json in both directions.

use std::collections::HashSet;
use std::process::Command;

use anyhow::{Context, Result};
use host_shim::Home;
use serde_json::{Value, json};

use super::project::HOOKS_OFF;
use crate::driver::{Driver, Signal, ensure_guarded, new_session_id, text};

const REFUSAL: &str = "Nobody is there to approve this. Find a way that needs no approval, such as Bash with \
    run_in_background in place of a watcher, or end with PAUSED: and say what you need.";

#[derive(Default)]
pub struct Stream {
    session: String,
    open_calls: HashSet<String>,
}

impl Stream {
    fn read_block(&mut self, block: &Value, is_models: bool) -> Option<Signal> {
        match block["type"].as_str()? {
            "text" if is_models => Some(Signal::Said(text(&block["text"]))),
            "tool_use" => {
                self.open_calls.insert(text(&block["id"]));
                Some(Signal::calls(&block["name"], &block["input"]))
            }
            "tool_result" => self
                .open_calls
                .remove(&text(&block["tool_use_id"]))
                .then_some(Signal::Output),
            _ => None,
        }
    }
}

fn skips_pack(flag: &str, value: &str) -> bool {
    match flag {
        "--bare" | "--safe-mode" | "--restricted" => true,
        "--setting-sources" => !value.contains("user"),
        "--settings" => {
            let settings = std::fs::read_to_string(value).unwrap_or(value.into());
            serde_json::from_str(&settings).is_ok_and(|it: Value| it[HOOKS_OFF] == true)
        }
        _ => false,
    }
}

impl Driver for Stream {
    fn command(&mut self, home: &Home, session: Option<&str>, args: &[String]) -> Result<Command> {
        ensure_guarded(args, skips_pack)?;
        self.session = session.map_or_else(new_session_id, String::from);
        let mut command = Command::new(which::which("claude").context("put claude on PATH")?);
        let naming = match session {
            Some(_) => "--resume",
            None => "--session-id",
        };
        command
            .args(["-p", "--verbose"])
            .args(["--input-format", "stream-json"])
            .args(["--output-format", "stream-json"])
            .arg("--include-partial-messages")
            .args(["--permission-prompt-tool", "stdio"])
            .args([naming, &self.session])
            .args(args);
        // With the variable set, even to the usual home, it looks elsewhere for its login.
        match home.root().join(".claude.json").exists() {
            true => command.env("CLAUDE_CONFIG_DIR", home.root()),
            false => command.env_remove("CLAUDE_CONFIG_DIR"),
        };
        Ok(command)
    }

    fn greeting(&self) -> Value {
        control("initialize")
    }

    fn session(&self) -> Option<&str> {
        Some(&self.session)
    }

    fn read(&mut self, line: &Value) -> Vec<Signal> {
        match line["type"].as_str().unwrap_or_default() {
            "control_response" if line["response"]["request_id"] == "initialize" => {
                vec![Signal::Ready]
            }
            "control_request" => {
                let (tool, input) = (&line["request"]["tool_name"], &line["request"]["input"]);
                let denial = json!({"behavior": "deny", "message": REFUSAL, "action": "decline"});
                let response = json!({"subtype": "success", "request_id": line["request_id"], "response": denial});
                vec![
                    Signal::Send(json!({"type": "control_response", "response": response})),
                    Signal::Refused(format!("{} {input}", text(tool))),
                ]
            }
            "rate_limit_event" => {
                let limit = &line["rate_limit_info"];
                let share = if limit["status"] == "rejected" {
                    Some(1.0)
                } else {
                    limit["utilization"].as_f64()
                };
                let usage = share
                    .zip(limit["resetsAt"].as_u64())
                    .filter(|_| limit["isUsingOverage"] != true);
                Vec::from_iter(usage.map(|(share, resets_s)| Signal::Usage {
                    percent: share * 100.0,
                    resets_s,
                }))
            }
            // A subagent's.
            _ if !line["parent_tool_use_id"].is_null() => Vec::new(),
            "system" if line["subtype"] == "init" => vec![Signal::Began],
            "stream_event" if line["event"]["type"] == "content_block_delta" => {
                vec![Signal::Output]
            }
            kind @ ("assistant" | "user") => {
                let blocks = line["message"]["content"].as_array().into_iter().flatten();
                blocks
                    .filter_map(|block| self.read_block(block, kind == "assistant"))
                    .collect()
            }
            "result" => {
                self.open_calls.clear();
                vec![Signal::Idle(None)]
            }
            _ => Vec::new(),
        }
    }

    fn prompt(&self, text: &str) -> Value {
        json!({"type": "user", "message": {"role": "user", "content": text}})
    }

    fn interrupt(&self) -> Value {
        control("interrupt")
    }

    fn ping(&self) -> Value {
        control("mcp_status")
    }

    /// A request ends for the pack only with its batch of calls.
    fn is_in_a_call(&self) -> bool {
        !self.open_calls.is_empty()
    }
}

fn control(subtype: &str) -> Value {
    json!({"type": "control_request", "request_id": subtype, "request": {"subtype": subtype}})
}
