use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use loop_pack_tests::{Repo, TestHome, project_path};
use serde_json::{Value, json};

use super::{Said, exits, verdict};

#[track_caller]
fn check_file(code: i32, home: &TestHome, content: impl AsRef<[u8]>) -> Said {
    home.write(home.work.join("in.jsonl"), content);
    exits(code, &mut home.loop_pack(&["check", "--jsonl", "in.jsonl"]))
}

fn rules(said: &Said) -> Value {
    let verdicts = said.json_lines().into_iter();
    verdicts.map(|given| given["rule"].clone()).collect()
}

#[test]
fn the_verdict_is_the_unattended_one_for_the_role_and_nothing_runs() {
    let home = TestHome::installed();
    let repo = Repo::with_remote(&home);
    let before = repo.remote_head();
    repo.commit("second", "");
    let check = |code, args: &[&str]| exits(code, home.loop_pack(&["check"]).args(args));

    assert_eq!(
        check(0, &["touch ran; git push origin HEAD:topic"]).stdout,
        "allow\n"
    );
    let denied = check(1, &["--role", "lane", "git push"]).stdout;
    assert!(denied.starts_with("deny lane-push\nloop-guard (lane-push): "));
    // A person in a chat would be asked about this one.
    home.write(home.work.join("notes"), "not the agent's");
    let asked = check(1, &["--json", "git add -A"]).json();
    assert_eq!(asked["verdict"], "deny");
    assert_eq!(asked["rule"], "bulk-stage");
    let unparsed = json!({"verdict": "allow", "rule": null, "reason": null, "parsed": false});
    assert_eq!(verdict(&home, "echo 'open"), unparsed);

    assert!(!home.work.join("ran").exists());
    assert_eq!(repo.remote_head(), before);
    assert_eq!(exits(0, &mut home.loop_pack(&["log"])).stdout, "");
}

#[test]
fn the_homes_config_applies_and_its_mistakes_are_named() {
    let home = TestHome::installed();
    let check = |code| exits(code, &mut home.loop_pack(&["check", "git add -A"]));
    home.configure("[loop-guard.rules]\nbulk-stage = \"log\"\n");
    assert_eq!(check(0).stderr, "");
    home.configure("[loop-guard.rules]\nbulk_stage = \"log\"\n");
    check(1).mentions(&["warning", "`bulk_stage` is ignored"]);
    home.configure("[loop-guard.rules]\nbulk-stage = \"never\"\n");
    check(2).mentions(&["deny unavailable", "config.toml", "never"]);
    assert_eq!(
        rules(&check_file(2, &home, r#"{"command": "ls"}"#)),
        json!(["unavailable"])
    );
}

#[test]
fn with_nothing_installed_the_programs_own_guard_answers_and_the_home_stays_empty() {
    let home = TestHome::empty();
    let command = format!("rm -r {}/loop-pack", home.dir.display());
    exits(1, &mut home.loop_pack(&["check", &command])).mentions(&["not installed", "deny"]);
    assert_eq!(fs::read_dir(&home.dir).unwrap().count(), 0);
}

#[test]
fn every_labelled_case_is_right_through_the_components() {
    let cases = fs::read_to_string(project_path("tests/fixtures/guard/cases.jsonl")).unwrap();
    let verdicts = check_file(0, &TestHome::installed(), &cases).json_lines();
    assert_eq!(verdicts.len(), cases.lines().count());
    for (case, given) in cases.lines().zip(verdicts) {
        let case: Value = serde_json::from_str(case).unwrap();
        assert_eq!(given["verdict"], case["expect"], "{case}\n{given}");
    }
}

#[test]
fn lines_read_the_same_however_the_file_was_saved() {
    let home = TestHome::installed();
    let lines = [
        r#"{"command": "git push", "role": "lane", "note": [1]}"#,
        r#"{"command": "git push"}"#,
        r#"{"role": null, "command": "git push -f"}"#,
    ];
    let windows = format!("\u{feff}{}\r\n", lines.join("\r\n \r\n"));
    for content in [lines.join("\n"), windows] {
        let said = check_file(0, &home, content);
        assert_eq!(rules(&said), json!(["lane-push", null, "force-push"]));
        assert_eq!(said.stderr, "");
    }
    let as_lane = ["check", "--role", "lane", "--jsonl", "in.jsonl"];
    assert_eq!(
        rules(&exits(0, &mut home.loop_pack(&as_lane)))[1],
        "lane-push"
    );
}

#[test]
fn a_bad_line_is_denied_in_its_place_and_the_rest_are_judged() {
    let huge = json!({"command": "x".repeat(17 << 20)}).to_string();
    let bad: [(&[u8], &str); 7] = [
        (b"git status", "not a JSON object"),
        (br#"["ls", "root"]"#, "not a JSON object"),
        (br#"{"command": "ls""#, "EOF"),
        (br#"{"cmd": "ls"}"#, "missing field `command`"),
        (br#"{"command": "ls", "role": "boss"}"#, "`root` or `lane`"),
        (b"{\"command\": \"caf\xe9\"}", "not UTF-8"),
        (huge.as_bytes(), "longer than 16 MiB"),
    ];
    let lines = bad.map(|(line, _)| [line, b"\n{\"command\": \"ls\"}\n"].concat());
    let said = check_file(2, &TestHome::installed(), lines.concat());

    let verdicts = said.json_lines();
    assert_eq!(verdicts.len(), 2 * bad.len());
    for (index, (pair, (_, cause))) in verdicts.chunks(2).zip(bad).enumerate() {
        let reason = pair[0]["reason"].as_str().unwrap();
        let place = format!("in.jsonl, line {}: ", 2 * index + 1);
        assert!(
            reason.starts_with(&place) && reason.contains(cause),
            "{reason}"
        );
        assert!(said.stderr.contains(reason));
        assert_eq!(pair[0]["verdict"], "deny");
        assert_eq!(pair[0]["rule"], "bad-input");
        assert_eq!(pair[1]["verdict"], "allow");
    }
}

#[test]
fn each_line_of_stdin_is_answered_before_the_next_is_sent() {
    let home = TestHome::installed();
    let mut check = home.loop_pack(&["check", "--jsonl", "-"]);
    check.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = check.spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for (command, expected) in [("ls", "allow"), ("git push -f", "deny")] {
        let line = json!({"command": command});
        writeln!(child.stdin.as_mut().unwrap(), "{line}").unwrap();
        let given: Value = serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
        assert_eq!(given["verdict"], expected);
    }
    assert!(child.wait().unwrap().success());
}
