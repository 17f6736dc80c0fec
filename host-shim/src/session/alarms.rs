//! Hands due timers and supervisors' reports to the components that asked for them.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Result;

use super::Session;
use super::transaction::{Called, Discard, Event, hook};
use crate::alarms::{Exit, ProcessEnd, ProcessInfo};
use crate::observer;
use crate::pending::Kind;
use crate::runtime::{Effect, Guest, Hooks, end_of};
use crate::store::fresh_id;
use crate::types::Context;

/// A supervisor that is killed cannot say so, and is missed for at most this long.
const SWEEP_GAP_MS: u64 = 60_000;
/// How long a supervisor may take to claim its process.
const LAUNCH_GRACE_MS: u64 = 30_000;
/// The wait before the store is tried again after a failure.
const RETRY_GAP_MS: u64 = 5_000;
/// A component that keeps setting timers in the past must not shut out other events.
const ALARMS_PER_TICK: usize = 2_000;

const SUPERVISOR_LOST: &str =
    "its supervisor was killed or the machine restarted, so its result is unknown";

/// What a session remembers between ticks, to know when the next is due.
#[derive(Default)]
pub struct Schedule {
    /// When it last searched for processes that have no supervisor.
    swept_ms: Option<u64>,
    /// When the last tick failed, if it did.
    failed_ms: Option<u64>,
    /// When this session launched each supervisor that it has not yet seen running.
    launched_ms: HashMap<String, u64>,
}

impl Schedule {
    pub fn launched(&mut self, process_id: String, now_ms: u64) {
        self.launched_ms.insert(process_id, now_ms);
    }
}

impl ProcessEnd {
    /// An end that no supervisor reported, so with no output or attempts. `ended` is in Unix ms.
    pub fn without_output(exit: Exit, ended: u64) -> Self {
        Self {
            exit,
            ended,
            attempts: 0,
            tail: String::new(),
        }
    }
}

impl Session {
    /// Handles everything that is due, each in a transaction of its own.
    pub fn tick(&mut self) -> Result<()> {
        let now_ms = self.machine.now_ms();
        let outcome = self.handle_due(now_ms);
        self.schedule.failed_ms = outcome.is_err().then_some(now_ms);
        outcome
    }

    /// When to call [`Self::tick`] if no doorbell rings first, on the wall clock.
    pub fn next_due(&mut self) -> Option<u64> {
        let now_ms = self.machine.now_ms();
        if let Some(failed_ms) = self.schedule.failed_ms {
            return Some(end_of_gap(failed_ms, RETRY_GAP_MS, now_ms));
        }
        self.soonest_due(now_ms)
            .unwrap_or(Some(now_ms + RETRY_GAP_MS))
    }

    /// The time of the next report, timer or sweep, if there is any.
    fn soonest_due(&mut self, now_ms: u64) -> Result<Option<u64>> {
        let store = self.store()?;
        let conversation = &self.conversation.id;
        if store.next_process_report(conversation)?.is_some() {
            return Ok(Some(now_ms));
        }
        let timer_ms = store.next_timer(conversation)?.map(|(_, timer)| timer.due);
        if !store.has_pending(conversation, Kind::Process)? {
            return Ok(timer_ms);
        }
        let sweep_ms = match self.schedule.swept_ms {
            Some(swept_ms) => end_of_gap(swept_ms, SWEEP_GAP_MS, now_ms),
            None => now_ms,
        };
        Ok(Some(timer_ms.unwrap_or(sweep_ms).min(sweep_ms)))
    }

