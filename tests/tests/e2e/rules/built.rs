//! Rules that come as a .wasm file, shown with the frozen one.

use std::fs;

use loop_pack_tests::rules::fixture;
use loop_pack_tests::{Model, Pi, TestHome, in_order, project_path, say};
use serde_json::{Value, json};

use super::{Said, exits, listed, verdict};
use crate::pi::bash;

/// Runs `rule test` or `rule add` on the fixture, with these cases.
#[track_caller]
fn with_cases(code: i32, home: &TestHome, args: &[&str], cases: &[Value]) -> Said {
    let lines: String = cases.iter().map(|case| format!("{case}\n")).collect();
    home.write(home.work.join("cases.jsonl"), lines);
    let mut command = home.rule(args);
    exits(
        code,
        command.arg(fixture()).args(["--cases", "cases.jsonl"]),
    )
}

fn case(command: &str, verdict: &str) -> Value {
    json!({"command": command, "verdict": verdict})
}

#[test]
fn a_rule_built_for_1_0_0_blocks_by_its_own_settings_and_lifts_nothing() {
    let home = TestHome::installed();
    home.add_fixture_rule();
    assert_eq!(
        verdict(&home, "env sh -c 'touch forbidden'")["reason"],
        "loop-guard (fixture-rule): `forbidden` is off limits."
    );
    assert_eq!(verdict(&home, "git push -f")["rule"], "force-push");

    home.configure("[fixture-rule]\nword = \"other\"\ncolour = 1\n");
    assert_eq!(verdict(&home, "touch forbidden")["verdict"], "allow");
    exits(1, &mut home.loop_pack(&["check", "touch other"]))
        .mentions(&["deny fixture-rule", "[fixture-rule]: unknown key `colour`"]);
    home.configure("[fixture-rule]\nword = 1\n");
    exits(1, &mut home.loop_pack(&["check", "ls"])).mentions(&[
        "deny fixture-rule",
        "config.toml",
        "`word`",
    ]);
}

#[test]
fn a_rule_that_traps_or_passes_a_limit_blocks_that_call_and_is_named() {
    let faults = [
        ("please-trap", "panicked"),
        ("please-spin", "CPU limit"),
        ("please-hoard", "memory"),
    ];
    let calls = faults.map(|(word, _)| bash(&format!("touch {word}")));
    let model = Model::start(in_order(
        [&calls[..], &[bash("touch fine"), say("done")]].concat(),
    ));
    let home = TestHome::for_pi(&model);
    home.add_fixture_rule();
    Pi::start(&home).turn("go");

    for (index, (word, cause)) in faults.into_iter().enumerate() {
        let told = model.request(index + 1).added();
        assert!(told.starts_with("loop-guard (fixture-rule)"), "{told}");
        assert!(told.contains(cause), "{told}");
        assert!(!home.work.join(word).exists());
    }
    assert!(home.work.join("fine").exists());
}

#[test]
fn mode_log_records_what_a_rule_would_block_and_lets_it_run() {
    let model = Model::start(in_order([bash("touch forbidden"), say("done")]));
    let home = TestHome::for_pi(&model);
    home.configure("[loop-guard.rules]\nfixture-rule = \"log\"\n");
    // Cases show what the rule does, whatever its mode in this home.
    with_cases(0, &home, &["add"], &[case("touch forbidden", "deny")]).mentions(&["in mode log"]);
    assert_eq!(
        exits(0, &mut home.rule(&["list", "--json"])).json()[0]["mode"],
        "log"
    );

    Pi::start(&home).turn("go");
    assert!(home.work.join("forbidden").exists());
    exits(0, &mut home.loop_pack(&["log", "--kind", "would-block"]))
        .mentions(&["fixture-rule: touch forbidden"]);
}

