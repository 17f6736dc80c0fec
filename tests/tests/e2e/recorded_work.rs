//! The points, lanes and trust that release ecc64ec stored, as `tests/fixtures/ecc64ec/record` recorded them.

use std::fs::{self, File};

use flate2::read::GzDecoder;
use loop_pack_tests::{TestHome, exits, project_path, succeed};
use serde_json::Value;
use sys::sha256_hex;

const RECORDED_IN: &str = "/tmp/recorded";

/// What is named after its folder, or names it, is moved to this one.
fn upgraded_home() -> TestHome {
    let home = TestHome::installed();
    let archive = File::open(project_path("tests/fixtures/ecc64ec/user.tar.gz")).unwrap();
    tar::Archive::new(GzDecoder::new(archive))
        .unpack(&home.user)
        .unwrap();
    let [old, new] = [
        format!("{RECORDED_IN}/work"),
        home.work.display().to_string(),
    ]
    .map(|it| sha256_hex(it.as_bytes()));
    let script = format!(
        "(cd ~/agent/loop-pack; mv undo/{old:.24} undo/{new:.24}; mv trusted/{old}.v1 trusted/{new}.v1)
        for file in .git/loop-pack/lanes/*.json .git/worktrees/*/gitdir .claude/worktrees/*/.git; do
            sed \"s|{RECORDED_IN}|$HOME|\" $file > ~/moved; cat ~/moved > $file
        done"
    );
    succeed(home.command("sh").args(["-ec", &script]));
    home
}

fn recorded(home: &TestHome, file: &str) -> Vec<Value> {
    let text = fs::read_to_string(project_path("tests/fixtures/ecc64ec").join(file)).unwrap();
    serde_json::from_str(&text.replace(RECORDED_IN, home.user.to_str().unwrap())).unwrap()
}

#[test]
fn its_points_open_whole() {
    let home = upgraded_home();
    let now = exits(0, &mut home.loop_pack(&["undo", "--list", "--json"])).json();
    let then = recorded(&home, "points.json");
    assert_eq!(now.as_array().unwrap().len(), 3);
    for (index, point) in then.iter().enumerate() {
        for key in ["id", "time", "call", "incomplete", "left_out"] {
            assert_eq!(now[index][key], point[key], "{key}");
        }
        // Lanes were made after the newest.
        assert!(index == 0 || now[index]["changed"] == point["changed"]);
    }
    let paths = ["--", "src", "link", "c"];
    for (id, state) in [
        ("3", "grep second src/a; test ! -e src/b; grep new c"),
        ("1", "grep first link; grep kept src/b; test ! -e c"),
    ] {
        exits(0, home.loop_pack(&["undo", id, "--yes"]).args(paths));
        succeed(home.command("sh").args(["-ec", state]));
    }
}

#[test]
fn its_lanes_open_whole_and_land() {
    let home = upgraded_home();
    let mut now = exits(0, &mut home.loop_pack(&["lanes", "--json"])).json();
    for lane in now.as_array_mut().unwrap() {
        lane.as_object_mut().unwrap().shift_remove("outcome");
    }
    assert_eq!(now, Value::from(recorded(&home, "lanes.json")));
    exits(0, &mut home.loop_pack(&["lanes", "land", "lane-1"])).mentions(&["kept in", ".env"]);
    exits(0, &mut home.loop_pack(&["lanes", "land", "lane-2"]));
    succeed(
        home.command("sh")
            .args(["-ec", "test -f parked; test -f ended; test ! -e .env"]),
    );
}

#[test]
fn its_trust_holds_and_from_now_on_covers_the_script() {
    let home = upgraded_home();
    exits(0, &mut home.loop_pack(&["check", "ls"]));
    assert!(home.user.join("guarded").exists());
    home.write(home.work.join("guard.sh"), "true");
    exits(2, &mut home.loop_pack(&["check", "ls"])).mentions(&["has changed"]);
}
