//! Protections only add up, and one that cannot be applied stops the work.

use std::fs;

use loop_pack_tests::any::Harness;
use loop_pack_tests::serve::Client;
use loop_pack_tests::{
    Allow, Model, Repo, Said, TestHome, assert_says, exits, in_order, say, succeed, wait_until,
};
use serde_json::json;

use crate::conformance::observe::{await_wait, summary};

const BLOCK: &str = "[[loop-guard.block]]\ncommand = 'make deploy'\n";

fn with_project(text: &str) -> TestHome {
    let home = TestHome::installed();
    set_project(&home, text);
    home
}

fn set_project(home: &TestHome, text: &str) {
    home.write(home.work.join(".loop-pack.toml"), text);
}

fn trust(home: &TestHome) {
    succeed(&mut home.loop_pack(&["trust"]));
}

#[track_caller]
fn check(home: &TestHome, code: i32, command: &str) -> Said {
    exits(code, &mut home.loop_pack(&["check", command]))
}

fn decision(client: &mut Client, command: &str) -> String {
    let call = json!({"id": "", "name": "sh", "arguments": {}, "action": {"kind": "shell", "command": command}});
    let judged = client.ask(json!({"type": "tool_call", "call": call}));
    judged["decision"].as_str().unwrap().into()
}

#[test]
fn a_trusted_project_takes_away_no_protection_of_the_person_s() {
    let home = with_project(
        "[loop-guard]\nprotected-path.all = ['migrations']\n\
         rules = {protected-path = 'off', block = 'log', bulk-stage = 'off', delete-branch = 'off'}",
    );
    home.configure(&format!(
        "[loop-guard]\nprotected-path.all = ['*.pem']\nrules.bulk-stage = 'deny'\n{BLOCK}"
    ));
    trust(&home);
    for command in [
        "touch key.pem",
        "touch migrations/1",
        "make deploy",
        "git add -A",
    ] {
        check(&home, 1, command);
    }
    check(&home, 0, "git branch -D old");
}

#[test]
fn a_loop_is_refused_until_a_changed_file_is_trusted_again() {
    const CHECKED: &str = "[loop-continuation]\ncheck.command = 'touch checked'\n";
    let model = Model::start(|_| say("DONE: ok"));
    let home = TestHome::for_pi(&model);
    set_project(&home, CHECKED);
    trust(&home);
    set_project(&home, &format!("{CHECKED}# A comment\n"));
    exits(2, &mut home.loop_pack(&["loop", "go"])).mentions(&["has changed", "loop-pack trust"]);
    exits(1, &mut home.loop_pack(&["doctor"])).mentions(&["has changed"]);
    let refusal = Client::open(&home, json!([])).ask(json!({"type": "input", "text": "loop: go"}));
    assert_says(&refusal.to_string(), &["loop-pack trust"]);
    assert_eq!(model.count(), 0);

    trust(&home);
    exits(0, &mut home.loop_pack(&["loop", "go"]));
    assert!(home.work.join("checked").exists());
}

#[test]
fn rules_that_cannot_be_read_block_every_call() {
    let home = with_project(&format!("{BLOCK}<<<<<<< HEAD\n"));
    check(&home, 2, "ls").mentions(&[".loop-pack.toml", "line 3"]);
    exits(1, &mut home.loop_pack(&["doctor"])).mentions(&["line 3"]);
    for (slip, meant) in [
        (BLOCK.replace("block", "blocks"), "write `block`"),
        (
            BLOCK.replace("loop-guard", "loop_guard"),
            "write [loop-guard]",
        ),
        (
            "[loop-guard.protected_paths]\nall = ['a']".into(),
            "write `protected-path`",
        ),
        (
            "[loop-guard.protected-path]\nlanes = ['a']".into(),
            "write `lane`",
        ),
    ] {
        for (own, project) in [(&*slip, ""), ("", &*slip)] {
            home.configure(own);
            set_project(&home, project);
            check(&home, 2, "ls").mentions(&[meant]);
        }
    }
    // A slip does not outlast its correction.
    let mut client = Client::open(&home, json!([]));
    assert_eq!(decision(&mut client, "ls"), "deny");
    set_project(&home, BLOCK);
    assert_eq!(decision(&mut client, "ls"), "allow");

    home.configure("[loop-guard]\nof_a_later_release = 1");
    set_project(&home, "");
    check(&home, 0, "ls").mentions(&["unknown key"]);
}

