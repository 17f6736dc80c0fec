//! What is particular to Codex.

mod goals;

use std::net::TcpListener;
use std::slice;
use std::time::Duration;

use loop_pack_tests::any::Harness::Codex as CODEX;
use loop_pack_tests::codex::{DIRECT_MODEL, add_hook, bare_home, exec, home};
use loop_pack_tests::model::Stall;
use loop_pack_tests::{Allow, Codex, Reply, TestHome, call, in_order, say, wait_until};
use serde_json::{Value, json};

use crate::conformance::gated;
use crate::conformance::observe::{await_hold, await_waiter};
use crate::hooked::{at_turn, stdout_of};

fn tool(name: &str, command: &str) -> Reply {
    call(
        &format!("mcp__loop_pack.{name}"),
        json!({"command": command}),
    )
}

#[test]
fn a_watcher_writes_only_where_the_shell_can_unless_the_user_chose_otherwise() {
    let touch = |name| format!("touch {name} ../{name}");
    let model = CODEX.model(move |request| {
        let shell = call("exec_command", json!({"cmd": touch("shell")}));
        let blocking = tool("watch_process", &touch("blocking"));
        at_turn(
            request,
            &[shell, blocking, tool("watch_start", &touch("watcher"))],
        )
    });
    let home = home(&model, DIRECT_MODEL).allowing(&[Allow::Shell]);
    let outside = |name| home.user.join(name).exists();

    exec(&home, "write");
    assert!(model.request(0).offers("mcp__loop_pack.watch_start"));
    for name in ["shell", "blocking", "watcher"] {
        assert!(home.work.join(name).exists() && !outside(name), "{name}");
    }

    home.install_for(&["codex", "--unconfined-watchers"]);
    exec(&home, "write");
    assert!(outside("blocking") && outside("watcher") && !outside("shell"));
}

#[test]
fn a_watcher_connects_only_where_the_shell_can() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let connect = format!(": </dev/tcp/127.0.0.1/{port} && echo reached || echo refused");
    let watch = CODEX.tool("watch_process", json!({"command": connect}));
    let model = CODEX.model(move |request| at_turn(request, slice::from_ref(&watch)));
    let home = CODEX
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    exec(&home, "connect");
    assert!(model.request(1).added().contains("refused"));

    home.install_for(&["codex", "--unconfined-watchers"]);
    exec(&home, "connect");
    assert!(model.request(3).added().contains("reached"));
}

#[test]
fn a_sandboxed_watcher_has_its_terminal_and_is_gone_at_its_deadline() {
    let command = "trap '' TERM; while [ -t 1 ]; do echo beat >> beats; sleep 0.1; done";
    let arguments = json!({"command": command, "deadline_s": 1.5, "wake_on": "never"});
    let model = CODEX.model(in_order([call("mcp__loop_pack.watch_start", arguments)]));
    let home = home(&model, DIRECT_MODEL).allowing(&[Allow::Shell]);
    exec(&home, "watch");
    assert!(model.request(2).added().contains("deadline_hit=true"));
    let beats = || home.work.join("beats").metadata().expect("it ran").len();
    let last = beats();
    loop_pack_tests::holds_for(Duration::from_secs(1), "it has stopped", || beats() == last);
}

#[test]
fn an_interrupt_between_the_wake_and_its_answer_does_not_repeat_it() {
    let stall = Reply::stall(Stall::Silence);
    let watch = tool("watch_start", &TestHome::gate("build"));
    let model = CODEX.model(in_order([watch, say("waiting"), stall]));
    let home = home(&model, DIRECT_MODEL);
    let mut codex = Codex::start(&home);
    codex.turn("build");
    await_waiter(&home);
    home.open_gate("build");
    model.told("WATCH");
    codex.wait("turn/started", |_| true);
    codex.interrupt();

    codex.turn("Go on.");
    model.stays_at(4);
    assert_eq!(
        model.request(3).transcript().matches("phase=done").count(),
        1
    );
}

#[test]
fn a_subagent_that_dies_releases_the_root() {
    let model = CODEX.model(|request| match CODEX.is_lane(request) {
        true => Reply::http_error(400, "the provider is unwell", &[]),
        false => at_turn(
            request,
            &[CODEX.spawn(), say("waiting").after(Duration::from_secs(1))],
        ),
    });
    exec(&CODEX.home(&model).allowing(&[Allow::Shell]), "delegate");
    assert!(model.requests().iter().any(|r| CODEX.is_lane(r)));
}

