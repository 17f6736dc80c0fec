//! A store that is locked, full, damaged or deleted, and one that many share.

use std::os::unix::fs::FileExt;
use std::{fs, thread};

use loop_pack_tests::serve::Client;
use loop_pack_tests::{TestHome, assert_says, exits, succeed, wait_until};
use rusqlite::Connection;
use serde_json::json;

use crate::conformance::gated;

fn store(home: &TestHome) -> Connection {
    Connection::open(home.dir.join("loop-pack/state.db")).unwrap()
}

#[test]
fn a_locked_store_turns_no_loop_into_chat_and_asks_nobody_who_is_not_there() {
    let home = TestHome::installed();
    let mut client = Client::start(&home);
    let mut open = loop_pack_tests::serve::opening(&home, 1);
    open["abilities"] = json!(["ask"]);
    client.ask(open);
    client.ask(json!({"type": "input", "text": "loop: first"}));

    let lock = store(&home);
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let refusal = client.ask(json!({"type": "input", "text": "loop: second"}));
    assert_says(
        refusal["refusal"].as_str().unwrap(),
        &["not started", "locked"],
    );
    let call =
        json!({"id": "1", "name": "sh", "action": {"kind": "shell", "command": "git add -A"}});
    assert_eq!(
        client.ask(json!({"type": "tool_call", "call": call}))["decision"],
        "deny"
    );
    exits(1, &mut home.loop_pack(&["doctor"])).mentions(&["locked", "holds its write lock"]);
}

/// A limit on the size of files fails every write, as a full disk does.
#[cfg(target_os = "linux")]
#[test]
fn a_store_that_cannot_grow_refuses_a_loop_and_loses_no_wake() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let home = TestHome::installed();
    let serve = home.loop_pack(&["serve"]);
    let mut shell = home.command("sh");
    shell.args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh"]);
    shell.arg(serve.get_program()).args(serve.get_args());
    let mut client = Client::from_command(shell);
    client.ask(loop_pack_tests::serve::opening(&home, 1));
    let shim = Pid::from_child(&client.shim);
    let room = |current| {
        let limit = Rlimit {
            current,
            maximum: None,
        };
        prlimit(Some(shim), Resource::Fsize, limit).unwrap()
    };
    client.arm(2);

    room(Some(0));
    let refusal = client.ask(json!({"type": "input", "text": "loop: build"}));
    assert_says(refusal["refusal"].as_str().unwrap(), &["not started"]);
    client.await_notice("wakes may be late");
    room(None);
    assert_says(&client.next_wake().to_string(), &["tea"]);
}

#[test]
fn a_deleted_store_is_put_back_and_its_wait_ends_with_the_result() {
    let home = TestHome::installed();
    let mut client = Client::open(&home, json!([]));
    client.ask(json!({"type": "input", "text": "loop: build"}));
    client.run_tool(
        "watch_start",
        json!({"command": format!("touch began; {}", gated("build"))}),
    );
    wait_until("the watcher", || home.work.join("began").exists());
    for file in ["state.db", "state.db-wal", "state.db-shm"] {
        fs::remove_file(home.dir.join("loop-pack").join(file)).unwrap();
    }
    home.open_gate("build");
    assert_says(&client.next_wake().to_string(), &["build-42"]);
    assert_says(&succeed(&mut home.loop_pack(&["status"])), &["loop "]);
}

