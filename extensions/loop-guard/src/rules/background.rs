//! Processes left running where nothing will report on them.

use rule_sdk::{Job, Role};

use super::{local, shown};
use crate::subject::Reading;

pub fn background(reading: &Reading) -> Option<String> {
    let candidates = local(reading).filter(|command| !command.argv.is_empty());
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
