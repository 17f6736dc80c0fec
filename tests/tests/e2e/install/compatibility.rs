//! Beside the real binary of release 68d134e, which `./x test` builds.

use std::sync::LazyLock;

use loop_pack_tests::any::Harness;
use loop_pack_tests::serve::opening;
use loop_pack_tests::{Allow, prepared};

use super::added::names;
use super::*;

/// What that release compiles, so that it does so once.
static RELEASED_CACHE: LazyLock<PathBuf> = LazyLock::new(|| {
    let home = TestHome::empty();
    succeed(&mut released(&home, &["install", "--harness", "claude"]));
    let cache = prepared("target/released").join("cache");
    copy_folder(&pack(&home, "cache"), &cache);
    cache
});

fn released(home: &TestHome, args: &[&str]) -> Command {
    let mut command = home.command(prepared("target/released/68d134e"));
    command.args(args).arg("--home").arg(&home.dir);
    command
}

fn with_flags(mut install: Command, harness: Harness) -> Command {
    install.args(["--harness", harness.name()]);
    match harness {
        Harness::Pi => install.arg("--pi").arg(pi::executable()),
        Harness::Codex => install.arg("--trust-hooks"),
        Harness::Claude => install.arg("--unconfined-watchers"),
        Harness::Opencode => unreachable!("that release does not know it"),
    };
    install
}

fn install_released(home: &TestHome, harness: Harness) -> String {
    copy_folder(&RELEASED_CACHE, &pack(home, "cache"));
    warm_cache(home);
    succeed(&mut with_flags(released(home, &["install"]), harness));
    current(home)
}

fn upgrade_by_its_command(home: &TestHome, harness: Harness) {
    let this = TestHome::installed();
    succeed(
        with_flags(stable(home, &["install"]), harness)
            .arg("--home")
            .arg(&home.dir)
            .arg("--from")
            .arg(pack(&this, "current")),
    );
}

fn a_watcher_comes_through_an_upgrade_and_a_rollback(harness: Harness) {
    let model = harness.model(move |request| {
        let news = request.news();
        match ["one", "two"]
            .into_iter()
            .find(|name| news.contains(&format!("watch {name}!")))
        {
            Some(name) => harness.watch(&crate::conformance::gated(name)),
            None if news.contains("push!") => harness.shell("git push --force"),
            None => say("waiting"),
        }
    });
    let home = harness.bare_home(&model).allowing(&[Allow::Shell]);
    let old = install_released(&home, harness);
    let wakes = |text| {
        model
            .requests()
            .iter()
            .filter(|request| request.news().contains(text))
            .count()
    };

    let mut agent = harness.start(&home);
    agent.turn("watch one!");
    upgrade_by_its_command(&home, harness);
    assert_ne!(current(&home), old);
    home.open_gate("one");
    model.told("one-42");
    agent.settled();
    drop(agent);

    // Only this build's own command knows all of its wiring.
    succeed(&mut with_flags(stable(&home, &["install"]), harness));
    succeed(&mut stable(&home, &["doctor"]));
    let mut agent = harness.start(&home);
    agent.turn("watch two!");
    succeed(&mut stable(&home, &["rollback", &old]));
    assert_eq!(current(&home), old);
    home.open_gate("two");
    model.told("two-42");
    agent.settled();
    drop(agent);

    harness.start(&home).turn("push!");
    assert_eq!(["one-42", "two-42", "force-push"].map(wakes), [1, 1, 1]);
    assert_says(&succeed(&mut stable(&home, &["log"])), &["wake", "block"]);
}

#[test]
fn a_watcher_in_pi_comes_through_an_upgrade_and_a_rollback() {
    a_watcher_comes_through_an_upgrade_and_a_rollback(Harness::Pi);
}

#[test]
fn a_watcher_in_codex_comes_through_an_upgrade_and_a_rollback() {
    a_watcher_comes_through_an_upgrade_and_a_rollback(Harness::Codex);
}

#[test]
fn a_watcher_in_claude_code_comes_through_an_upgrade_and_a_rollback() {
    a_watcher_comes_through_an_upgrade_and_a_rollback(Harness::Claude);
}

