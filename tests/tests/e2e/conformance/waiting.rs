//! Waiting: no request until something happens, then exactly one.

use loop_pack_tests::{Allow, Reply, Request, TestHome, assert_says, in_order, say};
use serde_json::json;

use super::observe::{await_waiter, deliveries};
use super::{Harness, gated};
use crate::hooked::at_turn;

on_every_harness!(
    a_watcher_costs_no_request_until_it_exits_and_a_person_is_answered_meanwhile,
    a_one_shot_run_stays_until_its_wakes_have_come,
    a_wake_arrives_after_a_turn_that_failed,
);
on_the_quick_harnesses!(two_conversations_in_one_folder_get_their_own_wakes,);

fn a_watcher_costs_no_request_until_it_exits_and_a_person_is_answered_meanwhile(harness: Harness) {
    let five_megabytes = "yes 0123456789 | head -c 5000000; echo; echo end-$((6 * 7)); exit 3";
    let command = format!("{}; {five_megabytes}", TestHome::gate("build"));
    let watch = harness.tool("watch_start", json!({"command": command, "label": "build"}));
    let model = harness.model(in_order([watch]));
    let home = harness.home(&model).allowing(&[Allow::Watchers]);
    let mut chat = harness.start(&home);
    chat.turn("build");
    model.stays_at(2);
    chat.turn("How is it going?");
    model.stays_at(3);

    home.open_gate("build");
    let [first, woken] = [0, 3].map(|index| model.request(index));
    let wake = woken.added();
    harness.assert_opens(
        &wake,
        "WATCH w1 (build): phase=failed exit_code=3 deadline_hit=false",
    );
    assert_says(&wake, &["end-42", "duration"]);
    assert!(wake.len() < 10_000, "{wake}");
    chat.settled();
    chat.turn("Thanks.");
    model.stays_at(5);

    assert!(first.body.to_string().contains("watch_start"));
    // A change to either would spoil the provider's cache.
    assert_eq!(first.body["tools"], woken.body["tools"]);
    assert_eq!(first.messages[0].text, woken.messages[0].text);
}

fn a_one_shot_run_stays_until_its_wakes_have_come(harness: Harness) {
    for prompt in ["wait twice", "loop: wait twice"] {
        let model = harness.model(in_order([
            harness.tool("wake_at", json!({"after_s": 2})),
            say("waiting"),
            harness.watch("sleep 2; echo built-$((6 * 7))"),
            say("waiting again"),
            say("DONE: both came"),
        ]));
        let printed = harness.run_once(&harness.home(&model).allowing(&[Allow::Watchers]), prompt);
        let earlier = if harness.shows_each_turn_of_a_one_shot_run() {
            "waiting\nwaiting again\n"
        } else {
            ""
        };
        assert_eq!(printed, format!("{earlier}DONE: both came\n"));
        assert_eq!(
            ["WAKE t1", "WATCH w1"].map(|wake| deliveries(&model, wake)),
            [harness.copies_of_a_one_shot_wake(); 2]
        );
        assert_eq!(model.count(), 5);
        assert_says(&model.request(2).added(), &["WAKE t1"]);
        assert_says(&model.request(4).added(), &["exit_code=0", "built-42"]);
    }
}

fn two_conversations_in_one_folder_get_their_own_wakes(harness: Harness) {
    let owner = |request: &Request| match request.transcript().contains("You are left.") {
        true => "left",
        false => "right",
    };
    let model = harness.model(move |r| at_turn(r, &[harness.watch(&gated(owner(r)))]));
    let home = harness
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let mut left = harness.start(&home);
    let mut right = harness.start(&home);
    left.turn("You are left.");
    right.turn("You are right.");

    for (name, requests) in [("right", 5), ("left", 6)] {
        home.open_gate(name);
        assert_eq!(owner(&model.told(&format!("{name}-42"))), name);
        model.stays_at(requests);
    }
}

fn a_wake_arrives_after_a_turn_that_failed(harness: Harness) {
    let model = harness.model(
        move |request| match request.transcript().contains("build-42") {
            true => say("built"),
            false if request.index == 0 => harness.watch(&gated("build")),
            false => Reply::http_error(400, "the provider is unwell", &[]),
        },
    );
    let home = harness
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let mut chat = harness.start(&home);
    chat.turn("build");
    await_waiter(&home);
    home.open_gate("build");
    model.told("build-42");
}
