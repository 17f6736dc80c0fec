//! One session of `opencode acp`. The plugin inside it does the waiting and the aborting, and says how
//! each turn goes, since ACP knows only those that its client began.

use std::process::Command;

use anyhow::{Context, Result};
use clap::Parser;
use serde_json::{Value, json};

use super::{HOME_VARIABLE, TITLE};
use crate::driver::{Driver, Profile, Setup, Signal, new_session_id, text};

/// The flags of `opencode run` that mean something here. `acp` has none of them.
#[derive(Parser)]
#[command(name = "opencode", no_binary_name = true)]
struct Choices {
    #[arg(long, short)]
    model: Option<String>,
    #[arg(long)]
    agent: Option<String>,
    #[arg(long)]
    auto: bool,
}

/// The driver for opencode.
#[derive(Default)]
pub struct Acp {
    /// `None` until opencode has named a new session.
    session: Option<String>,
    /// The plugin has reported the start of a turn, which shows that it is loaded.
    has_begun: bool,
    profile: Profile,
}

/// Its id is its method, so that the answer names it.
fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
}

impl Driver for Acp {
    fn command(&mut self, setup: &Setup) -> Result<Command> {
        let home = setup.home;
        let session = setup.session;
        let choices = Choices::try_parse_from(setup.arguments).ok().context(
            "opencode takes only `--model PROVIDER/MODEL`, `--agent NAME` and `--auto` after `--`",
        )?;
        self.session = session.map(String::from);
        let given = std::env::var("OPENCODE_CONFIG_CONTENT").unwrap_or("{}".into());
        let mut config: serde_json::Map<String, Value> =
            serde_json::from_str(&given).context("OPENCODE_CONFIG_CONTENT is not plain JSON")?;
        if let Some(model) = choices.model {
            config.insert("model".into(), model.into());
        }
        if let Some(agent) = choices.agent {
            config.insert("default_agent".into(), agent.into());
        }
        let approves = choices.auto || !setup.rights.are_own();
        let mut command = Command::new(which::which("opencode").context("put opencode on PATH")?);
        command
            .args(["acp", "--hostname", "127.0.0.1", "--port", "0"])
            .env(HOME_VARIABLE, home.root())
            .env("OPENCODE_CONFIG_CONTENT", Value::from(config).to_string())
            // It listens on a port too, which any user of the machine could otherwise give orders to.
            .env("OPENCODE_SERVER_PASSWORD", new_session_id())
            .env(
                "LOOP_PACK_RUNNER",
                json!({"session": session, "approves": approves}).to_string(),
            );
        Ok(command)
    }

    fn profile(&self) -> Profile {
        self.profile.clone()
    }

    fn greeting(&self) -> Value {
        request("initialize", json!({"protocolVersion": 1}))
    }

    fn session(&self) -> Option<&str> {
        self.session.as_deref()
    }

    fn read(&mut self, line: &Value) -> Vec<Signal> {
        let said = || text(&line["params"]["text"]);
        let signal = match (line["id"].as_str(), line["params"]["signal"].as_str()) {
            (Some(step @ ("initialize" | "session/new" | "session/resume")), _)
                if !line["error"].is_null() =>
            {
                Signal::rejected(TITLE, step, line)
            }
            (Some("initialize"), _) => {
                let method = if self.session.is_some() {
                    "session/resume"
                } else {
                    "session/new"
                };
                let cwd = std::env::current_dir().unwrap_or_default();
                Signal::Send(request(
                    method,
                    json!({"sessionId": self.session, "cwd": cwd, "mcpServers": []}),
                ))
            }
            (Some("session/new" | "session/resume"), _) => {
                self.session
                    .get_or_insert_with(|| text(&line["result"]["sessionId"]));
                let mut options = line["result"]["configOptions"]
                    .as_array()
                    .into_iter()
                    .flatten();
                let model = options.find(|option| option["id"] == "model");
                self.profile.model = model.map(|option| text(&option["currentValue"]));
                Signal::Ready
            }
            // One that began a turn is followed by the plugin's own word.
            (Some("session/prompt"), _) if !self.has_begun && !line["error"].is_null() => {
                Signal::rejected(TITLE, "the prompt", line)
            }
            (Some("session/prompt"), _) if !self.has_begun => Signal::Fatal(
                "its turn ended and the pack was not told: run `loop-pack doctor`".into(),
            ),
            (_, Some("began")) => {
                self.has_begun = true;
                Signal::Began
            }
            (_, Some("read_only")) => Signal::read_only(&said()),
            (_, Some("output")) => Signal::Output,
            (_, Some("idle")) => Signal::Idle(None),
            (_, Some("said")) => Signal::Said(said()),
            (_, Some("calls")) => Signal::Calls(said()),
            (_, Some("refused")) => Signal::Refused(said()),
            _ => return Vec::new(),
        };
        vec![signal]
    }

    fn prompt(&self, text: &str) -> Value {
        request(
            "session/prompt",
            json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]}),
        )
    }

    fn interrupt(&self) -> Value {
        json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.session}})
    }

    /// The answer is that there is no such method.
    fn ping(&self) -> Value {
        request("_loop_pack/ping", json!({}))
    }
}
