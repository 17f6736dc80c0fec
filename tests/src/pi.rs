//! Drives the pinned pi, over RPC or for one prompt.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::printed_by;
use crate::wait::poll;
use crate::{TestHome, prepared, succeed};

pub fn executable() -> PathBuf {
    prepared("harnesses/pi/runtime/node_modules/.bin/pi")
}

/// The system prompt of the agent that [`add_helper`] defines.
pub const HELPER_PROMPT: &str = "You are the helper lane.";

/// Adds pi-subagents and the agent `helper`, whose file has these extra lines.
pub fn add_helper(home: &TestHome, settings: &str) {
    let package = prepared("harnesses/pi/runtime/node_modules/pi-subagents");
    home.merge_json("settings.json", json!({"packages": [package]}));
    let eager = json!({"toolActivation": "eager"});
    home.merge_json("extensions/subagent/config.json", eager);
    let header =
        format!("name: helper\ndescription: Helps\ntools: bash, watch_process\n{settings}");
    let agent = format!("---\n{header}\n---\n{HELPER_PROMPT}\n");
    home.write("agents/helper.md", agent);
}

/// Runs `pi -p PROMPT` to its end.
#[track_caller]
pub fn print(home: &TestHome, prompt: &str) -> String {
    printed_by(home.command(executable()).args(["-p", prompt]))
}

/// One `pi --mode rpc` process. Dropping it kills it.
pub struct Pi {
    child: Child,
    stderr: NamedTempFile,
    events: Arc<Mutex<Vec<Value>>>,
    /// The first event that `wait` has not passed.
    cursor: usize,
    commands_sent: usize,
    /// The file that `resume` takes. It exists once there has been a prompt.
    pub session_file: String,
}

impl Pi {
    pub fn start(home: &TestHome) -> Self {
        Self::start_with(home, &[])
    }

    pub fn resume(home: &TestHome, session_file: &str) -> Self {
        Self::start_with(home, &["--session", session_file])
    }

    /// RPC has no command for /reload, so this pi gets an extension that offers one.
    pub fn start_reloadable(home: &TestHome) -> Self {
        let source = "export default (pi) => pi.registerCommand('reload-now', { handler: (_, ctx) => ctx.reload() });";
        home.write("extensions/reload-now.js", source);
        Self::start(home)
    }

    pub fn start_with(home: &TestHome, args: &[&str]) -> Self {
        Self::spawn(
            home.command(executable())
                .args(["--mode", "rpc"])
                .args(args),
        )
    }