fn with_input(command: Command, home: &TestHome, lines: &[Value]) -> String {
    let input = home.user.join("input.jsonl");
    home.write(
        &input,
        lines
            .iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    );
    succeed({ command }.stdin(fs::File::open(input).unwrap()))
}

#[test]
fn wiring_that_it_left_is_said_to_be_outdated() {
    let home = TestHome::empty();
    install_released(&home, Harness::Claude);
    upgrade_by_its_command(&home, Harness::Claude);
    let start = [json!({"hook_event_name": "SessionStart", "session_id": "s", "cwd": home.work})];
    let notice = || {
        with_input(
            stable(
                &home,
                &["hook", "claude", "--home", home.dir.to_str().unwrap()],
            ),
            &home,
            &start,
        )
    };
    assert_says(&notice(), &["older version", "loop-pack install"]);
    exits(1, &mut stable(&home, &["doctor"])).mentions(&["missing or changed"]);
    succeed(&mut stable(&home, &["install"]));
    assert_eq!(notice(), "");
}

#[test]
fn a_rollback_to_it_carries_what_it_can_run_and_names_the_rest() {
    let home = TestHome::empty();
    let old = install_released(&home, Harness::Claude);
    let upgrade = exits(0, &mut home.loop_pack(&["install"]));
    upgrade.mentions(&[
        "database-wipe",
        "To turn a rule off",
        "in every conversation",
    ]);
    home.add_fixture_rule();
    exits(0, &mut home.extension(&["new", "alarm"]));
    exits(
        0,
        &mut home.extension(&["add", "alarm", "--grant", "outbox,state,timers"]),
    );
    // It uses the newer WIT.
    let mut add = home.extension(&[
        "add",
        "--name",
        "newer",
        "--grant",
        "agent,journal,outbox,pending,state,timers",
    ]);
    exits(0, add.arg(pack(&home, "current/request-ceiling.wasm")));

    exits(2, &mut stable(&home, &["rollback", &old])).mentions(&["extension newer would not run"]);
    let said = exits(0, &mut stable(&home, &["rollback", &old, "--force"]));
    said.mentions(&[
        "with your extension alarm, rule fixture-rule",
        "cannot run your extension newer",
        "loop:pack@1.1.0",
    ]);
    assert_eq!(
        succeed(&mut stable(&home, &["--version"])),
        "loop-pack 0.1.0\n"
    );
    assert_eq!(names(&home, "rule"), ["fixture-rule"]);
    assert_says(
        &with_input(stable(&home, &["serve"]), &home, &[opening(&home, 1)]),
        &["remind"],
    );

    home.install_for(&["claude"]);
    assert_eq!(names(&home, "extension"), ["alarm"]);
}

#[test]
fn a_rollback_is_refused_while_it_would_drop_a_rule_a_project_or_a_loop() {
    let home = TestHome::empty();
    install_released(&home, Harness::Claude);
    exits(0, &mut home.loop_pack(&["install"]));
    let new = current(&home);
    home.configure("[[loop-guard.block]]\ncommand = 'make deploy'");
    home.write(home.work.join(".loop-pack.toml"), "");
    let start = json!({"id": 2, "type": "run_command", "name": "loop", "arguments": "go"});
    with_input(
        stable(&home, &["serve"]),
        &home,
        &[opening(&home, 1), start],
    );
    let losses = ["`block`", ".loop-pack.toml", "has not ended"];

    exits(2, &mut stable(&home, &["rollback"])).mentions(&losses);
    assert_eq!(current(&home), new);
    exits(0, &mut stable(&home, &["rollback", "--force"])).mentions(&losses);
    assert_ne!(current(&home), new);
}

