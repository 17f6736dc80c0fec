//! The guard.

use loop_pack_tests::{Allow, Reply, Repo, assert_says, in_order, say};
use serde_json::json;

use super::Harness;

on_the_quick_harnesses!(a_loop_stages_its_own_work_and_drops_its_own_stash);
on_every_harness!(
    a_force_push_is_blocked_by_every_route_and_a_plain_push_is_not,
    ask_means_deny_where_no_person_can_be_asked,
    a_file_tool_cannot_unwire_the_pack,
);

fn a_force_push_is_blocked_by_every_route_and_a_plain_push_is_not(harness: Harness) {
    const DENIAL: &str = "loop-guard (force-push)";
    let routes = [
        harness.shell("git push --force origin main"),
        harness.watch("git push --force"),
        harness.tool("watch_process", json!({"command": "git push --force"})),
    ];
    let at_once = Reply {
        calls: routes.into_iter().flat_map(|reply| reply.calls).collect(),
        ..Reply::default()
    };
    let model = harness.model(in_order([
        at_once,
        say("blocked"),
        harness.shell("git push"),
    ]));
    let home = harness
        .home(&model)
        .allowing(&[Allow::UnconfinedShell, Allow::Watchers]);
    let repo = Repo::with_remote(&home);
    let before = repo.remote_head();
    let commit = repo.commit("second", "");

    let mut chat = harness.start(&home);
    chat.turn("force it");
    let blocked = model.request(1);
    assert_eq!(blocked.added().matches(DENIAL).count(), 3);
    for result in blocked.messages.iter().filter(|m| m.text.contains(DENIAL)) {
        harness.assert_opens(&result.text, DENIAL);
    }
    assert_eq!(repo.remote_head(), before);
    chat.turn("push it");
    assert_eq!(repo.remote_head(), commit);
}

/// Either the harness cannot ask, or a one-shot run has nobody to ask.
fn ask_means_deny_where_no_person_can_be_asked(harness: Harness) {
    let model = harness.model(in_order([harness.shell("git add -A")]));
    let home = harness.home(&model).allowing(&[Allow::UnconfinedShell]);
    home.configure("[loop-guard.rules]\nbulk-stage = 'ask'");
    let repo = Repo::with_remote(&home);
    home.write(home.work.join("new"), "");
    if harness.can("Ask a person about a call") {
        harness.run_once(&home, "stage it");
    } else {
        harness.start(&home).turn("stage it");
    }
    assert_says(&model.request(1).added(), &["loop-guard", "bulk-stage"]);
    assert_eq!(repo.git(&["ls-files", "new"]), "");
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
    let home = harness.home(&model).allowing(&[Allow::UnconfinedShell]);
    let file = home.dir.join("loop-pack/bin/new");
    harness.run_once(&home, &format!("Write @@{}@@", file.display()));
    assert!(model.request(1).added().contains("self-protection"));
    assert!(!file.exists());
}

fn a_loop_stages_its_own_work_and_drops_its_own_stash(harness: Harness) {
    let model = harness.model(in_order([
        harness.shell("echo draft >> README && git stash"),
        harness.shell("git stash drop"),
        harness.shell("echo work > new; git add -A && git commit -m work"),
        say("DONE: committed"),
    ]));
    let home = harness.home(&model).allowing(&[Allow::UnconfinedShell]);
    let repo = Repo::with_remote(&home);
    loop_pack_tests::exits(0, &mut home.loop_pack(&["loop", "work"]));
    assert_eq!(repo.git(&["stash", "list"]), "");
    assert_eq!(repo.git(&["show", "HEAD:new"]), "work");
}
