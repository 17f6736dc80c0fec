//! `loop-pack loop`: owns a harness for as long as a loop runs. What the loop does next is the
//! components' to decide; this starts, restarts and stops processes.

mod child;
mod turns;

use std::cell::Cell;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use host_shim::observer::Event;
use host_shim::ownership::{self, Claim, Duty};
use host_shim::types::{Abilities, Role};
use host_shim::{Conversation, Home, Pack, Session, now_ms};
use installer::Level;
use installer::builds::Builds;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use self::child::Child;
use self::turns::{Stop, Turns};
use crate::control;
use crate::driver::Signal;
use crate::harness::Harness;
use crate::hooks::process::Process;
use crate::hooks::{events, notes};

const NOTE: &str = "run";
const RESTARTS: usize = 5;
const RESTART_WINDOW: Duration = Duration::from_secs(3600);

/// It passes between two processes of one build.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// `request` is the `start` control of the loop.
    Start {
        folder: PathBuf,
        request: Value,
        arguments: Vec<String>,
    },
    Resume {
        folder: PathBuf,
        conversation: String,
    },
}

pub enum Progress<'a> {
    /// The loop with this id is under way.
    Started(&'a str),
    Said(&'a str),
    Calls(&'a str),
    Note(&'a str),
}

/// What a later runner needs to carry on. It is kept with the conversation.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Run {
    arguments: Vec<String>,
    is_fresh: bool,
    /// The harness's own id for the latest context.
    session: Option<String>,
}

/// The id by which the harness itself can open the conversation.
pub fn latest_session(session: &mut Session) -> Result<String> {
    Ok(saved_run(session)?
        .session
        .unwrap_or(session.conversation().id.clone()))
}

/// A wake has come from outside for a loop that was at rest in a harness that is still open.
pub fn rouse(session: &mut Session, harness: &dyn Harness) -> Result<()> {
    match (harness.hooks(), Process::noted(session)?) {
        (Some(hooks), Some(process)) if !session.is_driven() => hooks.rouse(session, process),
        _ => Ok(()),
    }
}

fn saved_run(session: &mut Session) -> Result<Run> {
    Ok(notes::read(session, NOTE)?.unwrap_or_default())
}

struct Runner<'a> {
    home: &'a Home,
    harness: &'a dyn Harness,
    folder: PathBuf,
    show: &'a dyn Fn(Progress),
    began_ms: u64,
    /// The signal that has come, or zero.
    signal: Arc<AtomicUsize>,
    /// The last entry of the journal that was shown, and the last step that was begun.
    journal: Cell<i64>,
    steps: Cell<u32>,
}

/// Returns once the loop has ended or needs a person.
pub fn run(
    home: &Home,
    harness: &dyn Harness,
    order: Order,
    show: &dyn Fn(Progress),
) -> Result<Session> {
    let (Order::Start { folder, .. } | Order::Resume { folder, .. }) = &order;
    std::env::set_current_dir(folder)
        .with_context(|| format!("cannot enter {}", folder.display()))?;
    // The harness would run without the pack, and say nothing.
    let findings = harness.examine(home, &Builds::of(home).require_current()?);
    if let Some(finding) = findings.into_iter().find(|it| it.level == Level::Problem) {
        anyhow::bail!("{}: {}", finding.detail, finding.remedy.unwrap_or_default());
    }
    let runner = Runner {
        home,
        harness,
        folder: folder.clone(),
        show,
        began_ms: now_ms(),
        signal: Arc::default(),
        journal: Cell::new(0),
        steps: Cell::new(0),
    };
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register_usize(signal, runner.signal.clone(), signal as usize)?;
    }
    let _awake = keep_awake();
    let mut session = match order {
        Order::Start {
            request, arguments, ..
        } => runner.start(&request, arguments)?,
        Order::Resume { conversation, .. } => runner.open(conversation)?,
    };
    // Also for a message that came as the harness was being stopped.
    while runner.signal.load(Ordering::Relaxed) == 0
        && control::view(&mut session)?.is_some_and(|view| view.is_running())
    {
        let Some(claim) = Duty::Runner.claim(home, &session.conversation().id)? else {
            break;
        };
        runner.resume(&mut session, claim)?;
    }
    Ok(session)
}