#[test]
fn an_answer_that_just_misses_a_request_still_reaches_the_root() {
    let meet = "until [ -e stopping ]; do sleep 0.05; done";
    let model = CODEX.model(move |request| match CODEX.is_lane(request) {
        true => say("the lane's answer"),
        false => at_turn(request, &[CODEX.spawn(), CODEX.shell(meet)]),
    });
    let home = CODEX.home(&model).allowing(&[Allow::Shell]);
    // Codex mails the answer when this ends: after the pack's own hook, and after the root's request.
    let linger = format!("sleep 1; touch stopping; {}", TestHome::gate("mail"));
    add_hook(&home, "SubagentStop", &linger);
    let mut codex = Codex::start(&home);
    codex.prompt("delegate");
    let said_waiting = |item: &Value| item["item"]["text"] == "waiting";
    codex.wait("item/completed", said_waiting);
    home.open_gate("mail");
    assert!(!CODEX.is_lane(&model.told("the lane's answer")));
    codex.settled();
    model.stays_at(5);
}

#[test]
fn a_prompt_that_another_hook_refuses_does_not_end_the_wait() {
    let model = CODEX.model(in_order([CODEX.watch(&TestHome::gate("build"))]));
    let home = CODEX.home(&model).allowing(&[Allow::Watchers]);
    let refuse = "if grep -q password; then echo no >&2; exit 2; fi";
    add_hook(&home, "UserPromptSubmit", refuse);
    let mut codex = Codex::start(&home);
    codex.turn("build");
    codex.turn("Here is a password.");
    home.open_gate("build");
    assert_eq!(model.told("phase=done").index, 2);
}

#[test]
fn with_unapproved_hooks_a_watcher_is_refused_and_doctor_fails() {
    let model = CODEX.model(|request| at_turn(request, &[tool("watch_start", "touch ran")]));
    let home = bare_home(&model, DIRECT_MODEL);
    home.install_ending_in(1, &["codex"]);
    let doctor = home.loop_pack(&["doctor"]).output().unwrap();
    assert_eq!(doctor.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&doctor.stdout).contains("--trust-hooks"));

    exec(&home, "watch");
    assert!(model.request(1).added().contains("not approved"));
    assert!(!home.work.join("ran").exists());

    home.install_for(&["codex", "--trust-hooks"]);
    assert!(stdout_of(&home, &["doctor"]).contains("write_stdin"));
}

#[test]
fn a_command_with_its_own_folder_meets_the_projects_protected_paths() {
    let write = json!({"cmd": "touch key", "workdir": "secrets"});
    let model = CODEX.model(in_order([call("exec_command", write)]));
    let home = home(&model, DIRECT_MODEL);
    home.write(home.work.join("secrets/other"), "");
    home.configure("[loop-guard.protected-path]\nall = ['secrets/key']");
    exec(&home, "write");
    assert!(model.request(1).added().contains("protected-path"));
}

#[test]
fn an_answer_that_codex_is_slow_to_mail_comes_with_the_wake() {
    let model = CODEX.model(move |request| match CODEX.is_lane(request) {
        true => say("the lane's answer"),
        false => at_turn(request, &[CODEX.spawn()]),
    });
    let home = CODEX.home(&model);
    add_hook(&home, "SubagentStop", &TestHome::gate("mail"));
    let mut codex = Codex::start(&home);
    codex.set_goal(json!({"objective": "Delegate."}));
    assert!(
        model
            .told("has ended")
            .added()
            .contains("the lane's answer")
    );
}

#[test]
fn a_long_wake_is_fitted_with_every_results_first_line() {
    let start = |reply: Reply, n| {
        let command = format!("seq -f 'line %g of the {n}th watcher, at some length' 40; exit 0");
        reply.and_call("mcp__loop_pack.watch_start", json!({"command": command}))
    };
    let model = CODEX.model(in_order([
        (0..9).fold(Reply::default(), start),
        say("waiting").after(Duration::from_secs(5)),
    ]));
    exec(&home(&model, DIRECT_MODEL), "watch nine");
    let told = model.requests()[2..]
        .iter()
        .map(|request| request.added())
        .collect::<Vec<_>>()
        .concat();
    assert_eq!(told.matches("phase=done").count(), 9, "{told}");
    assert_eq!(told.matches("line 40 of").count(), 9);
    assert!(!told.contains("truncated"), "{told}");
}

#[test]
fn a_foreground_wait_that_needs_the_network_is_not_sent_to_a_watcher() {
    let model = CODEX.model(in_order([
        CODEX.shell("until gh run view 7; do sleep 60; done")
    ]));
    let mut home = CODEX
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let gh = home.script_on_path("gh", "echo run-$((6 * 7))");
    home.write(
        home.user.join(".bashrc"),
        format!("PATH={}:$PATH", gh.parent().unwrap().display()),
    );
    exec(&home, "wait");
    assert!(model.request(1).added().contains("run-42"));
}

