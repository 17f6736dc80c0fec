//! Whose change is whose.

use host_shim::Conversation;
use host_shim::observer::FinishedCall;
use host_shim::types::ToolResult;
use loop_pack_tests::wait_until;

use super::*;

fn end_call(agent: &mut Agent, command: &str) {
    let outcome = ToolResult {
        text: String::new(),
        details: "{}".into(),
        failed: false,
    };
    let call = agent.shell_call(command);
    agent
        .session
        .observe(Event::ToolEnded(FinishedCall { call, outcome }))
        .unwrap();
}

#[test]
fn the_person_s_later_edit_is_kept_and_the_agent_s_damage_goes() {
    let home = home_with("");
    sh(&home, "echo good > a; echo old > b");
    run(&home, "echo broken > a");
    run(&home, "sh -c 'exit 0' < a");
    sh(&home, "echo mine > b; echo new > c");
    assert_eq!(points(&home)[0]["by"], "person");

    undo(&home, 1, &["--yes"]).mentions(&["b was not restored: you changed it", "--all"]);
    assert_eq!(
        ["a", "b", "c"].map(|file| read(&home, file)),
        ["good", "mine", "new"]
    );
    undo(&home, 0, &["1", "--all", "--yes"]).mentions(&["Restored."]);
    sh(&home, "grep -q old b; test ! -e c");
}

#[test]
fn a_file_that_both_changed_is_named_and_left_until_it_is_asked_for() {
    let home = home_with("");
    sh(&home, "mkdir src; echo good > src/a");
    run(&home, "echo broken > src/a");
    sh(&home, "echo mine >> src/a");
    for paths in [&[][..], &["--", "src"]] {
        undo(&home, 1, &[&["1", "--yes"], paths].concat()).mentions(&["src/a: you changed it"]);
        assert_eq!(read(&home, "src/a"), "broken\nmine");
    }
    undo(&home, 0, &["1", "--yes", "--", "src/a"]);
    assert_eq!(read(&home, "src/a"), "good");
}

#[test]
fn an_edit_while_the_model_thinks_is_the_person_s() {
    let home = home_with("");
    sh(&home, "echo good > a");
    let mut agent = Agent::open(&home, "root");
    admit(&mut agent, "rm a");
    sh(&home, "rm a");
    end_call(&mut agent, "rm a");
    wait_until("the point after the call", || {
        sh(&home, "echo 1 >> probe");
        points(&home)[0]["by"] == "person"
    });
    sh(&home, "echo mine > b");
    admit(&mut agent, "touch c");
    sh(&home, "touch c");
    end_turn(&mut agent);
    undo(&home, 1, &["1", "--yes"]);
    sh(&home, "test -f a; test -f b; test ! -e c");
}

#[test]
fn what_changes_while_a_watcher_runs_may_be_either_s() {
    let home = home_with("");
    sh(&home, "echo old > a");
    let mut agent = Agent::open(&home, "root");
    let arguments = json!({"command": TestHome::gate("never")});
    let call = agent.describe("watch_start", arguments.clone());
    assert_eq!(agent.session.admit(&call).decision, Decision::Allow);
    agent.start("watch_start", arguments);
    end_turn(&mut agent);
    sh(&home, "echo new > a");
    undo(&home, 1, &["--yes"]).mentions(&["in the background", "--all"]);
    assert_eq!(read(&home, "a"), "new");
}

#[test]
fn it_acts_on_the_folder_that_it_is_run_in() {
    let home = home_with("");
    sh(
        &home,
        "mkdir shop thesis; echo good > shop/a; echo draft > thesis/t",
    );
    let shop = home.work.join("shop");
    let mut inner = Agent::open(&home, "inner");
    inner.session.switch_to(Conversation {
        cwd: shop.clone(),
        ..inner.session.conversation().clone()
    });
    admit(&mut inner, "echo broken > a");
    sh(&home, "echo broken > shop/a");
    end_turn(&mut inner);
    run(&home, "echo note > thesis/note");
    sh(&home, "echo final > thesis/t");

    exits(0, home.loop_pack(&["undo", "--yes"]).current_dir(shop));
    let now = ["shop/a", "thesis/t", "thesis/note"].map(|file| read(&home, file));
    assert_eq!(now, ["good", "final", "note"]);
}

#[test]
fn the_first_point_is_made_as_the_conversation_opens() {
    let home = home_with("");
    sh(&home, "echo good > a");
    Agent::open(&home, "root")
        .session
        .observe(Event::Opened)
        .unwrap();
    wait_until("the point", || {
        undo(&home, 0, &["--list"]).contains("Nothing has changed")
    });
    sh(&home, "rm a");
    undo(&home, 0, &["--yes", "--", "a"]);
    assert_eq!(read(&home, "a"), "good");
}

#[test]
fn a_call_ends_where_it_began_though_the_harness_has_moved_on() {
    let home = home_with("");
    sh(&home, "mkdir src; echo good > a");
    let mut agent = Agent::open(&home, "root");
    admit(&mut agent, "rm a; cd src");
    sh(&home, "rm a");
    agent.session.switch_to(Conversation {
        cwd: home.work.join("src"),
        ..agent.session.conversation().clone()
    });
    end_turn(&mut agent);
    sh(&home, "echo mine > b");
    undo(&home, 1, &["--yes"]);
    assert_eq!(["a", "b"].map(|file| read(&home, file)), ["good", "mine"]);
}

#[test]
fn what_follows_a_call_whose_end_was_missed_may_be_the_person_s() {
    let home = home_with("");
    let mut agent = Agent::open(&home, "root");
    admit(&mut agent, "make");
    sh(&home, "echo mine > b");
    undo(&home, 0, &["--dry-run"]).mentions(&["has not been seen to end"]);
    agent.session.input("I have interrupted you.").unwrap();
    agent.session.observe(Event::RequestStarted).unwrap();
    wait_until("the point", || points(&home)[0]["by"] == "background");
    undo(&home, 1, &["--yes"]);
    assert_eq!(read(&home, "b"), "mine");
}
