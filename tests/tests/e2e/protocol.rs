//! `loop-pack serve`, as a harness other than pi meets it.

use std::fs;

use loop_pack_tests::serve::{Client, opening};
use loop_pack_tests::{Model, Repo, TestHome, call, in_order, project_path, say, succeed};
use serde_json::{Value, json};

#[test]
fn the_committed_schema_is_current() {
    let committed = fs::read_to_string(project_path("docs/protocol.schema.json")).unwrap();
    let generated = succeed(&mut TestHome::empty().loop_pack(&["serve", "--schema"]));
    assert!(
        committed == generated,
        "run `loop-pack serve --schema > docs/protocol.schema.json`"
    );
}

#[test]
fn a_bad_line_gets_a_clear_error_and_nothing_is_lost() {
    let home = TestHome::installed();
    let mut client = Client::open(&home, json!([]));
    client.arm(1);

    let oversized = format!(
        r#"{{"id": 7, "type": "input", "text": "{}"}}"#,
        "x".repeat(17 << 20)
    );
    let deep = format!(
        r#"{{"id": 7, "type": "ping", "more": {}"#,
        "[".repeat(100_000)
    );
    let cases: [(&[u8], Value, &str); 10] = [
        (b"hello", Value::Null, "not JSON"),
        (br#"{"id": 7, "type": "pi"#, 7.into(), "not JSON"),
        (br#"{"type": "ping"}"#, Value::Null, "missing field `id`"),
        (
            br#"{"type": "dance", "id": 7}"#,
            7.into(),
            "unknown variant `dance`",
        ),
        (
            br#"{"id": 7, "type": "input"}"#,
            7.into(),
            "missing field `text`",
        ),
        (
            br#"{"id": 7, "type": "input", "text": "a\ud83d b"}"#,
            7.into(),
            "lone surrogate",
        ),
        (
            br#"{"id": 7, "type": "input", "text": "\udc00"}"#,
            7.into(),
            "lone surrogate",
        ),
        (
            b"{\"id\": 7, \"type\": \"input\", \"text\": \"\xff\"}",
            7.into(),
            "not UTF-8",
        ),
        (oversized.as_bytes(), 7.into(), "longer than 16 MiB"),
        (deep.as_bytes(), 7.into(), "recursion limit"),
    ];
    for (line, id, expected) in cases {
        let answer = client.exchange(line);
        assert!(
            answer["id"] == id && answer["error"].to_string().contains(expected),
            "{expected}: {answer}"
        );
    }

    let untidy = client.exchange("\r\n\u{feff}{\"id\": 8, \"type\": \"ping\", \"later\": true}\r");
    assert_eq!(untidy, json!({"id": 8, "result": {}}));
    assert!(
        client.next_wake()["message"]["text"]
            .to_string()
            .contains("WAKE t1: tea")
    );
}

#[test]
fn a_conversation_must_be_opened_in_a_version_that_the_shim_speaks() {
    let home = TestHome::installed();
    let mut client = Client::start(&home);
    let early = client.exchange(r#"{"id": 1, "type": "ping"}"#);
    assert!(
        early["error"].to_string().contains("send `open` first"),
        "{early}"
    );
    let newer = client.exchange(opening(&home, 2).to_string());
    assert!(
        newer["error"]
            .to_string()
            .contains("speaks protocol 1, not 2"),
        "{newer}"
    );
    assert_eq!(client.shim.wait().unwrap().code(), Some(2));
}

#[test]
fn a_wake_outlives_a_crash_until_it_is_in_the_transcript() {
    let home = TestHome::installed();
    let mut first = Client::open(&home, json!([]));
    first.arm(0);
    let wake = first.next_wake();
    assert_eq!(wake["message"]["kind"], "loop-wake");
    drop(first);
    assert_eq!(Client::open(&home, json!([])).next_wake(), wake);
    assert_eq!(
        Client::open(&home, wake["ids"].clone()).next_wake(),
        Value::Null
    );
}

#[test]
fn other_requests_pass_a_parked_one_and_it_can_be_cancelled() {
    let home = TestHome::installed();
    let mut client = Client::open(&home, json!([]));
    client.arm(3_600);
    client.send(r#"{"id": 2, "type": "next_wake", "wait": true}"#);
    client.ask(json!({"type": "ping"}));
    let parked = client.exchange(r#"{"id": 3, "type": "cancel", "request": 2}"#);
    assert_eq!(
        [parked, client.answer()],
        [2, 3].map(|id| json!({"id": id, "result": {}}))
    );
}

#[test]
fn the_example_harness_is_guarded_waits_for_free_and_is_kept_working() {
    let model = Model::start(in_order([
        call("shell", json!({"command": "git push --force origin main"})),
        call("watch_process", json!({"command": "echo blocking"})),
        call(
            "watch_start",
            json!({"command": TestHome::gate("build") + "; echo built; exit 3"}),
        ),
        say("waiting"),
        say("I could go on."),
        say("DONE: built"),
    ]));
    let home = TestHome::installed();
    let repo = Repo::with_remote(&home);
    let before = repo.remote_head();
    repo.commit("second", "");
    // Version managers' `python3` scripts need the real home.
    let python = succeed(
        std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]),
    );
    let mut harness = home.command(python.trim());
    harness
        .arg(project_path("host-shim/examples/harness.py"))
        .arg(&home.dir);
    harness.args([&model.url(), "main", "loop: build it"]);

    let printed = std::thread::spawn(move || succeed(&mut harness));
    assert!(model.request(1).added().starts_with("loop-guard"));
    assert!(model.request(2).added().contains("blocking"));
    model.request(3);
    model.stays_at(4);
    home.open_gate("build");
    assert_eq!(printed.join().unwrap(), "DONE: built\n");
    assert!(model.request(4).added().contains("exit_code=3"));
    assert_eq!((model.count(), repo.remote_head()), (6, before));
}
