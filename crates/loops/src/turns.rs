//! Sees one process of a harness through its turns. Where the harness has hooks, they cannot wake an
//! idle agent at once or abort a request, so that is done here.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use harnesses::driver::Signal;
use harnesses::hooks::events::{self, ABORT_WANTED};
use harnesses::hooks::waiter::{self, Waiter};
use harnesses::{Harness, control};
use host_shim::observer::Event;
use host_shim::types::Ending;
use host_shim::{Directive, Doorbell, Session, now_ms};
use seams::loops::{Control, View};
use sys::git::programs::GitPrograms;

use crate::child::Child;
use crate::order::Progress;
use crate::put_back::put_back;
use crate::start::{Audience, Opening};

const LOOK_GAP: Duration = Duration::from_millis(400);
const ABORT_PATIENCE: Duration = Duration::from_secs(60);
/// The same for a loop that has been cut off, whose harness is closed next.
const CUT_OFF_PATIENCE: Duration = Duration::from_secs(3);
/// How long an idle harness gets to tell the pack that its turn has ended.
const SETTLE_PATIENCE: Duration = Duration::from_secs(30);
/// The quiet retries after which the user is told that the store fails.
const STORE_PATIENCE: u32 = 3;

pub enum Stop {
    /// The loop no longer runs.
    Halted,
    /// This prompt is due in a new context.
    NextStep(String),
    Signalled,
    /// The loop has only just begun, and cannot work. The reason follows "since".
    Refused(String),
}

/// What outlasts one process of the harness.
pub struct Oversight<'a> {
    pub harness: &'a dyn Harness,
    pub audience: &'a dyn Audience,
    pub is_signalled: &'a AtomicBool,
    /// Only behind a fence.
    pub git_programs: Option<GitPrograms>,
    /// Until a new loop has been announced.
    pub opening: Option<Opening>,
    pub began_ms: u64,
    /// The last entry of the journal that was shown, and the last step that was begun.
    pub journal: i64,
    pub steps: u32,
}

impl Oversight<'_> {
    pub fn is_signalled(&self) -> bool {
        self.is_signalled.load(Ordering::Relaxed)
    }
}

pub struct Turns<'a, 'r> {
    oversight: &'a mut Oversight<'r>,
    session: &'a mut Session,
    child: &'a mut Child,
    is_busy: bool,
    aborted: Option<Instant>,
    /// A turn has ended in a way that no hook reports.
    unreported: Option<(Ending, String)>,
    /// Since when the harness has been idle while the loop takes it to be at work.
    unsettled: Option<Instant>,
    output_ms: Option<u64>,
    waiter: Option<Waiter>,
    failures: u32,
}

impl<'a, 'r> Turns<'a, 'r> {
    pub fn new(
        oversight: &'a mut Oversight<'r>,
        session: &'a mut Session,
        child: &'a mut Child,
    ) -> Self {
        Self {
            oversight,
            session,
            child,
            is_busy: false,
            aborted: None,
            unreported: None,
            unsettled: None,
            output_ms: None,
            waiter: None,
            failures: 0,
        }
    }

    /// Fails if the harness does.
    pub fn run(mut self, prompt: Option<String>) -> Result<Stop> {
        prompt.inspect(|text| self.prompt(text));
        let mut next_look = Instant::now();
        while !self.oversight.is_signalled() {
            let signals = self
                .child
                .listen(next_look.saturating_duration_since(Instant::now()))?;
            let is_idle_now = signals
                .iter()
                .any(|signal| matches!(signal, Signal::Idle(_)));
            signals
                .into_iter()
                .try_for_each(|signal| self.hear(signal))?;
            ensure!(
                self.aborted
                    .is_none_or(|aborted| aborted.elapsed() < ABORT_PATIENCE),
                "it does not stop when it is interrupted"
            );
            ensure!(
                self.unsettled
                    .is_none_or(|since| since.elapsed() < SETTLE_PATIENCE),
                "its turn ended and the pack was not told: check the arguments after `--`, and run `loop-pack doctor`"
            );
            if !is_idle_now && Instant::now() < next_look {
                continue;
            }
            match self.look() {
                Ok(Some(stop)) => return Ok(stop),
                Ok(None) => self.failures = 0,
                Err(error) => self.endure(&error),
            }
            next_look = Instant::now() + LOOK_GAP;
        }
        if self.is_busy {
            self.abort();
        }
        Ok(Stop::Signalled)
    }

