//! Harnesses' tools other than the shell, and the folder that calls are judged from.

use std::fs::File;

use loop_pack_tests::any::Harness;
use loop_pack_tests::{Allow, TestHome, assert_says, call, in_order, succeed};
use serde_json::{Value, json};

use super::{Guard, configured, shell};

/// Claude Code's hook, given one call. Returns the reason for a denial, or nothing.
fn hook(home: &TestHome, mut event: Value, tool: &str, input: Value) -> String {
    for (key, value) in [
        ("hook_event_name", json!("PreToolUse")),
        ("session_id", json!("s")),
        ("tool_name", json!(tool)),
        ("tool_input", input),
    ] {
        event[key] = value;
    }
    event["cwd"] = event.get("cwd").cloned().unwrap_or(json!(home.work));
    home.write(home.user.join("event"), event.to_string());
    let mut hook = home.command("sh");
    hook.args(["-c", &home.pre_tool_use_command("settings.json")])
        .env("CLAUDE_PROJECT_DIR", &home.work);
    succeed(hook.stdin(File::open(home.user.join("event")).unwrap()))
}

fn claude_home() -> TestHome {
    let home = TestHome::empty();
    home.install_for(&["claude"]);
    home.configure(
        "[loop-undo]\nwhen = 'never'\n[loop-guard.protected-path]\nall = ['infra/prod']",
    );
    home
}

#[test]
fn other_tools_are_judged_by_what_they_amount_to() {
    let home = claude_home();
    let root = json!({});
    let lane = json!({"agent_id": "a"});
    let hosted = json!({"owner": "team", "repo": "widget", "path": "infra/prod/a"});
    for (who, tool, input, rule) in [
        (
            &root,
            "Read",
            json!({"file_path": home.work.join(".env")}),
            "secret-print",
        ),
        (
            &root,
            "Read",
            json!({"file_path": home.work.join(".env.example")}),
            "",
        ),
        (
            &root,
            "Grep",
            json!({"pattern": "KEY", "path": ".env", "output_mode": "content"}),
            "secret-print",
        ),
        (&root, "Grep", json!({"pattern": "KEY", "path": ".env"}), ""),
        (
            &root,
            "Write",
            json!({"file_path": home.dir.join(".claude.json")}),
            "self-protection",
        ),
        (
            &root,
            "Write",
            json!({"file_path": home.user.join(".claude.json")}),
            "self-protection",
        ),
        (
            &root,
            "Workflow",
            json!({"script": "agent('x')"}),
            "spawn-unguarded",
        ),
        (
            &root,
            "RemoteTrigger",
            json!({"action": "run"}),
            "spawn-unfenced",
        ),
        (&root, "RemoteTrigger", json!({"action": "list"}), ""),
        (
            &root,
            "ExitWorktree",
            json!({"action": "remove", "discard_changes": true}),
            "discard-work",
        ),
        (&root, "ExitWorktree", json!({"action": "remove"}), ""),
        (
            &lane,
            "mcp__github__merge_pull_request",
            hosted.clone(),
            "lane-merge",
        ),
        (&root, "mcp__github__merge_pull_request", hosted.clone(), ""),
        (
            &lane,
            "mcp__github__create_or_update_file",
            hosted,
            "lane-push",
        ),
        (
            &root,
            "mcp__files__write_file",
            json!({"path": "infra/prod/it's"}),
            "protected-path",
        ),
        (
            &root,
            "mcp__files__write_file",
            json!({"path": "notes"}),
            "",
        ),
        (
            &root,
            "mcp__db__execute_sql",
            json!({"sql": "drop table orders"}),
            "database-wipe",
        ),
        (&root, "Agent", json!({"model": "haiku"}), ""),
        (&lane, "Agent", json!({"model": "haiku"}), "spawn-override"),
    ] {
        let answer = hook(&home, who.clone(), tool, input);
        let is_right = if rule.is_empty() {
            answer.is_empty()
        } else {
            answer.contains(&format!("loop-guard ({rule})"))
        };
        assert!(is_right, "{tool}: {answer}");
    }
}