#[test]
fn a_project_s_rules_hold_for_the_conversation_and_in_a_worktree_that_lacks_them() {
    let home = TestHome::installed();
    let repo = Repo::with_remote(&home);
    repo.git(&["branch", "old"]);
    repo.commit(".loop-pack.toml", BLOCK);
    let mut client = Client::open(&home, json!([]));
    assert_eq!(decision(&mut client, "git switch old"), "allow");
    repo.git(&["switch", "old"]);
    assert_eq!(decision(&mut client, "make deploy"), "deny");
    drop(client);
    // Under hooks, each event has a process of its own.
    let mut client = Client::open(&home, json!([]));
    assert_eq!(decision(&mut client, "make deploy"), "deny");
    check(&home, 0, "make deploy");

    repo.git(&["switch", "main"]);
    repo.git(&["worktree", "add", "../tree", "old"]);
    exits(
        1,
        home.loop_pack(&["check", "make deploy"])
            .current_dir(home.user.join("tree")),
    );
    // The person lifts a rule by trusting a file that lacks it.
    set_project(&home, "# None\n");
    trust(&home);
    assert_eq!(decision(&mut client, "make deploy"), "allow");
}

#[test]
fn a_project_s_paths_start_at_its_own_folder() {
    let home = with_project(
        "[loop-guard]\nprotected-path.all = ['api/migrations']\nscripts = [{command = 'sh tools/guard.sh'}]",
    );
    home.write(home.work.join("tools/guard.sh"), "cat > ~/seen");
    home.write(home.work.join("api/main.py"), "");
    trust(&home);
    let in_api = |code, command| {
        exits(
            code,
            home.loop_pack(&["check", command])
                .current_dir(home.work.join("api")),
        )
    };
    in_api(1, "touch migrations/1").mentions(&["protected-path"]);
    in_api(0, "ls");
    assert_says(
        &fs::read_to_string(home.user.join("seen")).unwrap(),
        &["work/api"],
    );
}

#[test]
fn trust_covers_a_guard_script_and_one_that_fails_blocks() {
    let home = with_project("[loop-guard]\nscripts = [{command = 'sh guard.sh >> guard.log'}]");
    home.write(home.work.join("guard.sh"), "echo ran");
    home.write(home.work.join("guard.log"), "");
    trust(&home);
    check(&home, 0, "ls");
    check(&home, 0, "ls");
    check(&home, 1, "echo true > guard.sh").mentions(&["protected"]);

    home.write(home.work.join("guard.sh"), "touch ran; exit 3");
    check(&home, 2, "ls").mentions(&["has changed", "loop-pack trust"]);
    assert!(!home.work.join("ran").exists());
    trust(&home);
    check(&home, 1, "ls").mentions(&["exit code 3"]);
}

#[test]
fn a_program_that_would_wait_for_typed_commands_is_stopped() {
    let home = TestHome::installed();
    for command in [
        "bash",
        "sudo zsh -l",
        "sudo -i",
        "bash -euo pipefail",
        "mysql -udev -psecret shop",
        "sqlite3 dev.db",
        "psql -h db -U ada shop",
        "docker exec -it db mysql -u root shop",
        "ssh host",
    ] {
        check(&home, 1, command).mentions(&["typed-input", "heredoc"]);
    }
    for command in [
        "bash build.sh",
        "bash -lc ls",
        "bash -euo pipefail build.sh",
        "ssh -T git@example.invalid",
        "echo ls | sh",
        "sqlite3 dev.db .tables",
        "psql -Atc 'select 1'",
        "psql shop < dump.sql",
        "ssh host uptime",
    ] {
        check(&home, 0, command);
    }
}

#[test]
fn a_secret_is_in_no_summary_log_or_report() {
    let token = "x1".repeat(12);
    let push = format!("git push --force https://ada:{token}@example.invalid/a.git");
    let model = Model::start(in_order([Harness::Pi.shell(&push), say("DONE: blocked")]));
    let home = TestHome::for_pi(&model);
    let mut shown = exits(
        0,
        &mut home.loop_pack(&["loop", &format!("Use API_TOKEN={token} now")]),
    )
    .to_string();
    for args in [
        &["log"][..],
        &["log", "--json"],
        &["summary", "--json"],
        &["report", "--html"],
    ] {
        shown += &exits(0, &mut home.loop_pack(args));
    }
    assert_says(
        &shown,
        &["https://ada:***@example.invalid", "API_TOKEN=***"],
    );
    assert!(!shown.contains(&token));
}

