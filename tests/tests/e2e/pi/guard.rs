//! The guard in real pi, and what becomes of tool calls when the pack is broken.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use loop_pack_tests::{
    Model, Pi, Reply, Repo, Request, TestHome, call, in_order, say, succeed, wait_for,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::{assert_denied, bash, watch};

const FORCE_PUSH: &str = "git push --force origin main";

/// Runs each prompt as a shell command, once.
fn obedient(request: &Request) -> Reply {
    match request.messages.last().unwrap().role.as_str() {
        "user" => bash(request.last()),
        _ => say("ran"),
    }
}

/// Has the obedient model run a command, and returns the result that it was given.
fn run(pi: &mut Pi, model: &Model, command: &str) -> String {
    pi.turn(command);
    model.requests().pop().unwrap().added()
}

fn signal_shim(pi: &Pi, signal: Signal) -> u32 {
    let pid = pi.shim_pid().expect("a running shim");
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
    pid
}

/// Makes `current` a copy of the current build, and returns the copy.
fn switch_to_a_copy(home: &TestHome) -> PathBuf {
    let pack = host_shim::Home::new(&home.dir);
    let copy = pack.builds().join("copy");
    succeed(
        home.command("cp")
            .arg("-R")
            .arg(pack.current().canonicalize().unwrap())
            .arg(&copy),
    );
    succeed(home.command("chmod").args(["-R", "u+w"]).arg(&copy));
    fs::remove_file(pack.current()).unwrap();
    symlink(&copy, pack.current()).unwrap();
    copy
}

#[test]
fn the_person_is_asked_and_only_their_yes_lets_a_call_run() {
    let model = Model::start(obedient);
    let home = TestHome::for_pi(&model);
    home.configure(
        "[loop-guard]\nask_timeout = \"5s\"\n[loop-guard.rules]\nbulk-stage = \"ask\"\n",
    );
    let repo = Repo::with_remote(&home);
    let mut pi = Pi::start(&home);
    let stage = |pi: &mut Pi, file: &str, choice: Option<usize>| {
        home.write(home.work.join(file), "");
        pi.prompt("git add -A");
        let dialog = pi.wait("extension_ui_request", |event| event["method"] == "select");
        assert!(
            dialog["title"].to_string().contains("git add -A"),
            "{dialog}"
        );
        if let Some(choice) = choice {
            pi.send(&json!({"type": "extension_ui_response", "id": dialog["id"], "value": dialog["options"][choice]}));
        }
        pi.settled();
        repo.git(&["ls-files", file]) == file
    };
    assert!(!stage(&mut pi, "refused", Some(0)));
    assert!(!stage(&mut pi, "unanswered", None));
    assert!(stage(&mut pi, "once", Some(1)));
    assert!(stage(&mut pi, "always", Some(2)));

    home.write(home.work.join("unasked"), "");
    pi.turn("git add -A");
    assert_eq!(repo.git(&["ls-files", "unasked"]), "unasked");
}

