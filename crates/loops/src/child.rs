//! One process of a harness: its lines, and whether it still answers.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::process::{self, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use harnesses::Harness;
use harnesses::driver::{Driver, Setup, Signal};
use harnesses::hooks::payload::parse_json;
use host_shim::{Home, ownership};
use rustix::process::{Pid, kill_process_group};
use serde_json::Value;
use sys::processes::{dying_with_parent, in_new_session};

use crate::access::Grant;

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

/// What one process of a harness is started with.
pub struct Launch<'a> {
    pub home: &'a Home,
    pub harness: &'a dyn Harness,
    pub grant: &'a Grant,
    pub arguments: &'a [String],
    /// The harness's own session to resume. Without one, it begins another.
    pub session: Option<&'a str>,
    /// The conversation that the session carries on, if that has another id.
    pub conversation: Option<&'a str>,
}

impl Launch<'_> {
    /// Fails if the harness cannot take these arguments and rights.
    pub fn command(&self) -> Result<(Box<dyn Driver>, process::Command)> {
        let mut driver = self.harness.driver()?;
        let mut command = driver.command(&Setup {
            home: self.home,
            session: self.session,
            arguments: self.arguments,
            rights: self.grant.rights(),
            scratch: self.grant.scratch.path(),
            environment: &self.grant.environment,
        })?;
        command.envs(self.grant.environment.iter().cloned());
        Ok((driver, command))
    }

    /// Returns once the harness can take a prompt.
    pub fn start(&self, is_signalled: &AtomicBool) -> Result<Child> {
        let (driver, command) = self.command()?;
        let link_to_conversation = |session: Option<&str>| match session.zip(self.conversation) {
            Some((new, first)) => ownership::continue_as(self.home, new, first),
            None => Ok(()),
        };
        link_to_conversation(driver.session())?;
        let mut child = Child::spawn(driver, command)?;
        let not_started = || format!("{} cannot run the loop", self.harness.title());
        loop {
            let signals = child
                .listen(Duration::from_millis(200))
                .with_context(not_started)?;
            if signals.iter().any(|signal| matches!(signal, Signal::Ready)) {
                break;
            }
            ensure!(!is_signalled.load(Ordering::Relaxed), "interrupted");
        }
        link_to_conversation(child.driver.session())?;
        Ok(child)
    }
}

impl Child {
    fn spawn(driver: Box<dyn Driver>, mut command: process::Command) -> Result<Self> {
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