    fn prompt(&mut self, text: &str) {
        self.child.send(self.child.driver.prompt(text));
        self.is_busy = true;
    }

    fn hear(&mut self, signal: Signal) -> Result<()> {
        let audience = self.oversight.audience;
        if let Some(opening) = &mut self.oversight.opening {
            match &signal {
                Signal::Output | Signal::Calls(_) => opening.hear_answer(),
                Signal::Said(text) if !text.is_empty() => opening.hear_answer(),
                Signal::Retries(Some(401)) if opening.hear_refused_login() => {
                    bail!("its login is refused, with HTTP 401: log in again, or correct its key")
                }
                _ => {}
            }
        }
        // What is noted below stands, even if the store cannot record it.
        match signal {
            Signal::Began => self.is_busy = true,
            Signal::Output => self.output_ms = Some(now_ms()),
            Signal::Said(text) => audience.show(Progress::Said(&text)),
            Signal::Calls(call) => audience.show(Progress::Calls(&call)),
            Signal::Refused(question) => {
                let _ = self
                    .session
                    .refused(&format!("nobody could approve: {question:.300}"));
            }
            Signal::Retries(status) => {
                let cause = status.map_or(String::new(), |status| format!(" with HTTP {status}"));
                let title = self.oversight.harness.title();
                let _ = self.session.record(
                    "retry",
                    &format!("a request failed{cause}, and {title} makes it again"),
                );
            }
            Signal::Spent(why) => {
                let _ = control::ask(self.session, &Control::Spend { why });
            }
            Signal::Usage { percent, resets_s } => {
                control::report_usage(self.session, percent, resets_s)
            }
            Signal::Idle(failure) => {
                self.is_busy = false;
                let aborted = self
                    .aborted
                    .take()
                    .map(|_| (Ending::Aborted, String::new()));
                self.unreported = aborted.or(failure.map(|error| (Ending::Failed, error)));
            }
            Signal::Ready | Signal::Send(_) | Signal::Fatal(_) => {}
        }
        Ok(())
    }

    /// A store that is locked or full must not end the night.
    fn endure(&mut self, error: &anyhow::Error) {
        self.failures += 1;
        self.unsettled = None;
        if self.failures == STORE_PATIENCE {
            let summary = format!("the loop is held up, and goes on trying: {error:#}");
            self.oversight.audience.show(Progress::Note(&summary));
            let _ = self.session.incident("loop-pack-store-fault", &summary);
        }
    }

    fn look(&mut self) -> Result<Option<Stop>> {
        let has_prompt = self
            .oversight
            .opening
            .as_ref()
            .is_some_and(Opening::has_prompt);
        if self.oversight.harness.hooks().is_some() {
            self.keep_time()?;
        } else if has_prompt && !self.is_served() {
            self.session.tick()?;
        }
        if let Some(programs) = &mut self.oversight.git_programs {
            // git may be in the middle of a change. The last look, when the harness has gone, must succeed.
            let _ = put_back(programs, self.session);
        }
        let Some(view) = control::view(self.session)? else {
            return Ok(Some(Stop::Halted));
        };
        let is_unsettled = !self.is_busy && !has_prompt && view.is_in_a_turn;
        self.unsettled = is_unsettled.then(|| self.unsettled.unwrap_or_else(Instant::now));
        if let Some(why) = self.open(&view)? {
            return Ok(Some(Stop::Refused(why)));
        }
        self.show_journal()?;
        if self.is_busy && view.is_cut_off {
            self.abort();
            let is_deaf = self
                .aborted
                .is_some_and(|at| at.elapsed() > CUT_OFF_PATIENCE);
            return Ok(is_deaf.then_some(Stop::Halted));
        }
        if self.is_busy || has_prompt && view.is_running() {
            return Ok(None);
        }
        if !view.is_running() {
            return Ok(Some(Stop::Halted));
        }
        if let Some(step) = view
            .next_step
            .filter(|_| view.steps != self.oversight.steps)
        {
            self.oversight.steps = view.steps;
            return Ok(Some(Stop::NextStep(step)));
        }
        self.deliver().map(|()| None)
    }