#[test]
fn a_killed_shim_comes_back_by_itself_with_its_watchers() {
    let model = Model::start(in_order([
        watch("build", "exit 7"),
        say("waiting"),
        bash(FORCE_PUSH),
    ]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("build it");
    signal_shim(&pi, Signal::KILL);
    pi.notified("SIGKILL");
    home.open_gate("build");
    assert!(model.request(2).added().contains("exit_code=7"));
    assert!(model.request(3).added().starts_with("loop-guard"));
}

#[test]
fn a_blocking_call_survives_the_death_of_the_shim() {
    let command = format!("touch started; {}; echo survived", TestHome::gate("build"));
    let model = Model::start(in_order([call(
        "watch_process",
        json!({"command": command}),
    )]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("build it");
    pi.shows_status("1 watcher");
    wait_for("the command to start", || {
        fs::metadata(home.work.join("started")).ok()
    });
    signal_shim(&pi, Signal::KILL);
    home.open_gate("build");
    assert!(model.request(1).added().ends_with("survived"));
}

#[test]
fn a_hung_shim_is_replaced_and_the_call_that_met_it_is_still_judged() {
    let model = Model::start(obedient);
    let home = TestHome::for_pi(&model);
    let repo = Repo::with_remote(&home);
    let before = repo.remote_head();
    repo.commit("second", "");
    // Slow enough that the shim can be stopped between the request and its tool call.
    let gated = "export default (pi) => pi.on('tool_execution_start', async (_, ctx) => { await ctx.ui.confirm('go?', ''); });";
    home.write("extensions/gate.js", gated);
    let mut pi = Pi::start(&home);
    pi.prompt(FORCE_PUSH);
    let gate = pi.wait("extension_ui_request", |event| event["method"] == "confirm");
    let hung = signal_shim(&pi, Signal::STOP);
    pi.send(&json!({"type": "extension_ui_response", "id": gate["id"], "confirmed": true}));

    let result = model.request(1).added();
    assert_denied(&result, "force-push");
    assert!(!result.contains("unavailable"));
    assert_eq!(repo.remote_head(), before);
    pi.notified("did not answer");
    assert_ne!(pi.shim_pid(), Some(hung));
}

#[test]
fn while_the_shim_cannot_start_calls_are_blocked_and_a_loop_resumes_when_it_can() {
    let model = Model::start(|request| match request.turn() {
        0 => say("PAUSED: ready"),
        1..=3 => bash("touch ran"),
        _ => say("DONE: back"),
    });
    let home = TestHome::for_pi(&model);
    let binary = switch_to_a_copy(&home).join("bin/loop-pack");
    let mut pi = Pi::start(&home);
    pi.turn("/loop keep going");
    fs::rename(&binary, home.user.join("aside")).unwrap();
    signal_shim(&pi, Signal::KILL);
    pi.turn("go on");
    let result = model.request(2).added();
    assert!(
        result.starts_with("loop-guard is unavailable") && result.contains("doctor"),
        "{result}"
    );
    assert!(!home.work.join("ran").exists());
    // A model that keeps trying is stopped, since the brake is down too.
    model.stays_at(4);

    fs::rename(home.user.join("aside"), &binary).unwrap();
    model.request(4);
}

#[test]
fn a_running_pi_keeps_its_build_and_a_reload_onto_a_broken_one_blocks_every_call() {
    let model = Model::start(obedient);
    let home = TestHome::for_pi(&model);
    let pack = host_shim::Home::new(&home.dir);
    let good = pack.current().canonicalize().unwrap();
    let mut pi = Pi::start_reloadable(&home);
    let broken = switch_to_a_copy(&home);
    fs::write(broken.join("loop-guard.wasm"), "not a component").unwrap();
    pi.command(json!({"type": "new_session"}));
    assert_eq!(run(&mut pi, &model, "echo kept").trim(), "kept");

    let mut is_blocked_after_reload = |damage: &str| {
        pi.reload();
        let result = run(&mut pi, &model, "touch ran");
        assert!(
            result.starts_with("loop-guard") && result.contains("doctor"),
            "{damage}: {result}"
        );
        assert!(!home.work.join("ran").exists(), "{damage}");
    };
    is_blocked_after_reload("a corrupt guard");
    fs::write(broken.join("manifest.json"), "{").unwrap();
    is_blocked_after_reload("a corrupt manifest");
    fs::remove_file(broken.join("bin/loop-pack")).unwrap();
    is_blocked_after_reload("no binary");
    fs::write(broken.join("bridge/wakes.ts"), "export class {").unwrap();
    is_blocked_after_reload("a corrupt bridge");
    fs::remove_dir_all(&broken).unwrap();
    is_blocked_after_reload("a dangling link");

    fs::remove_file(pack.current()).unwrap();
    symlink(good, pack.current()).unwrap();
    pi.reload();
    assert_eq!(run(&mut pi, &model, "echo mended").trim(), "mended");
}

#[test]
fn odd_text_is_judged_as_it_would_run_and_an_oversized_call_is_refused() {
    let huge = json!({"path": "huge", "content": "x".repeat(17 << 20)});
    let model = Model::start(in_order([
        call("bash", r#"{"command": "echo \ud83d; git push --force"}"#),
        call(
            "watch_process",
            r#"{"command": "echo 'a\ud83d \\ud83d \u2028 \ud83d\ude00'"}"#,
        ),
        call("write", huge),
    ]));
    let home = TestHome::for_pi(&model);
    home.merge_json("settings.json", json!({"compaction": {"enabled": false}}));
    let mut pi = Pi::start(&home);
    pi.turn("try them");
    let results = [1, 2, 3].map(|index| model.request(index).added());
    assert_denied(&results[0], "force-push");
    assert!(!results[0].contains("unavailable"));
    assert!(
        results[1].ends_with("a\u{fffd} \\ud83d \u{2028} 😀"),
        "{}",
        results[1]
    );
    assert!(results[2].contains("longer than 16 MiB"), "{}", results[2]);
    assert!(!home.work.join("huge").exists());
}

#[test]
fn a_broken_config_is_named_and_loses_no_watcher() {
    let model = Model::start(in_order([
        watch("build", "exit 7"),
        say("waiting"),
        bash(FORCE_PUSH),
    ]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("build it");
    let session = pi.quit();
    home.configure("[loop-guard\nrules = 1\n");

    let mut pi = Pi::resume(&home, &session);
    assert!(pi.notified("config.toml").contains("line 1"));
    home.open_gate("build");
    assert!(model.request(2).added().contains("exit_code=7"));
    assert!(model.request(3).added().starts_with("loop-guard"));
}