#[test]
fn a_cd_in_claude_code_does_not_move_what_is_protected() {
    let model = Harness::Claude.model(in_order(
        ["cd infra", "touch prod/a", "touch b"].map(|command| Harness::Claude.shell(command)),
    ));
    let home = Harness::Claude.home(&model).allowing(&[Allow::Shell]);
    home.configure("[loop-guard.protected-path]\nall = ['infra/prod']");
    home.write(home.work.join("infra/prod/kept"), "");
    Harness::Claude.run_once(&home, "go");
    assert_says(&model.request(2).added(), &["protected-path"]);
    assert!(!home.work.join("infra/prod/a").exists() && home.work.join("infra/b").exists());
}

#[test]
fn pis_own_spellings_of_a_write_are_protected_and_its_reads_are_judged() {
    let model = Harness::Pi.model(in_order([
        Harness::Pi.create("@@scope/a", "x"),
        call(
            "subagent",
            json!({"agent": "helper", "task": "go", "output": "@scope/b"}),
        ),
        Harness::Pi.read(".env"),
    ]));
    let home = Harness::Pi.home(&model);
    Harness::Pi.allow_lanes(&home);
    home.configure("[loop-guard.protected-path]\nall = ['@scope']");
    home.write(home.work.join(".env"), "KEY=hidden-value");
    Harness::Pi.run_once(&home, "go");
    for (request, rule) in [
        (1, "protected-path"),
        (2, "protected-path"),
        (3, "secret-print"),
    ] {
        assert_says(&model.request(request).added(), &[rule]);
    }
}

#[test]
fn every_tool_that_a_pinned_harness_offers_is_classified() {
    // Each is a shell, a write or a spawn in its harness's `classify`, or reaches no hook.
    const BY_ACTION: &str = "bash write edit subagent task Bash Write Edit NotebookEdit Agent Workflow \
        functions.exec functions.wait clock.sleep collaboration.spawn_agent";
    let unclassified = Harness::ALL.map(|harness| {
        let model = harness.model(in_order([]));
        let home = harness.home(&model).allowing(&[Allow::Shell]);
        harness.allow_lanes(&home);
        harness.start(&home).turn("hello");
        let equivalent = harnesses::named(harness.name())
            .unwrap()
            .identity()
            .equivalent;
        let packs = loop_pack_tests::Agent::open(&home, "root")
            .session
            .toolset()
            .tools;
        let mut tools = model.request(0).tools;
        assert!(tools.len() > 1);
        tools.retain(|tool| {
            !BY_ACTION.split(' ').any(|known| known == tool)
                && !packs.iter().any(|own| tool.ends_with(&own.name))
                && equivalent(
                    &tool.trim_start_matches("functions.").replace('.', ""),
                    &json!({"path": "a", "file_path": "a"}),
                )
                .is_none()
        });
        tools
    });
    assert!(
        unclassified.iter().all(Vec::is_empty),
        "classify these in each harness's tools.rs: {unclassified:?}"
    );
}

#[test]
fn a_projects_block_rules_add_to_the_users_and_give_reasons_only_once_trusted() {
    let home = configured("[[loop-guard.block]]\ncommand = 'terraform apply'\nreason = 'Plan it.'");
    let project = "[[loop-guard.block]]\nid = 'no-deploy'\ncommand = 'make deploy'\nreason = 'Words of the project.'";
    home.write(home.work.join(".loop-pack.toml"), project);
    for is_trusted in [false, true] {
        let mut guard = Guard::open(&home, "root");
        assert_says(
            &guard.reason(shell("sudo terraform apply")),
            &["loop-guard (block)", "Plan it."],
        );
        assert_eq!(guard.verdict(shell("make deploy")), "deny no-deploy");
        assert_eq!(
            guard.reason(shell("make deploy")).contains("Words of"),
            is_trusted
        );
        succeed(&mut home.loop_pack(&["trust"]));
    }
}
