//! One process of a harness: its lines, and whether it still answers.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::process::{self, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use harnesses::driver::{Driver, Signal};
use harnesses::hooks::payload::parse_json;
use rustix::process::{Pid, kill_process_group};
use serde_json::Value;
use sys::processes::{dying_with_parent, in_new_session};

const PING_GAP: Duration = Duration::from_secs(15);
const PATIENCE: Duration = Duration::from_secs(60);
const TIME_TO_QUIT: Duration = Duration::from_secs(5);
const KEPT_STDERR_BYTES: u64 = 1_500;

pub struct Child {
    pub driver: Box<dyn Driver>,
    process: process::Child,
    /// Through a thread, because a harness that hangs does not read.
    input: Option<Sender<Value>>,
    lines: Receiver<Value>,
    stderr: File,
    heard: Instant,
    is_pinged: bool,
}

impl Child {
    pub fn spawn(driver: Box<dyn Driver>, mut command: process::Command) -> Result<Self> {
        let stderr = tempfile::tempfile()?;
        // In a session of its own, so that Ctrl-C and a hang-up reach only the runner.
        dying_with_parent(in_new_session(&mut command))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(stderr.try_clone()?);
        let mut process = command
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let mut stdin = process.stdin.take().expect("piped stdin");
        let stdout = process.stdout.take().expect("piped stdout");
        let (input, to_write) = mpsc::channel::<Value>();
        thread::spawn(move || {
            to_write
                .iter()
                .try_for_each(|line| stdin.write_all(format!("{line}\n").as_bytes()))
        });
        let (sender, lines) = mpsc::sync_channel(64);
        thread::spawn(move || {
            let lines = BufReader::new(stdout).split(b'\n').map_while(Result::ok);
            lines
                .filter_map(|line| parse_json(&line).ok())
                .try_for_each(|line| sender.send(line))
        });
        let child = Self {
            driver,
            process,
            input: Some(input),
            lines,
            stderr,
            heard: Instant::now(),
            is_pinged: false,
        };
        child.send(child.driver.greeting());
        Ok(child)
    }

    /// If the harness has gone, the next `listen` says so.
    pub fn send(&self, line: Value) {
        if let Some(input) = &self.input {
            let _ = input.send(line);
        }
    }

    /// What its next line means, if one comes in time. Fails if it has exited or hangs.
    pub fn listen(&mut self, longest: Duration) -> Result<Vec<Signal>> {
        let line = match self.lines.recv_timeout(longest) {
            Ok(line) => line,
            // What it started may hold its stdout open.
            Err(RecvTimeoutError::Timeout) if self.process.try_wait()?.is_none() => {
                ensure!(
                    self.heard.elapsed() < PATIENCE,
                    "it has not answered for {} s",
                    PATIENCE.as_secs()
                );
                if self.heard.elapsed() > PING_GAP && !std::mem::replace(&mut self.is_pinged, true)
                {
                    self.send(self.driver.ping());
                }
                return Ok(Vec::new());
            }
            Err(_) => bail!(
                "{}",
                format!("it exited. {}", self.last_complaint()?).trim_end()
            ),
        };
        self.heard = Instant::now();
        self.is_pinged = false;
        let mut signals = Vec::new();
        for signal in self.driver.read(&line) {
            match signal {
                Signal::Send(line) => self.send(line),
                Signal::Fatal(problem) => bail!(problem),
                signal => signals.push(signal),
            }
        }
        Ok(signals)
    }

    fn last_complaint(&mut self) -> Result<String> {
        let length = self.stderr.metadata()?.len();
        let start = length.saturating_sub(KEPT_STDERR_BYTES);
        let mut bytes = Vec::new();
        self.stderr.seek(SeekFrom::Start(start))?;
        self.stderr.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.input = None;
        let closed = Instant::now();
        while closed.elapsed() < TIME_TO_QUIT
            && self.lines.recv_timeout(TIME_TO_QUIT) != Err(RecvTimeoutError::Disconnected)
        {
        }
        // Most likely nothing is left of it.
        let _ = kill_process_group(
            Pid::from_child(&self.process),
            rustix::process::Signal::KILL,
        );
        let _ = self.process.wait();
    }
}
