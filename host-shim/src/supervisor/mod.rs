//! The detached process that owns one supervised command: its process group, deadline, log and
//! exit status. It outlives the harness, and leaves its reports in the store.

mod alert;
mod job;
mod log;
mod terminal;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;
use tokio::time::sleep;

use self::alert::Alert;
use self::job::{Job, Step};
use self::log::Log;
use crate::alarms::{Exit, ProcessEnd};
use crate::pack::{mark_in_use, own_build};
use crate::store::{self, ProcessRecord};
use crate::{Doorbell, Home, Store, now_ms};

/// Sleeps do not count time spent suspended, so the wall clock is read again this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
const STORE_RETRY_GAP: Duration = Duration::from_secs(2);
/// Long enough for someone to come back in the morning and free the disk.
const STORE_PATIENCE_MS: u64 = 24 * 3_600_000;

/// A shell's exit codes for a program that cannot be run, and for one that cannot be found.
const NO_PROGRAM: [Exit; 2] = [Exit::Code(126), Exit::Code(127)];
/// Trying again rarely installs a program.
const TRIES_WITH_NO_PROGRAM: u32 = 3;

/// Runs the process with this id to its end. Does nothing if another supervisor has it.
pub fn supervise(home: &Home, id: &str) -> Result<()> {
    let _in_use = own_build().map(|build| mark_in_use(&build));
    let store = Store::open(home)?;
    let rung = Arc::new(Notify::new());
    // The doorbell exists before the claim is visible, so a claim without one means death.
    let claim = store.transaction(|| {
        if !store.claim_process(id)? {
            return Ok(None);
        }
        let rung = rung.clone();
        let doorbell = Doorbell::for_supervisor(home, id, move || rung.notify_one())?;
        let process = store.process(id)?;
        anyhow::Ok(process.map(|process| (process, doorbell)))
    })?;
    let Some((process, _doorbell)) = claim else {
        return Ok(());
    };
    let own_shell = process.shell.concat();
    let supervised = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let supervisor = Supervisor {
                home,
                store: &store,
                rung,
                terminate: signal(SignalKind::terminate())?,
                log: Log::new(home.process_log(id)),
                alert: process.request.alert.as_ref().map(Alert::new).transpose()?,
                attempts: 0,
                slept_ms: 0,
                process,
            };
            supervisor.run().await
        });
    for (name, file) in environment_files(home) {
        if own_shell.contains(&name) {
            std::fs::remove_file(file)?;
        }
    }
    supervised
}

/// Deletes the files of variables that were left by a supervisor that was killed, or never started.
pub(crate) fn discard_unused_environments(home: &Home, store: &Store) -> Result<()> {
    for (name, file) in environment_files(home) {
        let made = file.metadata().and_then(|it| it.modified());
        // A new one may be about to get its process.
        let is_old = made.is_ok_and(|at| at.elapsed().is_ok_and(|age| age.as_secs() > 60));
        if is_old && !store.has_shell_with(&name)? {
            // Another conversation that opens now removes the same files.
            let _ = std::fs::remove_file(file);
        }
    }
    Ok(())
}

/// The name and path of each file of variables in the home.
fn environment_files(home: &Home) -> impl Iterator<Item = (String, std::path::PathBuf)> {
    let files = std::fs::read_dir(home.environments()).into_iter().flatten();
    files
        .flatten()
        .map(|file| (file.file_name().to_string_lossy().into(), file.path()))
}

/// One supervised process, from its claim until its end is in the store.
struct Supervisor<'a> {
    home: &'a Home,
    store: &'a Store,
    process: ProcessRecord,
    /// Signalled by the doorbell, when the store may no longer want the process.
    rung: Arc<Notify>,
    terminate: Signal,
    log: Log,
    alert: Option<Alert>,
    /// How many times the command has been started.
    attempts: u32,
    /// How long the machine has slept. The deadline moves by as much.
    slept_ms: u64,
}

