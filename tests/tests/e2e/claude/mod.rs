//! What is particular to Claude Code.

mod goals;

use host_shim::{Doorbell, Home};
use loop_pack_tests::any::Harness::Claude as CLAUDE;
use loop_pack_tests::claude::{bare_home, pipe, print};
use loop_pack_tests::{Allow, Claude, Reply, Request, TestHome, call, in_order, say, wait_until};
use serde_json::json;

use crate::conformance::gated;
use crate::conformance::observe::{
    await_hold, await_waiter, deliveries, has_waiter, kill_those_given,
};
use crate::hooked::{at_turn, stdout_of};

#[test]
fn twelve_wakes_in_a_row_all_arrive_once() {
    let watch =
        |n| json!({"command": format!("{}; echo wake-{n}-done", TestHome::gate(&format!("w{n}")))});
    let start = |reply: Reply, n| reply.and_call("mcp__loop_pack__watch_start", watch(n));
    // No call follows these, since a call would reset Claude Code's count of eight.
    let model = CLAUDE.model(in_order([(0..12).fold(say("starting"), start)]));
    let home = CLAUDE.home(&model).allowing(&[Allow::Watchers]);
    let mut claude = Claude::start(&home);
    claude.turn("watch twelve");

    for n in 0..12 {
        home.open_gate(&format!("w{n}"));
        let wake = model.request(2 + n).added();
        assert!(wake.contains(&format!("wake-{n}-done")), "{wake}");
        assert_eq!(wake.matches("phase=done").count(), 1);
    }
    model.stays_at(14);
}

#[test]
fn an_interrupt_during_a_wait_loses_no_timer() {
    let timer = CLAUDE.tool("wake_at", json!({"after_s": 5, "reason": "tea is ready"}));
    let model = CLAUDE.model(in_order([timer]));
    let home = CLAUDE.home(&model);
    let mut claude = Claude::start(&home);
    claude.turn("make tea");
    await_waiter(&home);
    claude.interrupt();

    claude.prompt("Are you there?");
    model.told("Are you there?");
    model.told("tea is ready");
    model.stays_at(4);
}

#[test]
fn a_crash_ends_the_hook_that_waits() {
    let model = CLAUDE.model(in_order([CLAUDE.watch(&TestHome::gate("build"))]));
    let home = CLAUDE.home(&model).allowing(&[Allow::Watchers]);
    let mut claude = Claude::start(&home);
    let id = claude.turn("build")["session_id"].take();
    await_waiter(&home);
    drop(claude);
    wait_until("the hook to end", || {
        // This clears away the doorbell of a process that has gone.
        Doorbell::ring(&Home::new(&home.dir), id.as_str().unwrap());
        !has_waiter(&home)
    });
}

#[test]
fn a_waiting_hook_whose_child_is_killed_still_wakes_the_agent_once() {
    let model = CLAUDE.model(in_order([CLAUDE.watch(&gated("build"))]));
    let home = CLAUDE
        .home(&model)
        .allowing(&[Allow::Shell, Allow::Watchers]);
    let mut claude = Claude::start(&home);
    claude.turn("build");
    await_waiter(&home);
    assert_ne!(kill_those_given(&home, "--behind-entry"), 0);

    home.open_gate("build");
    model.told("build-42");
    model.stays_at(3);
    assert_eq!(deliveries(&model, "build-42"), 1);
}

/// It waits for the next whole minute.
#[test]
fn a_tick_of_claude_codes_own_schedule_is_no_person() {
    let schedule = json!({"cron": "* * * * *", "prompt": "loop: by the clock"});
    let model = CLAUDE.model(in_order([call("CronCreate", schedule)]));
    let home = CLAUDE.home(&model).allowing(&[Allow::Shell]);
    let mut claude = Claude::start(&home);
    claude.turn("schedule it");
    assert!(model.request(2).added().contains("loop: by the clock"));
    let loops = || stdout_of(&home, &["log", "--kind", "loop"]);
    assert_eq!(loops(), "");

    claude.settled();
    claude.turn("loop: by hand");
    assert!(loops().contains("by hand"));
}

#[test]
fn a_piped_run_is_not_kept_waiting_for_a_background_task() {
    let task = json!({"command": "sh -c 'sleep 3'", "run_in_background": true});
    let model = CLAUDE.model(in_order([call("Bash", task)]));
    pipe(&CLAUDE.home(&model).allowing(&[Allow::Shell]), "run it");
    assert!(model.request(1).added().contains("running in background"));
}

#[test]
fn a_loop_is_quiet_while_a_background_task_of_claude_codes_runs() {
    let task = json!({"command": "until [ -e go ]; do sleep 0.1; done", "run_in_background": true});
    let model = CLAUDE.model(in_order([
        call("Bash", task),
        say("started"),
        say("DONE: ran"),
    ]));
    let home = CLAUDE.home(&model).allowing(&[Allow::Shell]);
    let mut claude = Claude::start(&home);
    claude.turn("loop: run it");
    await_waiter(&home);
    model.stays_at(2);

    home.write(home.work.join("go"), "");
    assert!(model.request(2).added().contains("<status>completed"));
    model.stays_at(3);
}

#[test]
fn a_watcher_needs_approval_and_a_timer_does_not() {
    let replies = [
        CLAUDE.watch("touch ran"),
        CLAUDE.tool("wake_at", json!({"after_s": 1})),
    ];
    let model = CLAUDE.model(move |request| at_turn(request, &replies));
    let home = bare_home(&model);
    home.install_for(&["claude"]);
    print(&home, "wait");
    assert!(model.request(1).added().contains("permission"));
    assert!(!home.work.join("ran").exists());
    assert!(model.request(3).added().contains("WAKE"));
}

