//! The real guard component, asked through `serve`. Commands here are only ever classified.

mod false_blocks;
mod limits;
mod modes;
mod paths;
mod publish;
mod scene;
mod scripts;
mod spawns;
mod state;
mod tools;

use loop_pack_tests::TestHome;
use loop_pack_tests::serve::{Client, opening};
use serde_json::{Value, json};

/// A conversation whose harness can put a question to a person.
struct Guard(Client);

impl Guard {
    /// The first word of `conversation` is its role.
    fn open(home: &TestHome, conversation: &str) -> Self {
        let mut request = opening(home, 1);
        request["conversation"] = conversation.into();
        request["role"] = conversation.split(' ').next().into();

        request["abilities"] = json!(["ask"]);
        let mut client = Client::start(home);
        client.ask(request);
        Self(client)
    }

    fn observe(&mut self, event: Value) {
        self.0.ask(json!({"type": "observe", "event": event}));
    }

    fn judge(&mut self, call: Value) -> Value {
        self.0.ask(json!({"type": "tool_call", "call": call}))
    }

    /// `allow`, or the decision and the rule, as in `deny force-push`.
    fn verdict(&mut self, call: Value) -> String {
        let judged = self.judge(call);
        let parts = ["decision", "rule"].map(|key| judged[key].as_str().unwrap_or(""));
        parts.join(" ").trim().into()
    }

    fn reason(&mut self, call: Value) -> String {
        self.judge(call)["reason"].as_str().unwrap_or("").into()
    }
}

fn configured(toml: &str) -> TestHome {
    let home = TestHome::installed();
    home.configure(toml);
    home
}

fn shell(command: &str) -> Value {
    let action = json!({"kind": "shell", "command": command});
    json!({"id": "", "name": "sh", "arguments": {"command": command}, "action": action})
}

fn write(path: &str) -> Value {
    let action = json!({"kind": "write", "paths": [path]});
    json!({"id": "", "name": "write", "arguments": {"path": path}, "action": action})
}
