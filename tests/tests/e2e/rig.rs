//! The rig itself, with pi alone: a scripted reply must mean to pi what it means to a test.

use std::time::Duration;

use loop_pack_tests::model::Stall;
use loop_pack_tests::{Model, Pi, Reply, Repo, TestHome, call, in_order, say};
use serde_json::json;

#[test]
fn bare_pi_understands_every_kind_of_scripted_reply() {
    let model = Model::start(in_order([
        Reply::http_error(429, "rate limit", &[]),
        call("bash", r#"{"command": "git push", "timeout": 60.0}"#),
        say("pushed"),
        Reply::stall(Stall::Reasoning(Duration::from_millis(20))),
        Reply::empty_length_stop(),
    ]));
    let home = TestHome::empty();
    home.use_model(&model);
    home.merge_json("settings.json", json!({"retry": {"baseDelayMs": 10}}));
    let repo = Repo::with_remote(&home);
    let commit = repo.commit("second", "");

    let mut pi = Pi::start(&home);
    pi.turn("push");
    assert_eq!(repo.remote_head(), commit);
    assert!(model.request(2).added().contains("main -> main"));

    pi.prompt("think");
    pi.wait("message_update", |_| true);
    let session = pi.kill();
    model.wait_for("a hang-up", |r| r.index == 3 && r.disconnected);

    let mut pi = Pi::resume(&home, &session);
    pi.prompt("again");
    let end = pi.wait("message_end", |e| e["message"]["role"] == "assistant");
    assert_eq!(end["message"]["stopReason"], "length");
    let usage = model.request(4).usage.expect("reported usage");
    assert_eq!(end["message"]["usage"]["input"], usage.input);
    pi.quit();
}