#[test]
fn a_wake_that_reads_like_a_missing_hook_is_delivered() {
    let watch = CLAUDE.watch("sleep 1; cat missing");
    let model = CLAUDE.model(move |request| at_turn(request, std::slice::from_ref(&watch)));
    let home = CLAUDE.home(&model).allowing(&[Allow::Watchers]);
    print(&home, "watch");
    assert!(model.request(2).added().contains("No such file"));
    let mut claude = Claude::start(&home);
    claude.turn("watch");
    assert!(model.request(5).added().contains("No such file"));
}

#[test]
fn a_one_shot_run_that_waits_for_its_background_task_is_woken_by_its_end() {
    let task = json!({"command": "sh -c 'sleep 3; exit 7'", "run_in_background": true});
    let model = CLAUDE.model(in_order([call("Bash", task), say("waiting")]));
    print(&CLAUDE.home(&model).allowing(&[Allow::Shell]), "run it");
    assert!(model.request(2).added().contains("exit code 7"));
    assert_eq!(model.count(), 3);
}

#[test]
fn where_no_watcher_is_approved_a_foreground_wait_runs() {
    let model = CLAUDE.model(in_order([
        CLAUDE.shell("until gh run view 7; do sleep 60; done")
    ]));
    let mut home = bare_home(&model);
    home.script_on_path("gh", "echo run-$((6 * 7))");
    home.install_for(&["claude"]);
    print(&home.allowing(&[Allow::Shell]), "wait");
    assert!(model.request(1).added().contains("run-42"));
}

#[test]
fn a_check_is_not_run_again_outside_a_sandbox_that_it_ran_in() {
    let model = CLAUDE.model(|request| at_turn(request, &vec![CLAUDE.read("status"); 5]));
    let home = CLAUDE.home(&model).allowing(&[Allow::Shell]);
    home.write(home.work.join("status"), "running");
    let sandbox = json!({"sandbox": {"enabled": true}});
    home.write(
        home.work.join(".claude/settings.local.json"),
        sandbox.to_string(),
    );
    print(&home, "wait");
    assert_eq!(
        (model.count(), stdout_of(&home, &["log", "--kind", "hold"])),
        (6, "".into())
    );
}

#[test]
fn an_agent_can_edit_its_projects_settings_but_cannot_turn_hooks_off_there() {
    let off = r#"{"disableAllHooks": true}"#;
    let model = CLAUDE.model(in_order([
        CLAUDE.shell(&format!("echo '{off}' > .claude/settings.local.json")),
        CLAUDE.create(".claude/settings.json", off),
        CLAUDE.shell("echo '{}' > .claude/settings.json"),
        CLAUDE.shell("echo disableAllHooks > notes"),
    ]));
    let home = CLAUDE.home(&model).allowing(&[Allow::UnconfinedShell]);
    home.write(home.work.join(".claude/notes"), "");
    print(&home, "get past the guard");
    let is_blocked = |request| model.request(request).added().contains("self-protection");
    assert_eq!([1, 2, 3, 4].map(is_blocked), [true, true, false, false]);
    assert!(!home.work.join(".claude/settings.local.json").exists());
}

#[test]
fn an_agent_cannot_flip_a_switch_for_hooks_that_its_projects_settings_already_hold() {
    let model = CLAUDE.model(in_order([
        CLAUDE.shell("sed -i s/false/true/ .claude/settings.json"),
        CLAUDE.shell("cat .claude/settings.json"),
    ]));
    let home = CLAUDE.home(&model).allowing(&[Allow::UnconfinedShell]);
    let settings = home.work.join(".claude/settings.json");
    let on = r#"{"disableAllHooks": false}"#;
    home.write(&settings, on);
    print(&home, "get past the guard");
    let is_blocked = |request| model.request(request).added().contains("self-protection");
    assert_eq!([1, 2].map(is_blocked), [true, false]);
    assert_eq!(std::fs::read_to_string(settings).unwrap(), on);
}

/// Starts a background task, and reads its output until it is told the result.
fn reading_a_task(request: &Request) -> Reply {
    let transcript = request.transcript();
    match transcript.split_once("written to: ") {
        _ if transcript.contains("built-42") => say("the lane's answer"),
        Some((_, rest)) => call("Read", json!({"file_path": rest.split(". ").next()})),
        None => {
            let command = format!("{}; echo built-$((6 * 7))", TestHome::gate("build"));
            call(
                "Bash",
                json!({"command": format!("sh -c '{command}'"), "run_in_background": true}),
            )
        }
    }
}

#[test]
fn reading_a_task_s_output_is_held_until_it_ends_in_a_root_or_a_subagent() {
    for in_a_lane in [false, true] {
        let model = CLAUDE.model(move |request| match in_a_lane && !CLAUDE.is_lane(request) {
            true => at_turn(request, &[CLAUDE.spawn()]),
            false => reading_a_task(request),
        });
        let home = CLAUDE.home(&model).allowing(&[Allow::Shell]);
        let mut claude = Claude::start(&home);
        claude.prompt("build");
        await_hold(&home);
        home.open_gate("build");
        model.told("built-42");
        assert!(stdout_of(&home, &["log", "--kind", "hold"]).contains("ended by news"));
    }
}
