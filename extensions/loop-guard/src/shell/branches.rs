//! `if` and `case`. Every branch is walked, though only one of them runs.

use std::ops::Range;

use rable::{Node, NodeKind};
use rule_sdk::{Command, Runs};

use super::limits::Within;
use super::output::Output;
use super::{Flattener, Scope};
use crate::words::seconds;

/// The test that leads to a branch, if it has one, and its body.
pub type Branch<'a> = (Option<&'a Node>, &'a Node);

/// A chain of `elif` is not nesting.
pub fn of_if(node: &Node) -> Vec<Branch<'_>> {
    let mut branches = Vec::new();
    let mut next = Some(node);
    while let Some(NodeKind::If {
        condition,
        then_body,
        else_body,
        redirects,
    }) = next.map(|branch| &branch.kind)
        && (redirects.is_empty() || branches.is_empty())
    {
        branches.push((Some(&**condition), &**then_body));
        next = else_body.as_deref();
    }
    branches.extend(next.map(|otherwise| (None, otherwise)));
    branches
}

impl Flattener {
    pub(super) fn branches(&mut self, branches: &[Branch], scope: &mut Scope) -> Within<Output> {
        let mut output = Output::unknown();
        let mut bodies = Vec::new();
        let (earlier_jobs, mut with_jobs) = (self.jobs.count(), 0);
        for (test, body) in branches {
            if let Some(test) = test {
                self.walk(test, scope)?;
            }
            let (first, jobs) = (self.commands.len(), self.jobs.count());
            output.append(self.walk(body, scope)?);
            bodies.push(first..self.commands.len());
            with_jobs += usize::from(self.jobs.count() > jobs);
        }
        if with_jobs > 1 {
            self.jobs.tie(earlier_jobs);
        }
        self.keep_longest_sleep(bodies);
        Ok(output)
    }

    /// So that the sleeps of a text add up to the longest that it can wait.
    fn keep_longest_sleep(&mut self, mut bodies: Vec<Range<usize>>) {
        let total = |body: &Range<usize>| -> u64 {
            let sleeps = self.commands[body.clone()].iter().filter_map(sleep_s);
            (sleeps.sum::<f64>() * 1000.0) as u64
        };
        bodies.sort_by_cached_key(total);
        bodies.pop();
        for index in bodies.into_iter().flatten() {
            if sleep_s(&self.commands[index]).is_some() {
                self.commands[index].runs = Runs::AtMost(0);
            }
        }
    }
}

/// How long a `sleep` takes in all, if that is known.
fn sleep_s(command: &Command) -> Option<f64> {
    match (command.program.as_str(), &command.argv[..], command.runs) {
        ("sleep", [_, interval], Runs::AtMost(runs)) => {
            Some(seconds(&interval.text)? * runs as f64)
        }
        _ => None,
    }
}
