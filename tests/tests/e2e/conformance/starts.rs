//! What is seen before a loop is said to run, and what is refused.

use std::fs;

use loop_pack_tests::{
    Allow, Model, Reply, Repo, TestHome, assert_says, binary, exits, in_order, say, succeed,
    wait_until,
};
use serde_json::{Value, json};

use super::observe::{await_wait, detach, pack_process, processes_in, summary};
use super::{Harness, gated};
use crate::hooked::stdout_of;

on_every_harness!(
    with_no_access_a_loop_that_could_change_no_file_is_refused,
    a_missing_or_refused_login_is_refused_in_the_harness_s_words,
);
on_each_kind_of_harness!(a_check_that_cannot_be_run_is_refused_before_any_request,);

#[track_caller]
fn assert_nothing_is_left(home: &TestHome) {
    exits(2, &mut home.loop_pack(&["summary"])).mentions(&["there is no loop"]);
    assert_eq!(home.incidents(), Vec::<Value>::new());
    assert!(!home.user.join("told").exists() && !home.user.join("worktrees").exists());
    wait_until("every process to end", || {
        processes_in(home).is_empty() && pack_process(home, "keep").is_none()
    });
    let runs = fs::read_dir(home.dir.join("loop-pack/runs"));
    assert_eq!(runs.into_iter().flatten().count(), 0);
}

/// Its `on_end` makes the file `told`.
fn home_that_tells(harness: Harness, model: &Model) -> TestHome {
    let home = harness.home(model);
    home.configure("[host]\non_end = ['sh', '-c', 'touch ~/told']");
    home
}

fn with_no_access_a_loop_that_could_change_no_file_is_refused(harness: Harness) {
    let model = harness.model(in_order([say("DONE: ok")]));
    let home = home_that_tells(harness, &model);
    let repo = Repo::with_remote(&home);
    if !harness.writes_unasked() {
        for start in [
            &["loop", "go"][..],
            &["loop", "--detach", "--worktree", "go"],
        ] {
            exits(2, &mut home.loop_pack(start))
                .mentions(&["could change no file", "--access project"]);
        }
        assert_nothing_is_left(&home);
        assert_eq!((model.count(), repo.git(&["branch"])), (0, "* main".into()));
    }
    let home = home.allowing(&[Allow::Shell]);
    exits(0, &mut home.loop_pack(&["loop", "go"])).mentions(&["Access   own"]);
}

#[test]
fn an_opencode_that_asks_before_every_change_is_refused_too() {
    let harness = Harness::Opencode;
    let model = harness.model(in_order([harness.shell("touch made"), say("DONE: ok")]));
    let home = harness.home(&model);
    home.merge_json(
        "opencode.json",
        json!({"permission": {"edit": "ask", "bash": "ask"}}),
    );
    exits(2, &mut home.loop_pack(&["loop", "go"])).mentions(&["--access project"]);
    exits(
        0,
        &mut home.loop_pack(&["loop", "--access", "project", "go"]),
    );
    assert!(home.work.join("made").exists());
}

fn a_missing_or_refused_login_is_refused_in_the_harness_s_words(harness: Harness) {
    let model = harness.model(|_| Reply::http_error(401, "Incorrect API key: sk-1234", &[]));
    let mut home = home_that_tells(harness, &model);
    let start = ["loop", "--access", "project", "--detach", "go"];
    let refused = exits(2, &mut home.loop_pack(&start));
    assert!(
        refused.contains("not started") && !refused.contains("sk-1234"),
        "{refused}"
    );

    home.env
        .retain(|name, _| !["ANTHROPIC_AUTH_TOKEN", "MOCK_KEY"].contains(&name.as_str()));
    let words = match harness {
        Harness::Pi => {
            let provider = json!({"apiKey": "$MOCK_KEY"});
            home.merge_json("models.json", json!({"providers": {"mock": provider}}));
            "API key"
        }
        Harness::Codex => "MOCK_KEY",
        Harness::Claude => "Not logged in",
        // It sends the request with no key.
        Harness::Opencode => "Incorrect API key",
    };
    exits(2, &mut home.loop_pack(&start)).mentions(&[words]);
    assert_nothing_is_left(&home);
}

