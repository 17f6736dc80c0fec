//! Processes left running where nothing will report on them.

use rule_sdk::{Action, Command, Job, Role, ShellMode};
use shell::words::listed;

use super::{local, shown};
use crate::subject::Reading;

pub fn background(reading: &Reading) -> Option<String> {
    let is_a_task = matches!(&reading.call.action, Action::Shell(shell) if shell.mode == ShellMode::HarnessBackground);
    let candidates = local(reading)
        .filter(|command| !command.argv.is_empty() && (!is_a_task || leaves_its_task(command)));
    // With no job of its own, the text lets go of one that an earlier call started.
    let has_jobs = reading
        .commands
        .iter()
        .any(|command| command.job != Job::Foreground);
    let left = candidates
        .filter(|command| command.job == Job::Detached || command.program == "disown" && !has_jobs);
    // In `cd web && npm start &`, the job to name is not the `cd`.
    let command = left.min_by_key(|command| command.program == "cd")?;
    let instead = match reading.role {
        Role::Root => "Run it with watch_start, which wakes you when it ends",
        Role::Lane => "Run it in the foreground or with watch_process",
    };
    Some(format!(
        "{} would be left running in the background, where nothing reports on it. {instead}, \
         or `wait` for it or `kill` it in the same command.",
        shown(command)
    ))
}

/// The harness ends its own background task with all that is in it, but not these.
fn leaves_its_task(command: &Command) -> bool {
    let mut programs = command.wrappers.iter().chain([&command.program]);
    programs.any(|program| {
        listed(
            "setsid tmux screen dtach daemonize start-stop-daemon systemd-run at batch",
            program,
        )
    })
}
