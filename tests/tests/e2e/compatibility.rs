//! What release 68d134e stored and printed, as `tests/fixtures/68d134e/record` recorded it.

use std::fs::{self, File};
use std::rc::Rc;

use flate2::read::GzDecoder;
use loop_pack_tests::sim::{HOUR, Sim};
use loop_pack_tests::{TestHome, call, exits, project_path, say, succeed};
use serde_json::{Value, json};

/// Its build lacks only the binary, so this one runs that release's components.
fn released_home() -> TestHome {
    let home = TestHome::empty();
    let archive = File::open(project_path("tests/fixtures/68d134e/home.tar.gz")).unwrap();
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    archive.unpack(&home.dir).unwrap();
    home
}

fn upgraded_home() -> TestHome {
    let home = released_home();
    home.install_for(&["claude"]);
    home
}

fn values(text: &str) -> Vec<Value> {
    let stream = serde_json::Deserializer::from_str(text).into_iter();
    stream.map(Result::unwrap).collect()
}

fn recorded(file: &str) -> Vec<Value> {
    values(&fs::read_to_string(project_path("tests/fixtures/68d134e").join(file)).unwrap())
}

#[test]
fn its_store_rule_and_config_open_whole_after_an_upgrade() {
    let home = upgraded_home();
    let printed = |args: &[&str]| values(&succeed(&mut home.loop_pack(args)));
    assert_eq!(printed(&["log", "--json"]), recorded("log.jsonl"));
    assert_eq!(printed(&["rule", "list", "--json"]), recorded("rules.json"));

    let mut now = printed(&["status", "--all", "--json"]);
    let mut then = recorded("status.json");
    assert!(
        now[0][1]["status"]
            .as_str()
            .unwrap()
            .contains("loop stalled")
    );
    // That line depends on the date.
    now[0][1]["status"] = Value::Null;
    then[0][1]["status"] = Value::Null;
    for conversation in now[0].as_array_mut().unwrap() {
        let added = ["last_request", "open", "home", "root", "steps"];
        conversation
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !added.contains(&key.as_str()));
    }
    assert_eq!(now, then);

    let check =
        |code, command| exits(code, &mut home.loop_pack(&["check", "--json", command])).stdout;
    assert_eq!(
        values(&check(1, "git push --force")),
        recorded("check.json")
    );
    assert!(check(1, "echo forbidden").contains("fixture-rule"));
    assert!(check(0, "git add -A").contains("allow"));
    succeed(&mut home.loop_pack(&["doctor"]));
}

#[test]
fn its_wake_is_delivered_and_its_loop_goes_on_with_its_own_components_or_with_these() {
    for home in [released_home(), upgraded_home()].map(Rc::new) {
        let mut woken = Sim::in_home(home.clone(), "woken", |_| say("ok"));
        woken.run_for(HOUR);
        assert_eq!(woken.told("exit_code=7").len(), 1);

        let mut looping = Sim::in_home(home, "looping", |asked| match asked.index {
            0 => call("wake_cancel", json!({"id": "t1"}))
                .and_call("wake_cancel", json!({"id": "t2"})),
            1 => call("bash", json!({"command": "git push --force"})),
            _ => say("Shall I go on?"),
        });
        looping.send("carry on");
        looping.run_for(HOUR);
        assert!(
            looping.requests[1]
                .news
                .contains("cancelled t1\ncancelled t2")
        );
        assert_eq!(looping.told("force-push").len(), 1);
        assert_eq!(looping.told("re-prompt 5 of 5").len(), 1);
        assert_eq!(
            looping.incident_classes(),
            ["loop-continuation-chain-exhausted"]
        );
    }
}