#[test]
fn a_codex_that_is_not_logged_in_is_refused_before_it_tries() {
    let model = Harness::Codex.model(|_| say("DONE: ok"));
    let home = Harness::Codex.home(&model);
    let address = format!("openai_base_url={}/v1", model.url());
    let mut start = home.loop_pack(&["loop", "--access", "project", "go", "--"]);
    exits(
        2,
        start.args(["-c", "model_provider=openai", "-c", &address]),
    )
    .mentions(&["codex login"]);
    assert_eq!(model.count(), 0);
}

fn a_check_that_cannot_be_run_is_refused_before_any_request(harness: Harness) {
    let model = harness.model(|_| say("DONE: unchecked"));
    let home = home_that_tells(harness, &model);
    home.write(home.work.join("test.sh"), "true");
    for (check, cause) in [
        (" ", "always pass"),
        ("make 'test", "cannot read it"),
        ("mkae test", "mkae: command not found"),
        ("./test.sh", "Permission denied"),
    ] {
        let start = [
            "loop", "--access", "project", "--detach", "--check", check, "go",
        ];
        exits(2, &mut home.loop_pack(&start)).mentions(&[cause]);
    }
    assert_eq!(model.count(), 0);
    assert_nothing_is_left(&home);
}

#[test]
fn a_check_that_hangs_is_found_at_the_start() {
    let model = Harness::Pi.model(|_| say("DONE: unchecked"));
    let home = Harness::Pi.home(&model);
    home.configure("[loop-continuation.check]\ndeadline = '1s'");
    exits(
        2,
        &mut home.loop_pack(&["loop", "--check", "sleep 900", "go"]),
    )
    .mentions(&["did not finish in 1s"]);
    assert_nothing_is_left(&home);
}

#[test]
fn a_model_that_has_not_answered_is_not_said_to_run() {
    let model = Harness::Pi.model(|_| Reply::http_error(403, "Attention required", &[]));
    let home = Harness::Pi.home(&model);
    let said = exits(1, &mut home.loop_pack(&["loop", "--detach", "go"]));
    said.mentions(&[
        "has not answered yet",
        "Attention required",
        "not known to work",
    ]);
    assert_eq!(summary(&home)["outcome"], "running");
    assert_eq!(home.incidents()[0]["class"], "loop-provider-failing");
    succeed(&mut home.loop_pack(&["end"]));
}

#[test]
fn a_variable_or_a_profile_that_turns_the_pack_off_is_refused() {
    let start = ["loop", "--access", "project", "go"];
    let model = Harness::Claude.model(|_| say("DONE: unguarded"));
    let home = Harness::Claude.home(&model);
    for name in ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"] {
        exits(2, home.loop_pack(&start).env(name, "1")).mentions(&[name, "unset it"]);
    }
    assert_eq!(model.count(), 0);

    let model = Harness::Codex.model(|_| say("DONE: unguarded"));
    let home = Harness::Codex.home(&model).allowing(&[Allow::Shell]);
    home.write("quiet.config.toml", "[features]\nhooks = false");
    exits(2, home.loop_pack(&start).args(["--", "-p", "quiet"])).mentions(&["turns hooks off"]);
    home.write(
        home.work.join(".codex/config.toml"),
        "[features]\nhooks = false",
    );
    exits(2, &mut home.loop_pack(&start)).mentions(&["hooks off"]);
    assert_eq!(model.count(), 0);
}

#[test]
fn codex_s_own_flags_work() {
    let harness = Harness::Codex;
    let model = harness.model(move |request| match request.turn() {
        0 => harness.shell("touch ~/extra/made"),
        _ => say("DONE: made"),
    });
    let home = harness.home(&model);
    home.write(home.user.join("extra/old"), "");
    home.write("night.config.toml", "sandbox_mode = 'workspace-write'\nsandbox_workspace_write.exclude_slash_tmp = true\nmodel_reasoning_effort = 'xhigh'");
    let start = |flags: &str| {
        let mut start = home.loop_pack(&["loop", "go", "--"]);
        start.args(flags.split(' '));
        start
    };
    exits(0, &mut start("-p night -a never --search"));
    assert_eq!(model.request(0).body["reasoning"]["effort"], "xhigh");
    assert!(!home.user.join("extra/made").exists());
    exits(0, &mut start("-p night --add-dir ../extra"));
    assert!(home.user.join("extra/made").exists());
    for flags in ["--full-auto", "--approve-for-me", "--yolo"] {
        exits(0, &mut start(flags));
    }
    exits(2, &mut start("--cloud")).mentions(&["--cloud", "leave it out"]);
}

