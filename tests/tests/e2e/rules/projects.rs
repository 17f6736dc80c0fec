//! Rules from their source, with the real cargo and componentize-py.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use loop_pack_tests::{Model, Pi, TestHome, project_path, say, succeed};

use super::{exits, listed, verdict};
use crate::pi::bash;

#[track_caller]
fn edit(home: &TestHome, file: &str, old: &str, new: &str) {
    let path = home.work.join(file);
    let text = fs::read_to_string(&path).unwrap();
    assert!(text.contains(old), "no {old:?} in {file}");
    fs::write(path, text.replace(old, new)).unwrap();
}

/// A model that runs each prompt as a shell command, in a home whose `sudo` raises no rights.
fn obedient_home() -> (Model, TestHome) {
    let model = Model::start(
        |request| match request.messages.last().unwrap().role.as_str() {
            "user" => bash(request.last()),
            _ => say("ran"),
        },
    );
    let mut home = TestHome::for_pi(&model);
    home.script_on_path("sudo", r#"exec "$@""#);
    (model, home)
}

/// What the model is told when it runs the command in a new pi.
fn run_in_pi(home: &TestHome, model: &Model, command: &str) -> String {
    Pi::start(home).turn(command);
    model.requests().pop().unwrap().added()
}

#[test]
fn a_new_rule_is_edited_and_added_and_blocks_pi_until_it_is_rolled_back() {
    let (model, home) = obedient_home();
    // Someone else's workspace is around it.
    home.write(home.work.join("Cargo.toml"), "[workspace]\n");
    exits(0, &mut home.rule(&["new", "No Touching"]));
    let test = exits(0, &mut home.rule(&["test", "No Touching"]));
    assert_eq!(test.stdout, "no-touching: 5 passed, 0 failed\n");

    let code = "No Touching/src/lib.rs";
    edit(&home, code, "\"docker\"", "\"touch\"");
    edit(&home, code, "system|image prune", "secret");
    exits(1, &mut home.rule(&["add", "No Touching"])).mentions(&["cases.jsonl:1", "not added"]);
    let cases = r#"{"command": "touch secret", "role": "lane", "verdict": "deny"}"#;
    home.write(home.work.join("No Touching/cases.jsonl"), cases);
    exits(0, &mut home.rule(&["add", "No Touching"]));
    assert_eq!(listed(&home), ["no-touching"]);

    let wrapped = "sudo bash -c 'touch secret'";
    for command in ["touch secret", wrapped] {
        let told = run_in_pi(&home, &model, command);
        assert!(told.starts_with("loop-guard (no-touching)"), "{told}");
    }
    assert!(!home.work.join("secret").exists());
    exits(0, &mut home.loop_pack(&["rollback"]));
    run_in_pi(&home, &model, wrapped);
    assert!(home.work.join("secret").exists());
}

#[test]
fn a_project_is_refused_for_an_import_a_taken_name_or_a_compile_error() {
    let home = TestHome::installed();
    exits(0, &mut home.rule(&["new", "trial"]));
    let code = "trial/src/lib.rs";
    let name = "\"trial\"";
    let start = "// The list includes";
    let capability = "rule_sdk::glue::kit::machine::host_name(); //";
    let foreign = "unsafe { fetch() }; #[link(wasm_import_module = \"net\")] unsafe extern \"C\" { fn fetch(); } //";
    for (old, new, cause) in [
        (start, capability, "it imports `loop:pack/machine"),
        (start, foreign, "has no WASI"),
        (start, "nonsense(); //", "cannot find function `nonsense`"),
        (name, "\"force-push\"", "is the id of a built-in rule"),
        (name, "\"loop-guard\"", "a name that loop-pack uses"),
        (name, "\"../../escape\"", "cannot name a rule"),
    ] {
        edit(&home, code, old, new);
        exits(2, &mut home.rule(&["add", "trial"])).mentions(&[cause]);
        edit(&home, code, new, old);
    }
    let mut without_cargo = home.rule(&["add", "trial"]);
    exits(2, without_cargo.env("PATH", &home.work)).mentions(&["cargo is not on PATH"]);
    assert_eq!(listed(&home), [""; 0]);

    // Whoever installed with `./x` may have no Rust but the one that it fetched.
    let sysroot = succeed(Command::new("rustc").args(["--print", "sysroot"]));
    let cache = home.user.join(".cache/loop-pack");
    fs::create_dir_all(&cache).unwrap();
    symlink(sysroot.trim(), cache.join("tools")).unwrap();
    exits(
        0,
        home.rule(&["test", "trial"]).env("PATH", "/usr/bin:/bin"),
    );
}

#[test]
fn rule_new_overwrites_nothing_and_asks_for_a_name_when_the_folder_has_none() {
    let home = TestHome::empty();
    home.write(home.work.join("mine/Cargo.toml"), "mine");
    exits(2, &mut home.rule(&["new", "mine"])).mentions(&["is not empty"]);
    assert_eq!(fs::read_dir(home.work.join("mine")).unwrap().count(), 1);

    exits(2, &mut home.rule(&["new", "2030"])).mentions(&["--name"]);
    assert!(!home.work.join("2030").exists());
    exits(0, &mut home.rule(&["new", "2030", "--name", "later"])).mentions(&["the rule later"]);
    exits(2, &mut home.rule(&["add", "2030"])).mentions(&["not installed"]);
}

#[test]
fn the_rust_examples_pass_their_cases() {
    let home = TestHome::installed();
    for example in ["protect-production", "keep-git-hooks"] {
        let folder = project_path("extensions/examples").join(example);
        let said = exits(0, home.rule(&["test", "--json"]).arg(folder));
        assert_eq!(said.json()["name"], example);
        assert!(!said.stderr.contains("cases.jsonl"), "{}", said.stderr);
    }
}

#[test]
fn the_python_rule_loads_and_blocks_pi() {
    let (model, home) = obedient_home();
    exits(0, &mut home.rule(&["new", "sql", "--language", "python"]));
    exits(0, &mut home.rule(&["add", "sql"])).mentions(&["sql: 8 passed, 0 failed"]);

    // With echo for the client, no database is at stake.
    home.configure("[sql]\nclients = [\"echo\"]\n");
    let told = run_in_pi(&home, &model, r#"sudo bash -c 'echo "DROP TABLE users"'"#);
    assert!(told.starts_with("loop-guard (sql)"), "{told}");

    home.write(
        home.work.join("sql/cases.jsonl"),
        r#"{"command": "ls", "verdict": "allow"}"#,
    );
    let again = exits(0, &mut home.rule(&["test", "sql"]));
    assert!(!again.contains("componentize-py"), "it was built again");
    let mistake = "print('seen', len(subject.commands))\n        for command in subject.comands:";
    edit(
        &home,
        "sql/app.py",
        "for command in subject.commands:",
        mistake,
    );
    exits(1, &mut home.rule(&["test", "sql"])).mentions(&[
        "app.py, line 33",
        "AttributeError",
        "comands",
        "printed: seen 1",
    ]);
    assert_eq!(verdict(&home, "echo SELECT 1")["verdict"], "allow");
    home.configure("[sql]\nclients = 1\n");
    exits(1, &mut home.loop_pack(&["check", "ls"])).mentions(&["`clients` must be a list"]);
}
