//! A `git push`, as its words show it.

use rule_sdk::{Arguments, Certainty, Command, Git, Word};
use shell::programs::git_arguments;
use shell::words::{listed, word};

use crate::pattern::is_one_of;
use crate::step::Step;

pub const NOT_SIDE_BRANCHES: &str = "main|master|trunk|develop|release/*|tags/*|tag|HEAD|@|";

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

    pub fn goes_to_scratch(&self, step: Step) -> bool {
        self.arguments.operands.first().is_some_and(|remote| {
            let path = remote.text.trim_start_matches("file://");
            let is_relative = path.starts_with('.') && !self.git.global.has("-C");
            (is_relative || path.starts_with(['/', '$']))
                && step.is_scratch(&word(path, remote.certainty))
        })
    }

    pub fn names_only_side_branches(&self) -> bool {
        let is_side_branch = |refspec: &&Word| {
            let destination = refspec.text.rsplit(':').next().unwrap_or("");
            let branch = destination
                .trim_start_matches("refs/")
                .trim_start_matches("heads/");
            refspec.certainty == Certainty::Literal
                && !branch.contains('*')
                && !is_one_of(NOT_SIDE_BRANCHES, branch)
        };
        let refspecs = self.arguments.operands.get(1..).unwrap_or_default();
        !refspecs.is_empty()
            && refspecs.iter().all(is_side_branch)
            && !self.arguments.has("--all --branches --tags")
    }

    /// In any way but a lease.
    pub fn is_forced(&self) -> bool {
        let destructive =
            |refspec: &str| refspec.starts_with('+') || refspec.starts_with(':') && refspec != ":";
        let configured = |(key, value): &(String, &str)| {
            key.starts_with("remote.")
                && (key.ends_with(".push") && destructive(value)
                    || key.ends_with(".mirror") && listed("true yes on 1", value))
        };
        let options = ["-f --force", "--mirror", "-d --delete", "--prune"];
        options.iter().any(|names| self.arguments.has(names))
            || self
                .arguments
                .operands
                .iter()
                .any(|word| destructive(&word.text))
            || self.git.settings().iter().any(configured)
    }
}
