//! Pushes that can destroy what a remote holds.

use rule_sdk::Role;
use serde::Deserialize;

use super::shown;
use crate::checkout::destination::Destination;
use crate::pattern::is_one_of;
use crate::push::{NOT_SIDE_BRANCHES, Push};
use crate::step::Step;
use crate::subject::Reading;
use crate::world::Basis;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ForcePush {
    allow_lease: bool,
}

/// How a push overwrites what the remote holds.
#[derive(PartialEq)]
enum Overwrite {
    /// With a lease, and only on feature branches.
    Leased,
    Forced,
}

fn overwrite(step: Step, basis: Basis) -> Option<Overwrite> {
    let push = Push::of(step.command())?;
    let is_forced = push.is_forced();
    if !is_forced && !push.arguments.has("--force-with-lease") || push.goes_to_scratch(step) {
        return None;
    }
    let is_a_feature =
        |branch: &String| !branch.contains('*') && !is_one_of(NOT_SIDE_BRANCHES, branch);
    let spares_shared_branches = || match basis {
        Basis::Text => push.names_only_side_branches(),
        Basis::State => {
            let destination = Destination::of(step, &push);
            let branches = destination.branches.as_deref().unwrap_or_default();
            !branches.is_empty()
                && branches.iter().all(is_a_feature)
                && destination.default_branch().is_none()
                && !push.arguments.has("--tags")
        }
    };
    Some(match !is_forced && spares_shared_branches() {
        true => Overwrite::Leased,
        false => Overwrite::Forced,
    })
}

impl ForcePush {
    /// Any but a lease on a feature branch.
    pub fn judge(&self, reading: &Reading, basis: Basis) -> Option<String> {
        self.objection(reading, basis, Overwrite::Forced)
    }

    /// A lease on a feature branch, which a person may approve.
    pub fn judge_lease(&self, reading: &Reading, basis: Basis) -> Option<String> {
        match self.allow_lease {
            true => None,
            false => self.objection(reading, basis, Overwrite::Leased),
        }
    }

    fn objection(&self, reading: &Reading, basis: Basis, kind: Overwrite) -> Option<String> {
        let step = reading
            .steps()
            .find(|step| overwrite(*step, basis).as_ref() == Some(&kind))?;
        let instead = match reading.role {
            Role::Root if self.allow_lease => {
                "Use `--force-with-lease` and name your own branch, or merge or rebase and push without force"
            }
            Role::Root => "Fetch, merge or rebase, and push without force, or push to a new branch",
            Role::Lane => "Commit your work and leave pushing to the root",
        };
        Some(format!(
            "{} can overwrite or delete what the remote holds. {instead}.",
            shown(&step)
        ))
    }
}
