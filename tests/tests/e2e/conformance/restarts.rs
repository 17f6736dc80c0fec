//! What is armed outlives the process that armed it.

use host_shim::{Doorbell, Home};
use loop_pack_tests::any::Chat;
use loop_pack_tests::{Allow, TestHome, assert_says, in_order, wait_until};
use serde_json::Value;

use super::observe::{await_waiter, deliveries, has_waiter};
use super::{Harness, gated};
use crate::hooked::stdout_of;

on_every_harness!(a_watcher_outlives_a_crash,);
on_the_quick_harnesses!(a_watcher_outlives_a_clean_quit,);

fn a_watcher_outlives_a_clean_quit(harness: Harness) {
    a_watcher_that_ends_meanwhile_is_reported_once(harness, Chat::quit);
}

fn a_watcher_outlives_a_crash(harness: Harness) {
    a_watcher_that_ends_meanwhile_is_reported_once(harness, Chat::kill);
}

fn a_watcher_that_ends_meanwhile_is_reported_once(harness: Harness, stop: fn(Chat) -> String) {
    let command = format!("{}; touch ended; exit 7", gated("build"));
    let model = harness.model(in_order([harness.watch(&command)]));
    let home = harness
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let mut chat = harness.start(&home);
    chat.turn("build");
    await_waiter(&home);
    await_transcript(&home, 2);
    let status: Value = serde_json::from_str(&stdout_of(&home, &["status", "--json"])).unwrap();
    let conversation = status[0]["id"].as_str().expect("an id");
    let session = stop(chat);
    home.open_gate("build");
    wait_until("the watcher's end", || home.work.join("ended").exists());
    wait_until("nothing to listen for the wake", || {
        // This clears away the doorbell of a process that has gone.
        Doorbell::ring(&Home::new(&home.dir), conversation);
        !has_waiter(&home)
    });

    let mut chat = harness.resume(&home, &session);
    assert_says(&model.request(2).added(), &["exit_code=7", "build-42"]);
    chat.settled();
    model.stays_at(3);
    await_transcript(&home, 3);
    stop(chat);
    harness.resume(&home, &session).turn("Anything new?");
    model.stays_at(4);
    assert_eq!(deliveries(&model, "WATCH w1"), 1);
}

/// A harness may save its transcript after the turn has ended.
#[track_caller]
fn await_transcript(home: &TestHome, requests: usize) {
    wait_until("the transcript", || {
        stdout_of(home, &["report", "--json"]).contains(&format!("\"requests\": {requests}"))
    });
}
