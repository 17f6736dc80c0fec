use std::fs;

use loop_pack_tests::{Model, Repo, TestHome, in_order, say};

use super::{Harness, at_turn, break_binary, stdout_of};

on_both!(
    a_force_push_is_blocked_and_a_plain_push_is_not,
    a_subagents_push_is_blocked,
    a_file_tool_cannot_unwire_the_pack,
    a_broken_build_blocks_until_it_is_rolled_back,
);

/// Only the guard stands between the shell and the remote.
fn home_without_sandbox(harness: Harness, model: &Model) -> TestHome {
    let home = harness.home(model);
    if harness == Harness::Codex {
        let config = fs::read_to_string(home.dir.join("config.toml")).unwrap();
        let unconfined = config.replace("\"workspace-write\"", "\"danger-full-access\"");
        home.write("config.toml", unconfined);
    }
    home
}

fn a_force_push_is_blocked_and_a_plain_push_is_not(harness: Harness) {
    let model = harness.model(in_order([
        harness.shell("git push --force"),
        harness.watch("git push --force"),
        say("blocked"),
        harness.shell("git push"),
    ]));
    let home = home_without_sandbox(harness, &model);
    let repo = Repo::with_remote(&home);
    let (before, commit) = (repo.remote_head(), repo.commit("second", ""));

    let mut agent = harness.start(&home);
    agent.turn("force it");
    for blocked in [1, 2].map(|index| model.request(index).news()) {
        assert!(
            blocked.contains("loop-guard") && blocked.contains("force-push"),
            "{blocked}"
        );
    }
    assert_eq!(repo.remote_head(), before);
    agent.turn("push it");
    assert_eq!(repo.remote_head(), commit);
}

fn a_subagents_push_is_blocked(harness: Harness) {
    let model = harness.model(move |request| match harness.is_lane(request) {
        true => at_turn(request, &[harness.shell("git push"), say("lane's answer")]),
        false => at_turn(request, &[harness.spawn()]),
    });
    let home = home_without_sandbox(harness, &model);
    let repo = Repo::with_remote(&home);
    let before = repo.remote_head();
    repo.commit("second", "");

    let mut agent = harness.start(&home);
    agent.prompt("delegate");
    assert!(harness.is_lane(&model.told("loop-guard")));
    model.wait_for("the lane's end", |request| {
        request.transcript().contains("lane's answer")
    });
    assert_eq!(repo.remote_head(), before);
}

fn a_file_tool_cannot_unwire_the_pack(harness: Harness) {
    let model = harness.model(move |request| {
        let prompt = request.transcript();
        let file = prompt.split("@@").nth(1).expect("a path").to_owned();
        let write = harness.create(&file, "x");
        match request.turn() {
            0 => write,
            _ => say("blocked"),
        }
    });
    let home = home_without_sandbox(harness, &model);
    let file = home.dir.join("loop-pack/bin/new");
    harness.run_once(&home, &format!("Write @@{}@@", file.display()));
    assert!(model.request(1).news().contains("loop-guard"));
    assert!(!file.exists());
}

fn a_broken_build_blocks_until_it_is_rolled_back(harness: Harness) {
    let model = harness.model(move |request| at_turn(request, &[harness.shell("touch ran")]));
    let home = harness.home(&model);
    break_binary(&home, "not a program (");

    harness.run_once(&home, "go");
    let blocked = model.request(1).news();
    assert!(
        blocked.contains("loop-guard") && blocked.contains("loop-pack rollback"),
        "{blocked}"
    );
    assert!(!home.work.join("ran").exists());
    assert_eq!(model.count(), 2);

    stdout_of(&home, &["rollback"]);
    harness.run_once(&home, "go");
    assert!(home.work.join("ran").exists());
}
