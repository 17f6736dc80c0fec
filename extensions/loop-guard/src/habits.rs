//! The rules about waiting are advice. In a live harness they never leave the model without a way
//! to wait, unless the user has given them a mode.

use gist::shape;
use kit::shell::{Reach, watcher_reach};
use kit::state;
use rule_sdk::{Action, Runs, Subject};
use shell::programs::{self, Does};
use shell::words::{listed, sleep_s};

use crate::SETTINGS;
use crate::decision::{Finding, Mode};
use crate::rules::polling::{POLLING_WAIT, ROOT_POLL, never_ends};

/// A hold takes the place of such pauses, once it is clear that they bring no news.
const LONGEST_PAUSE_S: f64 = 120.0;

/// What is left of a finding.
pub fn temper(finding: Finding, subject: &Subject) -> Option<Finding> {
    let is_advice = [ROOT_POLL, POLLING_WAIT].contains(&finding.rule.as_str());
    let reach = (is_advice && !SETTINGS.has_mode(&finding.rule)).then(watcher_reach);
    let Some(reach) = reach.flatten() else {
        return Some(finding);
    };
    let habit = match &subject.call.action {
        Action::Shell(_) if !suits_a_watcher(subject, reach) || is_a_paced_check(subject) => {
            return None;
        }
        Action::Shell(shell) => &shell.command,
        _ => &subject.call.name,
    };
    let key = format!("advised:{}", shape(habit));
    if state::get(&key).is_some() {
        return None;
    }
    state::set(&key, "true");
    Some(Finding {
        mode: Mode::Deny,
        reason: finding.reason + " If that cannot work here, repeat this call and it will run.",
        ..finding
    })
}

fn suits_a_watcher(subject: &Subject, reach: Reach) -> bool {
    let mut commands = subject.commands.iter();
    match reach {
        Reach::Same => true,
        // A sandbox usually keeps a client from what it talks to.
        Reach::Sandboxed => !commands.any(|command| programs::does(command, Does::Connects)),
        Reach::Unapproved => false,
    }
}

/// `sleep 60; check`
fn is_a_paced_check(subject: &Subject) -> bool {
    let (pauses, others): (Vec<_>, Vec<_>) = subject
        .commands
        .iter()
        .partition(|c| listed("sleep gsleep", &c.program));
    let pause_s: f64 = pauses.iter().map(|sleep| sleep_s(&sleep.argv[1..])).sum();
    let waits_otherwise = others.iter().any(|command| never_ends(command));
    pauses
        .iter()
        .all(|sleep| matches!(sleep.runs, Runs::AtMost(0 | 1)))
        && pause_s <= LONGEST_PAUSE_S
        && !others.is_empty()
        && !waits_otherwise
}
