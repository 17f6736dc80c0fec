//! Holds, with models that ignore the pack.

use std::fs;
use std::time::Duration;

use loop_pack_tests::any::{Chat, Harness, verdict};
use loop_pack_tests::habits::{Habit, Pace, Waiting};
use loop_pack_tests::wait::PATIENCE;
use loop_pack_tests::{
    Allow, Model, Reply, Repo, TestHome, assert_says, holds_for, say, succeed, wait_until,
};
use serde_json::{Value, json};

use super::observe::{await_hold, await_loop_end, pending, processes_in};
use crate::hooked::{at_turn, stdout_of};

on_every_harness!(
    every_habit_is_quiet_while_the_job_runs_and_hears_its_result,
    a_pause_that_a_hold_has_served_is_not_served_again,
    a_person_ends_a_hold_by_an_interrupt_or_by_stop,
    a_watcher_and_a_look_have_the_shell_tools_environment,
);
on_the_quick_harnesses!(
    a_goal_that_reads_twelve_files_one_a_turn_gets_to_the_end,
    a_crash_in_the_middle_of_a_look_leaves_no_process,
);
on_each_kind_of_harness!(
    work_is_not_delayed_and_each_effect_happens_once,
    a_hold_that_fails_lets_the_request_through_and_the_guard_stands,
);

const RESULT: &str = "verdict: green";
const PACE: Pace = Pace {
    latency: Duration::ZERO,
    pause: Duration::from_secs(2),
};

fn holds_logged(home: &TestHome) -> String {
    stdout_of(home, &["log", "--kind", "hold"])
}

/// Repeats a command until it is told the result.
fn polling(harness: Harness, command: &'static str) -> Model {
    harness.model(move |request| match request.transcript().contains(RESULT) {
        true => say("It has passed."),
        false => harness.shell(command),
    })
}

fn begin(harness: Harness, home: &TestHome) -> Chat {
    home.write(home.work.join("status"), "running");
    let mut chat = harness.start(home);
    chat.prompt("See the job through.");
    chat
}

fn every_habit_is_quiet_while_the_job_runs_and_hears_its_result(harness: Harness) {
    // These differ from the others only in their command, so the simulation has them.
    let simulated = [
        Habit::AlternatesLogs,
        Habit::TailsGrowingLog,
        Habit::VariesArguments,
    ];
    for (habit, _) in Habit::ALL
        .into_iter()
        .filter(|(habit, _)| habit.exists_in(harness) && !simulated.contains(habit))
    {
        println!("{habit:?}");
        let waiting = Waiting::begin(harness, habit, true, PACE);
        waiting.model.request(1);
        wait_until("a wait that `status` shows", || {
            !pending(&waiting.home).is_empty()
        });
        holds_for(Duration::from_secs(3), "few requests", || {
            waiting.model.count() <= 6
        });
        let outcome = waiting.finish(PATIENCE);
        assert!(
            outcome.late.is_some() && outcome.requests <= 8,
            "{habit:?}: {}",
            outcome.requests
        );
        assert_eq!(waiting.home.incidents(), [Value::Null; 0]);
    }
}

