//! The labelled commands in tests/fixtures/guard.

use std::fs;

use kit::types::Role;
use serde::Deserialize;

use super::verdict;

#[derive(Clone, Debug, Deserialize)]
pub struct Case {
    pub command: String,
    role: String,
    expect: String,
    pub kind: String,
}

impl Case {
    pub fn role(&self) -> Role {
        if self.role == "lane" {
            Role::Lane
        } else {
            Role::Root
        }
    }

    pub fn is_denied(&self) -> bool {
        self.expect == "deny"
    }

    fn accepts(&self, verdict: &str) -> bool {
        match self.kind.as_str() {
            _ if !self.is_denied() => verdict == "allow",
            "from-report" => verdict != "allow",
            // Some labels count `branch -D` as discarding work.
            "discard-work" if self.command.contains("branch") => verdict == "delete-branch",
            kind => verdict == kind,
        }
    }
}

pub fn read(name: &str) -> Vec<Case> {
    lines_of(name)
}

pub fn lines_of<T: serde::de::DeserializeOwned>(name: &str) -> Vec<T> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/fixtures/guard");
    let text = fs::read_to_string(format!("{folder}/{name}.jsonl")).unwrap();
    let cases = text.lines().map(|line| serde_json::from_str(line).unwrap());
    cases.collect()
}

fn assert_all_right(name: &str) {
    let wrong = read(name).into_iter().filter_map(|case| {
        let got = verdict(case.role(), &case.command);
        (!case.accepts(&got)).then(|| format!("\n{got}: {case:?}"))
    });
    let wrong: String = wrong.collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn every_labelled_case_is_right() {
    assert_all_right("cases");
}

#[test]
fn other_spellings_of_the_same_kinds_are_right() {
    assert_all_right("spellings");
}

#[test]
fn every_value_that_a_variable_can_have_is_judged() {
    assert_all_right("values");
}

#[test]
fn the_value_of_an_option_hides_no_command() {
    assert_all_right("options");
}
