//! Pushes that can destroy what a remote holds.

use rule_sdk::{Arguments, Command, Git, Role, Rule, Subject};
use serde::Deserialize;

use super::shown;
use shell::programs::git_arguments;
use shell::words::listed;

/// A `git push` that is not a dry run.
pub struct Push<'a> {
    pub git: Git<'a>,
    pub arguments: Arguments<'a>,
}

impl<'a> Push<'a> {
    pub fn of(command: &'a Command) -> Option<Self> {
        let git = Git::of(command).filter(|git| listed("push send-pack", git.subcommand))?;
        let arguments = git_arguments(&git);
        (!arguments.has("-n --dry-run") && !arguments.has("-h --help"))
            .then_some(Self { git, arguments })
    }

    fn is_destructive(&self) -> bool {
        let destructive =
            |refspec: &str| refspec.starts_with('+') || refspec.starts_with(':') && refspec != ":";
        let configured = |(key, value): &(String, &str)| {
            key.starts_with("remote.")
                && (key.ends_with(".push") && destructive(value)
                    || key.ends_with(".mirror") && listed("true yes on 1", value))
        };
        let options = [
            "-f --force",
            "--force-with-lease",
            "--mirror",
            "-d --delete",
            "--prune",
        ];
        options.iter().any(|names| self.arguments.has(names))
            || self
                .arguments
                .operands
                .iter()
                .any(|word| destructive(&word.text))
            || self.git.settings().iter().any(configured)
    }
}

#[derive(Deserialize)]
pub struct ForcePush;

impl Rule for ForcePush {
    const NAME: &'static str = "force-push";

    fn judge(&self, subject: &Subject) -> Option<String> {
        let destroys =
            |command: &&Command| Push::of(command).is_some_and(|push| push.is_destructive());
        let command = subject.commands.iter().find(destroys)?;
        let instead = match subject.role {
            Role::Root => "Fetch, merge or rebase, and push without force, or push to a new branch",
            Role::Lane => "Commit your work and leave pushing to the root",
        };
        Some(format!(
            "{} can overwrite or delete what the remote holds. {instead}.",
            shown(command)
        ))
    }
}
