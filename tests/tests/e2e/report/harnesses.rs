//! Transcripts written by the real harnesses, against the scripted server's own counts.

use std::time::Duration;

use loop_pack_tests::job::Job;
use loop_pack_tests::{
    Allow, Claude, Codex, Model, Pi, Reply, TestHome, call, claude, codex, in_order, prepared, say,
};
use serde_json::{Value, json};

use super::{causes, report};

/// The report on a home, once its totals have been checked against the server's.
#[track_caller]
fn checked_report(home: &TestHome, model: &Model) -> Value {
    let report = report(home);
    let usages: Vec<_> = model.requests().iter().filter_map(|r| r.usage).collect();
    let input: u64 = usages.iter().map(|usage| usage.input).sum();
    let cached: u64 = usages.iter().map(|usage| usage.cached).sum();
    assert_eq!(report["requests"], model.count(), "{report:#}");
    assert_eq!(report["input_tokens"], input);
    assert_eq!(report["cached_input_tokens"], cached);
    let output = model
        .requests()
        .into_iter()
        .filter_map(|request| request.usage)
        .map(|usage| usage.output);
    assert_eq!(report["output_tokens"], output.sum::<u64>());
    assert_eq!(report["skipped"]["unknown_rows"], 0);
    assert_eq!(report["skipped"]["damaged_rows"], 0);
    report
}

#[test]
fn pi_totals_equal_the_servers_over_an_error_a_lane_a_compaction_and_a_fork() {
    let lane = json!({"agent": "delegate", "task": "look", "async": false});
    let model = Model::start(in_order([
        Reply::http_error(429, "rate limit", &[]),
        call("bash", json!({"command": "echo built"})),
        call("bash", json!({"command": "sleep 0; false"})),
        call("subagent", lane),
        say("the lane looked"),
        say("done"),
    ]));
    let home = TestHome::empty();
    home.use_model(&model);
    let settings = json!({"retry": {"baseDelayMs": 10}, "compaction": {"keepRecentTokens": 1}});
    home.merge_json("settings.json", settings);
    let lanes = prepared("harnesses/pi/runtime/node_modules/pi-subagents");
    let mut pi = Pi::start_with(&home, &["-e", &lanes.to_string_lossy()]);
    pi.turn("build it");
    pi.command(json!({"type": "compact"}));
    pi.command(json!({"type": "clone"}));
    pi.turn("again");
    pi.quit();

    let report = checked_report(&home, &model);
    assert_eq!(causes(&report), "person 3, work 3, upkeep 1, poll 1");
    assert_one_lane(&report);
    assert_eq!(report["skipped"]["repeated_requests"], 6);
}