    fn handle_due(&mut self, now_ms: u64) -> Result<()> {
        let swept_ms = self.schedule.swept_ms;
        if swept_ms.is_none_or(|swept_ms| swept_ms.abs_diff(now_ms) >= SWEEP_GAP_MS) {
            self.sweep(now_ms)?;
        }
        let store = self.store()?;
        let conversation = self.conversation.clone();
        for _ in 0..ALARMS_PER_TICK {
            // Reports come first: what ended while nothing ran can cancel a timer that is overdue.
            if let Some(process) = store.next_process_report(&conversation.id)? {
                let tail = process.ending.as_ref().map_or("", |end| &end.tail);
                // Before the report, so that the explanation goes with its wake.
                self.explain_refusals(tail, false, Path::new(&process.folder))?;
                self.traced("process", process.request, process.ending);
                self.transact(report_process)?;
            } else if let Some((component, timer)) = store.next_timer(&conversation.id)?
                && timer.due <= now_ms
            {
                self.traced("timer", (component, timer), ());
                self.transact(fire_timer)?;
            } else {
                break;
            }
        }
        Ok(())
    }

    /// Hands supervisors' reports to their components. Unlike [`Self::tick`], it fires no timer.
    pub fn report_ended_processes(&mut self) -> Result<()> {
        let conversation = self.conversation.clone();
        while self
            .store()?
            .next_process_report(&conversation.id)?
            .is_some()
        {
            self.transact(report_process)?;
        }
        Ok(())
    }

    /// Finds the processes that have no supervisor. An unclaimed one that this session has not
    /// launched is launched now. One whose supervisor died or did not start is ended with an error.
    fn sweep(&mut self, now_ms: u64) -> Result<()> {
        let machine = self.machine.clone();
        let launched_ms = self.schedule.launched_ms.clone();
        let store = self.store()?;
        if store.has_pending(&self.conversation.id, Kind::Process)? && !self.is_scratch {
            // Under the lock, a supervisor cannot report and exit between the two checks on it.
            self.transact(|event| {
                for process in event.store().unfinished_processes(event.conversation())? {
                    let problem = match (process.claimed, launched_ms.get(&process.id)) {
                        (true, _) if machine.is_supervised(&process.id) => continue,
                        (true, _) => SUPERVISOR_LOST,
                        (false, Some(then_ms)) if then_ms.abs_diff(now_ms) < LAUNCH_GRACE_MS => {
                            continue;
                        }
                        (false, Some(_)) => "its supervisor did not start",
                        (false, None) => {
                            event.scope.push(Effect::Launch(process.id));
                            continue;
                        }
                    };
                    let end = ProcessEnd::without_output(Exit::Error(problem.into()), now_ms);
                    event.store().end_process(&process.id, &end)?;
                    event.scope.push(Effect::Dismiss(process.id));
                }
                Ok(())
            })?;
        }
        for (id, then_ms) in &launched_ms {
            if then_ms.abs_diff(now_ms) >= LAUNCH_GRACE_MS {
                self.schedule.launched_ms.remove(id);
            }
        }
        self.schedule.swept_ms = Some(now_ms);
        Ok(())
    }

    /// Stops a timer or process at a person's request. Returns whether there was one by that key.
    pub fn stop(&mut self, key: &str) -> Result<bool> {
        self.transact(|event| {
            let store = event.store();
            let scope = &event.scope;
            let processes = store.unfinished_processes(event.conversation())?;
            if let Some(process) = processes.into_iter().find(|it| it.request.key == key) {
                let log = std::fs::read(event.pack.home.process_log(&process.id));
                let mut end = ProcessEnd::without_output(Exit::Stopped, scope.now_ms);
                end.tail = end_of(&String::from_utf8_lossy(&log.unwrap_or_default()));
                store.end_process(&process.id, &end)?;
                scope.push(Effect::Dismiss(process.id));
                return Ok(true);
            }
            let timers = store.pending(event.conversation(), Kind::Timer, u32::MAX)?;
            let Some(timer) = timers.iter().find(|timer| timer.key == key) else {
                return Ok(false);
            };
            store.cancel_timer(scope.owner(&timer.component), key)?;
            announce_if_all_stopped(event)?;
            let advice = format!("The user cancelled timer {key} ({}).", timer.label);
            event.advise(advice)?;
            Ok(true)
        })
    }