#[test]
fn waiting_on_a_cell_that_is_in_watch_process_is_held() {
    let arguments = json!({"command": gated("build")});
    let script = format!(
        "// @exec: {{\"yield_time_ms\": 1000}}\ntext(await tools.mcp__loop_pack__watch_process({arguments}))"
    );
    let model = CODEX.model(move |request| match request.turn() {
        0 => call("exec", &script),
        _ if request.transcript().contains("build-42") => say("built"),
        _ => call("wait", json!({"cell_id": "1", "yield_time_ms": 2000})),
    });
    let home = CODEX
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let mut codex = Codex::start(&home);
    codex.prompt("build");
    await_hold(&home);
    let held_at = model.count();
    home.open_gate("build");
    assert_eq!(model.told("build-42").index, held_at + 1);
}

#[test]
fn a_job_that_ends_while_codex_is_idle_wakes_it_once() {
    let command = gated("build");
    let job = call(
        "exec_command",
        json!({"cmd": format!("sh -c '{command}'"), "yield_time_ms": 300}),
    );
    let model = CODEX.model(in_order([job]));
    let home = home(&model, DIRECT_MODEL);
    home.configure("[loop-guard.rules]\nroot-poll = 'off'");
    let mut codex = Codex::start(&home);
    codex.turn("build");
    await_waiter(&home);
    home.open_gate("build");
    assert!(model.request(2).added().contains("build-42"));
    codex.settled();
    model.stays_at(3);
}

#[test]
fn a_look_has_no_more_rights_than_the_shell() {
    let model = CODEX.model(|_| CODEX.shell("./check"));
    let mut home = CODEX.home(&model).allowing(&[Allow::Shell]);
    let check = home.script_on_path(
        "check",
        "echo ran >> runs; touch ../outside 2>&1; echo running",
    );
    std::os::unix::fs::symlink(check, home.work.join("check")).unwrap();
    home.configure("[loop-wait.hold]\nchecks = ['./check']");
    let mut codex = Codex::start(&home);
    codex.prompt("wait");
    let runs = || std::fs::read_to_string(home.work.join("runs")).unwrap_or_default();
    wait_until("two looks", || runs().lines().count() >= 5);
    assert!(model.count() == 3 && !home.user.join("outside").exists());
}

#[test]
fn an_approval_that_is_lost_to_a_deleted_hook_is_said() {
    let model = CODEX.model(in_order([]));
    let home = bare_home(&model, DIRECT_MODEL);
    let own = json!([{"hooks": [{"type": "command", "command": "true"}]}]);
    home.merge_json("hooks.json", json!({"hooks": {"PreToolUse": own}}));
    home.install_for(&["codex", "--trust-hooks"]);
    exec(&home, "hello");
    assert!(
        !model
            .request(0)
            .body
            .to_string()
            .contains("may run unguarded")
    );

    let mut hooks: Value =
        serde_json::from_slice(&std::fs::read(home.dir.join("hooks.json")).unwrap()).unwrap();
    hooks["hooks"]["PreToolUse"]
        .as_array_mut()
        .unwrap()
        .remove(0);
    home.write("hooks.json", hooks.to_string());
    let mut codex = Codex::start(&home);
    codex.prompt("hello");
    codex.wait("hook/completed", |line| {
        line.to_string().contains("may run unguarded")
    });
    assert!(
        model
            .request(1)
            .body
            .to_string()
            .contains("may run unguarded")
    );
}

#[test]
fn a_watcher_starts_after_an_update_has_deleted_the_running_codex() {
    let watch = CODEX.tool("watch_process", json!({"command": "echo $((6 * 7))x"}));
    let model = CODEX.model(in_order([say("hello"), watch]));
    let home = CODEX
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let installed = loop_pack_tests::codex::executable();
    let package = installed.ancestors().nth(2).unwrap();
    let old = home.user.join("old");
    loop_pack_tests::copy_folder(package, &old);
    let mut codex = Codex::start_from(&home, &old.join(installed.strip_prefix(package).unwrap()));
    codex.turn("hello");
    std::fs::remove_file(old.join(installed.strip_prefix(package).unwrap())).unwrap();
    codex.turn("watch");
    assert!(model.request(2).added().contains("42x"));
}

#[test]
fn the_tools_have_annotations() {
    let home = CODEX.home(&CODEX.model(in_order([])));
    let mut listed = Codex::start(&home).request("mcpServerStatus/list", json!({}));
    let tools = listed["data"][0]["tools"].take();
    let destroys = |tool: &str| tools[tool]["annotations"]["destructiveHint"].as_bool();
    assert_eq!(
        ["watch_start", "wake_at"].map(destroys),
        [Some(true), Some(false)],
        "{tools}"
    );
}
