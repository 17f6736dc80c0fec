//! `if` and `case`. Every branch is walked, though only one of them runs.

use std::ops::Range;

use rable::{CasePattern, Node, NodeKind};
use rule_sdk::{Command, Runs};

use super::expand::raw;
use super::limits::OrLimit;
use super::output::Output;
use super::{Flattener, Scope};
use crate::programs::{self, Does};
use crate::variables::Variables;
use crate::words::sleep_s;

pub struct Branch<'a> {
    test: Option<&'a Node>,
    body: Option<&'a Node>,
    /// It runs if no earlier one does.
    is_default: bool,
    /// A later one can run after it, as with `;&`.
    falls_through: bool,
}

pub fn of_case(arm: &CasePattern) -> Branch<'_> {
    Branch {
        test: None,
        body: arm.body.as_ref(),
        is_default: arm.patterns.iter().any(|pattern| raw(pattern) == "*"),
        falls_through: arm.terminator.ends_with('&'),
    }
}

/// A chain of `elif` is not nesting.
pub fn of_if(node: &Node) -> Vec<Branch<'_>> {
    let branch = |test, body| Branch {
        test,
        body: Some(body),
        is_default: Option::is_none(&test),
        falls_through: false,
    };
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
        branches.push(branch(Some(&**condition), &**then_body));
        next = else_body.as_deref();
    }
    branches.extend(next.map(|otherwise| branch(None, otherwise)));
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
    pub(super) fn branches(&mut self, branches: &[Branch], scope: &mut Scope) -> OrLimit<Output> {
        let mut output = Output::unknown();
        let mut bodies = Vec::new();
        let earlier_jobs = self.jobs.count();
        let mut with_jobs = 0;
        let mut after: Option<Variables> = None;
        for branch in branches {
            if let Some(test) = branch.test {
                self.walk(test, scope)?;
            }
            let otherwise = branch.test.and_then(|_| scope.assume_entered());
            let first = self.commands.len();
            let jobs = self.jobs.count();
            let fork = scope.variables.clone();
            if let Some(body) = branch.body {
                output.append(self.walk(body, scope)?);
            }
            self.make_optional(first);
            if let Some(place) = otherwise {
                scope.place.if_cd_failed = Some(place.at_worst());
            }
            let mut left = std::mem::replace(&mut scope.variables, fork.clone());
            if branch.falls_through {
                scope.variables.join(&left);
            }
            if let Some(earlier) = &after {
                left.join_since(earlier, &fork);
            }
            after = Some(left);
            if branch.test.and_then(constant) == Some(false) {
                self.repeat(first, Runs::AtMost(0));
            }
            bodies.push(first..self.commands.len());
            with_jobs += usize::from(self.jobs.count() > jobs);
        }
        if let Some(mut after) = after {
            if !branches.iter().any(|branch| branch.is_default) {
                after.join(&scope.variables);
            }
            scope.variables = after;
        }
        if with_jobs > 1 {
            self.jobs.tie(earlier_jobs);
        }
        self.keep_longest_sleep(bodies);
        Ok(output)
    }

    /// For readings of the same text, of which only one takes time.
    pub(super) fn wait_once(&mut self, readings: Vec<Range<usize>>) {
        let [first, others @ ..] = &readings[..] else {
            return;
        };
        for (twin, index) in others
            .iter()
            .flat_map(|other| first.clone().zip(other.clone()))
        {
            if is_the_same_wait(&self.commands[twin], &self.commands[index]) {
                self.commands[index].runs = Runs::AtMost(0);
            }
        }
        if !others.is_empty() {
            self.keep_longest_sleep(readings);
        }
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

/// Of the waits that have no total to compare.
fn is_the_same_wait(one: &Command, other: &Command) -> bool {
    let is_pause = one.program == "sleep" && one.runs == Runs::PerItem && one.argv == other.argv;
    (&one.program, one.runs, one.time_limit_ms) == (&other.program, other.runs, other.time_limit_ms)
        && (is_pause || programs::does(one, Does::Follows) || programs::does(one, Does::Waits))
}
