//! The user's `PreToolUse` scripts.

use std::fs;

use loop_pack_tests::TestHome;
use serde_json::{Value, json};

use super::{Guard, configured, shell, write};

const DENIES: &str = r#"echo '{"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "Not on Fridays."}}'"#;

fn with_script(command: &str, settings: &str) -> TestHome {
    configured(&format!(
        "[[loop-guard.scripts]]\ncommand = {}\n{settings}",
        json!(command)
    ))
}

#[test]
fn a_script_gets_each_matching_call_once_unless_a_rule_has_denied_it() {
    let home = with_script(
        "cat >> \"$CODEX_PROJECT_DIR/seen\"; echo >> seen",
        r#"tools = ["Bash", "wri*"]"#,
    );
    let mut guard = Guard::open(&home, "root");
    for call in [
        shell("ls"),
        write("a.txt"),
        json!({"id": "", "name": "read"}),
    ] {
        assert_eq!(guard.verdict(call), "allow");
    }
    assert_eq!(guard.verdict(shell("git push -f")), "deny force-push");

    let seen = fs::read_to_string(home.work.join("seen")).unwrap();
    let seen: Vec<Value> = seen.lines().map(|line| line.parse().unwrap()).collect();
    let event = |name, input| json!({"hookEventName": "PreToolUse", "toolName": name, "toolInput": input, "cwd": home.work});
    assert_eq!(
        seen,
        [
            event("bash", json!({"command": "ls"})),
            event("write", json!({"path": "a.txt"}))
        ]
    );
}

#[test]
fn a_denial_counts_whatever_the_exit_code_and_outranks_a_question() {
    for code in [0, 3] {
        let home = with_script(&format!("{DENIES}; exit {code}"), "");
        let reason = Guard::open(&home, "root").reason(shell("git add -A"));
        assert_eq!(reason, "loop-guard (script): Not on Fridays.");
    }
}

#[test]
fn a_script_cannot_lift_a_block() {
    let home = with_script(&DENIES.replace("deny", "allow"), "");
    let mut guard = Guard::open(&home, "lane");
    assert_eq!(guard.verdict(shell("ls")), "allow");
    assert_eq!(guard.verdict(shell("git add -A")), "deny bulk-stage");
}

#[test]
fn a_script_that_fails_or_hangs_blocks_lanes_and_the_root_unless_it_is_not_required() {
    let hangs = TestHome::gate("never");
    for (command, timeout, cause) in [
        ("echo broken >&2; exit 3", "60s", "exit code 3 broken"),
        (hangs.as_str(), "1s", "1s"),
    ] {
        let home = with_script(
            command,
            &format!("timeout = \"{timeout}\"\nrequired = false"),
        );
        let reason = Guard::open(&home, "lane").reason(shell("ls"));
        assert!(
            reason.contains(command) && reason.contains(cause),
            "{reason}"
        );
        assert_eq!(Guard::open(&home, "root").verdict(shell("ls")), "allow");
        let logged =
            loop_pack_tests::succeed(&mut home.loop_pack(&["log", "--kind", "script-failed"]));
        assert!(logged.contains(cause), "{logged}");
    }
    let home = configured("[[loop-guard.scripts]]\ncommand = [\"./missing\"]");
    assert_eq!(
        Guard::open(&home, "root").verdict(shell("ls")),
        "deny script"
    );
}
