//! Modes, and who can answer a question.

use loop_pack_tests::serve::Client;
use loop_pack_tests::{TestHome, succeed};
use serde_json::{Value, json};

use super::{Guard, configured, shell};

const HABITS: [(&str, &str); 3] = [
    ("background", "./server &"),
    ("bulk-stage", "git add -A"),
    ("root-poll", "sleep 60"),
];

fn answer(guard: &mut Guard, command: &str, answer: &str) {
    guard
        .0
        .ask(json!({"type": "answer", "call": shell(command), "answer": answer}));
}

#[test]
fn habits_are_questions_only_where_a_person_can_answer() {
    let home = TestHome::installed();
    let mut chat = Guard::open(&home, "root");
    let mut lane = Guard::open(&home, "lane");
    let mut unable_to_ask = Guard(Client::open(&home, json!([])));
    let mut in_a_loop = Guard::open(&home, "root of a loop");
    in_a_loop
        .0
        .ask(json!({"type": "input", "text": "loop: keep going"}));
    for (rule, command) in HABITS {
        assert_eq!(chat.verdict(shell(command)), format!("ask {rule}"));
        for guard in [&mut unable_to_ask, &mut in_a_loop] {
            assert_eq!(guard.verdict(shell(command)), format!("deny {rule}"));
            let reason = guard.reason(shell(command));
            let hints = ["config", "mode", "allow", "approv"];
            assert!(!hints.iter().any(|hint| reason.contains(hint)), "{reason}");
        }
    }
    assert_eq!(lane.verdict(shell("git add -A")), "deny bulk-stage");
    assert_eq!(
        chat.verdict(shell("git add -A; git push -f")),
        "deny force-push"
    );
}

#[test]
fn an_approval_covers_one_rule_in_one_conversation_until_it_is_left_alone() {
    let home = TestHome::installed();
    let mut chat = Guard::open(&home, "root");
    for passing in ["refused", "once"] {
        answer(&mut chat, "git add -A", passing);
        assert_eq!(chat.verdict(shell("git add -A")), "ask bulk-stage");
    }
    answer(&mut chat, "git add -A", "conversation");
    assert_eq!(chat.verdict(shell("git commit -am x")), "allow");
    assert_eq!(chat.verdict(shell("git add -A; sleep 60")), "ask root-poll");
    let mut other = Guard::open(&home, "root of another");
    assert_eq!(other.verdict(shell("git add -A")), "ask bulk-stage");

    chat.0
        .ask(json!({"type": "input", "text": "loop: keep going"}));
    assert_eq!(chat.verdict(shell("git add -A")), "deny bulk-stage");
}

#[test]
fn each_rule_follows_its_own_mode_and_log_only_records() {
    let home = configured(
        r#"[loop-guard.rules]
        bulk-stage = "deny"
        delete-branch = "ask"
        discard-work = "log"
        recursive-rm = "off""#,
    );
    let mut guard = Guard::open(&home, "root");
    for (command, verdict) in [
        ("git add -A", "deny bulk-stage"),
        ("git branch -D old", "ask delete-branch"),
        ("git reset --hard", "allow"),
        ("rm -rf .git", "allow"),
        ("git stash clear; git push -f", "deny force-push"),
    ] {
        assert_eq!(guard.verdict(shell(command)), verdict, "{command}");
    }
    let logged = succeed(&mut home.loop_pack(&["log", "--kind", "would-block", "--json"]));
    let entries: Vec<Value> = logged.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(entries.len(), 1, "{logged}");
    assert_eq!(entries[0]["summary"], "discard-work: git reset --hard");
}

#[test]
fn a_mistyped_mode_blocks_every_call_and_is_named() {
    let home = configured("[loop-guard.rules]\nforce-push = \"of\"");
    let reason = Guard::open(&home, "root").reason(shell("ls"));
    assert!(
        reason.contains("rules.force-push") && reason.contains("`off`"),
        "{reason}"
    );
}

#[test]
fn polling_is_pointed_to_watch_start_where_the_other_rules_still_apply() {
    let home = configured("[loop-guard.root-poll]\nlimit = \"1m\"");
    let mut guard = Guard::open(&home, "root");
    assert_eq!(guard.verdict(shell("sleep 59")), "allow");
    let poll = "until test -f \"a b\"; do sleep 5; done";
    let advice = format!("watch_start {}", json!({"command": poll}));
    assert!(guard.reason(shell(poll)).contains(&advice));

    let watched =
        |command| json!({"id": "", "name": "watch_start", "arguments": {"command": command}});
    assert_eq!(guard.verdict(watched(poll)), "allow");
    assert_eq!(
        guard.verdict(watched("sleep 90; git push -f")),
        "deny force-push"
    );
}

#[test]
fn a_tool_whose_name_says_that_it_destroys_is_stopped_in_a_loop() {
    let home = TestHome::installed();
    let mut guard = Guard::open(&home, "root");
    let tool = |name: &str| json!({"id": "", "name": name, "arguments": {}});
    assert_eq!(guard.verdict(tool("mcp__db__drop_table")), "allow");
    guard
        .0
        .ask(json!({"type": "input", "text": "loop: keep going"}));
    for name in [
        "mcp__db__drop_table",
        "mcp__host__volumeDelete",
        "cloud_destroy-stack",
    ] {
        assert_eq!(guard.verdict(tool(name)), "deny destructive-tool", "{name}");
    }
    for name in [
        "mcp__browser__drag_and_drop",
        "mcp__dropbox__search",
        "mail_list_deleted",
        "mcp__db__get_delete_rules",
    ] {
        assert_eq!(guard.verdict(tool(name)), "allow", "{name}");
    }
}
