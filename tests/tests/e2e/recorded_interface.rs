//! The flags, settings and JSON of release ecc64ec, as `tests/fixtures/ecc64ec/record-interface` recorded them.

use std::fs::{self, File};

use loop_pack_tests::{TestHome, binary, exits, project_path, succeed};
use serde_json::Value;

fn recorded(home: &TestHome, file: &str) -> String {
    let text = fs::read_to_string(project_path("tests/fixtures/ecc64ec").join(file)).unwrap();
    text.replace("/tmp/recorded", home.user.to_str().unwrap())
}

fn claude_home() -> TestHome {
    let mut home = TestHome::empty();
    home.script_on_path("claude", "");
    home.install_for(&["claude", "--unconfined-watchers"]);
    home
}

#[test]
fn its_commands_and_flags_remain() {
    let home = TestHome::empty();
    let mut count = 0;
    for line in recorded(&home, "flags.txt").lines() {
        let (command, flags) = line.split_once(':').unwrap();
        let help = succeed(
            home.command(binary())
                .args(command.split_whitespace())
                .arg("--help"),
        );
        for flag in flags.split_whitespace() {
            assert!(help.contains(flag), "`{command}` has lost {flag}");
            count += 1;
        }
    }
    assert!(count > 120, "{count}");
}

#[test]
fn its_config_keys_remain() {
    let home = claude_home();
    let template = recorded(&home, "config.toml");
    let is_setting = |line: &&str| {
        let key = line.split_once(" = ").map(|(key, _)| key);
        line.starts_with('[') || key.is_some_and(|key| !key.contains(' '))
    };
    let lines = template.lines().map(|line| line.trim_start_matches("# "));
    let settings: Vec<&str> = lines.filter(is_setting).collect();
    assert!(settings.len() > 25, "{settings:?}");
    home.configure(&settings.join("\n"));
    let said = exits(0, &mut home.loop_pack(&["install"]));
    assert!(!said.contains("warning"), "{}", &*said);
}

/// Whatever `then` has, `now` has too, of the same type.
#[track_caller]
fn assert_covers(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => then.iter().for_each(|(key, value)| {
            let place = format!("{place}.{key}");
            assert_covers(
                now.get(key).unwrap_or_else(|| panic!("{place} is gone")),
                value,
                &place,
            );
        }),
        (Value::Array(now), Value::Array(then)) => {
            assert!(now.len() >= then.len(), "{place} is shorter");
            now.iter()
                .zip(then)
                .for_each(|(now, then)| assert_covers(now, then, place));
        }
        _ => assert_eq!(
            std::mem::discriminant(now),
            std::mem::discriminant(then),
            "{place}"
        ),
    }
}

fn values(text: &str) -> Vec<Value> {
    let stream = serde_json::Deserializer::from_str(text).into_iter();
    stream.map(Result::unwrap).collect()
}

#[test]
fn its_serve_messages_and_json_keep_their_keys_and_meanings() {
    let home = claude_home();
    home.add_fixture_rule();
    let requests = home.user.join("requests.jsonl");
    home.write(&requests, recorded(&home, "requests.jsonl"));
    let then = |name: &str| values(&recorded(&home, &format!("printed/{name}.json")));

    let served = succeed(
        home.loop_pack(&["serve"])
            .stdin(File::open(requests).unwrap()),
    );
    let [now_served, then_served] = [values(&served), then("serve")].map(|mut lines| {
        lines.retain(|line| line["notice"].is_null());
        Value::from(lines)
    });
    assert_covers(&now_served, &then_served, "serve");

    let meanings: [(&str, &[&str]); 8] = [
        ("status", &["/0/0/id", "/0/0/role"]),
        ("log", &["/0/kind", "/0/summary"]),
        ("builds", &["/0/0/current", "/0/0/pinned"]),
        ("doctor", &["/0/0/check", "/0/0/level"]),
        ("report", &["/0/version"]),
        (
            "summary",
            &[
                "/0/outcome",
                "/0/why",
                "/0/goal",
                "/0/folder",
                "/0/requests",
                "/0/tokens",
            ],
        ),
        ("rule list", &["/0"]),
        ("check ls", &["/0"]),
    ];
    for (command, places) in meanings {
        let words: Vec<&str> = command.split(' ').collect();
        let output = home.loop_pack(&words).arg("--json").output().unwrap();
        let now = Value::from(values(&String::from_utf8(output.stdout).unwrap()));
        let then = Value::from(then(words[0]));
        assert_covers(&now, &then, command);
        for place in places {
            let expected = then
                .pointer(place)
                .unwrap_or_else(|| panic!("{command} had no {place}"));
            assert_eq!(now.pointer(place), Some(expected), "{command} {place}");
        }
    }
}
