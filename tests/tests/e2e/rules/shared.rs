//! Rules that are components in a project's repository.

use std::fs;

use loop_pack_tests::rules::fixture;
use loop_pack_tests::{Model, Pi, Repo, TestHome, assert_says, in_order, say, succeed};
use serde_json::json;

use super::{exits, verdict};
use crate::pi::bash;

const RULE_FILE: &str = ".loop-pack/rules/fixture-rule.wasm";
const PROJECT_FILE: &str = ".loop-pack.toml";

fn with_shared_rule() -> TestHome {
    let home = TestHome::installed();
    let repo = Repo::with_remote(&home);
    repo.commit(
        PROJECT_FILE,
        "# Ours\n[loop-guard]\nprotected-path.all = ['vault']\n",
    );
    let files = succeed(home.loop_pack(&["rule", "share"]).arg(fixture()));
    assert_eq!(files, format!("{PROJECT_FILE}\n{RULE_FILE}\n"));
    repo.git(&["add", PROJECT_FILE, RULE_FILE]);
    repo.git(&["commit", "--message", "Share a rule"]);
    home
}

fn append(home: &TestHome, file: &str, text: &str) {
    let file = home.work.join(file);
    fs::write(&file, [fs::read(&file).unwrap(), text.into()].concat()).unwrap();
}

#[test]
fn a_teammates_fresh_clone_enforces_the_rule_in_pi_and_a_changed_file_blocks() {
    let author = with_shared_rule();
    let model = Model::start(in_order([
        bash("touch forbidden"),
        bash("touch fine"),
        say("done"),
        bash("touch later"),
        say("done"),
    ]));
    let home = TestHome::for_pi(&model);
    succeed(home.command("git").arg("clone").arg(&author.work).arg("."));
    let mut pi = Pi::start(&home);
    pi.turn("go");
    let blocked = model.request(1).added();
    assert!(
        blocked.contains("loop-guard (fixture-rule)") && !blocked.contains("off limits"),
        "{blocked}"
    );
    assert!(!home.work.join("forbidden").exists() && home.work.join("fine").exists());

    append(&home, RULE_FILE, "x");
    pi.turn("again");
    assert_says(
        &model.request(4).added(),
        &[RULE_FILE, "does not match the digest"],
    );
    assert!(!home.work.join("later").exists());
    exits(2, &mut home.loop_pack(&["loop", "go"])).mentions(&["was not started", "digest"]);
}

#[test]
fn its_reason_needs_trust_and_its_settings_do_not() {
    let home = with_shared_rule();
    append(&home, PROJECT_FILE, "settings.word = 'other'\n");
    succeed(home.loop_pack(&["rule", "share"]).arg(fixture()));
    let reason = || verdict(&home, "touch other")["reason"].to_string();
    assert!(reason().contains("fixture-rule") && !reason().contains("off limits"));
    assert_eq!(verdict(&home, "touch vault/key")["rule"], "protected-path");
    assert_eq!(
        verdict(&home, &format!("rm {RULE_FILE}"))["rule"],
        "protected-path"
    );
    assert_eq!(verdict(&home, "touch please-spin")["rule"], "fixture-rule");
    succeed(&mut home.loop_pack(&["trust"]));
    assert_says(&reason(), &["`other` is off limits."]);

    fs::remove_file(home.work.join(RULE_FILE)).unwrap();
    exits(1, &mut home.loop_pack(&["check", "ls"])).mentions(&[RULE_FILE, "missing"]);
}

#[test]
fn it_holds_for_the_conversation_on_a_branch_that_lacks_it() {
    let home = with_shared_rule();
    let mut agent = loop_pack_tests::Agent::open(&home, "one");
    let mut blocks = |command: &str| {
        let call = agent.shell_call(command);
        agent.session.judge(&call).decision != host_shim::gate::Decision::Allow
    };
    assert!(blocks("touch forbidden"));
    succeed(home.command("git").args(["checkout", "origin/main"]));
    assert!(blocks("touch forbidden") && !blocks("touch fine"));
}

#[test]
fn a_pin_can_reach_nothing_outside_the_project_and_can_lift_nothing() {
    let home = TestHome::installed();
    let extension = fs::read(fixture().with_file_name("extension-1.0.0.wasm")).unwrap();
    home.write(home.work.join("a.wasm"), &extension);
    for (name, file, cause) in [
        ("a", "../a.wasm", "inside the project"),
        ("force-push", "a.wasm", "built-in"),
        ("a", "a.wasm", "not granted"),
    ] {
        let pin = json!(sys::sha256_hex(&extension));
        let text =
            format!("[[loop-guard.component]]\nname = '{name}'\nfile = '{file}'\nsha256 = {pin}");
        home.write(home.work.join(PROJECT_FILE), text);
        assert_eq!(verdict(&home, "ls")["verdict"], "deny");
        exits(1, &mut home.loop_pack(&["doctor"])).mentions(&[cause]);
    }
}
