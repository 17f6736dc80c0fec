//! `if` and `case`. Every branch is walked, though only one of them runs.

use std::ops::Range;

use rable::{Node, NodeKind};
use rule_sdk::{Command, Runs};

use super::expand::raw;
use super::limits::Within;
use super::output::Output;
use super::{Flattener, Scope};
use crate::words::sleep_s;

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

/// The result of a test that is only `true` or `false`.
pub fn constant(test: &Node) -> Option<bool> {
    match &test.kind {
        NodeKind::Command { words, .. } => raw(words.first()?).parse().ok(),
        _ => None,
    }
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
            output.append(self.walk_maybe(body, scope)?);
            if test.and_then(constant) == Some(false) {
                self.repeat(first, Runs::AtMost(0));
            }
            bodies.push(first..self.commands.len());
            with_jobs += usize::from(self.jobs.count() > jobs);
        }
        if with_jobs > 1 {
            self.jobs.tie(earlier_jobs);
        }
        self.keep_longest_sleep(bodies);
        Ok(output)
    }

    /// Walks what runs only if a test goes its way.
    pub(super) fn walk_maybe(&mut self, node: &Node, scope: &mut Scope) -> Within<Output> {
        let outer = std::mem::replace(&mut scope.in_branch, true);
        let output = self.walk(node, scope);
        scope.in_branch = outer;
        output
    }

    /// For commands that exclude one another or run side by side, so that the sleeps of a text add
    /// up to the longest that it can wait.
    pub(super) fn keep_longest_sleep(&mut self, mut bodies: Vec<Range<usize>>) {
        let total = |body: &Range<usize>| -> u64 {
            let sleeps = self.commands[body.clone()].iter().filter_map(total_sleep_s);
            (sleeps.sum::<f64>() * 1000.0) as u64
        };
        bodies.sort_by_cached_key(total);
        bodies.pop();
        for index in bodies.into_iter().flatten() {
            if total_sleep_s(&self.commands[index]).is_some() {
                self.commands[index].runs = Runs::AtMost(0);
            }
        }
    }
}

/// How long a `sleep` takes in all, if it runs a known number of times.
fn total_sleep_s(command: &Command) -> Option<f64> {
    match (command.program.as_str(), command.runs) {
        ("sleep", Runs::AtMost(runs)) => {
            let limit = command
                .time_limit_ms
                .map_or(f64::MAX, |ms| ms as f64 / 1000.0);
            Some(sleep_s(&command.argv[1..]).min(limit) * runs as f64)
        }
        _ => None,
    }
}
