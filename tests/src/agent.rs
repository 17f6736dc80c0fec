//! Plays the harness in this process: real components, store and supervisors, and no model.

use std::fs;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use host_shim::types::{Abilities, Action, Role, ShellAction, ShellMode, ToolCall, ToolResult};
use host_shim::{Conversation, Doorbell, Home, Identity, Pack, Session, now_ms};
use serde_json::{Value, json};
use sys::sha256_hex;

use crate::wait::PATIENCE;
use crate::{TestHome, project_path};

pub struct Agent {
    pub session: Session,
    rings: Receiver<()>,
    _doorbell: Doorbell,
    calls_made: usize,
}

impl Agent {
    pub fn open(home: &TestHome, conversation: &str) -> Self {
        let pack_home = Home::new(&home.dir);
        let (ring, rings) = channel();
        let doorbell = Doorbell::listen(&pack_home, conversation, move || _ = ring.send(()));
        let conversation = Conversation {
            id: conversation.into(),
            harness: Identity::OTHER,
            role: Role::Root,
            cwd: home.work.clone(),
            abilities: Abilities::all(),
        };
        let pack = Pack::load(&pack_home, pack_home.current()).expect("an installed build");
        Self {
            session: Session::open(pack, conversation),
            rings,
            _doorbell: doorbell.expect("a doorbell"),
            calls_made: 0,
        }
    }

    pub fn shell_call(&mut self, command: &str) -> ToolCall {
        let action = Action::Shell(ShellAction {
            command: command.into(),
            folder: None,
            mode: ShellMode::Foreground,
        });
        let arguments = json!({"command": command});
        self.session.classify("call", "bash", &arguments, action)
    }

    pub fn describe(&mut self, tool: &str, arguments: Value) -> ToolCall {
        self.calls_made += 1;
        self.session.classify(
            &format!("call-{}", self.calls_made),
            tool,
            &arguments,
            Action::Other,
        )
    }

    /// Calls one of the pack's tools, and waits for its result.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let call = self.describe(tool, arguments);
        let result = self.session.run_tool(&call);
        result.unwrap_or_else(|| {
            self.until("a tool result", |session| {
                session.take_result(&call.id).unwrap()
            })
        })
    }

    /// Calls a tool that must succeed, and returns the id of what it started.
    #[track_caller]
    pub fn start(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.call(tool, arguments);
        assert!(!result.failed, "{}", result.text);
        let details: Value = serde_json::from_str(&result.details).expect("JSON details");
        details["id"].as_str().expect("an id").into()
    }

    /// Waits for the next delivery, takes it, and returns its text.
    #[track_caller]
    pub fn wake(&mut self) -> String {
        let delivery = self.until("a wake", |session| session.next_delivery().unwrap());
        self.session.acknowledge(&delivery.ids).unwrap();
        delivery.message.text
    }

    /// Looks only when an adapter would, so that a lost ring fails the test.
    #[track_caller]
    pub fn until<T>(&mut self, what: &str, mut look: impl FnMut(&mut Session) -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            self.session.tick().unwrap();
            if let Some(found) = look(&mut self.session) {
                return found;
            }
            let until_due = self
                .session
                .next_due()
                .map(|due_ms| Duration::from_millis(due_ms.saturating_sub(now_ms())));
            let _ = self
                .rings
                .recv_timeout(until_due.unwrap_or(PATIENCE).min(PATIENCE / 2));
            assert!(
                started.elapsed() < PATIENCE / 2,
                "gave up waiting for {what}"
            );
        }
    }
}

impl TestHome {
    /// Adds the frozen fixture extension to the current build, by hand and with every grant.
    pub fn add_fixture_extension(&self) {
        let wasm =
            fs::read(project_path("tests/fixtures/extension-1.0.0.wasm")).expect("the fixture");
        self.write("loop-pack/current/fixture.wasm", &wasm);
        let grants = [
            "state",
            "timers",
            "processes",
            "outbox",
            "pending",
            "agent",
            "journal",
            "probes",
            "machine",
            "rules",
        ];
        self.edit_manifest(|manifest| {
            manifest["files"]["fixture.wasm"] = sha256_hex(&wasm).into();
            let entry = json!({"name": "fixture", "file": "fixture.wasm", "kind": "extension", "grants": grants, "required": true});
            manifest["components"].as_array_mut().expect("a list").push(entry);
        });
    }

    /// Changes the current build's manifest in place, as no command would.
    pub fn edit_manifest(&self, change: impl FnOnce(&mut Value)) {
        let path = self.dir.join("loop-pack/current/manifest.json");
        let mut manifest =
            serde_json::from_slice(&fs::read(&path).expect("a manifest")).expect("JSON");
        change(&mut manifest);
        fs::remove_file(&path).expect("a build that can be changed");
        self.write(path, manifest.to_string());
    }
}