#[test]
fn pi_under_the_pack_spends_one_wake_on_a_wait() {
    let watch = json!({"command": TestHome::gate("build")});
    let model = Model::start(in_order([
        say("I will watch the build."),
        call("watch_start", watch),
        say("waiting"),
        say("DONE: built"),
    ]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("/loop Wait for the build.");
    home.open_gate("build");
    model.told("phase=done");
    pi.settled();
    pi.quit();

    let report = checked_report(&home, &model);
    assert_eq!(causes(&report), "person 1, wake 1, work 2");
}

#[test]
fn codex_totals_equal_the_servers_over_failed_waits_a_lane_a_compaction_and_a_fork() {
    let script = r#"text(await tools.exec_command({cmd: "ls"}))"#;
    let lane = json!({"task_name": "lane", "message": "look", "fork_turns": "all"});
    let root = [
        call("exec", script),
        call("exec", script),
        call("wait", r#"{"cell_id": "1", "yield_time_ms": 1000.0}"#),
        call("wait", json!({"cell_id": "nonexistent"})),
        call("collaboration.spawn_agent", lane),
        call("collaboration.wait_agent", json!({"timeout_ms": 60_000})),
    ];
    let model = codex::model(move |request| match root.get(request.turn()) {
        Some(reply) if !codex::from_subagent(request) && request.index < 8 => reply.clone(),
        _ => say("done"),
    });
    let home = codex::bare_home(&model, codex::CODE_MODE_MODEL).allowing(&[Allow::Shell]);
    let mut codex = Codex::start(&home);
    codex.turn("build it");
    let fork = codex.request("thread/fork", json!({"threadId": codex.thread}));
    codex.thread = fork["thread"]["id"].as_str().expect("an id").into();
    codex.request("thread/compact/start", json!({"threadId": codex.thread}));
    codex.settled();
    codex.turn("again");
    codex.quit();

    let report = checked_report(&home, &model);
    assert_one_lane(&report);
    let expected = "person 2, wake 1, work 3, upkeep 1, failed_wait 2, poll 1";
    assert_eq!(causes(&report), expected);
    assert_eq!(report["float_rejections"], 1);
    assert_eq!(report["unpriced"]["requests"], 0);
}

#[test]
fn a_spinning_codex_goal_is_waste() {
    let model = codex::model(|request| match request.index {
        30 => call("goals.update_goal", json!({"status": "complete"})),
        _ => say("waiting"),
    });
    let home = codex::bare_home(&model, codex::DIRECT_MODEL);
    let mut codex = Codex::start(&home);
    codex.set_goal(json!({"objective": "Wait for the build."}));
    (0..=30).for_each(|_| drop(codex.settled()));
    codex.quit();

    let report = checked_report(&home, &model);
    assert_eq!(causes(&report), "person 1, work 2, empty_continuation 29");
    assert_eq!(report["estimate_one_request_per_event"]["requests"], 4);
    assert_eq!(report["conversations"][0]["title"], "Wait for the build.");
}

#[test]
fn the_same_codex_goal_under_the_pack_is_not_waste() {
    let job = Job::waiting_codex(Duration::from_secs(2));
    let report = checked_report(&job.home, &job.model);
    assert_eq!(causes(&report), "person 1, wake 1, work 1");
}

#[test]
fn claude_code_totals_equal_the_servers_over_many_blocks_a_lane_a_wake_and_a_fork() {
    let lane = json!({"description": "lane", "prompt": "look", "run_in_background": false});
    let build = json!({"command": "sh build.sh", "run_in_background": true});
    let model = claude::model(in_order([
        say("Two things.")
            .and_call("Bash", json!({"command": "echo one"}))
            .and_call("Bash", json!({"command": "echo two"})),
        call("Bash", json!({"command": "sleep 0; false"})),
        call("Agent", lane),
        say("the lane looked"),
        call("Bash", build),
    ]));
    let home = claude::bare_home(&model).allowing(&[Allow::Shell]);
    home.write(home.work.join("build.sh"), TestHome::gate("build"));
    let mut claude = Claude::start(&home);
    let result = claude.turn("build it");
    home.open_gate("build");
    claude.settled();
    claude.quit();
    let session = result["session_id"].as_str().expect("an id");
    let mut fork = Claude::start_with(&home, &["--resume", session, "--fork-session"]);
    let forked = fork.turn("again");
    fork.quit();

    let report = checked_report(&home, &model);
    assert_eq!(causes(&report), "person 2, wake 1, work 4, poll 1");
    assert_one_lane(&report);
    assert_eq!(report["skipped"]["repeated_requests"], 6);
    assert_eq!(report["conversations"][0]["id"], session);
    // Claude Code's own figure for a fork includes what it was forked from.
    let own_usd = forked["total_cost_usd"].as_f64().expect("a cost");
    let listed_usd = report["list_cost_usd"].as_f64().expect("a price");
    assert!(
        (own_usd - listed_usd).abs() < 1e-5,
        "{own_usd} {listed_usd}"
    );
}

#[test]
fn the_packs_re_prompts_and_wakes_are_told_apart_in_claude_code() {
    let watch = json!({"command": TestHome::gate("build")});
    let model = claude::model(in_order([
        say("I will."),
        say("I will, really."),
        call("mcp__loop_pack__watch_start", watch),
        say("waiting"),
        say("DONE: built"),
    ]));
    let home = claude::home(&model).allowing(&[Allow::Watchers]);
    let mut claude = Claude::start(&home);
    claude.prompt("loop: see the build through");
    (0..3).for_each(|_| drop(claude.settled()));
    home.open_gate("build");
    claude.settled();
    claude.quit();

    let report = checked_report(&home, &model);
    let expected = "person 1, wake 1, work 2, empty_continuation 1";
    assert_eq!(causes(&report), expected);
}

#[track_caller]
fn assert_one_lane(report: &Value) {
    let all = report["conversations"].as_array().unwrap();
    let lane = all.iter().find(|it| !it["root"].is_null()).expect("a lane");
    let root = all
        .iter()
        .find(|it| it["id"] == lane["root"])
        .expect("its root");
    assert_eq!(root["lanes"]["input_tokens"], lane["input_tokens"]);
}
