//! The flags of `install` that belong to harnesses. Several can share one.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

use crate::{ALL, Harness};

/// The harnesses' own flags of `install`, for clap to flatten into that command.
pub struct InstallFlags {
    /// All that was parsed for `install`, from which each harness reads its own flags.
    pub given: ArgMatches,
}

impl InstallFlags {
    /// Those that were given, and mean nothing for any of these harnesses.
    pub fn stray(&self, harnesses: &[&dyn Harness]) -> Vec<String> {
        let is_given = |flag: &Arg| {
            self.given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let stray = all().into_iter().filter(|flag| {
            is_given(flag)
                && !harnesses
                    .iter()
                    .any(|harness| harness.flags().contains(flag))
        });
        stray.map(|flag| flag.get_id().to_string()).collect()
    }
}

/// Each under the harnesses that take it.
fn all() -> Vec<Arg> {
    let mut all: Vec<Arg> = Vec::new();
    for flag in ALL.iter().flat_map(|harness| harness.flags()) {
        if !all.contains(&flag) {
            let takers = ALL.iter().filter(|harness| harness.flags().contains(&flag));
            let heading = format!(
                "For {}",
                sys::text::any_of(takers.map(|harness| harness.title()))
            );
            all.push(flag.help_heading(&*heading.leak()));
        }
    }
    all
}

impl clap::Args for InstallFlags {
    fn augment_args(command: Command) -> Command {
        command.args(all())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for InstallFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            given: matches.clone(),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}
