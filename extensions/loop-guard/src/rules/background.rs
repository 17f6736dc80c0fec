//! Processes left running where nothing will report on them.

use rule_sdk::{Job, Role, Rule, Subject};
use serde::Deserialize;

use super::{local, shown};

#[derive(Deserialize)]
pub struct Background;

impl Rule for Background {
    const NAME: &'static str = "background";

    fn judge(&self, subject: &Subject) -> Option<String> {
        let mut candidates = local(subject).filter(|command| !command.argv.is_empty());
        // With no job of its own, the text lets go of one that an earlier call started.
        let has_jobs = subject
            .commands
            .iter()
            .any(|command| command.job != Job::Foreground);
        let command = candidates.find(|command| {
            command.job == Job::Detached || command.program == "disown" && !has_jobs
        })?;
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