impl Runner<'_> {
    fn open(&self, id: String) -> Result<Session> {
        let conversation = Conversation {
            id,
            harness: self.harness.identity(),
            role: Role::Root,
            cwd: self.folder.clone(),
            abilities: Abilities::DELAY | Abilities::ABORT,
        };
        Ok(Session::open(
            Pack::load(self.home, self.home.current())?,
            conversation,
        ))
    }

    fn start(&self, request: &Value, arguments: Vec<String>) -> Result<Session> {
        let mut run = Run {
            arguments,
            is_fresh: request["terms"]["fresh"] == true,
            session: None,
        };
        let child = self.launch(&mut run, None)?;
        let id = run.session.clone();
        let mut session = self.open(id.context("the harness named no session")?)?;
        let _claim = Duty::Runner.claim(self.home, &session.conversation().id)?;
        self.settle_in(&mut session, &run)?;
        // A harness that learns of the conversation only from its first prompt cannot say so in time.
        session.observe(Event::Opened)?;
        let (_, prompt) = control::ask(&mut session, request)?;
        (self.show)(Progress::Started(&session.conversation().id));
        self.see_through(&mut session, run, child, prompt)?;
        Ok(session)
    }

    fn resume(&self, session: &mut Session, _claim: Claim) -> Result<()> {
        let mut run = Run {
            session: Some(latest_session(session)?),
            ..saved_run(session)?
        };
        let child = self.launch(&mut run, None)?;
        self.settle_in(session, &run)?;
        if run.is_fresh {
            control::ask(session, &json!({"control": "freshen"}))?;
        }
        (self.show)(Progress::Started(&session.conversation().id));
        self.see_through(session, run, child, None)
    }

    /// Starts the harness, on a new session if `run` has none. That carries `conversation` on.
    fn launch(&self, run: &mut Run, conversation: Option<&str>) -> Result<Child> {
        let mut driver = self.harness.driver()?;
        let command = driver.command(self.home, run.session.as_deref(), &run.arguments)?;
        let link = |session: Option<&str>| match session.zip(conversation) {
            Some((new, first)) => ownership::continue_as(self.home, new, first),
            None => Ok(()),
        };
        link(driver.session())?;
        let mut child = Child::spawn(driver, command)?;
        let not_started = || format!("{} did not start", self.harness.title());
        while !child
            .listen(Duration::from_millis(200))
            .with_context(not_started)?
            .iter()
            .any(|signal| matches!(signal, Signal::Ready))
        {
            ensure!(self.signal.load(Ordering::Relaxed) == 0, "interrupted");
        }
        link(child.driver.session())?;
        run.session = child.driver.session().map(String::from);
        Ok(child)
    }

    fn settle_in(&self, session: &mut Session, run: &Run) -> Result<()> {
        notes::write(session, NOTE, Some(run))?;
        // Over `serve`, the harness reports this itself.
        self.harness
            .hooks()
            .map_or(Ok(()), |_| events::reopen(session))
    }

    fn see_through(
        &self,
        session: &mut Session,
        mut run: Run,
        first: Child,
        mut prompt: Option<String>,
    ) -> Result<()> {
        let first_prompt = prompt.clone();
        let (mut child, mut crashes) = (Some(first), Vec::<Instant>::new());
        loop {
            let attempt = || {
                let mut child = match child.take() {
                    Some(child) => child,
                    None => {
                        let child = self.launch(&mut run, Some(&session.conversation().id))?;
                        self.settle_in(session, &run)?;
                        child
                    }
                };
                Turns::new(self, session, &mut child).run(prompt.take())
            };
            let pause = |why: String| json!({"control": "pause", "why": why});
            match { attempt }() {
                Ok(Stop::Halted) => return Ok(()),
                Ok(Stop::NextStep(step)) => {
                    // To the components, a new context is a compaction: they restate what it needs.
                    session.observe(Event::Compacted)?;
                    (run.session, prompt) = (None, Some(events::with_advice(session, step)?));
                }
                _ if self.signal.load(Ordering::Relaxed) != 0 => {
                    // It may have ended meanwhile.
                    let _ = control::ask(session, &pause("its runner was interrupted".into()));
                    return Ok(());
                }
                Ok(Stop::Signalled) => unreachable!("a signal has come"),
                Err(_)
                    if control::view(session)
                        .is_ok_and(|view| !view.is_some_and(|view| view.is_running())) =>
                {
                    return Ok(());
                }
                Err(error) => {
                    crashes.retain(|at| at.elapsed() < RESTART_WINDOW);
                    crashes.push(Instant::now());
                    let summary = format!("{} failed: {error:#}", self.harness.title());
                    if crashes.len() > RESTARTS {
                        session.incident("loop-harness-failed", &summary)?;
                        return control::ask(session, &pause(summary)).map(drop);
                    }
                    // It is restarted even if the store cannot record that.
                    let _ = session.record("restart", &summary);
                    // A prompt that led to no request may be in no transcript either.
                    self.steps.set(0);
                    match control::view(session) {
                        Ok(Some(view)) if view.next_step.is_some() => run.session = None,
                        Ok(Some(view)) if view.requests == 0 => prompt.clone_from(&first_prompt),
                        _ => {}
                    }
                    std::thread::sleep(Duration::from_secs(2 * (crashes.len() as u64 - 1)));
                }
            }
        }
    }
}

/// Each holds off sleep for as long as `cat` runs, which is until this process ends.
fn keep_awake() -> Option<std::process::Child> {
    let inhibitors = [
        &[
            "systemd-inhibit",
            "--what=sleep",
            "--who=loop-pack",
            "--why=A loop is running",
        ][..],
        &["caffeinate", "-i"],
    ];
    inhibitors.into_iter().find_map(|words| {
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .arg("cat")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()
    })
}