#[test]
fn pi_s_skipping_of_a_project_s_resources_is_said() {
    let model = Harness::Pi.model(|_| say("DONE: ok"));
    let home = Harness::Pi.home(&model);
    home.write(home.work.join(".pi/settings.json"), "{}");
    exits(0, &mut home.loop_pack(&["loop", "go"])).mentions(&["pi skips .pi/settings.json"]);
    assert!(!exits(0, &mut home.loop_pack(&["loop", "go", "--", "--approve"])).contains("skips"));
}

#[test]
fn loops_are_found_by_name_or_by_fitting_and_a_second_in_one_folder_is_warned_of() {
    let harness = Harness::Pi;
    let model = harness.model(move |request| match request.turn() {
        0 => harness.watch(&gated("build")),
        _ => say("waiting"),
    });
    let home = harness.home(&model);
    home.write(home.work.join("PLAN.md"), "- [x] a\n- [ ] b\n- [ ] c");
    let first = [
        "loop", "--detach", "--name", "paint", "--plan", "PLAN.md", "--tokens", "5M", "go",
    ];
    exits(0, &mut home.loop_pack(&first)).mentions(&[
        "open boxes: 2",
        "5000000 tokens",
        "summary paint",
    ]);
    await_wait(&home);
    exits(2, &mut home.loop_pack(&first)).mentions(&["has that name"]);
    exits(2, &mut home.loop_pack(&["loop", "--for", "8", "go"])).mentions(&["8h"]);
    exits(2, &mut home.loop_pack(&["loop", "--writable", ".", "go"]))
        .mentions(&["--access project"]);
    exits(0, &mut home.loop_pack(&["loop", "--detach", "go"])).mentions(&["--worktree"]);

    exits(2, &mut home.loop_pack(&["end"])).mentions(&["give an id or a name"]);
    exits(2, &mut home.loop_pack(&["say", "paint"])).mentions(&["put the message after it"]);
    assert_says(
        &stdout_of(&home, &["log", "--conversation", "paint"]),
        &["started: go"],
    );
    succeed(&mut home.loop_pack(&["end", "paint"]));
    succeed(&mut home.loop_pack(&["say", "- in blue"]));
    model.told("- in blue");
    succeed(&mut home.loop_pack(&["end"]));
    assert_eq!(summary(&home)["outcome"], "ended");
}

#[test]
fn with_two_homes_loop_says_which_it_chose_and_looking_finds_both() {
    let model = Harness::Claude.model(|_| say("PAUSED: which colour?"));
    let pi_model = Harness::Pi.model(|_| say("PAUSED: which brush?"));
    let mut claude = Harness::Claude.home(&model);
    let pi = Harness::Pi.home(&pi_model);
    claude
        .env
        .insert("PI_CODING_AGENT_DIR".into(), pi.dir.clone().into());
    let run = |code, args: &[&str]| exits(code, claude.command(binary()).args(args));
    run(
        1,
        &["loop", "--access", "full", "--harness", "claude", "go"],
    )
    .mentions(&["Harness  Claude Code"]);
    run(1, &["loop", "go"]).mentions(&[&format!("Harness  pi, from {}", pi.dir.display())]);
    assert_eq!(run(0, &["status"]).matches("loop paused").count(), 2);
    run(0, &["log"]).mentions(&["which colour?", "which brush?"]);
    let last = run(0, &["log", "-n", "1", "--kind", "loop"]);
    assert!(last.contains("brush") && !last.contains("colour"), "{last}");
}

#[test]
fn what_would_fail_in_the_night_with_nobody_there_is_reported() {
    let model = Harness::Claude.model(|_| say("DONE: ok"));
    let mut home = Harness::Claude.home(&model);
    home.configure("[host]\non_end = ['no-such-notifier']");
    let id = detach(&home, &["--access", "full", "go"]);
    succeed(&mut home.loop_pack(&["wait", &id]));
    assert_says(
        &stdout_of(&home, &["log"]),
        &["cannot run on_end's `no-such-notifier`"],
    );

    home.env.insert("PATH".into(), "/usr/bin:/bin".into());
    let findings = exits(1, &mut home.loop_pack(&["doctor"]));
    findings.mentions(&["on_end names `no-such-notifier`", "claude is not on PATH"]);
    assert!(!findings.contains("can load"));
}