    /// Whether a shim inside the harness keeps the conversation's time.
    fn is_served(&self) -> bool {
        Doorbell::has_listener(&self.session.pack().home, &self.session.conversation().id)
    }

    /// Takes a new loop's start one step on. Returns why it is refused, if it is.
    fn open(&mut self, view: &View) -> Result<Option<String>> {
        let Some(opening) = &mut self.oversight.opening else {
            return Ok(None);
        };
        if view.start.refusal.is_some() {
            return Ok(view.start.refusal.clone());
        }
        if opening.has_answer() && view.requests == 0 {
            let title = self.oversight.harness.title();
            return Ok(Some(format!(
                "{title} runs without loop-pack, so nothing would be guarded: check its variables \
                 and the arguments after `--`, and run `loop-pack doctor`"
            )));
        }
        if view.is_running() && !opening.is_complete(view) {
            opening
                .take_prompt(view)
                .inspect(|prompt| self.prompt(prompt));
            return Ok(None);
        }
        control::ask(self.session, &Control::Announce)?;
        let opening = self.oversight.opening.take().expect("it was just used");
        let report = opening.into_report(view, self.child.driver.profile());
        self.oversight.audience.started(&report);
        Ok(None)
    }

    fn keep_time(&mut self) -> Result<()> {
        match &self.unreported {
            Some((Ending::Aborted, _)) => self.session.observe(Event::Settled(Ending::Aborted))?,
            Some((ending, error)) => drop(events::decide(self.session, *ending, error)?),
            None => {}
        }
        self.unreported = None;
        if let Some(at_ms) = self.output_ms.take() {
            self.session.observe(Event::RequestProgressed(at_ms))?;
        }
        self.session.tick()?;
        let is_overdue = self.session.take_directives().contains(&Directive::Abort)
            && !self.child.driver.is_in_a_call();
        let is_refused = ABORT_WANTED.is_set(self.session)?;
        if is_refused {
            ABORT_WANTED.set(self.session, false)?;
        }
        if self.is_busy && (is_overdue || is_refused) {
            self.abort();
        }
        Ok(())
    }

    fn abort(&mut self) {
        if self.aborted.is_none() {
            self.child.send(self.child.driver.interrupt());
            self.aborted = Some(Instant::now());
        }
    }

    fn deliver(&mut self) -> Result<()> {
        let Some(hooks) = self.oversight.harness.hooks() else {
            return Ok(());
        };
        let waiter = match self.waiter.take() {
            Some(waiter) if waiter.is_on_duty(self.session)? => waiter,
            _ => {
                waiter::take_back(self.session)?;
                Waiter::take_over(self.session)?
            }
        };
        match hooks.due_wake(self.session, &waiter)? {
            Some(text) => self.prompt(&text),
            None => self.waiter = Some(waiter),
        }
        Ok(())
    }

    fn show_journal(&mut self) -> Result<()> {
        let oversight = &mut *self.oversight;
        for (position, entry) in self.session.journal_after(oversight.journal)? {
            oversight.journal = position;
            if entry.kind != "request" && entry.at_ms >= oversight.began_ms {
                let line = format!("{}: {}", entry.kind, entry.summary);
                oversight.audience.show(Progress::Note(&line));
            }
        }
        Ok(())
    }
}
