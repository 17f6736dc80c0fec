//! `loop-pack loop`, and steering it from outside.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use loop_pack_tests::model::Stall;
use loop_pack_tests::{
    Allow, Model, Reply, Repo, TestHome, assert_says, exits, in_order, say, succeed, wait_for,
    wait_until,
};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::json;

use super::observe::{
    await_wait, deliveries, detach, first_incident, harness_process, pending, processes_in,
    server_totals, summary, totals,
};
use super::{Harness, gated};
use crate::hooked::stdout_of;

on_every_harness!(
    a_harness_that_is_killed_in_a_wait_is_restarted_and_woken_once,
    a_detached_loop_outlives_its_terminal_and_is_paused_told_and_summed_up,
    a_flag_that_turns_the_pack_off_is_refused,
    a_loop_that_began_in_the_harness_is_steered_from_outside_too,
);
on_the_quick_harnesses!(
    what_a_person_said_is_in_every_later_context,
    each_fresh_step_has_the_goal_the_plan_and_the_notes_and_no_more,
    a_false_claim_is_sent_back_by_the_check_and_the_true_one_exits_zero,
    an_endless_stream_is_cut_off_and_the_loop_finishes,
    ending_a_loop_leaves_no_process,
);
on_each_kind_of_harness!(a_model_that_only_talks_exits_one_and_can_be_resumed,);

const AWKWARD: &str = "-x \"quoted\" 'twice' $(touch ran) \u{1b}[31m\n/clear";

/// A detached loop that is done once the gate `build` opens, and its id.
fn loop_awaiting_a_build(harness: Harness) -> (Model, TestHome, String) {
    let model = harness.model(in_order([
        harness.watch(&gated("build")),
        say("waiting"),
        say("DONE: built"),
    ]));
    let home = harness
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let id = detach(&home, &["build"]);
    await_wait(&home);
    model.stays_at(2);
    (model, home, id)
}

fn a_false_claim_is_sent_back_by_the_check_and_the_true_one_exits_zero(harness: Harness) {
    let model = harness.model(in_order([
        say("DONE: trust me"),
        harness.shell("touch proof"),
        say("DONE: proven"),
    ]));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    let said = exits(
        0,
        &mut home.loop_pack(&["loop", "--check", "ls proof", AWKWARD]),
    );
    assert_says(&model.request(0).added(), &[AWKWARD]);
    assert_says(&model.request(1).added(), &["`ls proof` exited"]);
    assert_says(&said.stdout, &["done: proven", "3 requests"]);
    assert_says(&said.stderr, &["says  DONE: trust me", "touch proof"]);
    assert!(!said.contains('\u{1b}') && !home.work.join("ran").exists());
    let log = stdout_of(&home, &["log"]);
    assert!(!log.contains("restart"), "a start is no restart: {log}");
}

fn a_model_that_only_talks_exits_one_and_can_be_resumed(harness: Harness) {
    let model = harness.model(
        |request| match request.added().contains("Carry on with the goal") {
            true => say("DONE: at last"),
            false => say("Shall I go on?"),
        },
    );
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    let told = home.user.join("told");
    home.configure(&format!(
        "[host]\non_end = ['sh', '-c', 'echo $LOOP_PACK_OUTCOME >> {}']",
        told.display()
    ));
    let stalled = exits(1, &mut home.loop_pack(&["loop", "--json", "ship it"])).json();
    assert_eq!((&stalled["outcome"], model.count()), (&json!("stalled"), 4));

    let id = &stalled["id"].as_str().unwrap()[..8];
    succeed(&mut home.loop_pack(&["resume", id]));
    succeed(&mut home.loop_pack(&["wait", id]));
    assert_says(
        &model.request(4).transcript(),
        &["ship it", "Shall I go on?"],
    );
    wait_until("on_end", || {
        fs::read_to_string(&told).is_ok_and(|told| told == "stalled\ndone\n")
    });
}

fn an_endless_stream_is_cut_off_and_the_loop_finishes(harness: Harness) {
    let endless = Reply::stall(Stall::Text(Duration::from_millis(100)));
    let model = harness.model(in_order([endless, say("DONE: briefly")]));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    home.configure("[request-ceiling]\ntotal = '5s'\nno_progress = '4s'");
    exits(0, &mut home.loop_pack(&["loop", "think"]));
    assert_says(&model.request(1).added(), &["cut off after 5s in all"]);
    assert_eq!(model.count(), 2);
}

fn a_harness_that_is_killed_in_a_wait_is_restarted_and_woken_once(harness: Harness) {
    is_restarted_and_woken_once(harness, Signal::KILL);
}

