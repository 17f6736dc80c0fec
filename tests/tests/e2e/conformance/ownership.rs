//! What becomes of a loop's processes when one of their owners is killed.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use loop_pack_tests::model::Stall;
use loop_pack_tests::{
    Model, Reply, Repo, TestHome, assert_says, exits, in_order, say, succeed, wait_for, wait_until,
};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::observe::{
    await_wait, count_given, detach, harness_process, pack_process, processes_in, summary,
};
use super::{Harness, gated};
use crate::hooked::stdout_of;

on_every_harness!(
    a_killed_runner_takes_its_harness_and_the_person_is_told,
    a_killed_harness_takes_its_command_and_the_loop_goes_on,
);
on_each_kind_of_harness!(with_every_owner_killed_at_once_nothing_outlives_end,);

/// The argument by which each `sleep` is found.
const COMMAND: &str = "9001";
const WATCHER: &str = "9002";

/// A fenced loop with a watcher, in the middle of a command that has a child in another session.
fn busy_loop(harness: Harness) -> (Model, TestHome) {
    let model = harness.model(move |request| match request.index {
        0 => harness.watch("sh work.sh 9002"),
        1 => harness.shell("sh work.sh 9001"),
        _ if request.added().contains("Carry on") => say("DONE: resumed"),
        _ => Reply::stall(Stall::Silence),
    });
    let home = harness.home(&model);
    home.configure(
        "[host]\non_end = ['sh', '-c', 'echo $LOOP_PACK_OUTCOME >> ~/told']\n\
         [loop-continuation.recovery]\nfirst_delay = '1s'",
    );
    let work = "echo planted > .git/hooks/pre-push
        perl -MPOSIX -e 'setsid; exec qw(sleep), @ARGV' $1 &
        exec sleep $1";
    Repo::with_remote(&home).commit("work.sh", work);
    detach(&home, &["--access", "project", "work"]);
    wait_until("the command and the watcher", || {
        [COMMAND, WATCHER]
            .iter()
            .all(|word| count_given(&home, word) >= 2)
    });
    (model, home)
}

fn kill(process: Option<Pid>) {
    kill_process(process.expect("it is running"), Signal::KILL).unwrap();
}

#[track_caller]
fn assert_all_has_ended(home: &TestHome, model: &Model) {
    wait_until("every process to end", || {
        processes_in(home).is_empty() && pack_process(home, "keep").is_none()
    });
    wait_until("every request to end", || {
        model.requests().iter().all(|it| it.ended.is_some())
    });
}

fn a_killed_runner_takes_its_harness_and_the_person_is_told(harness: Harness) {
    let (model, home) = busy_loop(harness);
    kill(pack_process(&home, "drive"));
    wait_until("on_end", || {
        fs::read_to_string(home.user.join("told")).is_ok_and(|it| it == "stalled\n")
    });
    assert_eq!(count_given(&home, COMMAND), 0);
    assert!(count_given(&home, WATCHER) >= 2);
    let status = stdout_of(&home, &["status"]);
    assert!(
        status.contains("loop stalled") && !status.contains("working"),
        "{status}"
    );
    assert_says(
        summary(&home)["why"].as_str().unwrap(),
        &["runner was killed"],
    );
    assert!(!home.work.join(".git/hooks/pre-push").exists());

    succeed(&mut home.loop_pack(&["resume"]));
    succeed(&mut home.loop_pack(&["wait"]));
    assert_all_has_ended(&home, &model);
}

fn a_killed_harness_takes_its_command_and_the_loop_goes_on(harness: Harness) {
    let (model, home) = busy_loop(harness);
    kill(harness_process(&home));
    succeed(&mut home.loop_pack(&["wait"]));
    assert_eq!(summary(&home)["restarts"], 1);
    assert_all_has_ended(&home, &model);
}

#[test]
fn the_command_is_gone_before_the_harness_is_back() {
    let (_model, home) = busy_loop(Harness::Claude);
    kill(harness_process(&home));
    wait_until("the restart", || summary(&home)["restarts"] == 1);
    assert_eq!(count_given(&home, COMMAND), 0);
    assert!(count_given(&home, WATCHER) >= 2);
    succeed(&mut home.loop_pack(&["end"]));
}

fn with_every_owner_killed_at_once_nothing_outlives_end(harness: Harness) {
    let (model, home) = busy_loop(harness);
    let owners = ["keep", "supervise", "drive"].map(|name| pack_process(&home, name));
    owners.into_iter().for_each(kill);
    wait_until("the truth", || {
        stdout_of(&home, &["status"]).contains("loop stalled")
    });
    succeed(&mut home.loop_pack(&["end"]));
    assert_eq!(
        [COMMAND, WATCHER].map(|word| count_given(&home, word)),
        [0, 0]
    );
    assert_all_has_ended(&home, &model);
}

#[test]
fn a_killed_supervisor_takes_its_command_and_the_agent_is_told() {
    let harness = Harness::Pi;
    let model = harness.model(in_order([
        harness.watch("sh work.sh"),
        say("waiting"),
        say("DONE: told"),
    ]));
    let home = harness.home(&model);
    home.write(home.work.join("work.sh"), "exec sleep 9002");
    detach(&home, &["work"]);
    await_wait(&home);
    wait_until("the watcher", || count_given(&home, WATCHER) == 1);
    kill(pack_process(&home, "supervise"));
    wait_until("its end", || count_given(&home, WATCHER) == 0);
    model.told("its supervisor was killed");
}

#[test]
fn a_hang_up_pauses_a_loop_unless_it_is_under_nohup() {
    let harness = Harness::Pi;
    for (wrapper, code) in [("env", 1), ("nohup", 0)] {
        let model = harness.model(in_order([
            harness.watch(&gated("build")),
            say("waiting"),
            say("DONE: built"),
        ]));
        let home = harness.home(&model);
        let start = home.loop_pack(&["loop", "build"]);
        let mut command = home.command(wrapper);
        command.arg(start.get_program()).args(start.get_args());
        let mut runner = command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .unwrap();
        await_wait(&home);
        kill_process_group(Pid::from_child(&runner), Signal::HUP).unwrap();
        if code == 0 {
            home.open_gate("build");
        }
        let status = wait_for("the runner's end", || runner.try_wait().unwrap());
        assert_eq!(status.code(), Some(code), "{wrapper}");
        exits(code, &mut home.loop_pack(&["wait"]));
    }
}
