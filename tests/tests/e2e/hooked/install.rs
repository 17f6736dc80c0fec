//! The pack shares its wiring files with the user.

use std::os::unix::fs::symlink;
use std::{fs, slice};

use loop_pack_tests::codex::{self, DIRECT_MODEL, bare_home};
use loop_pack_tests::{Allow, TestHome, say};
use serde_json::{Value, json};

use super::{Harness, at_turn, stdout_of};
use crate::install::release;

on_both!(an_empty_home_is_empty_again_after_uninstall);

const USERS_HOOK: &str = r#"{"hooks": [{"type": "command", "command": "echo mine"}]}"#;

fn read(home: &TestHome, file: &str) -> String {
    fs::read_to_string(home.dir.join(file)).expect(file)
}

fn json(home: &TestHome, file: &str) -> Value {
    serde_json::from_str(read(home, file).trim_start_matches('\u{feff}')).expect("JSON")
}

fn an_empty_home_is_empty_again_after_uninstall(harness: Harness) {
    let mut home = TestHome::empty();
    home.dir = home.user.join("Zoë's \"home\" $x");
    // Without Codex on PATH, which would fill the home with files of its own.
    home.env.insert("PATH".into(), "/usr/bin:/bin".into());
    home.install_ending_in(
        matches!(harness, Harness::Codex).into(),
        &[harness.name(), "--unconfined-watchers"],
    );
    stdout_of(&home, &["uninstall", "--purge"]);
    assert_eq!(fs::read_dir(&home.dir).unwrap().count(), 0);
}

#[test]
fn claude_codes_files_keep_the_users_content_layout_and_link() {
    let home = TestHome::empty();
    let settings = format!(
        "\u{feff}{{\r\n\t\"model\": \"opus\",\r\n\t\"hooks\": {{\"Stop\": [{USERS_HOOK}]}},\r\n\t\"env\": {{}}\r\n}}"
    );
    let dotfile = home.user.join("dotfiles/settings.json");
    home.write(&dotfile, &settings);
    symlink(&dotfile, home.dir.join("settings.json")).unwrap();
    home.write(
        ".claude.json",
        r#"{"mcpServers": {"mine": {"command": "x"}}}"#,
    );

    home.install_for(&["claude", "--unconfined-watchers"]);
    let wired = read(&home, "settings.json");
    assert!(wired.starts_with("\u{feff}{\r\n\t\"model\": \"opus\",\r\n"));
    assert!(wired.contains("mcp__loop_pack") && home.dir.join("settings.json").is_symlink());
    home.install_for(&["claude", "--confined-watchers"]);
    let merged = json(&home, "settings.json");
    assert_eq!(
        merged["hooks"]["Stop"][0]["hooks"][0]["command"],
        "echo mine"
    );
    assert_eq!(merged["hooks"]["Stop"].as_array().unwrap().len(), 3);
    assert!(merged["permissions"].is_null());
    assert!(stdout_of(&home, &["doctor"]).contains("Cut off a stalled request      no"));

    home.merge_json(".claude.json", json!({"later": true}));
    stdout_of(&home, &["uninstall"]);
    assert_eq!(read(&home, "settings.json"), settings);
    let state = json!({"mcpServers": {"mine": {"command": "x"}}, "later": true});
    assert_eq!(json(&home, ".claude.json"), state);
}

#[test]
fn half_a_surrogate_pair_in_claude_codes_state_is_kept() {
    let home = TestHome::empty();
    let cut = r#""cut \ud83d, a path C:\\ud800""#;
    home.write(".claude.json", format!("{{\"history\": {cut}}}"));
    home.install_for(&["claude"]);
    let wired = read(&home, ".claude.json");
    assert!(
        wired.contains(cut) && wired.contains("loop_pack"),
        "{wired}"
    );
}

#[test]
fn hooks_leave_a_file_that_was_linked_later_even_with_the_builds_gone() {
    let home = TestHome::empty();
    home.install_for(&["claude"]);
    let settings = home.dir.join("settings.json");
    let dotfile = home.user.join("dotfile");
    fs::rename(&settings, &dotfile).unwrap();
    symlink(&dotfile, &settings).unwrap();
    fs::remove_dir_all(home.dir.join("loop-pack/builds")).unwrap();
    stdout_of(&home, &["uninstall"]);
    assert_eq!(json(&home, "settings.json"), json!({}));
}