    /// Starts any command that becomes `pi --mode rpc`, and waits until it is ready.
    pub fn spawn(command: &mut Command) -> Self {
        let stderr = NamedTempFile::new().expect("a temporary file");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(stderr.reopen().expect("a second handle"));
        let mut child = command.spawn().expect("pi starts");
        let stdout = BufReader::new(child.stdout.take().expect("piped stdout"));
        let events = Arc::new(Mutex::new(Vec::new()));
        let sink = events.clone();
        thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                // pi echoes a model's lone surrogates, which serde_json refuses.
                let event = serde_json::from_str(&line);
                let event = event.unwrap_or_else(|_| json!({"type": "unreadable", "line": line}));
                sink.lock().unwrap().push(event);
            }
        });
        let mut pi = Self {
            child,
            stderr,
            events,
            cursor: 0,
            commands_sent: 0,
            session_file: String::new(),
        };
        let state = pi.command(json!({"type": "get_state"}));
        pi.session_file = state["sessionFile"].as_str().unwrap_or_default().into();
        pi
    }

    /// Writes a line and waits for nothing.
    pub fn send(&mut self, line: &Value) {
        let stdin = self.child.stdin.as_mut().expect("pi is running");
        let written = stdin.write_all(format!("{line}\n").as_bytes());
        written.expect("pi reads its stdin");
    }

    /// Sends a command that must succeed, and returns its response's data.
    #[track_caller]
    pub fn command(&mut self, mut command: Value) -> Value {
        self.commands_sent += 1;
        let id = format!("rig-{}", self.commands_sent);
        command["id"] = id.as_str().into();
        self.send(&command);
        let answers = |event: &Value| event["type"] == "response" && event["id"] == id;
        let (_, response) = self.find(0, &command.to_string(), answers);
        assert_eq!(response["success"], true, "{response}");
        response["data"].clone()
    }

    /// Sends a prompt or a slash command. Returns once it is accepted, not once it is answered.
    #[track_caller]
    pub fn prompt(&mut self, message: &str) {
        self.command(json!({"type": "prompt", "message": message, "streamingBehavior": "steer"}));
    }

    /// Sends a prompt, and waits for the agent to go idle.
    #[track_caller]
    pub fn turn(&mut self, message: &str) {
        self.cursor = self.events.lock().unwrap().len();
        self.prompt(message);
        self.settled();
    }

    /// Needs [`Self::start_reloadable`].
    #[track_caller]
    pub fn reload(&mut self) {
        self.prompt("/reload-now");
    }

    /// What Esc does.
    #[track_caller]
    pub fn interrupt(&mut self) {
        self.command(json!({"type": "abort"}));
    }

    /// Waits for the next time the agent goes idle.
    #[track_caller]
    pub fn settled(&mut self) -> Value {
        self.wait("agent_settled", |_| true)
    }

    /// The first matching event after the one that this last returned.
    #[track_caller]
    pub fn wait(&mut self, kind: &str, matches: impl Fn(&Value) -> bool) -> Value {
        let wanted = |event: &Value| event["type"] == kind && matches(event);
        let (position, event) = self.find(self.cursor, kind, wanted);
        self.cursor = position + 1;
        event
    }

    /// Waits for a notice to the person that holds this text, whenever it came.
    #[track_caller]
    pub fn notified(&mut self, text: &str) -> String {
        let message = |event: &Value| event["message"].as_str().unwrap_or_default().to_owned();
        let shows = |event: &Value| event["method"] == "notify" && message(event).contains(text);
        message(&self.find(0, &format!("the notice {text:?}"), shows).1)
    }

    /// Waits until the pack's status line holds this text or, given none, is clear.
    #[track_caller]
    pub fn shows_status(&mut self, text: &str) {
        let line = || {
            let events = self.events.lock().unwrap();
            let latest = events
                .iter()
                .rfind(|event| event["statusKey"] == "loop-pack")?;
            Some(latest["statusText"].as_str().unwrap_or_default().to_owned())
        };
        let shown = poll(|| {
            line().filter(|line| line.contains(text) && line.is_empty() == text.is_empty())
        });
        assert!(shown.is_some(), "the status is {:?}, not {text:?}", line());
    }

    pub fn events(&self) -> Vec<Value> {
        self.events.lock().unwrap().clone()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(self.stderr.path()).expect("pi's stderr")
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The `loop-pack serve` that this pi is running, if any.
    pub fn shim_pid(&self) -> Option<u32> {
        let processes = succeed(Command::new("ps").args(["-A", "-ww", "-o", "pid=,ppid=,args="]));
        processes.lines().find_map(|line| {
            let words: Vec<&str> = line.split_whitespace().collect();
            let ours = words.get(1)? == &self.pid().to_string() && words.contains(&"serve");
            ours.then(|| words[0].parse().expect("a pid"))
        })
    }

    /// SIGKILL for pi alone, as in a crash. Returns the session file.
    pub fn kill(self) -> String {
        self.session_file.clone()
    }

    /// An orderly shutdown. Returns the session file.
    pub fn quit(mut self) -> String {
        drop(self.child.stdin.take());
        let status = poll(|| self.child.try_wait().expect("pi's status"));
        assert!(
            status.is_some_and(|s| s.success()),
            "pi quit with {status:?}"
        );
        self.session_file.clone()
    }

    #[track_caller]
    fn find(
        &mut self,
        from: usize,
        what: &str,
        matches: impl Fn(&Value) -> bool,
    ) -> (usize, Value) {
        let mut next = from;
        let found = poll(|| {
            let events = self.events.lock().unwrap();
            let position = (next..events.len()).find(|&position| matches(&events[position]));
            next = events.len();
            let exited = self.child.try_wait().expect("pi's status").is_some();
            (position.is_some() || exited).then(|| position.map(|p| (p, events[p].clone())))
        });
        match found.flatten() {
            Some(found) => found,
            None => panic!("pi never sent {what}"),
        }
    }
}

impl Drop for Pi {
    fn drop(&mut self) {
        // It may have exited already.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            let events = self.events();
            let is_notice = |e: &&Value| e["method"] == "notify" || e["type"] == "extension_error";
            for event in events.iter().filter(is_notice) {
                eprintln!("pi said: {event}");
            }
            eprintln!("pi's stderr: {}", self.stderr());
        }
    }
}