#[test]
fn its_commands_flags_and_config_keys_remain() {
    let mut home = TestHome::empty();
    home.script_on_path("claude", "");
    let mut commands = vec![Vec::<String>::new()];
    let mut flags = 0;
    while let Some(command) = commands.pop() {
        let args = Vec::from_iter(command.iter().map(String::as_str).chain(["--help"]));
        let then = succeed(&mut released(&home, &args));
        let now = succeed(home.command(loop_pack_tests::binary()).args(&args));
        for flag in then
            .split([' ', ',', '\n'])
            .filter(|word| word.starts_with("--"))
        {
            assert!(
                now.contains(flag.trim_end_matches('.')),
                "{command:?} has lost {flag}"
            );
            flags += 1;
        }
        let listed = then.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed
            .map_while(|line| line.split_whitespace().next())
            .filter(|name| *name != "help");
        commands.extend(names.map(|name| [&command[..], &[name.into()]].concat()));
    }
    assert!(flags > 80, "{flags}");

    install_released(&home, Harness::Claude);
    let template = fs::read_to_string(pack(&home, "config.toml")).unwrap();
    let is_setting = |line: &&str| {
        line.starts_with('[')
            || line
                .split_once(" = ")
                .is_some_and(|(key, _)| !key.contains(' '))
    };
    let settings = Vec::from_iter(
        template
            .lines()
            .map(|line| line.trim_start_matches("# "))
            .filter(is_setting),
    );
    assert!(settings.len() > 25, "{settings:?}");
    home.configure(&settings.join("\n"));
    let said = exits(
        0,
        &mut home.loop_pack(&["install", "--unconfined-watchers"]),
    );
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

#[test]
fn its_serve_messages_and_json_keys_remain() {
    let call = json!({"id": "c", "name": "sh", "arguments": {}, "action": {"kind": "shell", "command": "git push -f"}});
    let timer = |after_s| json!({"id": "t", "name": "wake_at", "arguments": {"after_s": after_s, "reason": "tea"}});
    let events = [
        json!({"kind": "request_started"}),
        json!({"kind": "request_progressed", "at": 1}),
        json!({"kind": "request_ended", "stop_reason": "tool_use", "empty": false, "input_tokens": 9, "output_tokens": 1}),
        json!({"kind": "tool_ended", "call": call, "text": "", "failed": true}),
        json!({"kind": "lane_started", "id": "l", "agent": "worker"}),
        json!({"kind": "lane_ended", "id": "l"}),
        json!({"kind": "compacted"}),
        json!({"kind": "settled", "ending": "completed"}),
        json!({"kind": "goal_changed", "goal": null}),
    ];
    let requests = [
        json!({"type": "ping"}),
        json!({"type": "input", "text": "hello"}),
        json!({"type": "run_command", "name": "loop", "arguments": "ship it"}),
        json!({"type": "before_request"}),
        json!({"type": "before_settle", "ending": "completed", "text": "shall I?"}),
        json!({"type": "tool_call", "call": call}),
        json!({"type": "answer", "call": call, "answer": "refused"}),
        json!({"type": "run_tool", "call": timer(3600)}),
        json!({"type": "next_wake"}),
        json!({"type": "acknowledge", "ids": ["x"]}),
        json!({"type": "take_advice"}),
        json!({"type": "await_tool", "call_id": "none"}),
        json!({"type": "cancel", "request": 13}),
    ];
    let [then, now] = [false, true].map(|is_upgraded| {
        let mut home = TestHome::empty();
        home.script_on_path("claude", "");
        install_released(&home, Harness::Claude);
        home.add_fixture_rule();
        if is_upgraded {
            home.install_for(&["claude", "--unconfined-watchers"]);
        }
        let observed = events
            .iter()
            .map(|event| json!({"type": "observe", "event": event}));
        let mut lines = Vec::from_iter(
            [opening(&home, 1)]
                .into_iter()
                .chain(requests.clone())
                .chain(observed),
        );
        (1..)
            .zip(&mut lines)
            .for_each(|(id, line)| line["id"] = json!(id));
        let values = |text: String| {
            Vec::from_iter(
                serde_json::Deserializer::from_str(&text)
                    .into_iter::<Value>()
                    .map(Result::unwrap),
            )
        };
        let mut answers = values(with_input(stable(&home, &["serve"]), &home, &lines));
        answers.retain(|line| line["notice"].is_null());
        assert!(
            answers.len() == lines.len() && answers.iter().all(|answer| answer["error"].is_null()),
            "{answers:?}"
        );

        let mut printed = json!({"serve": answers});
        for command in [
            "status",
            "log",
            "builds",
            "doctor",
            "report",
            "rule list",
            "check ls",
        ] {
            let output = stable(&home, &Vec::from_iter(command.split(' ').chain(["--json"])))
                .output()
                .unwrap();
            printed[command] = values(String::from_utf8(output.stdout).unwrap()).into();
        }
        printed
    });
    assert_covers(&now, &then, "");
}
