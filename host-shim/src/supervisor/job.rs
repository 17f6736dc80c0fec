//! One run of a command, with everything that it starts.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use sys::processes::{self, JOB_MARK, Marked, TERMINATE_GRACE, Tether, in_new_session};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep, sleep_until};

use super::terminal::{self, EscapeFilter};
use crate::alarms::Exit;
use crate::command_line;
use crate::machine::detach;
use crate::store::ProcessRecord;

/// How long output may trail the shell's exit. Whatever holds the pipe longer was left behind.
const OUTPUT_GRACE: Duration = Duration::from_secs(2);
const CHUNK_BYTES: usize = 64 << 10;

/// What a job did next.
pub enum Step {
    Output(Vec<u8>),
    Exited(Exit),
}

/// One run of the command, in a session of its own.
pub struct Job {
    shell: Child,
    /// Also the id of its process group and its session.
    leader: Pid,
    /// Both streams, until they close.
    output: Option<pipe::Receiver>,
    /// Set if they come by way of a terminal.
    escapes: Option<EscapeFilter>,
    /// How the shell exited and when, once it has.
    exited: Option<(ExitStatus, Instant)>,
    /// Its descendants, even those that have left the session.
    marked: Marked,
    /// Ends the group if the supervisor is killed.
    _tether: Tether,
}

impl Job {
    pub fn start(process: &ProcessRecord) -> Result<Self> {
        let usual = command_line::usual_shell();
        let (shell, options) = (process.shell.split_first())
            .or(usual.split_first())
            .expect("the usual shell has a name");
        let (reader, writer) = std::io::pipe()?;
        let mut text = command_line::unlisted(&process.request.command);
        // Where no terminal can be had, lines come late, which is better than no command.
        let terminal = match process.request.alert {
            Some(_) => terminal::leading_to(writer.try_clone()?).ok(),
            None => None,
        };
        let (writer, escapes) = match terminal {
            Some(terminal) => {
                text.insert_str(0, terminal::SETTINGS);
                (terminal, Some(EscapeFilter::default()))
            }
            None => (writer.into(), None),
        };
        let mut command = Command::new(shell);
        command
            .args(options)
            .arg(text)
            .env(JOB_MARK, &process.id)
            .current_dir(&process.folder)
            .stdin(Stdio::null())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        in_new_session(command.as_std_mut());
        let child = command
            .spawn()
            .with_context(|| format!("cannot start `{shell}` in {}", process.folder))?;
        let id = child.id().and_then(|id| Pid::from_raw(id as i32));
        let leader = id.expect("it has not been waited for");
        let tether = Tether::to_group(leader).inspect_err(|_| {
            let _ = kill_process_group(leader, Signal::KILL);
        })?;
        Ok(Self {
            leader,
            shell: child,
            output: Some(pipe::Receiver::from_owned_fd(reader.into())?),
            escapes,
            exited: None,
            marked: Marked::with(JOB_MARK, &process.id),
            _tether: tether,
        })
    }

    /// Waits for the next output, or for the exit once the output has ended. Safe to cancel.
    pub async fn step(&mut self) -> Result<Step> {
        loop {
            let give_up = self.exited.map(|(_, at)| at + OUTPUT_GRACE);
            if let Some((status, exited_at)) = self.exited
                && (self.output.is_none() || exited_at + OUTPUT_GRACE <= Instant::now())
            {
                return Ok(Step::Exited(exit_of(status)));
            }
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            tokio::select! {
                Some(read) = async { Some(self.output.as_mut()?.read_buf(&mut chunk).await) } => match read? {
                    0 => self.output = None,
                    _ => return Ok(Step::Output(match &mut self.escapes {
                        Some(filter) => filter.plain(&chunk),
                        None => chunk,
                    })),
                },
                status = self.shell.wait(), if give_up.is_none() => self.exited = Some((status?, Instant::now())),
                () = sleep_until(give_up.unwrap_or_else(Instant::now)), if give_up.is_some() => {}
            }
        }
    }

    /// Ends whatever still runs: politely, then by force.
    pub async fn end(mut self) {
        let give_up = Instant::now() + TERMINATE_GRACE;
        self.signal(Signal::TERM);
        while self.is_running() && Instant::now() < give_up {
            sleep(Duration::from_millis(20)).await;
        }
        if self.is_running() {
            self.signal(Signal::KILL);
        }
        let _ = self.shell.wait().await;
        // A daemon that was spared still has the pipe, and would die of writing to a closed one.
        if let Some(Ok(pipe)) = self.output.map(pipe::Receiver::into_blocking_fd) {
            let mut drain = std::process::Command::new("cat");
            let _ = detach(drain.stdin(pipe).current_dir("/"));
        }
    }

    fn is_running(&mut self) -> bool {
        let _ = self.shell.try_wait();
        test_kill_process_group(self.leader).is_ok() || !self.members().is_empty()
    }

    fn signal(&self, signal: Signal) {
        // These fail when the process is already gone.
        let _ = kill_process_group(self.leader, signal);
        for member in self.members() {
            let _ = kill_process(member, signal);
        }
    }

    /// The processes to end with the job.
    /// Programs such as `timeout` leave the group but stay in the session. A daemon leaves both,
    /// and is spared if the command exited, since starting it may have been the point.
    fn members(&self) -> Vec<Pid> {
        let mut members = processes::in_session(self.leader);
        if self.exited.is_none() {
            members.extend(self.marked.find());
        }
        members
    }
}

fn exit_of(status: ExitStatus) -> Exit {
    match status.signal() {
        Some(number) => Exit::Signal(
            signal_hook::low_level::signal_name(number)
                .map_or_else(|| format!("signal {number}"), Into::into),
        ),
        None => Exit::Code(status.code().expect("it was not signalled")),
    }
}
