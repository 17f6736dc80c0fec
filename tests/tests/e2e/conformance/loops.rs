//! Loops: re-prompts, checks, budgets and recovery.

use std::fs;

use loop_pack_tests::model::Usage;
use loop_pack_tests::{Allow, Reply, Repo, assert_says, in_order, say, wait_for, wait_until};
use serde_json::{Value, json};

use super::Harness;
use super::observe::{first_incident, incident_classes};
use crate::hooked::stdout_of;

on_every_harness!(
    a_loop_gets_three_re_prompts_and_then_an_incident_and_ordinary_chat_none,
    a_loop_is_resumed_after_a_provider_error,
);
on_the_quick_harnesses!(
    a_failing_check_re_prompts_with_its_output_and_a_shell_edit_resets_the_chain,
    a_token_budget_pauses_a_loop,
);

fn a_loop_gets_three_re_prompts_and_then_an_incident_and_ordinary_chat_none(harness: Harness) {
    let model = harness.model(|_| say("I will do it next."));
    let home = harness.home(&model);
    home.configure("[host]\non_incident = ['cp', '{file}', 'notified.json']");
    let mut chat = harness.start(&home);
    chat.turn("hello");
    model.stays_at(1);

    chat.prompt("loop: tidy the shed");
    assert_says(&model.request(1).added(), &["tidy the shed", "DONE:"]);
    assert_says(model.request(4).last(), &["re-prompt 3 of 3"]);
    let incident = first_incident(&home);
    assert_eq!(
        incident_classes(&home),
        ["loop-continuation-chain-exhausted"]
    );
    assert_eq!(incident["cwd"], json!(home.work));
    let copy = || serde_json::from_slice(&fs::read(home.work.join("notified.json")).ok()?).ok();
    assert_eq!(wait_for::<Value>("the notification", copy), incident);
    model.stays_at(5);
}

fn a_failing_check_re_prompts_with_its_output_and_a_shell_edit_resets_the_chain(harness: Harness) {
    let model = harness.model(in_order([
        say("DONE: trust me"),
        harness.shell("echo painted > shed"),
        say("There."),
        say("DONE: painted"),
    ]));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    Repo::with_remote(&home);
    let check = "test -e shed || { echo bare wood; exit 3; }";
    home.configure(&format!("[loop-continuation.check]\ncommand = '{check}'"));
    harness.run_once(&home, "loop: paint the shed");
    let failure = model.request(1).added();
    assert_says(&failure, &["exited with code 3"]);
    harness.assert_closes(&failure, "\n| bare wood");
    assert_says(model.request(3).last(), &["re-prompt 1 of 3"]);
    assert_eq!(model.count(), 4);
    assert_says(&stdout_of(&home, &["log", "--kind", "loop"]), &["ended"]);
}

fn a_token_budget_pauses_a_loop(harness: Harness) {
    let usage = Usage {
        input: 1_000,
        cached: 900,
        output: 10,
    };
    let model = harness.model(move |request| {
        let write = harness.shell(&format!("touch file{}", request.index));
        write.with_usage(usage)
    });
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    home.configure("[loop-continuation.budget]\ntokens = 3000\n");
    let mut chat = harness.start(&home);
    chat.prompt("loop: write files");
    wait_until("an incident", || !home.incidents().is_empty());
    assert!(incident_classes(&home)[0].contains("budget"));
    assert!((3..=6).contains(&model.count()), "{}", model.count());
    model.stays_at(model.count());
}

fn a_loop_is_resumed_after_a_provider_error(harness: Harness) {
    let error = Reply::http_error(400, "the provider is unwell", &[]);
    let model = harness.model(
        move |request| match request.added().contains("provider-error") {
            true => say("DONE: resumed"),
            false => error.clone(),
        },
    );
    let home = harness.home(&model);
    home.configure("[loop-continuation.recovery]\nfirst_delay = \"1s\"\n");
    let mut chat = harness.start(&home);
    chat.prompt("loop: make the tests pass");
    let resumed = model.told("provider-error");
    model.stays_at(resumed.index + 1);
}
