//! `doctor` names each fault and its remedy.

use std::os::unix::fs::symlink;

use super::*;

/// The details and remedies of what `doctor` finds at this level.
fn findings(home: &TestHome, exit_code: i32, level: &str) -> String {
    let output = stable(home, &["doctor", "--json"]).output().unwrap();
    assert_eq!(output.status.code(), Some(exit_code), "{output:?}");
    let findings: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        findings
            .iter()
            .all(|finding| finding["level"] == "ok" || finding["remedy"].is_string())
    );
    let chosen = findings.iter().filter(|finding| finding["level"] == level);
    chosen
        .map(|finding| format!("{} {}\n", finding["detail"], finding["remedy"]))
        .collect()
}

#[test]
fn a_healthy_home_is_shown_working_and_left_alone() {
    let home = TestHome::installed();
    home.configure(
        r#"request-ceiling.from_the_future = 1
        audit.grant = []
        loop-guard.scripts = [{command = "./only-in-a-project", required = true}]"#,
    );
    let before = tree(&home.dir);
    let report = exits(0, &mut stable(&home, &["doctor"]));
    assert_says(
        &report,
        &[
            "is allowed",
            "is denied",
            "a timer fires",
            "1.10.0",
            "from_the_future",
            "unknown key `grant`",
            "Cut off a stalled request      yes",
        ],
    );
    assert_says(&report, &[pack(&home, "config.toml").to_str().unwrap()]);
    assert_eq!(tree(&home.dir), before);
}

#[test]
fn broken_wiring_config_store_and_files_are_each_found() {
    let home = TestHome::installed();
    let loader = home.dir.join("extensions/loop-pack.ts");
    fs::remove_file(&loader).unwrap();
    symlink("nowhere", &loader).unwrap();
    symlink("gone", home.dir.join("extensions/mine.ts")).unwrap();
    home.configure("[request-ceiling]\ntotal = \"soon\"\n");
    home.write(
        pack(&home, "state.db"),
        "not a database, and long enough to be read as one",
    );
    let expected = [
        "loop-pack.ts is missing",
        "loop-pack install",
        "mine.ts is a dangling link",
        "soon",
        "state.db",
    ];
    assert_says(&findings(&home, 1, "problem"), &expected);

    home.write(pack(&home, "current/loop-wait.wasm"), "");
    assert_says(
        &findings(&home, 1, "problem"),
        &["loop-wait.wasm", "loop-pack rollback"],
    );
}

#[test]
fn settings_that_leave_the_pack_out_are_found() {
    let home = TestHome::installed();
    home.merge_json(
        "settings.json",
        json!({"extensions": ["-extensions/loop-pack.ts"]}),
    );
    assert_says(
        &findings(&home, 1, "problem"),
        &["started without", "settings.json"],
    );
}