/// On one harness, since it takes the runner's whole minute of patience.
#[test]
fn a_harness_that_hangs_in_a_wait_is_restarted_and_woken_once() {
    is_restarted_and_woken_once(Harness::Pi, Signal::STOP);
}

/// On one harness, since the gaps between restarts add up to twenty seconds.
#[test]
fn a_harness_that_keeps_dying_pauses_the_loop_and_resume_loses_no_wake() {
    let (model, home, id) = loop_awaiting_a_build(Harness::Pi);
    wait_until("the pause", || {
        // It may have gone since it was found.
        let _ = harness_process(&home).map(|process| kill_process(process, Signal::KILL));
        summary(&home)["outcome"] == "paused"
    });
    exits(1, &mut home.loop_pack(&["wait", &id])).mentions(&["paused", "pi failed"]);
    assert_eq!(summary(&home)["restarts"], 5);
    assert_eq!(first_incident(&home)["class"], "loop-harness-failed");

    home.open_gate("build");
    succeed(&mut home.loop_pack(&["resume", &id]));
    succeed(&mut home.loop_pack(&["wait", &id]));
    assert_eq!(deliveries(&model, "build-42"), 1);
}

fn is_restarted_and_woken_once(harness: Harness, fault: Signal) {
    let (model, home, id) = loop_awaiting_a_build(harness);
    kill_process(wait_for("the harness", || harness_process(&home)), fault).unwrap();
    wait_until("a restart", || summary(&home)["restarts"] == 1);
    home.open_gate("build");
    succeed(&mut home.loop_pack(&["wait", &id]));
    assert_eq!((deliveries(&model, "build-42"), model.count()), (1, 3));
}

