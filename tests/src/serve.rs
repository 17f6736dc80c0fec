//! Speaks to `loop-pack serve`, as a harness other than pi would.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::TestHome;

/// Dropping it kills the shim.
pub struct Client {
    pub shim: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Client {
    pub fn start(home: &TestHome) -> Self {
        Self::from_command(home.loop_pack(&["serve"]))
    }

    pub fn from_command(mut serve: Command) -> Self {
        serve.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut shim = serve.spawn().expect("the shim starts");
        let lines = BufReader::new(shim.stdout.take().expect("piped stdout")).lines();
        Self { shim, lines }
    }

    /// `delivered` lists the wakes that are already in the transcript.
    pub fn open(home: &TestHome, delivered: Value) -> Self {
        let mut client = Self::start(home);
        let mut request = opening(home, 1);
        request["delivered"] = delivered;
        client.ask(request);
        client
    }

    pub fn send(&mut self, line: impl AsRef<[u8]>) {
        let stdin = self.shim.stdin.as_mut().expect("an open stdin");
        let written = stdin.write_all(&[line.as_ref(), b"\n"].concat());
        written.expect("the shim reads its stdin");
    }

    /// The next line that is not a notice.
    pub fn answer(&mut self) -> Value {
        let lines = self.lines.by_ref().map_while(Result::ok);
        let mut values = lines.map(|line| line.parse::<Value>().expect("JSON"));
        let answer = values.find(|line| line["notice"].is_null());
        answer.expect("an answer")
    }

    pub fn await_notice(&mut self, text: &str) {
        let mut lines = self.lines.by_ref().map_while(Result::ok);
        assert!(lines.any(|line| line.contains(text)), "no notice of {text}");
    }

    pub fn exchange(&mut self, line: impl AsRef<[u8]>) -> Value {
        self.send(line);
        self.answer()
    }

    /// Sends a request that must succeed, and returns its result.
    #[track_caller]
    pub fn ask(&mut self, mut request: Value) -> Value {
        request["id"] = 1.into();
        let mut answer = self.exchange(request.to_string());
        assert!(answer["id"] == 1 && answer["error"].is_null(), "{answer}");
        answer["result"].take()
    }

    /// Runs one of the pack's tools, which must succeed at once.
    #[track_caller]
    pub fn run_tool(&mut self, name: &str, arguments: Value) {
        let call = json!({"id": "call", "name": name, "arguments": arguments});
        let ran = self.ask(json!({"type": "run_tool", "call": call}));
        assert_eq!(ran["result"]["failed"], false, "{ran}");
    }

    pub fn arm(&mut self, after_s: u32) {
        self.run_tool("wake_at", json!({"after_s": after_s, "reason": "tea"}));
    }

    pub fn next_wake(&mut self) -> Value {
        self.ask(json!({"type": "next_wake", "wait": true}))["wake"].take()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // It may have exited already.
        let _ = self.shim.kill();
        let _ = self.shim.wait();
    }
}

pub fn opening(home: &TestHome, protocol: u32) -> Value {
    json!({"id": 1, "type": "open", "protocol": protocol, "harness": "test", "conversation": "one", "role": "root", "cwd": home.work})
}