#[test]
fn a_hook_that_needs_no_store_creates_none() {
    let home = TestHome::empty();
    home.install_for(&["claude"]);
    let event = home.user.join("event.json");
    home.write(&event, r#"{"hook_event_name": "Stop", "session_id": "a"}"#);
    let mut hook = home.loop_pack(&["hook", "claude", "--parked"]);
    let answer = succeed(hook.stdin(fs::File::open(event).unwrap()));
    assert!(!answer.contains("not working"), "{answer}");
    assert!(!home.dir.join("loop-pack/state.db").exists());
}

#[test]
fn doctor_names_a_store_that_cannot_grow_and_one_that_is_gone() {
    let home = TestHome::installed();
    Client::open(&home, json!([])).arm(3600);
    let doctor = home.loop_pack(&["doctor"]);
    let mut shell = home.command("sh");
    shell.args(["-c", r#"trap '' XFSZ; ulimit -f 0; exec "$@""#, "sh"]);
    exits(1, shell.arg(doctor.get_program()).args(doctor.get_args()))
        .mentions(&["state.db", "free some space"]);

    fs::remove_file(home.dir.join("loop-pack/state.db")).unwrap();
    exits(0, &mut home.loop_pack(&["doctor"])).mentions(&["has been deleted"]);
}

#[test]
fn a_damaged_store_is_named_and_salvage_keeps_its_timers() {
    let home = TestHome::installed();
    Client::open(&home, json!([])).arm(3600);
    let rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2500)
        INSERT INTO journal SELECT NULL, 1, 'one', '', 'k', 'row ' || i, '{}', 0 FROM n";
    store(&home)
        .execute_batch(&format!("{rows}; PRAGMA wal_checkpoint(TRUNCATE)"))
        .unwrap();
    let lines = |args: &[&str]| {
        succeed(home.loop_pack(&["log", "--kind", "k"]).args(args))
            .lines()
            .count()
    };
    assert_eq!([lines(&[]), lines(&["-n", "1500"])], [2500, 1500]);

    let file = fs::File::options()
        .write(true)
        .open(home.dir.join("loop-pack/state.db"))
        .unwrap();
    file.write_all_at(&[0xff; 8192], file.metadata().unwrap().len() - 8192)
        .unwrap();
    exits(1, &mut home.loop_pack(&["doctor"])).mentions(&["doctor --salvage"]);
    exits(0, &mut home.loop_pack(&["doctor", "--salvage"])).mentions(&["Kept"]);
    assert_says(
        &succeed(&mut home.loop_pack(&["status"])),
        &["t1 (tea)", "harness is closed"],
    );
}

#[test]
fn a_conversation_that_is_open_twice_is_woken_in_one_place() {
    let home = TestHome::installed();
    let mut first = Client::open(&home, json!([]));
    let mut second = Client::open(&home, json!([]));
    first.arm(1);
    assert_says(&first.next_wake().to_string(), &["tea"]);
    assert!(second.next_wake().is_null());
    drop(first);
    wait_until("the second to take over", || !second.next_wake().is_null());
}

#[test]
fn twenty_loops_in_one_home_lose_and_double_nothing() {
    let home = TestHome::installed();
    let run = |number: usize| {
        let mut client = Client::start(&home);
        let mut open = loop_pack_tests::serve::opening(&home, 1);
        open["conversation"] = format!("loop-{number}.").into();
        client.ask(open);
        client.ask(json!({"type": "input", "text": "loop: count"}));
        for round in 0..3 {
            client.run_tool(
                "watch_start",
                json!({"command": format!("echo $(({number} * 100 + {round}))-up")}),
            );
            let wake = client.next_wake();
            assert_eq!(wake.to_string().matches("WATCH").count(), 1);
            assert_says(
                &wake.to_string(),
                &[&format!("| {}-up", number * 100 + round)],
            );
            client.ask(json!({"type": "acknowledge", "ids": wake["ids"]}));
        }
        client
            .ask(json!({"type": "before_settle", "ending": "completed", "text": "DONE: counted"}));
        assert!(client.next_wake().is_null());
    };
    thread::scope(|scope| (1..=20).for_each(|number| _ = scope.spawn(move || run(number))));
    let log = succeed(&mut home.loop_pack(&["log"]));
    assert_eq!(
        [
            log.matches("ended: done").count(),
            log.matches("WATCH").count()
        ],
        [20, 60]
    );
}
