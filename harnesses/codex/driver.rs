//! One thread of a `codex app-server`.

use std::process::Command;

use anyhow::{Context, Result};
use host_shim::Home;
use serde_json::{Value, json};
use toml_edit::DocumentMut;

use super::TITLE;
use super::app_server::{hello, request};
use crate::driver::{Driver, Signal, ensure_guarded, text};

#[derive(Default)]
pub struct Thread {
    id: Option<String>,
    turn: Value,
}

impl Thread {
    fn answered(&mut self, method: &str, line: &Value) -> Vec<Signal> {
        match method {
            "initialize" | "thread/start" | "thread/resume" | "turn/start"
                if !line["error"].is_null() =>
            {
                vec![Signal::rejected(TITLE, method, line)]
            }
            "initialize" => {
                let opening = match &self.id {
                    Some(id) => request(
                        "thread/resume",
                        json!({"threadId": id, "excludeTurns": true}),
                    ),
                    None => request("thread/start", json!({})),
                };
                vec![
                    Signal::Send(json!({"method": "initialized"})),
                    Signal::Send(opening),
                ]
            }
            "thread/start" | "thread/resume" => {
                self.id = Some(text(&line["result"]["thread"]["id"]));
                vec![Signal::Ready]
            }
            _ => Vec::new(),
        }
    }

    fn notified(&mut self, method: &str, params: &Value) -> Vec<Signal> {
        let (item, turn) = (&params["item"], &params["turn"]);
        let signal = match method {
            "account/rateLimits/updated" => {
                let usage = |window: &str| {
                    let window = &params["rateLimits"][window];
                    Some(Signal::Usage {
                        percent: window["usedPercent"].as_f64()?,
                        resets_s: window["resetsAt"].as_u64()?,
                    })
                };
                return ["primary", "secondary"]
                    .into_iter()
                    .filter_map(usage)
                    .collect();
            }
            // A subagent's.
            _ if params["threadId"].as_str() != self.id.as_deref() => return Vec::new(),
            "turn/started" => {
                self.turn = turn["id"].clone();
                Signal::Began
            }
            "turn/completed" => Signal::Idle((turn["status"] == "failed").then(|| {
                format!(
                    "{} {}",
                    text(&turn["error"]["message"]),
                    turn["error"]["codexErrorInfo"]
                )
            })),
            "item/completed" if item["type"] == "agentMessage" => Signal::Said(text(&item["text"])),
            "item/started" if item["type"] == "commandExecution" => {
                Signal::Calls(text(&item["command"]))
            }
            "item/started" if item["type"] == "mcpToolCall" => {
                Signal::calls(&item["tool"], &item["arguments"])
            }
            "item/commandExecution/outputDelta" => return Vec::new(),
            _ if method.starts_with("item/") => Signal::Output,
            _ => return Vec::new(),
        };
        vec![signal]
    }
}

/// Parts a flag from a value that is joined to it, as in `--model=X`, `-m=X` and `-mX`.
fn parted(argument: &str) -> Vec<String> {
    let parts = match argument.strip_prefix('-') {
        Some(long) if long.starts_with('-') => argument.split_once('='),
        Some(short) if short.len() > 1 => argument
            .split_at_checked(2)
            .map(|(flag, value)| (flag, value.strip_prefix('=').unwrap_or(value))),
        _ => None,
    };
    parts.map_or(vec![argument.into()], |(flag, value)| {
        vec![flag.into(), value.into()]
    })
}

fn skips_pack(flag: &str, value: &str) -> bool {
    let has_hooks = |setting: DocumentMut| setting.get("features")?.get("hooks")?.as_bool();
    match flag {
        "--disable" => value == "hooks",
        "-c" | "--config" => value.parse().ok().and_then(has_hooks) == Some(false),
        _ => false,
    }
}

impl Driver for Thread {
    fn command(&mut self, home: &Home, session: Option<&str>, args: &[String]) -> Result<Command> {
        let args = Vec::from_iter(args.iter().flat_map(|argument| parted(argument)));
        ensure_guarded(&args, skips_pack)?;
        self.id = session.map(String::from);
        let mut command = Command::new(which::which("codex").context("put codex on PATH")?);
        command.arg("app-server").env("CODEX_HOME", home.root());
        let mut args = args.iter();
        while let Some(argument) = args.next() {
            // The app-server takes these only as settings.
            let mut setting = |key| format!("{key}={}", json!(args.next()));
            match argument.as_str() {
                "-m" | "--model" => command.args(["-c", &setting("model")]),
                "-s" | "--sandbox" => command.args(["-c", &setting("sandbox_mode")]),
                _ => command.arg(argument),
            };
        }
        Ok(command)
    }

    fn greeting(&self) -> Value {
        request("initialize", hello())
    }

    fn session(&self) -> Option<&str> {
        self.id.as_deref()
    }

    fn read(&mut self, line: &Value) -> Vec<Signal> {
        match (line["method"].as_str(), &line["id"]) {
            (None, id) => self.answered(id.as_str().unwrap_or_default(), line),
            (Some(method), Value::Null) => self.notified(method, &line["params"]),
            (Some(method), id) => {
                let refusal = match method {
                    "item/commandExecution/requestApproval" | "item/fileChange/requestApproval" => {
                        json!({"id": id, "result": {"decision": "decline"}})
                    }
                    "item/permissions/requestApproval" => {
                        json!({"id": id, "result": {"permissions": {}}})
                    }
                    "mcpServer/elicitation/request" => {
                        json!({"id": id, "result": {"action": "decline"}})
                    }
                    _ => {
                        json!({"id": id, "error": {"code": -32000, "message": "nobody is there to answer"}})
                    }
                };
                let about = ["command", "reason", "message"]
                    .iter()
                    .find_map(|field| line["params"][field].as_str());
                vec![
                    Signal::Send(refusal),
                    Signal::Refused(about.unwrap_or(method).into()),
                ]
            }
        }
    }

    fn prompt(&self, text: &str) -> Value {
        request(
            "turn/start",
            json!({"threadId": self.id, "input": [{"type": "text", "text": text}]}),
        )
    }

    fn interrupt(&self) -> Value {
        request(
            "turn/interrupt",
            json!({"threadId": self.id, "turnId": self.turn}),
        )
    }

    fn ping(&self) -> Value {
        request("thread/loaded/list", json!({}))
    }
}
