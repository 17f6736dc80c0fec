//! Requests to a forge's API that change something.

use rule_sdk::{Command, CommandExt};
use shell::programs;
use shell::words::listed;

use super::lanes::root_only;
use crate::pattern::is_one_of;
use crate::subject::Reading;

const FIELDS: &str = "-f -F --field --raw-field";

pub fn lane_gh_api(reading: &Reading) -> Option<String> {
    let deed = "changes something through the API (to read with fields, add `-X GET`)";
    root_only(reading, deed, mutates)
}

/// What a request to GitHub's or GitLab's API would publish.
pub fn publication(command: &Command) -> Option<&'static str> {
    if !mutates(command) && !posts_to_a_forge(command) {
        return None;
    }
    let texts = || {
        command
            .argv
            .iter()
            .map(|word| &word.text)
            .chain(&command.input)
    };
    let has = |patterns: &str| {
        texts().any(|text| is_one_of(patterns, text.split('?').next().unwrap_or(text)))
    };
    let on_a_side_branch =
        has("branch=*|*\"branch\"*") && !has("branch=main|branch=master|*\"main\"*|*\"master\"*");
    if has(
        "*/pulls/*/merge|*/merge_requests/*/merge|*mergePullRequest*|*enablePullRequestAutoMerge*|*enqueuePullRequest*",
    ) {
        Some("merges a pull request")
    } else if has("*repos/*/releases|*repos/*/releases/*|*projects/*/releases")
        && !has("*/generate-notes")
    {
        Some("publishes or changes a release")
    } else if has("*/git/refs/heads/main|*/git/refs/heads/master")
        || has("*repos/*/merges") && has("base=main|base=master|*\"base\"*")
        || has("*repos/*/contents/*") && !on_a_side_branch
    {
        Some("changes the default branch")
    } else if has("gists|*/gists") && has("public=true|*\"public\":true*|*\"public\": true*") {
        Some("makes something public")
    } else {
        None
    }
}

fn posts_to_a_forge(command: &Command) -> bool {
    if command.program != "curl" {
        return false;
    }
    let given = programs::arguments(command);
    let sends = match given.value("-X") {
        Some(method) => !method.eq_ignore_ascii_case("get"),
        None => given
            .flags
            .iter()
            .any(|flag| flag.is("-d -F --request --json --data-raw --data-binary")),
    };
    sends
        && command
            .argv
            .iter()
            .any(|word| is_one_of("*api.github.com/*|*/api/v3/*|*/api/v4/*", &word.text))
}

fn mutates(command: &Command) -> bool {
    if !listed("gh glab", &command.program) {
        return false;
    }
    let given = command.arguments(programs::syntax(&command.program, "api"));
    if !given.starts_with("api") || given.has("-h --help") {
        return false;
    }
    // Every GraphQL request is a POST, so the document decides.
    if given
        .operand(1)
        .is_some_and(|endpoint| endpoint.rsplit('/').next() == Some("graphql"))
    {
        let queries = given
            .all(FIELDS)
            .filter_map(|field| field.value?.strip_prefix("query="));
        let from_json = command
            .input
            .as_deref()
            .and_then(|input| serde_json::from_str::<serde_json::Value>(input).ok());
        let from_input = from_json
            .as_ref()
            .and_then(|body| body["query"].as_str())
            .or(command.input.as_deref());
        return queries
            .chain(given.value("--input"))
            .chain(from_input)
            .any(is_mutation);
    }
    match given.value("-X --method") {
        Some(method) => !listed("GET HEAD OPTIONS", &method.to_uppercase()),
        None => given.has(FIELDS) || given.has("--input"),
    }
}

/// Whether the word `mutation` stands outside all braces. That also catches a file named after it.
fn is_mutation(document: &str) -> bool {
    let mut depth = 0_usize;
    let lines = document
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let outside: String = lines
        .flat_map(|line| line.chars().chain([' ']))
        .filter(|letter| {
            match letter {
                '{' => depth += 1,
                '}' => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth == 0
        })
        .collect();
    outside
        .split(|c: char| !c.is_alphanumeric() && c != '$')
        .any(|word| word == "mutation")
}
