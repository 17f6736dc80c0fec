//! What is particular to opencode.

use std::fs;
use std::process::Stdio;

use loop_pack_tests::any::Harness::Opencode as OPENCODE;
use loop_pack_tests::harness::JsonProcess;
use loop_pack_tests::opencode::{bare_home, executable, home, run};
use loop_pack_tests::{Model, Opencode, Repo, assert_says, exits, in_order, say, wait_until};
use serde_json::{Value, json};

use crate::conformance::gated;
use crate::conformance::observe::await_loop_end;
use crate::hooked::{at_turn, stdout_of};

#[test]
fn install_tries_real_opencode_and_a_broken_build_blocks_every_call() {
    let model = Model::start(in_order([OPENCODE.shell("touch ran")]));
    let home = bare_home(&model);
    home.install_for(&["opencode"]);
    exits(0, &mut home.loop_pack(&["doctor"])).mentions(&["opencode can load the build"]);

    fs::remove_file(home.dir.join("loop-pack/current")).unwrap();
    run(&home, &["go"]);
    assert_says(
        &model.request(1).added(),
        &["loop-guard is unavailable", "doctor"],
    );
    assert!(!home.work.join("ran").exists());
    exits(0, &mut home.loop_pack(&["uninstall", "--purge"]));
    assert!(!home.dir.join("plugins").exists() && !home.dir.join("loop-pack").exists());
}

#[test]
fn a_wake_keeps_the_agent_and_the_model_and_the_title_s_request_is_no_turn() {
    let model = Model::start(|request| match request.tools.is_empty() {
        true => say("A title"),
        false => at_turn(
            request,
            &[
                OPENCODE.tool("wake_at", json!({"after_s": 1})),
                say("waiting"),
            ],
        ),
    });
    let home = home(&model);
    let careful =
        json!({"mode": "primary", "prompt": "You are careful.", "permission": {"edit": "deny"}});
    home.merge_json(
        "opencode.json",
        json!({"agent": {"title": {"disable": false}, "careful": careful}}),
    );
    run(
        &home,
        &["--agent", "careful", "--model", "mock/other", "wait"],
    );
    let woken = model.told("WAKE t1");
    assert!(woken.transcript().contains("You are careful.") && !woken.offers("edit"));
    assert_eq!(
        (woken.body["model"].as_str(), model.count()),
        (Some("other"), 4)
    );

    let report = exits(0, &mut home.loop_pack(&["report", "--json"])).json();
    let of = |cause: &str| report["causes"][cause]["requests"].as_u64().unwrap();
    assert_eq!(["person", "work", "wake"].map(of), [1, 1, 1]);
    assert!(
        report["unpriced_models"]
            .as_array()
            .unwrap()
            .iter()
            .all(|name| name != "")
    );
    let turns = model
        .requests()
        .into_iter()
        .filter(|request| !request.tools.is_empty());
    assert_eq!(
        report["input_tokens"],
        turns
            .map(|request| request.usage.unwrap().input)
            .sum::<u64>()
    );
}

#[test]
fn the_loop_command_starts_a_loop() {
    let model = Model::start(in_order([say("Soon."), say("DONE: tidy")]));
    let home = home(&model);
    assert_eq!(
        run(&home, &["--command", "loop", "tidy", "the", "shed"]),
        "Soon.\nDONE: tidy\n"
    );
    assert_says(&model.request(0).added(), &["tidy the shed", "DONE:"]);
    await_loop_end(&home);
    assert_eq!(run(&home, &["--continue", "--command", "loop", "stop"]), "");
}

#[test]
fn a_watcher_has_the_shell_s_permissions_and_a_question_after_a_wake_is_refused() {
    let model = Model::start(in_order([
        OPENCODE.watch("true && touch denied"),
        OPENCODE.tool("wake_at", json!({"after_s": 1})),
        say("waiting"),
        OPENCODE.shell("mkdir asked"),
    ]));
    let home = home(&model);
    home.merge_json(
        "opencode.json",
        json!({"permission": {"bash": {"*": "allow", "touch *": "deny", "mkdir *": "ask"}}}),
    );
    run(&home, &["--", "explain", "--yolo", "and", "-i"]);
    assert_eq!(model.count(), 4);
    assert_eq!(fs::read_dir(&home.work).unwrap().count(), 0);
}

