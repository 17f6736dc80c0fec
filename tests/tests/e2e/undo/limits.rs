//! What a point leaves out, and how long it is kept.

use std::time::Instant;

use super::*;

#[test]
fn what_is_left_out_is_listed_and_never_deleted_or_overwritten() {
    let home = home_with("max_file_mb = 10");
    sh(&home, "mkdir -p node_modules/x dist build many; echo 1 > node_modules/x/a; echo 1 > dist/a; echo source > build/make.sh
        printf 'dist\\nmany\\n' > .gitignore; (cd many; seq 10100 | xargs touch); mkfifo pipe; echo small > grows
        head -c 11000000 /dev/zero > video");
    run_unseen(
        &home,
        "rm -r build dist; head -c 11000000 /dev/zero > grows; echo shrunk > video; mkdir -p web/node_modules; echo 1 > web/a",
    );
    let listed = points(&home);
    let left_out = listed[0]["left_out"]
        .as_array()
        .unwrap()
        .iter()
        .map(|item| item["path"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(left_out),
        ["dist", "many", "node_modules", "pipe", "video"]
    );
    undo(&home, 0, &["--list"]).mentions(&["left out node_modules (dependencies or build output)"]);

    undo(&home, 1, &["--yes"]).mentions(&[
        "dist was not restored: it is gone",
        "grows was not restored",
        "move it aside",
    ]);
    sh(
        &home,
        "test -f build/make.sh; test -d web/node_modules; grep -q shrunk video
        test $(wc -c < grows) -eq 11000000",
    );
}

#[test]
fn a_home_and_the_root_get_no_point() {
    let home = home_with("");
    for folder in [home.user.as_path(), "/".as_ref()] {
        let order = json!({"folder": folder, "call": "make", "wait_ms": 60_000, "limits": {"keep_days": 1, "file_mb": 1, "total_mb": 1}});
        home.write(home.user.join("order"), order.to_string());
        let mut take = home.loop_pack(&["take-point"]);
        exits(0, take.stdin(File::open(home.user.join("order")).unwrap()))
            .mentions(&["is a home or system folder"]);
    }
    assert!(!home.dir.join("loop-pack/undo").exists());
}

#[test]
fn a_point_that_its_call_overtook_is_marked() {
    let home = home_with("");
    let limits = ::undo::Limits {
        keep_days: 1,
        file_mb: 1,
        total_mb: 8,
    };
    let moment = ::undo::Moment {
        conversation: "root".into(),
        at_ms: 0,
        author: ::undo::Author::Agent,
        call: "make".into(),
    };
    let shelf = ::undo::Shelf::of(&home.dir);
    let past = Some(Instant::now());
    drop(::undo::Points::take(&shelf, &home.work, &moment, limits, past).unwrap());
    sh(&home, "echo 1 > a");
    assert_eq!(points(&home)[0]["incomplete"], true);
    undo(&home, 1, &["--yes"]).mentions(&["began before the point was finished"]);
}

#[test]
fn old_points_go_when_they_are_too_many_or_too_old() {
    let home = home_with("max_total_mb = 4\nkeep_days = 2");
    for _ in 0..12 {
        run(&home, "head -c 1000000 /dev/urandom > noise");
    }
    exits(0, &mut home.loop_pack(&["prune"]));
    let kept = points(&home).len();
    assert!((1..=3).contains(&kept), "{kept}");
    assert!(::undo::Shelf::of(&home.dir).bytes() <= 4 << 20);

    home.configure("[loop-undo]\nkeep_days = 2");
    run(&home, "echo 1 > noise");
    exits(0, &mut home.loop_pack(&["prune"]));
    let db = rusqlite::Connection::open(shelf(&home).join("history.db")).unwrap();
    db.execute("UPDATE points SET at_ms = at_ms - 4 * 86400000", [])
        .unwrap();
    drop(db);
    run(&home, "echo 2 > noise");
    exits(0, &mut home.loop_pack(&["prune"]));
    assert_eq!(points(&home).len(), 1);
    undo(&home, 0, &["--yes"]);
    assert_eq!(read(&home, "noise"), "1");
}

#[test]
fn a_change_in_a_folder_that_is_left_out_now_is_reported() {
    let home = home_with("");
    sh(
        &home,
        "mkdir api; echo good > api/main.py; echo same > api/other.py",
    );
    run(&home, "echo junk > api/main.py; touch api/pyvenv.cfg");
    let said = undo(&home, 1, &["--yes"]);
    said.mentions(&["api/main.py was not restored", "move it aside"]);
    assert!(!said.stderr.contains("other.py"));
}

#[test]
fn the_loss_of_what_was_left_out_does_not_undo_earlier_work() {
    let home = home_with("");
    sh(&home, "mkdir node_modules; echo 1 > node_modules/a");
    run(&home, "echo good > work");
    run(&home, "rm -r node_modules");
    undo(&home, 1, &["--yes"]).mentions(&["node_modules: it is gone"]);
    assert!(home.work.join("work").exists());
}

#[test]
fn histories_give_way_to_working_files() {
    let home = home_with("max_total_mb = 16");
    sh(
        &home,
        "for r in a b c; do mkdir -p $r/.git; head -c 3000000 /dev/urandom > $r/.git/pack; echo c > $r/main.c; done",
    );
    run(&home, "rm a/main.c");
    assert_eq!(points(&home)[0]["left_out"].as_array().unwrap().len(), 2);
    undo(&home, 0, &["--yes"]);
    assert!(home.work.join("a/main.c").exists());
}
