//! What the harnesses' drivers share.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::TestHome;
use crate::home::read_json;
use crate::wait::poll;

/// The one entry of `folder` whose name starts with `prefix`. npm installs only this platform's.
pub fn platform_folder(folder: &Path, prefix: &str) -> PathBuf {
    let mut entries = fs::read_dir(folder).expect("a package folder").flatten();
    let found = entries.find(|entry| entry.file_name().to_string_lossy().starts_with(prefix));
    found.expect("a package for this platform").path()
}

impl TestHome {
    /// Makes this the program that its name finds, ahead of any that the machine has.
    pub(crate) fn put_on_path(&mut self, program: &Path) {
        let mut folders = vec![program.parent().expect("a folder").to_owned()];
        folders.extend(env::split_paths(&self.env["PATH"]));
        let path = env::join_paths(folders).expect("a PATH");
        self.env.insert("PATH".into(), path);
    }

    /// Runs the real `loop-pack install --harness ARGS`, with the components already compiled.
    pub fn install_for(&self, args: &[&str]) {
        self.install_ending_in(0, args);
    }

    /// The same, with this exit code. It is 1 while Codex has not approved the hooks.
    pub fn install_ending_in(&self, code: i32, args: &[&str]) {
        self.warm_cache();
        crate::exits(code, self.loop_pack(&["install", "--harness"]).args(args));
    }

    /// The shell command that the pack installed for `PreToolUse` in this file of the home.
    pub fn pre_tool_use_command(&self, file: &str) -> String {
        let hooks = read_json(&self.dir.join(file));
        let command = hooks["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str();
        command.expect("a command").into()
    }

    /// What a harness sends that hook before it runs a shell command.
    pub fn pre_tool_use_event(&self, session: &str, command: &str) -> String {
        let event = json!({
            "hook_event_name": "PreToolUse",
            "session_id": session,
            "cwd": self.work,
            "tool_name": "Bash",
            "tool_input": {"command": command},
            "tool_use_id": "call",
        });
        event.to_string()
    }
}

/// Runs a harness that must succeed, and returns its stdout.
#[track_caller]
pub fn printed_by(command: &mut Command) -> String {
    // Files, since a process that the harness leaves behind would keep a pipe open.
    let files = [(); 2].map(|()| NamedTempFile::new().expect("a temporary file"));
    let [stdout, stderr] = files
        .each_ref()
        .map(|file| file.reopen().expect("a second handle"));
    let spawned = command
        .stdout(stdout)
        .stderr(stderr)
        .process_group(0)
        .spawn();
    let mut child = spawned.expect("the harness starts");
    if poll(|| child.try_wait().expect("the harness's status")).is_none() {
        // It may exit by itself in between.
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    let status = child.wait().expect("the harness's status");
    let [stdout, stderr] = files.map(|file| fs::read_to_string(file).expect("text"));
    assert!(
        status.success(),
        "the harness ended with {status}:\n{stdout}{stderr}"
    );
    stdout
}

/// A harness that prints one JSON value a line. Dropping it kills its process group.
pub struct JsonProcess {
    child: Child,
    stderr: NamedTempFile,
    lines: Arc<Mutex<Vec<Value>>>,
}

impl JsonProcess {
    pub fn spawn(command: &mut Command) -> Self {
        let stderr = NamedTempFile::new().expect("a temporary file");
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(stderr.reopen().expect("a second handle"));
        let spawned = command.process_group(0).spawn();
        let mut child = spawned.expect("the harness starts");
        let stdout = BufReader::new(child.stdout.take().expect("piped stdout"));
        let lines = Arc::new(Mutex::new(Vec::new()));
        let sink = lines.clone();
        thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                let value = serde_json::from_str(&line).unwrap_or(Value::String(line));
                sink.lock().unwrap().push(value);
            }
        });
        Self {
            child,
            stderr,
            lines,
        }
    }

    pub fn send(&mut self, line: &Value) {
        let stdin = self.child.stdin.as_mut().expect("an open stdin");
        let written = stdin.write_all(format!("{line}\n").as_bytes());
        written.expect("the harness reads its stdin");
    }

    pub fn lines(&self) -> Vec<Value> {
        self.lines.lock().unwrap().clone()
    }

    /// Waits for the first matching line at or after `from`, and returns it with its position.
    #[track_caller]
    pub fn find(
        &self,
        from: usize,
        what: &str,
        matches: impl Fn(&Value) -> bool,
    ) -> (usize, Value) {
        let found = poll(|| {
            let lines = self.lines.lock().unwrap();
            let position = (from..lines.len()).find(|&position| matches(&lines[position]))?;
            Some((position, lines[position].clone()))
        });
        match found {
            Some(found) => found,
            None => panic!("the harness never sent {what}"),
        }
    }

    /// Closes stdin, and waits for a successful exit.
    #[track_caller]
    pub fn finish(mut self) {
        drop(self.child.stdin.take());
        let status = poll(|| self.child.try_wait().expect("the harness's status"));
        let succeeded = status.is_some_and(|status| status.success());
        assert!(succeeded, "the harness ended with {status:?}");
    }
}

impl Drop for JsonProcess {
    fn drop(&mut self) {
        if matches!(self.child.try_wait(), Ok(None)) {
            // It may exit by itself in between.
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
        if thread::panicking() {
            let lines = self.lines();
            for line in &lines[lines.len().saturating_sub(20)..] {
                eprintln!("the harness said: {:.700}", line.to_string());
            }
            let stderr = fs::read_to_string(self.stderr.path()).unwrap_or_default();
            eprintln!("the harness's stderr: {stderr}");
        }
    }
}
