//! The pack in the real Codex and Claude Code.

/// Makes a test for each harness out of each function that takes one.
macro_rules! on_both {
    ($($scenario:ident),* $(,)?) => {
        mod in_codex {
            $(#[test] fn $scenario() { super::$scenario(super::Harness::Codex) })*
        }
        mod in_claude_code {
            $(#[test] fn $scenario() { super::$scenario(super::Harness::Claude) })*
        }
    };
}

mod claude_code;
mod codex;
mod entry;
mod goals;
mod guard;
mod install;
mod rules;
mod waiting;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use loop_pack_tests::{Claude, Codex, Model, Reply, Request, TestHome, call, claude, succeed};
use loop_pack_tests::{codex as codex_rig, say};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Harness {
    Codex,
    Claude,
}

impl Harness {
    fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
        }
    }

    fn model(self, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Model {
        match self {
            Self::Codex => codex_rig::model(script),
            Self::Claude => claude::model(script),
        }
    }

    fn home(self, model: &Model) -> TestHome {
        match self {
            Self::Codex => codex_rig::home(model, codex_rig::CODE_MODE_MODEL),
            Self::Claude => claude::home(model),
        }
    }

    fn start(self, home: &TestHome) -> Agent {
        match self {
            Self::Codex => Agent::Codex(Codex::start(home)),
            Self::Claude => Agent::Claude(Claude::start(home)),
        }
    }

    fn run_once(self, home: &TestHome, prompt: &str) {
        match self {
            Self::Codex => codex_rig::exec(home, prompt),
            Self::Claude => claude::print(home, prompt),
        }
    }

    fn shell(self, command: &str) -> Reply {
        match self {
            Self::Codex => script("exec_command", json!({"cmd": command})),
            Self::Claude => call("Bash", json!({"command": command})),
        }
    }

    /// Calls one of the pack's tools.
    fn tool(self, name: &str, arguments: Value) -> Reply {
        let name = format!("mcp__loop_pack__{name}");
        match self {
            Self::Codex => script(&name, arguments),
            Self::Claude => call(&name, arguments),
        }
    }

    fn watch(self, command: &str) -> Reply {
        self.tool("watch_start", json!({"command": command}))
    }

    /// Starts a subagent, and does not wait for it.
    fn spawn(self) -> Reply {
        let task = json!({"task_name": "lane", "message": LANE_TASK, "fork_turns": "none"});
        let agent = json!({"description": "lane", "prompt": LANE_TASK, "run_in_background": true});
        match self {
            Self::Codex => call("collaboration.spawn_agent", task),
            Self::Claude => call("Agent", agent),
        }
    }

    fn is_lane(self, request: &Request) -> bool {
        match self {
            Self::Codex => codex_rig::from_subagent(request),
            Self::Claude => request.messages[1].text.contains(LANE_TASK),
        }
    }
}

const LANE_TASK: &str = "Do the lane's task.";

/// How a code-mode model calls a tool.
fn script(tool: &str, arguments: Value) -> Reply {
    call("exec", format!("text(await tools.{tool}({arguments}))"))
}

/// The reply for this turn of a conversation, and "waiting" after the last.
fn at_turn(request: &Request, replies: &[Reply]) -> Reply {
    let reply = replies.get(request.turn());
    reply.cloned().unwrap_or(say("waiting"))
}

/// A conversation that stays open.
enum Agent {
    Codex(Codex),
    Claude(Claude),
}

impl Agent {
    #[track_caller]
    fn turn(&mut self, prompt: &str) {
        match self {
            Self::Codex(codex) => codex.turn(prompt),
            Self::Claude(claude) => drop(claude.turn(prompt)),
        }
    }

    /// Waits for the end of a turn that no prompt started.
    #[track_caller]
    fn settled(&mut self) {
        match self {
            Self::Codex(codex) => drop(codex.settled()),
            Self::Claude(claude) => drop(claude.settled()),
        }
    }

    #[track_caller]
    fn prompt(&mut self, prompt: &str) {
        match self {
            Self::Codex(codex) => codex.prompt(prompt),
            Self::Claude(claude) => claude.prompt(prompt),
        }
    }
}

fn incident_classes(home: &TestHome) -> Vec<String> {
    let class = |incident: &Value| incident["class"].as_str().expect("a class").to_owned();
    home.incidents().iter().map(class).collect()
}

/// Whether a hook or a waker listens for the conversation's wakes.
fn has_waiter(home: &TestHome) -> bool {
    let bells = home.dir.join("loop-pack/bells/conversations");
    fs::read_dir(bells).is_ok_and(|mut bells| bells.next().is_some())
}

#[track_caller]
fn await_waiter(home: &TestHome) {
    loop_pack_tests::wait_until("a waiter", || has_waiter(home));
}

/// As a new file, since the old one may still be running.
fn break_binary(home: &TestHome, script: &str) {
    let binary = home.dir.join("loop-pack/current/bin/loop-pack");
    fs::remove_file(&binary).unwrap();
    fs::write(&binary, script).unwrap();
    fs::set_permissions(binary, Permissions::from_mode(0o755)).unwrap();
}

fn stdout_of(home: &TestHome, args: &[&str]) -> String {
    succeed(&mut home.loop_pack(args))
}
