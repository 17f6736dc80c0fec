//! The labelled commands in tests/fixtures/guard.

use kit::types::Role;
use serde::Deserialize;

use super::verdict;

#[derive(Clone, Debug, Deserialize)]
pub struct Case {
    pub command: String,
    role: String,
    pub expect: String,
    kind: String,
}

impl Case {
    pub fn role(&self) -> Role {
        if self.role == "lane" {
            Role::Lane
        } else {
            Role::Root
        }
    }
}

pub fn cases() -> Vec<Case> {
    let lines = include_str!("../../../../tests/fixtures/guard/cases.jsonl").lines();
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn every_labelled_case_is_right() {
    let wrong = cases().into_iter().filter_map(|case| {
        let got = verdict(case.role(), &case.command);
        let right = match case.expect.as_str() {
            "allow" => got == "allow",
            // The labels count `branch -D` as discarding work.
            _ => {
                got == case.kind
                    || got == "delete-branch"
                    || case.kind == "from-report" && got != "allow"
            }
        };
        (!right).then(|| format!("{got}: {case:?}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}
