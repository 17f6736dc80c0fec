//! Sees one process of a harness through its turns. Where the harness has hooks, they cannot wake an
//! idle agent at once or abort a request, so that is done here.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use host_shim::observer::Event;
use host_shim::types::Ending;
use host_shim::{Directive, Session, now_ms};

use super::child::Child;
use super::{Progress, Runner};
use crate::control::{self, View};
use crate::driver::Signal;
use crate::hooks::events::{self, ABORT_WANTED};
use crate::hooks::waiter::{self, Waiter};

const LOOK_GAP: Duration = Duration::from_millis(400);
const ABORT_PATIENCE: Duration = Duration::from_secs(60);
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
}

pub struct Turns<'a> {
    runner: &'a Runner<'a>,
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

impl<'a> Turns<'a> {
    pub fn new(runner: &'a Runner<'a>, session: &'a mut Session, child: &'a mut Child) -> Self {
        Self {
            runner,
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
        while self.runner.signal.load(Ordering::Relaxed) == 0 {
            let signals = self
                .child
                .listen(next_look.saturating_duration_since(Instant::now()))?;
            let is_idle_now = signals
                .iter()
                .any(|signal| matches!(signal, Signal::Idle(_)));
            signals.into_iter().for_each(|signal| self.hear(signal));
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

    fn hear(&mut self, signal: Signal) {
        let show = self.runner.show;
        match signal {
            Signal::Began => self.is_busy = true,
            Signal::Output => self.output_ms = Some(now_ms()),
            Signal::Said(text) => show(Progress::Said(&text)),
            Signal::Calls(call) => show(Progress::Calls(&call)),
            // The refusal stands, even if the store cannot record it.
            Signal::Refused(question) => {
                _ = self
                    .session
                    .record("refused", &format!("nobody could approve: {question:.300}"))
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
    }

    /// A store that is locked or full must not end the night.
    fn endure(&mut self, error: &anyhow::Error) {
        self.failures += 1;
        self.unsettled = None;
        if self.failures == STORE_PATIENCE {
            let summary = format!("the loop is held up, and goes on trying: {error:#}");
            (self.runner.show)(Progress::Note(&summary));
            let _ = self.session.incident("loop-pack-store-fault", &summary);
        }
    }

    fn look(&mut self) -> Result<Option<Stop>> {
        let is_hooked = self.runner.harness.hooks().is_some();
        if is_hooked {
            self.keep_time()?;
        }
        let view = control::view(self.session)?;
        let is_unsettled = !self.is_busy && view.as_ref().is_some_and(|view| view.is_in_a_turn);
        self.unsettled = is_unsettled.then(|| self.unsettled.unwrap_or_else(Instant::now));
        self.show_journal()?;
        match view {
            Some(View { outcome, .. }) if self.is_busy => {
                if outcome == "ended" {
                    self.abort();
                }
            }
            Some(view) if view.is_running() => {
                if let Some(step) = view
                    .next_step
                    .filter(|_| view.steps != self.runner.steps.get())
                {
                    self.runner.steps.set(view.steps);
                    return Ok(Some(Stop::NextStep(step)));
                }
                self.deliver()?;
            }
            _ => return Ok(Some(Stop::Halted)),
        }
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
        let is_refused = self.session.note(ABORT_WANTED)?.is_some();
        if is_refused {
            self.session.set_note(ABORT_WANTED, None)?;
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
        let Some(hooks) = self.runner.harness.hooks() else {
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
        for (position, entry) in self.session.journal_after(self.runner.journal.get())? {
            self.runner.journal.set(position);
            if entry.kind != "request" && entry.at_ms >= self.runner.began_ms {
                (self.runner.show)(Progress::Note(&format!(
                    "{}: {}",
                    entry.kind, entry.summary
                )));
            }
        }
        Ok(())
    }
}
