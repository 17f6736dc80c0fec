//! `check`, and the user's own rules.

mod built;
mod check;
mod guide;
mod projects;
mod shared;

use loop_pack_tests::{Said, TestHome, exits};
use serde_json::Value;

fn verdict(home: &TestHome, command: &str) -> Value {
    let output = home.loop_pack(&["check", "--json", command]).output();
    serde_json::from_slice(&output.unwrap().stdout).unwrap()
}

fn listed(home: &TestHome) -> Vec<String> {
    let rules = exits(0, &mut home.rule(&["list", "--json"])).json();
    let name = |rule: &Value| rule["name"].as_str().unwrap().to_owned();
    rules.as_array().unwrap().iter().map(name).collect()
}