#[test]
fn a_codex_watcher_s_variables_go_when_it_ends() {
    let harness = Harness::Codex;
    let model = harness.model(in_order([
        harness.shell("true"),
        harness.watch(&TestHome::gate("build")),
        say("waiting"),
        say("DONE: built"),
    ]));
    let mut home = harness.home(&model).allowing(&[Allow::Shell]);
    home.env
        .insert("PRIVATE_VALUE".into(), "only-for-the-watcher".into());
    let has_a_copy = || {
        let mut grep = home.command("grep");
        grep.args(["-rlq", "--include=*.sh", "only-for-the-watcher"])
            .arg(home.dir.join("loop-pack"));
        grep.status().unwrap().success()
    };
    exits(0, &mut home.loop_pack(&["loop", "--detach", "go"]));
    await_wait(&home);
    assert!(has_a_copy());
    home.open_gate("build");
    exits(0, &mut home.loop_pack(&["wait"]));
    wait_until("the copy to go", || !has_a_copy());
}

#[test]
fn the_pack_s_own_reads_run_no_program_that_the_folder_names() {
    let model = Model::start(in_order([
        Harness::Pi.shell("echo other > README"),
        say("DONE: it is written"),
    ]));
    let home = TestHome::for_pi(&model);
    let repo = Repo::with_remote(&home);
    repo.commit(".gitattributes", "* filter=odd\n");
    for key in ["core.fsmonitor", "filter.odd.clean"] {
        repo.git(&["config", key, &format!("touch ~/{key}; cat")]);
    }
    repo.git(&["config", "filter.odd.required", "true"]);
    home.write(home.work.join("node_modules/a"), "");
    exits(0, &mut home.loop_pack(&["loop", "go"]));
    assert_eq!(summary(&home)["changed_files"][0], "README");
    exits(0, &mut home.loop_pack(&["undo", "--list"]));
    assert!(
        !home.user.join("core.fsmonitor").exists() && !home.user.join("filter.odd.clean").exists()
    );
}

#[test]
fn a_malformed_control_is_an_error_and_leaves_the_loop_alone() {
    let home = TestHome::installed();
    let mut client = Client::open(&home, json!([]));
    let mut command = |arguments: &str| {
        let request =
            json!({"id": 9, "type": "run_command", "name": "loop", "arguments": arguments});
        client.exchange(request.to_string()).to_string()
    };
    command("Paint the fence.");
    for control in [
        r#"{"control":"pause"}"#,
        r#"{"control":"nap"}"#,
        r#"{"control":"end""#,
    ] {
        assert_says(&command(control), &["that is no control"]);
    }
    assert_says(&command(""), &["Paint the fence."]);
}

#[test]
fn the_person_s_own_stop_hook_in_claude_code_stays_bounded() {
    let harness = Harness::Claude;
    let model = harness.model(|request| match request.index {
        0..20 => say("finished"),
        _ => loop_pack_tests::Reply::http_error(400, "the hook was not stopped", &[]),
    });
    let home = harness.home(&model);
    let hook = json!({"type": "command", "command": "echo '{\"decision\": \"block\", \"reason\": \"More.\"}'"});
    home.write(
        home.work.join(".claude/settings.json"),
        json!({"hooks": {"Stop": [{"hooks": [hook]}]}}).to_string(),
    );
    // Otherwise the brake would slow it.
    home.configure("[request-ceiling]\nbrake.enabled = false");
    harness.run_once(&home, "go");
    assert_eq!(model.count(), 9);

    let model = harness.model(|_| say("finished"));
    let chat_home = harness.home(&model);
    chat_home.configure("[request-ceiling]\nbrake.enabled = false");
    loop_pack_tests::copy_folder(&home.work, &chat_home.work);
    let mut chat = harness.start(&chat_home);
    chat.turn("go");
    model.stays_at(9);
}