#[test]
fn a_rule_carries_over_to_later_installs_until_it_is_removed() {
    let home = TestHome::installed();
    home.add_fixture_rule();
    exits(0, home.rule(&["add"]).arg(fixture())).mentions(&["already has"]);
    home.install();
    assert_eq!(verdict(&home, "touch forbidden")["rule"], "fixture-rule");

    exits(2, &mut home.rule(&["remove", "force-push"])).mentions(&["yours are: fixture-rule"]);
    exits(0, &mut home.rule(&["remove", "fixture-rule"]));
    assert_eq!(listed(&home), [""; 0]);
    assert_eq!(verdict(&home, "touch forbidden")["verdict"], "allow");
    exits(0, &mut home.loop_pack(&["rollback"]));
    assert_eq!(listed(&home), ["fixture-rule"]);
}

#[test]
fn a_rule_that_fails_its_cases_is_refused_with_each_failure() {
    let home = TestHome::installed();
    let cases = [
        case("touch forbidden", "deny"),
        json!({"command": "touch x", "verdict": "deny", "settings": {"word": "x"}}),
        case("touch x", "deny"),
        case("touch forbidden", "allow"),
        json!({"command": "git push", "role": "lane", "verdict": "allow"}),
        case("touch please-trap", "deny"),
        json!({"command": "ls", "verdict": "allow", "settings": {"wrod": "x"}}),
        case("git push -f", "deny"),
    ];
    with_cases(1, &home, &["add"], &cases).mentions(&[
        "cases.jsonl:3: (root) touch x\n  expected deny, but it is allowed",
        "cases.jsonl:4: (root) touch forbidden\n  expected allow, but it is denied",
        "cases.jsonl:5: `lane-push` denies this command, with or without the rule",
        "cases.jsonl:6: (root) touch please-trap\n  the rule trapped",
        "cases.jsonl:7: (root) ls\n  [fixture-rule]: unknown key `wrod`",
        "cases.jsonl:8: `force-push` denies this command, with or without the rule",
        "fixture-rule: 4 passed, 4 failed",
    ]);
    assert_eq!(listed(&home), [""; 0]);

    let report = with_cases(1, &home, &["test", "--json"], &cases[2..3]).json();
    let outcome = json!({
        "line": 1, "command": "touch x", "role": "root", "expected": "deny",
        "verdict": "allow", "rule": null, "reason": null, "parsed": true,
        "failure": "expected deny, but it is allowed",
    });
    assert_eq!(
        report,
        json!({"name": "fixture-rule", "passed": 0, "failed": 1, "cases": [outcome]})
    );
}

#[test]
fn cases_that_cannot_be_read_are_an_error() {
    let home = TestHome::installed();
    with_cases(2, &home, &["add"], &[]).mentions(&["has no cases"]);
    with_cases(
        2,
        &home,
        &["add"],
        &[case("ls", "allow"), case("ls", "block")],
    )
    .mentions(&["cases.jsonl, line 2", "`allow` or `deny`"]);
    assert_eq!(listed(&home), [""; 0]);
}

#[test]
fn what_is_not_a_rule_is_refused() {
    let home = TestHome::installed();
    let wasm = fs::read(fixture()).unwrap();
    home.write(home.work.join("text.wasm"), "(component)");
    home.write(home.work.join("cut.wasm"), &wasm[..wasm.len() / 2]);
    home.write(home.work.join("bare.wasm"), &wasm[..8]);
    let huge = fs::File::create(home.work.join("huge.wasm")).unwrap();
    huge.set_len(65 << 20).unwrap();
    let extension = project_path("tests/fixtures/extension-1.0.0.wasm");
    for (path, cause) in [
        (extension.to_str().unwrap(), "it imports `loop:pack/"),
        ("text.wasm", "not WebAssembly"),
        ("cut.wasm", "not a valid component"),
        ("bare.wasm", "the `rule` world"),
        ("huge.wasm", "larger than 64 MiB"),
        ("missing.wasm", "No such file"),
        (".", "no Cargo.toml or app.py"),
    ] {
        exits(2, &mut home.rule(&["add", path])).mentions(&[path, cause]);
    }
    let builds = exits(0, &mut home.loop_pack(&["builds"])).json();
    assert_eq!(builds.as_array().unwrap().len(), 1);
}
