//! Codex's goal mode, which by itself restarts an idle model at once.

use std::time::Duration;

use loop_pack_tests::any::Harness::Codex as CODEX;
use loop_pack_tests::model::Usage;
use loop_pack_tests::{
    Allow, Codex, Model, Reply, TestHome, assert_says, call, holds_for, in_order, say, wait_until,
};
use serde_json::json;

use crate::conformance::observe::{await_loop_end, await_waiter, incident_classes};
use crate::hooked::at_turn;

fn pursue_goal(home: &TestHome) -> Codex {
    let mut codex = Codex::start(home);
    codex.set_goal(json!({"objective": "See the build through."}));
    codex
}

#[track_caller]
fn stays_within(model: &Model, most: usize, span: Duration) {
    let left = span.saturating_sub(model.request(0).at.elapsed());
    holds_for(left, "requests are few", || model.count() <= most);
}

#[track_caller]
fn await_status(codex: &mut Codex, status: &str) {
    wait_until(status, || codex.goal()["status"] == status);
}

#[test]
fn a_twenty_second_watcher_costs_no_request_and_its_result_comes_in_one() {
    let watch = CODEX.watch("sleep 20; echo built-$((6 * 7)); exit 7");
    let model = CODEX.model(in_order([watch, say("waiting"), say("DONE: it failed")]));
    let home = CODEX.home(&model).allowing(&[Allow::Watchers]);
    let mut codex = pursue_goal(&home);

    let woken = model.request(2);
    assert!(woken.at - model.request(0).at >= Duration::from_secs(20));
    assert_says(&woken.added(), &["exit_code=7", "built-42"]);
    await_status(&mut codex, "complete");
    model.stays_at(3);
}

#[test]
fn a_model_that_only_says_waiting_gets_three_re_prompts_and_the_goal_is_paused() {
    let model = CODEX.model(|_| say("waiting"));
    let home = CODEX.home(&model);
    let mut codex = pursue_goal(&home);

    stays_within(&model, 8, Duration::from_secs(20));
    await_status(&mut codex, "paused");
    assert_eq!(model.count(), 4);
    assert!(incident_classes(&home).contains(&"loop-continuation-chain-exhausted".into()));

    codex.set_goal(json!({"status": "active"}));
    model.request(7);
    await_status(&mut codex, "paused");
    model.stays_at(8);
}

#[test]
fn a_model_that_repeats_an_invalid_wait_is_braked_until_a_person_speaks() {
    let model = CODEX.model(|request| match request.added().contains("Stop that.") {
        true => say("PAUSED: told to"),
        false => call("wait", json!({"cell_id": "nonexistent"})),
    });
    let home = CODEX.home(&model);
    let mut codex = pursue_goal(&home);

    stays_within(&model, 15, Duration::from_secs(30));
    wait_until("the brake", || {
        incident_classes(&home) == ["loop-spin-brake"]
    });
    codex.interrupt();
    codex.turn("Stop that.");
    model.told("Stop that.");
}

#[test]
fn codexs_own_token_budget_holds_through_a_chain_of_re_prompts() {
    let usage = Usage {
        input: 1_000,
        cached: 900,
        output: 10,
    };
    let model = CODEX.model(move |_| say("waiting").with_usage(usage));
    let home = CODEX.home(&model);
    home.configure("[loop-continuation]\nnudges = 50\n");
    let mut codex = Codex::start(&home);
    codex.set_goal(json!({"objective": "See the build through.", "tokenBudget": 300}));

    await_status(&mut codex, "budgetLimited");
    model.stays_at(3);
}

#[test]
fn a_paused_loop_pauses_the_goal_and_holds_its_wakes_until_a_person_speaks() {
    let model = CODEX.model(in_order([
        CODEX.watch(&TestHome::gate("build")),
        say("PAUSED: which branch?"),
        say("waiting"),
        say("DONE: built"),
    ]));
    let home = CODEX.home(&model).allowing(&[Allow::Watchers]);
    let mut codex = pursue_goal(&home);
    await_status(&mut codex, "paused");
    home.open_gate("build");
    model.stays_at(2);

    codex.prompt("main");
    assert_eq!(model.told("WATCH").index, 3);
}

#[test]
fn a_subagent_that_finishes_releases_the_parked_root() {
    let wait = CODEX.tool("watch_process", json!({"command": TestHome::gate("lane")}));
    let model = CODEX.model(move |request| match CODEX.is_lane(request) {
        true => at_turn(request, &[wait.clone(), say("the lane's answer")]),
        false => at_turn(
            request,
            &[CODEX.spawn(), say("waiting"), say("DONE: it answered")],
        ),
    });
    let home = CODEX.home(&model).allowing(&[Allow::Watchers]);
    let mut codex = pursue_goal(&home);
    model.request(2);
    model.stays_at(3);

    home.open_gate("lane");
    assert_eq!(model.told("the lane's answer").index, 4);
    await_status(&mut codex, "complete");
    model.stays_at(5);
}

#[test]
fn a_goal_is_resumed_after_a_provider_error() {
    let error = Reply::http_error(400, "the provider is unwell", &[]);
    let model = CODEX.model(in_order([error, say("DONE: resumed")]));
    let home = CODEX.home(&model);
    home.configure("[loop-continuation.recovery]\nfirst_delay = \"1s\"\n");
    let mut codex = pursue_goal(&home);
    assert!(model.request(1).added().contains("provider-error"));
    await_loop_end(&home);
    model.stays_at(2);
    assert_ne!(codex.goal()["status"], "active");
}

#[test]
fn an_interrupt_while_parked_loses_no_timer() {
    let timer = CODEX.tool("wake_at", json!({"after_s": 6, "reason": "tea is ready"}));
    let replies: [Reply; 4] = [timer, say("waiting"), say("hello"), say("DONE: tea")];
    let model = CODEX.model(in_order(replies));
    let home = CODEX.home(&model);
    let mut codex = pursue_goal(&home);
    model.request(1);
    await_waiter(&home);
    codex.interrupt();

    codex.prompt("Are you there?");
    assert!(model.request(2).added().contains("Are you there?"));
    assert!(model.request(3).added().contains("tea is ready"));
    await_status(&mut codex, "complete");
    model.stays_at(4);
}
