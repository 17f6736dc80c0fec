//! Compactions in the middle of a loop's turn.

use loop_pack_tests::model::{Stall, Usage};
use loop_pack_tests::{Model, Pi, Reply, Request, TestHome, assert_says, say};
use serde_json::json;

use super::bash;

const GOAL: &str = "paint the shed";

/// Two calls, then `third`. Once there is a summary it is done.
fn start_loop(second: Reply, third: Reply) -> (Model, TestHome, Pi) {
    let model = Model::start(move |request| match request.index {
        _ if request.tools.is_empty() => say("A summary."),
        _ if is_compacted(request) => say("DONE: painted"),
        0 => bash("echo the first coat, with enough words to be worth a summary"),
        1 => second.clone(),
        _ => third.clone(),
    });
    let home = TestHome::for_pi(&model);
    home.merge_json(
        "settings.json",
        json!({"compaction": {"keepRecentTokens": 5}}),
    );
    let mut pi = Pi::start(&home);
    pi.prompt(&format!("/loop {GOAL}"));
    (model, home, pi)
}

fn is_compacted(request: &Request) -> bool {
    !request.tools.is_empty() && request.transcript().contains("A summary.")
}

#[track_caller]
fn assert_goes_on_with_its_goal(model: &Model, home: &TestHome, pi: &mut Pi) {
    pi.notified("Loop done");
    let first = model.wait_for("a compacted request", is_compacted);
    assert_says(&first.transcript(), &[GOAL]);
    assert!(home.incidents().is_empty());
}

#[test]
fn the_first_request_after_an_automatic_one_has_the_goal() {
    let full = Usage {
        input: 195_000,
        ..Usage::default()
    };
    let second = bash("echo the second coat, which fills the context").with_usage(full);
    let (model, home, mut pi) = start_loop(second, say("PAUSED: it was not compacted"));
    assert_goes_on_with_its_goal(&model, &home, &mut pi);
}

#[test]
fn a_person_s_compact_does_not_stall_the_loop() {
    let second = bash("echo the second coat, which is the part that is kept");
    let (model, home, mut pi) = start_loop(second, Reply::stall(Stall::Silence));
    model.request(2);
    pi.send(&json!({"type": "compact"}));
    assert_goes_on_with_its_goal(&model, &home, &mut pi);
}
