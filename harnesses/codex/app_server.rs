//! A client for a short-lived `codex app-server`, which shares its home's goals, queues and
//! approvals with the Codex that the person runs.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use host_shim::Home;
use serde_json::{Value, json};

/// For each request.
pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const TIME_TO_EXIT: Duration = Duration::from_secs(1);

/// Its id is its method, so that the answer names it.
pub fn request(method: &str, params: Value) -> Value {
    json!({"id": method, "method": method, "params": params})
}

/// The parameters of `initialize`.
pub fn hello() -> Value {
    json!({
        "clientInfo": {"name": "loop-pack", "version": env!("CARGO_PKG_VERSION")},
        // For the queue.
        "capabilities": {"experimentalApi": true},
    })
}

pub struct AppServer {
    child: Child,
    responses: Receiver<Value>,
}

impl AppServer {
    pub fn start(codex: &Path, home: &Home) -> Result<Self> {
        let mut command = Command::new(codex);
        command.arg("app-server").env("CODEX_HOME", home.root());
        command.current_dir(home.root()).stdin(Stdio::piped());
        let spawned = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {}", codex.display()))?;

        let stdout = BufReader::new(child.stdout.take().expect("piped stdout"));
        let (sender, responses) = mpsc::channel();
        thread::spawn(move || {
            let lines = stdout.lines().map_while(Result::ok);
            let messages = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
            let mut responses = messages.filter(|message| message["method"].is_null());
            responses.try_for_each(|response| sender.send(response))
        });

        let mut server = Self { child, responses };
        server.request("initialize", hello())?;
        server.send(&json!({"method": "initialized"}))?;
        Ok(server)
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value> {
        let unanswered = || format!("`codex app-server` did not answer {method}");
        self.send(&request(method, params))
            .with_context(unanswered)?;
        let response = self.responses.recv_timeout(TIME_LIMIT);
        let mut response = response.with_context(unanswered)?;
        if let Some(problem) = response["error"]["message"].as_str() {
            bail!("Codex refused {method}: {problem}");
        }
        Ok(response["result"].take())
    }

    fn send(&mut self, message: &Value) -> std::io::Result<()> {
        let stdin = self.child.stdin.as_mut().expect("piped stdin");
        stdin.write_all(format!("{message}\n").as_bytes())
    }
}

impl Drop for AppServer {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        // The channel closes when the server exits, and then these two only collect it.
        let _ = self.responses.recv_timeout(TIME_TO_EXIT);
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