    /// Stops every awaited timer, process and undelivered wake, at a person's request.
    pub fn stop_all(&mut self) -> Result<()> {
        self.transact(|event| {
            event.advise("The user cancelled every timer and watcher.")?;
            Ok(event.scope.clear_pending()?)
        })
    }
}

/// When a gap that began at `then_ms` ends. After the clock is set back `then_ms` can be in the
/// future, and then the gap counts from now.
fn end_of_gap(then_ms: u64, gap_ms: u64, now_ms: u64) -> u64 {
    then_ms.min(now_ms) + gap_ms
}

/// Removes the soonest timer if it is due, and hands it to its component.
fn fire_timer(event: &mut Event) -> Result<(), Discard> {
    // Another process may have taken it since it was seen.
    let next = event.store().next_timer(event.conversation())?;
    let Some((component, timer)) = next.filter(|(_, timer)| timer.due <= event.scope.now_ms) else {
        return Ok(());
    };
    let key = &timer.key;
    let label = &timer.label;
    event
        .store()
        .cancel_timer(event.scope.owner(&component), key)?;
    let fallback = timer
        .awaited
        .then(|| format!("Timer {key} ({label}) is due."));
    hand_over(
        event,
        &component,
        fallback,
        hook!(alarms.call_timer_fired(&timer)),
    )
}

/// Hands one supervisor's report to its component: matched output if there is any, or else the end.
fn report_process(event: &mut Event) -> Result<(), Discard> {
    let Some(process) = event.store().next_process_report(event.conversation())? else {
        return Ok(());
    };
    let id = process.id;
    let component = process.component;
    let request = process.request;
    let info = ProcessInfo {
        key: request.key,
        command: request.command,
        label: request.label,
        payload: request.payload,
        started: process.since_ms,
        log_path: event.pack.home.process_log(&id).to_string_lossy().into(),
    };
    let key = &info.key;
    let label = &info.label;
    let log = &info.log_path;
    let fallback = |what: &str| Some(format!("Process {key} ({label}) {what}. Its log is {log}."));
    if let Some(output) = &process.matched {
        event.store().set_matched_output(&id, None)?;
        let fallback = fallback("printed a line you asked about");
        return hand_over(
            event,
            &component,
            fallback,
            hook!(alarms.call_output_matched(&info, output)),
        );
    }
    let end = process.ending.expect("a report is a match or an ending");
    event
        .store()
        .remove_process(event.scope.owner(&component), key)?;
    let fallback = fallback(&format!("ended: {:?}", end.exit));
    hand_over(
        event,
        &component,
        fallback,
        hook!(alarms.call_process_ended(&info, &end)),
    )?;
    match end.exit {
        Exit::Stopped => announce_if_all_stopped(event),
        _ => Ok(()),
    }
}

/// A person who stops the last thing that was pending has stopped everything.
fn announce_if_all_stopped(event: &Event) -> Result<(), Discard> {
    if !event.store().is_waiting(event.conversation())? {
        event.scope.push(Effect::Announce(observer::Event::Cleared));
    }
    Ok(())
}

/// Gives an alarm to the component that asked for it. If that cannot take it, the agent is woken
/// with `fallback`: it must not sleep on for something that has already happened.
fn hand_over(
    event: &mut Event,
    component: &str,
    fallback: Option<String>,
    hook: impl FnOnce(&Hooks, &mut Guest, &Context) -> Option<wasmtime::Result<()>>,
) -> Result<(), Discard> {
    let mut extensions = event.pack.extensions.iter();
    let called = match extensions.position(|extension| extension.entry.name == component) {
        Some(index) => event.call(index, 0, hook)?,
        None => Called::NotExported,
    };
    let cause = match called {
        Called::Returned(()) => return Ok(()),
        Called::NotExported => format!("this build has no {component} that takes alarms"),
        Called::Faulted(fault) => fault,
    };
    if let Some(fallback) = fallback {
        let wake = format!("{fallback} loop-pack can say no more, because {cause}.");
        event.wake(&fresh_id(), wake)?;
    }
    Ok(())
}