#[test]
fn claude_codes_usual_home_has_its_server_beside_it() {
    let mut home = TestHome::empty();
    home.dir = home.user.join(".claude");
    home.install_for(&["claude"]);
    assert!(json(&home, "../.claude.json")["mcpServers"]["loop_pack"].is_object());
}

#[test]
fn a_malformed_file_stops_the_install_and_is_left_alone() {
    for (harness, file, content) in [
        ("claude", "settings.json", "{\"hooks\": "),
        ("claude", "settings.json", "{\"hooks\": {\"Stop\": 1}}"),
        ("codex", "hooks.json", "[]"),
        ("codex", "config.toml", "mcp_servers = 3"),
    ] {
        let home = TestHome::empty();
        home.write(file, content);
        let mut install = home.loop_pack(&["install", "--harness", harness]);
        let output = install.output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(file),
            "{output:?}"
        );
        assert_eq!(read(&home, file), content);
        assert!(!home.dir.join("loop-pack/current").exists());
    }
}

#[test]
fn codexs_files_are_as_they_were_after_uninstall() {
    let model = Harness::Codex.model(|_| say("ok"));
    let home = bare_home(&model, DIRECT_MODEL);
    let config = format!("# Mine.\n{}# Last.\n", read(&home, "config.toml")).replace('\n', "\r\n");
    let hooks = format!(r#"{{"hooks": {{"Stop": [{USERS_HOOK}]}}}}"#);
    home.write("config.toml", &config);
    home.write("hooks.json", &hooks);

    home.install_for(&["codex", "--trust-hooks"]);
    let wired = [read(&home, "config.toml"), read(&home, "hooks.json")];
    assert!(wired[0].starts_with("# Mine.\r\n") && wired[0].contains("# Last.\r\n"));
    assert!(
        !wired[0].contains(":stop:0:0"),
        "the user's hook was approved too"
    );
    home.install_for(&["codex", "--trust-hooks"]);
    assert_eq!(
        [read(&home, "config.toml"), read(&home, "hooks.json")],
        wired
    );

    stdout_of(&home, &["uninstall"]);
    assert_eq!(
        [read(&home, "config.toml"), read(&home, "hooks.json")],
        [config, hooks]
    );
}

#[test]
fn an_approval_survives_an_upgrade_and_a_rollback() {
    let push = Harness::Codex.shell("git push --force");
    let model = Harness::Codex.model(move |request| at_turn(request, slice::from_ref(&push)));
    let home = Harness::Codex.home(&model).allowing(&[Allow::Shell]);
    let wiring = || [read(&home, "config.toml"), read(&home, "hooks.json")];
    let build = || fs::read_link(home.dir.join("loop-pack/current")).unwrap();
    let approved = wiring();
    let first = build();

    let next = release(&home, "9.0.0");
    home.install_for(&["codex", "--from", next.to_str().unwrap()]);
    assert!(wiring() == approved && build() != first);
    Harness::Codex.run_once(&home, "push");
    assert!(model.request(1).added().contains("force-push"));

    stdout_of(&home, &["rollback"]);
    assert!(wiring() == approved && build() == first);
    assert!(stdout_of(&home, &["doctor"]).contains("Codex runs all"));
}

#[test]
fn a_hook_that_the_user_added_later_stays_approved_after_uninstall() {
    let model = Harness::Codex.model(|_| say("ok"));
    let home = Harness::Codex.home(&model);
    codex::add_hook(&home, "PreToolUse", "echo mine");
    let users_hook = || codex::listed_hook(&home, "echo mine");

    home.install_for(&["codex"]);
    assert_eq!(users_hook()["trustStatus"], "trusted");
    stdout_of(&home, &["uninstall"]);
    assert_eq!(users_hook()["trustStatus"], "trusted");
    assert_eq!(
        read(&home, "config.toml").matches("trusted_hash").count(),
        1
    );
}