fn a_detached_loop_outlives_its_terminal_and_is_paused_told_and_summed_up(harness: Harness) {
    let replies = [
        harness.shell("echo one > made; git push --force"),
        harness.shell("echo one > made"),
        harness.watch(&gated("build")),
        say("waiting"),
        say("waiting"),
        say("DONE: blue"),
    ];
    let model = harness.model(in_order(replies));
    let home = harness
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let repo = Repo::with_remote(&home);
    let start = home.loop_pack(&["loop", "--detach", "paint"]);
    let mut shell: Command = home.command("sh");
    shell
        .args(["-c", r#""$@"; read _"#, "sh"])
        .arg(start.get_program())
        .args(start.get_args());
    let mut terminal = shell
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()
        .unwrap();
    let id = BufReader::new(terminal.stdout.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    kill_process_group(Pid::from_child(&terminal), Signal::HUP).unwrap();
    terminal.wait().unwrap();

    await_wait(&home);
    succeed(&mut home.loop_pack(&["pause", &id]));
    exits(1, &mut home.loop_pack(&["wait", &id])).mentions(&["paused"]);
    repo.commit("paint", "blue");
    succeed(&mut home.loop_pack(&["say", &id, AWKWARD]));
    assert_says(&model.request(4).added(), &[AWKWARD]);
    await_wait(&home);
    home.open_gate("build");
    succeed(&mut home.loop_pack(&["wait", &id]));

    let summary = summary(&home);
    assert_eq!(
        [&summary["outcome"], &summary["last_words"]],
        ["done", "DONE: blue"]
    );
    assert_eq!(totals(&summary), server_totals(&model));
    assert_eq!(
        [&summary["commits"], &summary["changed_files"]],
        [&json!([]), &json!(["made"])]
    );
    assert_eq!(summary["blocks"].as_array().unwrap().len(), 1);
}

#[test]
fn the_machine_is_kept_awake_for_as_long_as_the_loop_runs() {
    let harness = Harness::Pi;
    let model = harness.model(in_order([
        harness.watch(&gated("build")),
        say("waiting"),
        say("DONE: built"),
    ]));
    let mut home = harness.home(&model);
    let inhibitor = r#"echo awake > ~/machine; shift 3; "$@"; echo released > ~/machine"#;
    home.script_on_path("systemd-inhibit", inhibitor);
    let is = |word| {
        fs::read_to_string(home.user.join("machine")).is_ok_and(|state| state.trim() == word)
    };
    detach(&home, &["build"]);
    await_wait(&home);
    assert!(is("awake"));
    home.open_gate("build");
    wait_until("the release", || is("released"));
}

fn each_fresh_step_has_the_goal_the_plan_and_the_notes_and_no_more(harness: Harness) {
    let tick = |step| {
        harness.shell(&format!(
            "echo secret-$((6 * 7)); sed -i.old 's/. . {step}/[x] {step}/' PLAN.md"
        ))
    };
    let replies = [
        tick("one"),
        say("The key is under the mat."),
        say("DONE: too soon"),
        tick("two"),
        say("DONE: both"),
    ];
    let model = harness.model(in_order(replies));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    home.write(home.work.join("PLAN.md"), "* [ ] one\r\n* [ ] two\r\n");
    let done = exits(
        0,
        &mut home.loop_pack(&[
            "loop",
            "--json",
            "--fresh",
            "--plan",
            "PLAN.md",
            "tidy the shed",
        ]),
    )
    .json();
    let second = model.request(2).transcript();
    assert_says(
        &second,
        &["tidy the shed", "PLAN.md", "1 of 2", "under the mat"],
    );
    assert!(model.request(1).transcript().contains("secret-42") && !second.contains("secret-42"));
    assert_eq!(
        (&done["plan"], &done["requests"]),
        (&json!("2 of 2"), &json!(5))
    );
    assert_ne!(done["id"], done["session"]);
    let whole = [
        "report",
        "--json",
        "--conversation",
        done["id"].as_str().unwrap(),
    ];
    let report = exits(0, &mut home.loop_pack(&whole)).json();
    assert_eq!(report["conversations"].as_array().unwrap().len(), 3);
}

fn what_a_person_said_is_in_every_later_context(harness: Harness) {
    let model = harness.model(in_order([
        say("PAUSED: anything to avoid?"),
        say("One step is taken."),
        say("DONE: another"),
    ]));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    exits(1, &mut home.loop_pack(&["loop", "--fresh", "tidy"]));
    succeed(&mut home.loop_pack(&["say", "Never touch billing."]));
    succeed(&mut home.loop_pack(&["wait"]));
    let later = model.request(2);
    assert_eq!(later.turn(), 0, "it is a new context");
    assert_says(&later.transcript(), &["Never touch billing."]);
}

fn ending_a_loop_leaves_no_process(harness: Harness) {
    let model = harness.model(in_order([
        harness.watch(&gated("build")),
        Reply::stall(Stall::Silence),
    ]));
    let home = harness
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let id = detach(&home, &["build"]);
    model.request(1);
    assert_eq!(pending(&home), ["w1"]);
    succeed(&mut home.loop_pack(&["end", &id]));
    wait_until("every process to end", || processes_in(&home).is_empty());
    assert_eq!(summary(&home)["outcome"], "ended");
    exits(2, &mut home.loop_pack(&["resume", &id]))
        .mentions(&["no loop that is running or paused"]);
}

fn a_flag_that_turns_the_pack_off_is_refused(harness: Harness) {
    let spellings: &[&str] = match harness {
        Harness::Pi => &["--no-extensions", "--model main -ne"],
        Harness::Codex => &[
            "--disable hooks",
            "--config=features.hooks=false",
            "-cfeatures.hooks=false",
            "-c features={hooks=false}",
        ],
        Harness::Claude => &[
            "--bare",
            "--safe-mode",
            "--setting-sources=project,local",
            r#"--settings {"disableAllHooks":true}"#,
        ],
        Harness::Opencode => &["--pure"],
    };
    let remedy = match harness {
        Harness::Opencode => "takes only",
        _ => "leave it out",
    };
    let model = harness.model(in_order([say("DONE: unguarded")]));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    for spelling in spellings {
        for start in [&["loop", "go", "--"][..], &["loop", "--detach", "go", "--"]] {
            exits(2, home.loop_pack(start).args(spelling.split(' '))).mentions(&[remedy]);
        }
    }
    assert_eq!(model.count(), 0);
}

#[test]
fn codex_is_given_its_model_however_the_flag_is_spelled() {
    let model = Harness::Codex.model(|_| say("DONE: named"));
    let home = Harness::Codex.home(&model).allowing(&[Allow::Shell]);
    for (index, spelling) in ["-m other", "-mother", "--model=other"].iter().enumerate() {
        succeed(
            home.loop_pack(&["loop", "go", "--"])
                .args(spelling.split(' ')),
        );
        assert_eq!(model.request(index).body["model"], "other", "{spelling}");
    }
}

fn a_loop_that_began_in_the_harness_is_steered_from_outside_too(harness: Harness) {
    let model = harness.model(in_order([say("PAUSED: which colour?"), say("DONE: blue")]));
    let home = harness.home(&model);
    let mut agent = harness.start(&home);
    agent.turn("loop: paint");
    wait_until("the pause", || summary(&home)["outcome"] == "paused");
    let id = summary(&home)["id"].as_str().unwrap().to_owned();
    succeed(&mut home.loop_pack(&["say", &id, "blue, please"]));
    succeed(&mut home.loop_pack(&["wait", &id]));
    assert_eq!(deliveries(&model, "blue, please"), 1);
    assert_eq!(harness_process(&home), None);
}
