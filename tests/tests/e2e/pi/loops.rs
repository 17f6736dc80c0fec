//! Loops in real pi: re-prompts, endings, budgets, launch checks and recovery.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use loop_pack_tests::{Model, Pi, Reply, Repo, TestHome, assert_says, call, in_order, pi, say};
use serde_json::json;

use crate::conformance::observe::first_incident;

const NUDGE: &str = "(re-prompt ";

#[test]
fn the_loop_command_starts_shows_and_stops_a_loop() {
    let model = Model::start(|_| say("Let me know if you need anything else."));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("/loop tidy the shed");
    model.stays_at(4);
    assert!(model.request(0).added().contains("tidy the shed"));

    pi.prompt("/loop");
    pi.notified("Goal: tidy the shed");
    pi.prompt("/loop stop");
    pi.turn("thanks");
    model.stays_at(5);
}

#[test]
fn waiting_until_a_time_arms_its_own_timer_and_keeps_a_one_shot_run_alive() {
    let model = Model::start(|request| match request.index {
        0 => {
            let until = Timestamp::now() + SignedDuration::from_secs(3);
            say(format!("**WAITING:** the paint until {until}"))
        }
        _ => say("DONE: it is dry"),
    });
    let home = TestHome::for_pi(&model);
    let printed = pi::print(&home, "/loop paint the shed");
    assert_says(&printed, &["DONE: it is dry"]);
    let [first, second] = &model.requests()[..] else {
        panic!("two requests")
    };
    assert!(first.added().contains("End a turn only with"));
    assert!(second.added().starts_with("WAKE waiting: "));
    assert!(second.at - first.at >= Duration::from_millis(2990));
}

#[test]
fn a_stop_with_a_watcher_armed_is_not_re_prompted_and_costs_no_allowance() {
    let model = Model::start(in_order([call(
        "watch_start",
        json!({"command": TestHome::gate("build")}),
    )]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("loop: build it");
    model.stays_at(2);
    pi.prompt("/loop");
    pi.notified("Re-prompts: 0 of 3");

    home.open_gate("build");
    first_incident(&home);
    assert!(model.request(2).added().starts_with("WATCH "));
    assert_eq!(model.count(), 6);
}

#[test]
fn a_loop_does_not_capture_another_session_in_its_folder() {
    let model = Model::start(in_order([call("wake_at", json!({"after_s": 3600}))]));
    let home = TestHome::for_pi(&model);
    let mut looping = Pi::start(&home);
    let mut chatting = Pi::start(&home);
    looping.turn("/loop wait an hour");
    chatting.turn("hello");
    model.stays_at(3);
    chatting.prompt("/loop stop");
    chatting.notified("No loop is running");
    looping.prompt("/loop");
    looping.notified("Loop waiting");
}

#[test]
fn a_spent_budget_stops_a_turn_that_never_ends_until_a_person_speaks() {
    let model = Model::start(|request| match request.last() {
        "finish" => say("DONE: finished"),
        _ => call(
            "write",
            json!({"path": "notes", "content": request.index.to_string()}),
        ),
    });
    let home = TestHome::for_pi(&model);
    home.configure("[loop-continuation.budget]\nrequests = 5");
    let mut pi = Pi::start(&home);
    pi.turn("/loop write for ever");
    model.stays_at(5);
    assert_eq!(model.told("Wrap up now").index, 3);
    assert_eq!(first_incident(&home)["class"], "loop-budget-spent");
    pi.turn("finish");
    pi.notified("Loop done: finished");
}

#[test]
fn a_launch_that_fails_its_checks_is_refused_before_any_request() {
    let model = Model::start(|_| say("PAUSED: started"));
    let home = TestHome::for_pi(&model);
    Repo::with_remote(&home);
    let charter = home.work.join("codex/charter-shed-loop1.md");
    let launch = "You are the root. Close with codex/closeout-shed-loop1.md.";
    home.write(&charter, "host: another-machine\n");
    let mut pi = Pi::start(&home);
    pi.prompt(launch);
    pi.notified("meant for the host `another-machine`");
    assert_eq!(first_incident(&home)["class"], "loop-arm-refused");
    model.stays_at(0);

    home.write(&charter, "standing: none\n");
    pi.prompt(launch);
    pi.notified("Loop paused: started");
}

#[test]
fn a_provider_error_is_resumed_after_its_retry_after_and_a_refused_key_is_not() {
    let model = Model::start(in_order([
        Reply::http_error(503, "overloaded", &[]),
        Reply::http_error(
            429,
            "Rate limit reached. Please try again in 3s.",
            &[("retry-after", "3")],
        ),
        Reply::http_error(401, "Incorrect API key provided: sk-secret", &[]),
    ]));
    let home = TestHome::for_pi(&model);
    home.merge_json("settings.json", json!({"retry": {"enabled": false}}));
    home.configure("[loop-continuation.recovery]\nfirst_delay = 0.2");
    let mut pi = Pi::start(&home);
    pi.prompt("/loop paint the shed");
    let incident = first_incident(&home);
    assert_eq!(incident["class"], "loop-root-recovery-stopped");
    assert_eq!(incident["cause"], "authentication");
    assert!(!incident.to_string().contains("sk-secret"));
    model.stays_at(3);
    assert_says(model.request(1).last(), &["cut short (provider-error)"]);
    assert!(model.request(2).at - model.request(1).at >= Duration::from_secs(3));
    assert!(!model.request(2).transcript().contains(NUDGE));
}

#[test]
fn a_server_that_has_said_it_is_ready_does_not_excuse_an_early_stop() {
    let server = format!("echo ready; {}", TestHome::gate("server"));
    let model = Model::start(in_order([
        call(
            "watch_start",
            json!({"command": server, "wake_on": "ready"}),
        ),
        say("waiting"),
        say("The server is up."),
        say("Now I wait for it to log an error."),
    ]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("loop: test the site");
    assert!(model.request(3).added().contains("re-prompt 1"));
    model.stays_at(4);
}
