//! Processes left running where nothing will report on them.

use rule_sdk::{Job, Role, Rule, Subject};
use serde::Deserialize;

use super::{local, shown};

#[derive(Deserialize)]
pub struct Background;

impl Rule for Background {
    const NAME: &'static str = "background";

    fn judge(&self, subject: &Subject) -> Option<String> {
        let candidates = local(subject).filter(|command| !command.argv.is_empty());
        // With no job of its own, the text lets go of one that an earlier call started.
        let has_jobs = subject
            .commands
            .iter()
            .any(|command| command.job != Job::Foreground);
        let left = candidates.filter(|command| {
            command.job == Job::Detached || command.program == "disown" && !has_jobs
        });
        // In `cd web && npm start &`, the job to name is not the `cd`.
        let command = left.min_by_key(|command| command.program == "cd")?;
        let instead = match subject.role {
            Role::Root => "Run it with watch_start, which wakes you when it ends",
            Role::Lane => "Run it in the foreground or with watch_process",
        };
        Some(format!(
            "{} would be left running in the background, where nothing reports on it. {instead}, \
             or `wait` for it or `kill` it in the same command.",
            shown(command)
        ))
    }
}