impl Supervisor<'_> {
    async fn run(mut self) -> Result<()> {
        let mut job = None;
        let exit = self
            .run_attempts(&mut job)
            .await
            .unwrap_or_else(|error| Exit::Error(format!("{error:#}")));
        let has_exited = matches!(exit, Exit::Code(_) | Exit::Signal(_));
        // A command that is cut off is gone before anyone hears of it. One that exited is reported
        // first, since what it left behind may take seconds to end.
        if !has_exited && let Some(job) = job.take() {
            job.end().await;
        }
        let reported = self.report_end(exit).await;
        if let Some(job) = job {
            job.end().await;
        }
        reported
    }

    /// Runs the command, and again after each failure if the request says so, until there is an end
    /// to report. The last run is left in `job`, for the caller to end.
    async fn run_attempts(&mut self, job: &mut Option<Job>) -> Result<Exit> {
        // `None` while the command runs.
        let mut next_start_ms: Option<u64> = Some(0);
        let mut tries_with_no_program = 0;
        let mut last_wall_ms = now_ms();
        let mut last_instant = Instant::now();
        loop {
            let now_ms = now_ms();
            let slept_ms = slept_ms(now_ms.saturating_sub(last_wall_ms), last_instant.elapsed());
            last_wall_ms = now_ms;
            last_instant = Instant::now();
            self.slept_ms += slept_ms;
            self.process.request.deadline = self.process.request.deadline.saturating_add(slept_ms);
            if now_ms >= self.process.request.deadline && self.attempts > 0 {
                return Ok(Exit::Deadline);
            }
            if next_start_ms.is_some_and(|start_ms| start_ms <= now_ms) {
                next_start_ms = None;
                self.attempts += 1;
                self.log.start_run();
                *job = Some(Job::start(&self.process)?);
            }
            self.report_matches(now_ms);

            let alert_ms = self.alert.as_ref().and_then(Alert::due_ms);
            let due_ms = next_start_ms
                .into_iter()
                .chain(alert_ms)
                .fold(self.process.request.deadline, u64::min);
            let step = tokio::select! {
                step = async { job.as_mut().expect("guarded by the condition").step().await }, if job.is_some() => step?,
                () = sleep(Duration::from_millis(due_ms.saturating_sub(now_ms)).min(LONGEST_SLEEP)) => continue,
                _ = self.terminate.recv() => return Ok(Exit::Error("its supervisor was told to terminate".into())),
                () = self.rung.notified() => match self.store.process(&self.process.id) {
                    Ok(Some(ProcessRecord { ending: None, .. })) | Err(_) => continue,
                    Ok(_) => return Ok(Exit::Stopped),
                },
            };
            match step {
                Step::Output(bytes) => {
                    self.log.append(&bytes);
                    if let Some(alert) = &mut self.alert {
                        alert.scan(&bytes, crate::now_ms());
                    }
                }
                Step::Exited(exit) => match self.process.request.retry_after_ms {
                    Some(gap_ms) if exit != Exit::Code(0) => {
                        if NO_PROGRAM.contains(&exit) {
                            tries_with_no_program += 1;
                        } else {
                            tries_with_no_program = 0;
                        }
                        if tries_with_no_program == TRIES_WITH_NO_PROGRAM {
                            return Ok(exit);
                        }
                        if let Some(alert) = &mut self.alert {
                            alert.finish_line();
                        }
                        job.take().expect("it just exited").end().await;
                        next_start_ms = Some(crate::now_ms().saturating_add(gap_ms));
                    }
                    _ => return Ok(exit),
                },
            }
        }
    }

    /// If a report of matched lines is due, adds it to any that the component has not taken yet.
    fn report_matches(&mut self, now_ms: u64) {
        let Some(alert) = &mut self.alert else {
            return;
        };
        let id = &self.process.id;
        alert.report(now_ms, |matched| {
            let stored: store::Result<_> = self.store.transaction(|| {
                match self.store.process(id)?.and_then(|process| process.matched) {
                    Some(mut untaken) => {
                        untaken.extend(matched);
                        self.store.set_matched_output(id, Some(&untaken))
                    }
                    None => self.store.set_matched_output(id, Some(matched)),
                }
            });
            Doorbell::ring(self.home, &self.process.conversation);
            stored.is_ok()
        });
    }

    /// Writes the end to the store, and keeps trying for a day unless the pack's folder is gone.
    async fn report_end(&self, exit: Exit) -> Result<()> {
        let end = ProcessEnd {
            exit,
            ended: now_ms(),
            attempts: self.attempts,
            tail: self.log.tail() + &sleep_note(self.slept_ms),
        };
        // Opened afresh, since the store may have been restored or salvaged.
        let report = || {
            if self.store.is_gone(self.home) {
                self.store.restore(self.home)?;
            }
            anyhow::Ok(Store::open(self.home)?.end_process(&self.process.id, &end)?)
        };
        while let Err(error) = report() {
            let is_pack_gone = matches!(self.home.pack_dir().try_exists(), Ok(false));
            if now_ms() > end.ended + STORE_PATIENCE_MS || is_pack_gone {
                return Err(error);
            }
            sleep(STORE_RETRY_GAP).await;
        }
        Doorbell::ring(self.home, &self.process.conversation);
        Ok(())
    }
}

/// How long the machine slept, from the time that passed on each clock.
/// The monotonic clock stands still while the machine sleeps, and the wall clock does not.
fn slept_ms(wall_ms: u64, monotonic: Duration) -> u64 {
    let gap = Duration::from_millis(wall_ms).saturating_sub(monotonic);
    if gap > LONGEST_SLEEP {
        gap.as_millis() as u64
    } else {
        0
    }
}

/// A line for the end of the output. Empty if the machine did not sleep.
fn sleep_note(slept_ms: u64) -> String {
    match slept_ms.div_ceil(60_000) {
        0 => String::new(),
        minutes => format!(
            "\n[loop-pack: the machine slept for {minutes} min meanwhile, which did not count towards the deadline]"
        ),
    }
}

#[test]
fn only_a_long_gap_between_the_clocks_is_sleep() {
    assert_eq!(slept_ms(31_000, Duration::from_secs(30)), 0);
    assert_eq!(slept_ms(3_630_000, Duration::from_secs(30)), 3_600_000);
    assert!(sleep_note(0).is_empty() && sleep_note(3_600_000).contains("60 min"));
}
