//! What is armed belongs to one conversation, and outlives the pi that armed it.

use std::fs;

use loop_pack_tests::model::Stall;
use loop_pack_tests::{Model, Pi, Reply, TestHome, call, in_order, say, wait_until};
use serde_json::json;

use super::watch;
use crate::conformance::observe::deliveries;

#[test]
fn quitting_in_mid_turn_does_not_hold_wakes_as_esc_does() {
    let model = Model::start(in_order([
        watch("build", "true"),
        Reply::stall(Stall::Silence),
    ]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("build it");
    model.request(1);
    let session = pi.quit();
    home.open_gate("build");
    let _pi = Pi::resume(&home, &session);
    assert!(model.request(2).added().contains("WATCH w1"));
}

#[test]
fn a_crashed_loop_leaves_a_new_session_alone_and_resumes_with_its_timers() {
    let timers = call("wake_at", json!({"after_s": 1})).and_call("wake_at", json!({"after_s": 1}));
    let model = Model::start(in_order([
        timers,
        Reply::stall(Stall::Silence),
        say("hello"),
        say("DONE: woken"),
    ]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("/loop keep watch");
    model.request(1);
    let session = pi.kill();

    let mut newcomer = Pi::start(&home);
    newcomer.turn("just chatting");
    model.stays_at(3);

    let _resumed = Pi::resume(&home, &session);
    model.request(3);
    model.stays_at(4);
    assert_eq!(
        ["WAKE t1", "WAKE t2"].map(|wake| deliveries(&model, wake)),
        [1, 1]
    );
}

#[test]
fn a_wake_that_reached_the_transcript_just_before_a_crash_is_answered_and_not_doubled() {
    let model = Model::start(in_order([watch("build", "true"), say("waiting")]));
    let home = TestHome::for_pi(&model);
    // It dies after the wake is saved, and before the request at which the bridge acknowledges it.
    let crash = r#"export default (pi) => pi.on("context", ({ messages }) => {
        if (messages.at(-1).role === "custom") process.kill(process.pid, "SIGKILL");
    });"#;
    home.write("extensions/crash.js", crash);
    let mut pi = Pi::start(&home);
    pi.turn("build it");
    home.open_gate("build");
    let session = pi.session_file.clone();
    wait_until("the saved wake", || {
        fs::read_to_string(&session).unwrap().contains("WATCH w1")
    });
    wait_until("the crash", || pi.shim_pid().is_none());
    fs::remove_file(home.dir.join("extensions/crash.js")).unwrap();

    let _resumed = Pi::resume(&home, &session);
    let woken = model.request(2);
    model.stays_at(3);
    assert_eq!(woken.transcript().matches("WATCH w1").count(), 1);
}

#[test]
fn a_watcher_outlives_a_reload() {
    let model = Model::start(in_order([watch("build", "exit 7"), say("waiting")]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start_reloadable(&home);
    pi.turn("build it");
    let first_shim = pi.shim_pid();
    pi.reload();
    assert_ne!(pi.shim_pid(), first_shim);
    home.open_gate("build");
    let woken = model.request(2);
    assert!(woken.added().contains("exit_code=7") && woken.offers("watch_start"));
    model.stays_at(3);
}

#[test]
fn a_fork_inherits_nothing_and_its_parent_keeps_everything() {
    let model = Model::start(in_order([watch("build", "touch ended"), say("waiting")]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("build it");
    pi.command(json!({"type": "clone"}));
    home.open_gate("build");
    wait_until("the watcher's end", || home.work.join("ended").exists());
    pi.turn("in the fork");
    model.stays_at(3);
    assert_eq!(deliveries(&model, "WATCH w1"), 0);

    pi.command(json!({"type": "switch_session", "sessionPath": pi.session_file}));
    assert!(!model.told("WATCH w1").transcript().contains("in the fork"));
}
