//! `status`, `log` and `stop`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use loop_pack_tests::{Agent, TestHome, succeed};
use serde_json::{Value, json};

fn status(home: &TestHome) -> Value {
    serde_json::from_str(&succeed(&mut home.loop_pack(&["status", "--json"]))).unwrap()
}

#[test]
fn status_shows_what_is_awaited_and_keeps_the_models_text_inert() {
    let home = TestHome::installed();
    assert_eq!(status(&home), json!([]));
    let mut agent = Agent::open(&home, "root");
    agent.start(
        "wake_at",
        json!({"at": "2099-01-01T00:00:00Z", "reason": "tea\u{1b}[2J"}),
    );

    let timer = &status(&home)[0]["pending"][0];
    assert_eq!(
        (&timer["id"], &timer["due"]),
        (&json!("t1"), &json!("2099-01-01T00:00:00.000Z"))
    );
    for command in ["status", "log"] {
        let shown = succeed(&mut home.loop_pack(&[command]));
        assert!(
            shown.contains("t1") && shown.contains("tea") && !shown.contains('\u{1b}'),
            "{shown}"
        );
    }
}

#[test]
fn stop_ends_one_watcher_or_a_whole_conversations_and_wakes_nobody() {
    let home = TestHome::installed();
    let [mut first, mut second] = ["first", "second"].map(|id| {
        let mut agent = Agent::open(&home, id);
        agent.start("watch_start", json!({"command": "sleep 120"}));
        agent
    });
    let ambiguous = home.loop_pack(&["stop", "w1"]).output().unwrap();
    assert_eq!(ambiguous.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&ambiguous.stderr).contains("--conversation"));

    succeed(&mut home.loop_pack(&["stop", "w1", "--conversation", "fir"]));
    let advice = first.until("advice", |session| session.take_advice().unwrap());
    assert!(
        advice.text.contains("stopped by the user"),
        "{}",
        advice.text
    );
    assert!(!first.session.is_waiting().unwrap() && second.session.is_waiting().unwrap());

    succeed(&mut home.loop_pack(&["stop", "sec"]));
    assert!(!second.session.is_waiting().unwrap());
}

#[test]
fn log_follows_the_journal() {
    let home = TestHome::installed();
    let mut follower = home
        .loop_pack(&["log", "--follow", "--json", "--kind", "wake"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut agent = Agent::open(&home, "root");
    let summaries = ["one", "two"].map(|reason| {
        agent.start("wake_at", json!({"after_s": 0, "reason": reason}));
        agent.wake();
        serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap()["summary"].take()
    });
    follower.kill().unwrap();
    follower.wait().unwrap();
    assert_eq!(summaries, ["WAKE t1: one", "WAKE t2: two"]);
}