#[test]
fn a_script_in_a_lane_cannot_push() {
    let model = Model::start(|request| match OPENCODE.is_lane(request) {
        true => at_turn(request, &[OPENCODE.shell("sh push.sh")]),
        false => at_turn(request, &[OPENCODE.spawn()]),
    });
    let home = home(&model);
    let repo = Repo::with_remote(&home);
    let before = repo.remote_head();
    repo.commit("push.sh", "git push");
    run(&home, &["delegate"]);
    assert!(!model.told("lanes-do-not-push").offers("watch_start"));
    assert_eq!(repo.remote_head(), before);
}

#[test]
fn the_terminal_ui_is_woken_when_it_continues_a_conversation() {
    const IN_A_TERMINAL: &str =
        "import pty, sys; pty.spawn(sys.argv[1:], lambda fd: __import__('os').read(fd, 4096))";
    let model = Model::start(in_order([OPENCODE.watch(&gated("build"))]));
    let home = home(&model);
    let mut earlier = Opencode::start(&home);
    earlier.turn("build");
    earlier.quit();
    home.open_gate("build");

    let mut terminal = home.command("python3");
    terminal
        .args(["-c", IN_A_TERMINAL])
        .arg(executable())
        .arg("--continue")
        .env("TERM", "xterm-256color");
    let mut terminal = terminal
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    model.told("build-42");
    wait_until("the acknowledgement", || {
        !stdout_of(&home, &["status", "--json"]).contains("\"wake\"")
    });
    terminal.kill().unwrap();
    terminal.wait().unwrap();
    assert_eq!(model.count(), 3);
}

#[test]
fn the_home_that_is_named_wins_over_the_usual_one() {
    let model = Model::start(in_order([OPENCODE.shell("true")]));
    let mut home = home(&model);
    let named = home.user.join("named");
    for file in ["plugins/loop-pack.ts", "package-lock.json"] {
        let text = fs::read_to_string(home.dir.join(file)).unwrap();
        home.write(named.join(file), text.replace(".config/opencode", "named"));
    }
    fs::create_dir(named.join("node_modules")).unwrap();
    home.env.insert("OPENCODE_CONFIG_DIR".into(), named.into());
    run(&home, &["go"]);
    // It has no build.
    assert_says(
        &model.request(1).added(),
        &["loop-guard is unavailable", "named/loop-pack"],
    );
}

#[test]
fn a_person_s_own_command_during_a_wait_is_no_turn() {
    const POST: &str = "const [, url, body] = process.argv;
        const headers = { 'content-type': 'application/json' };
        const answer = await fetch(url, { method: 'POST', headers, body });
        console.log(await answer.text());
        process.exitCode = answer.ok ? 0 : 1;";
    let model = Model::start(in_order([
        OPENCODE.watch(&gated("build")),
        say("waiting"),
        say("DONE: built"),
    ]));
    let home = home(&model);
    let serve = ["serve", "--hostname", "127.0.0.1", "--port", "0"];
    let server = JsonProcess::spawn(home.command(executable()).args(serve));
    let address = |line: &Value| Some(line.as_str()?.split_once("listening on ")?.1.to_owned());
    let (_, line) = server.find(0, "its address", |line| address(line).is_some());
    let post = |path: &str, body: Value| {
        let url = format!("{}/session{path}", address(&line).unwrap());
        let script = ["--input-type=module", "-e", POST, &url, &body.to_string()];
        exits(0, home.command("node").args(script)).json()
    };
    let session = post("", json!({}));
    let session = session["id"].as_str().unwrap();
    let parts = json!([{"type": "text", "text": "loop: build"}]);
    post(&format!("/{session}/message"), json!({"parts": parts}));
    wait_until("the wait", || {
        stdout_of(&home, &["status"]).contains("loop waiting")
    });

    let typed = json!({"agent": "build", "command": "true"});
    post(&format!("/{session}/shell"), typed);
    model.stays_at(2);
    assert_says(&stdout_of(&home, &["status"]), &["loop waiting"]);
    home.open_gate("build");
    model.told("build-42");
    await_loop_end(&home);
    assert_eq!(model.count(), 3);
}