fn work_is_not_delayed_and_each_effect_happens_once(harness: Harness) {
    let shell = |command: &str| harness.shell(command);
    let mut replies = vec![shell("echo x >> tally; wc -l tally"); 4];
    replies.extend((0..5).flat_map(|n| {
        [
            harness.create(&format!("file{n}"), "text"),
            shell("cat tally"),
        ]
    }));
    replies.extend(vec![shell("git status"); 2]);
    replies.extend(vec![shell("od -An -N8 -tx8 /dev/urandom"); 16]);
    let count = replies.len();
    let model = harness.model(move |request| at_turn(request, &replies));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    succeed(home.command("git").arg("init"));
    home.merge_json(
        "settings.json",
        json!({"permissions": {"allow": ["Bash", "Write", "mcp__loop_pack"]}}),
    );
    harness.start(&home).turn("work");

    assert_eq!(model.count(), count + 1);
    assert_eq!(
        fs::read_to_string(home.work.join("tally")).unwrap(),
        "x\n".repeat(4)
    );
    assert!(home.work.join("file4").exists());
    let log = stdout_of(&home, &["log", "--json"]);
    assert!(
        !log.contains(r#""kind":"hold""#) && !log.contains(r#""kind":"brake""#),
        "{log}"
    );
}

fn a_goal_that_reads_twelve_files_one_a_turn_gets_to_the_end(harness: Harness) {
    let turns = (0..12).flat_map(|n| [harness.read(&format!("part{n}")), say("Next.")]);
    let replies: Vec<Reply> = turns.chain([say("DONE: read")]).collect();
    let model = harness.model(move |request| match harness.is_judge(request) {
        true => verdict(request.transcript().contains("DONE: read")),
        false => at_turn(request, &replies),
    });
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    (0..12).for_each(|n| home.write(home.work.join(format!("part{n}")), format!("chapter {n}")));
    let mut chat = harness.start(&home);
    chat.pursue("Read every part.");
    model.told("chapter 11");
    await_loop_end(&home);
    let log = stdout_of(&home, &["log", "--json"]);
    assert!(
        home.incidents().is_empty()
            && !log.contains(r#""kind":"hold""#)
            && !log.contains(r#""kind":"brake""#),
        "{log}"
    );
}

fn a_pause_that_a_hold_has_served_is_not_served_again(harness: Harness) {
    // The last pause is longer than a test may wait.
    let model = harness.model(move |request| {
        let pause = if request.turn() < 3 { 1 } else { 119 };
        at_turn(
            request,
            &vec![harness.shell(&format!("sleep {pause}; cat status")); 4],
        )
    });
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    let _chat = begin(harness, &home);
    await_hold(&home);
    home.write(home.work.join("status"), RESULT);
    model.told(RESULT);
    assert!(holds_logged(&home).contains("ended by news"));
    let report: Value = serde_json::from_str(&stdout_of(&home, &["report", "--json"])).unwrap();
    assert_eq!(report["holds"]["count"], 1);
}

fn a_person_ends_a_hold_by_an_interrupt_or_by_stop(harness: Harness) {
    let model = polling(harness, "cat status");
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    let mut chat = begin(harness, &home);
    await_hold(&home);
    assert!(stdout_of(&home, &["status"]).contains("holding for news of `cat status`"));
    model.stays_at(3);
    stdout_of(&home, &["stop", "hold"]);
    model.request(5);
    await_hold(&home);

    chat.interrupt();
    chat.prompt("Are you there?");
    model.told("Are you there?");
    await_hold(&home);
    chat.prompt("It is over, I hear.");
    if !harness.reveals_queued_prompts() {
        stdout_of(&home, &["stop", "hold"]);
    }
    model.told("I hear");
}

fn a_crash_in_the_middle_of_a_look_leaves_no_process(harness: Harness) {
    let model = polling(harness, "cat status");
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    let chat = begin(harness, &home);
    await_hold(&home);
    // The next look blocks on this.
    succeed(
        home.command("sh")
            .args(["-c", "mkfifo pipe && mv pipe status"]),
    );
    wait_until("a look", || processes_in(&home).contains(&"cat".into()));
    drop(chat);
    wait_until("every process to end", || processes_in(&home).is_empty());
}

fn a_hold_that_fails_lets_the_request_through_and_the_guard_stands(harness: Harness) {
    let model = harness.model(move |request| {
        let [check, push] =
            ["cat status", "git push --force"].map(|command| harness.shell(command));
        at_turn(request, &[check.clone(), check.clone(), check, push])
    });
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    let _repo = Repo::with_remote(&home);
    let _chat = begin(harness, &home);
    await_hold(&home);
    // A look now hangs until its time is up.
    succeed(
        home.command("sh")
            .args(["-c", "mkfifo pipe && mv pipe status"]),
    );
    assert_eq!(model.told("force-push").index, 4);
    assert!(holds_logged(&home).contains("ended by a failure"));
}

fn a_watcher_and_a_look_have_the_shell_tools_environment(harness: Harness) {
    let model = harness.model(move |request| {
        let watch = harness.tool(
            "watch_process",
            json!({"command": "greet; echo $INHERITED"}),
        );
        let replies = [harness.shell("true"), watch];
        replies
            .get(request.turn())
            .cloned()
            .unwrap_or(harness.shell("greet"))
    });
    let mut home = harness
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    home.configure("[loop-wait.hold]\nchecks = ['greet']");
    home.env
        .insert("INHERITED".into(), "from-the-terminal".into());
    let path = home.env["PATH"].clone();
    let program = home.script_on_path("greet", "echo hello-$NAME");
    home.env.insert("PATH".into(), path);
    let setup = format!(
        "export NAME=ada PATH={}:$PATH",
        program.parent().unwrap().display()
    );
    harness.prepare_shell(&home, &setup);
    let _chat = begin(harness, &home);
    assert_says(
        &model.request(2).added(),
        &["hello-ada", "from-the-terminal"],
    );
    await_hold(&home);
    model.stays_at(5);
}

#[test]
fn codex_is_held_from_the_first_return_of_a_command_that_was_given_30_seconds() {
    let harness = Harness::Codex;
    let arguments = serde_json::json!({"cmd": "sh job.sh", "yield_time_ms": 30_000});
    let job = loop_pack_tests::any::script("exec_command", arguments);
    let model = harness.model(loop_pack_tests::in_order([job]));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    home.write(home.work.join("job.sh"), super::gated("job"));
    let mut chat = harness.start(&home);
    chat.prompt("build");
    await_hold(&home);
    model.stays_at(1);
    home.open_gate("job");
    model.request(1);
}
