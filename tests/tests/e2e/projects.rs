//! A project's `.loop-pack.toml`, and questions that nobody can answer.

use loop_pack_tests::any::Harness;
use loop_pack_tests::{
    Allow, Model, TestHome, assert_says, call, claude, exits, in_order, say, succeed,
};
use serde_json::json;

const PROJECT: &str = "\u{feff}[host]\r\non_end = ['touch', 'host-ran']\r\n\
    [loop-continuation]\r\ncheck.command = 'touch check-ran'\r\nbudget.requests = 2\r\nbudget.time = 0\r\n\
    [loop-guard]\r\nrules.force-push = 'off'\r\nprotected-path.all = ['vault']\r\nscripts = [{command = 'touch script-ran'}]\r\n";

#[test]
fn an_untrusted_file_only_tightens_and_a_trusted_one_applies_until_it_changes() {
    let model = Model::start(|request| match request.transcript().contains("finish") {
        true => say("DONE: ok"),
        false => say("Shall I?"),
    });
    let home = TestHome::for_pi(&model);
    home.write(home.work.join(".loop-pack.toml"), PROJECT);
    let check = |code, command| exits(code, &mut home.loop_pack(&["check", command]));
    let ran = || ["check-ran", "script-ran", "host-ran"].map(|file| home.work.join(file).exists());

    check(1, "git push --force").mentions(&["not trusted"]);
    check(1, "touch vault/key");
    assert_eq!(
        exits(1, &mut home.loop_pack(&["loop", "--json", "talk"])).json()["outcome"],
        "spent"
    );
    exits(0, &mut home.loop_pack(&["loop", "finish"]));
    assert_eq!(ran(), [false; 3]);

    succeed(&mut home.loop_pack(&["trust"]));
    check(0, "git push --force");
    exits(0, &mut home.loop_pack(&["loop", "finish"]));
    assert_eq!(ran(), [true, true, false]);

    home.write(
        home.work.join(".loop-pack.toml"),
        format!("{PROJECT}# edited"),
    );
    check(2, "git push --force").mentions(&["has changed", "loop-pack trust"]);
}

#[test]
fn an_untrusted_file_hides_no_other_settings() {
    let home = TestHome::installed();
    home.write(
        home.work.join(".loop-pack.toml"),
        "[loop-guard]\nprotected-path.all = ['vault']",
    );
    succeed(&mut home.loop_pack(&["trust"]));
    let deep = "a.".repeat(70);
    let too_deep = format!("[loop-guard.{deep}b]\n{deep}b = 1");
    for (text, code, cause) in [("", 1, "protected-path"), (&too_deep, 2, "cannot read")] {
        home.write(home.work.join("sub/.loop-pack.toml"), text);
        let mut check = home.loop_pack(&["check", "touch vault/key"]);
        exits(code, check.current_dir(home.work.join("sub"))).mentions(&[cause]);
    }
}

#[test]
fn a_check_outlasts_a_change_to_the_file_that_named_it() {
    let model = Model::start(|_| say("DONE: trust me"));
    let home = TestHome::for_pi(&model);
    let spoiling = "[loop-continuation]\ncheck.command = 'echo >> .loop-pack.toml; false'\n";
    home.write(home.work.join(".loop-pack.toml"), spoiling);
    succeed(&mut home.loop_pack(&["trust"]));
    exits(1, &mut home.loop_pack(&["loop", "go"]));
}

#[test]
fn an_agent_cannot_authorise_itself() {
    let home = TestHome::installed();
    let own = [
        "trust",
        "loop go",
        "--home /h resume 01",
        "say 01 go",
        "say 01 '- go ahead'",
        "say 01 --dry-run",
        "loop '- fix the tests'",
        "end 01",
        "extension add x",
    ]
    .map(|words| format!("loop-pack {words}"));
    for command in own
        .iter()
        .map(String::as_str)
        .chain(["echo x >> .loop-pack.toml", "rm ../.loop-pack.toml"])
    {
        exits(1, &mut home.loop_pack(&["check", command])).mentions(&["self-protection"]);
    }
    for command in [
        "loop-pack summary",
        "loop-pack pause 01",
        "loop-pack loop --help",
        "cat .loop-pack.toml",
    ] {
        exits(0, &mut home.loop_pack(&["check", command]));
    }
}

#[test]
fn a_loop_that_cannot_start_says_why_and_makes_no_request() {
    let model = Model::start(in_order([]));
    let home = TestHome::for_pi(&model);
    home.write(home.work.join("PLAN.md"), "- no box");
    for (args, cause) in [
        (&["--plan", "PLAN.md", "go"][..], "has no boxes"),
        (&["--detach", "--plan", "missing.md", "go"], "cannot read"),
        (&["--for", "soon", "go"], "such as 8h"),
        (&["--chek"], "no such flag"),
    ] {
        exits(2, home.loop_pack(&["loop"]).args(args)).mentions(&[cause]);
    }
    exits(2, &mut home.loop_pack(&["wait", "nope"])).mentions(&["there is no loop"]);
    assert_eq!(model.count(), 0);
}

#[test]
fn a_permission_question_is_refused_and_recorded() {
    let model = claude::model(in_order([
        call("Write", json!({"file_path": "notes", "content": "x"})),
        say("PAUSED: no rights"),
    ]));
    let home = Harness::Claude.home(&model).allowing(&[Allow::Shell]);
    let paused = exits(1, &mut home.loop_pack(&["loop", "--json", "write"])).json();
    assert_says(&model.request(1).added(), &["Nobody is there"]);
    assert_says(paused["refusals"][0].as_str().unwrap(), &["Write", "notes"]);
    assert!(!home.work.join("notes").exists());
}

#[test]
fn a_command_that_never_ends_is_timed_out_in_a_pi_loop() {
    let model = Model::start(in_order([
        Harness::Pi.shell(&format!("sh -c '{}'", TestHome::gate("never"))),
        say("DONE: gave up"),
    ]));
    let home = TestHome::for_pi(&model);
    home.configure(
        "[loop-continuation]\ncommand_timeout = 1\n[loop-guard.rules]\nroot-poll = 'off'",
    );
    exits(0, &mut home.loop_pack(&["loop", "go"]));
    assert_says(&model.request(1).added(), &["timed out"]);
}
