//! Crashes, links and other agents.

use std::process::Stdio;
use std::thread::{self, sleep};
use std::time::Instant;

use super::*;

const FILL: &str = "for d in 1 2 3 4 5 6; do mkdir -p $d; for f in $(seq 40); do echo $round $d $f > $d/$f; done; done";

/// `undo` makes a point and then restores, so the moments cover both.
#[test]
fn a_kill_at_any_moment_loses_no_file() {
    let home = home_with("");
    sh(&home, &format!("round=first; {FILL}"));
    let first = tree(&home.work);
    run(&home, "rm -r 1");
    let started = Instant::now();
    undo(&home, 0, &["1", "--yes"]);
    let whole = started.elapsed() * 3;
    let mut rng = fastrand::Rng::with_seed(13);
    for round in 0..15 {
        sh(
            &home,
            &format!("round={round}; {FILL}; rm -r 2; echo only here > new-{round}"),
        );
        let damaged = tree(&home.work);
        // The newest point has the person's changes after it, and the undo's own will follow.
        let before_the_kill = points(&home)[0]["id"].as_i64().unwrap() + 1;
        let mut restore = home
            .loop_pack(&["undo", "1", "--all", "--yes"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // Every third kill comes just as the first file goes, whatever the machine's speed.
        match round % 3 {
            0 => {
                while home.work.join(format!("new-{round}")).exists()
                    && restore.try_wait().unwrap().is_none()
                {}
            }
            _ => sleep(whole.mul_f64(rng.f64())),
        }
        restore.kill().unwrap();
        restore.wait().unwrap();
        if tree(&home.work) != damaged {
            undo(&home, 0, &[&before_the_kill.to_string(), "--all", "--yes"]);
        }
        let mut found = tree(&home.work);
        found.retain(|path, _| !path.ends_with(".loop-pack-undo"));
        assert_eq!(found, damaged, "round {round}");
        undo(&home, 0, &["1", "--all", "--yes"]);
        assert_eq!(tree(&home.work), first, "round {round}");
    }
}

#[test]
fn a_restore_never_writes_through_a_link() {
    let home = home_with("");
    sh(
        &home,
        "mkdir src ../outside; echo ours > src/a; echo ours > b; echo ours > c
        echo theirs > ../outside/a; echo theirs > ../outside/c; ln -s ../outside out",
    );
    let before = tree(&home.work);
    let outside = tree(&home.user.join("outside"));
    run(
        &home,
        "rm -r src b c out; ln -s ../outside src; ln -s ../outside/a b; ln ../outside/c c",
    );
    undo(&home, 1, &["--yes", "--", "src/a"]).mentions(&["src is not a folder now"]);
    undo(&home, 0, &["1", "--yes"]);
    assert_eq!(
        (tree(&home.work), tree(&home.user.join("outside"))),
        (before, outside)
    );
}

#[test]
fn a_file_that_changes_during_a_restore_is_kept() {
    let home = home_with("");
    run(&home, "echo 1 > a; mkdir new");
    let mut points = ::undo::Points::open(&::undo::Shelf::of(&home.dir), &home.work).unwrap();
    let wish = ::undo::Wish {
        point: 1,
        paths: vec!["".into()],
        takes_all: false,
    };
    let plan = points.secure(&wish).unwrap().way_back(&wish);
    sh(&home, "echo 2 > a; echo 2 > new/b");
    let changed = tree(&home.work);
    assert_eq!(points.restore(&plan).unwrap().len(), 2);
    assert_eq!(tree(&home.work), changed);
}

#[test]
fn two_agents_in_one_folder_share_sound_points() {
    let home = home_with("");
    thread::scope(|scope| {
        for name in ["left", "right"] {
            let home = &home;
            scope.spawn(move || {
                let mut agent = Agent::open(home, name);
                for count in 0..15 {
                    assert_eq!(admit(&mut agent, "make"), "");
                    sh(
                        home,
                        &format!("echo {count} > ../{name}; mv ../{name} {name}"),
                    );
                }
            });
        }
    });
    let counts = |name| {
        std::fs::read_to_string(home.work.join(name))
            .map_or(-1, |text| text.trim().parse().unwrap())
    };
    let mut later = [14, 14];
    for point in points(&home) {
        undo(&home, 0, &[&point["id"].to_string(), "--yes"]);
        let now = ["left", "right"].map(counts);
        assert!(
            now[0] <= later[0] && now[1] <= later[1] && now != later,
            "{now:?} after {later:?}"
        );
        later = now;
    }
    assert_eq!(later, [-1, -1]);
}

#[test]
fn another_agent_s_worktree_is_left_alone() {
    let home = home_with("");
    Repo::with_remote(&home);
    run(
        &home,
        "rm README; git worktree add -q trees/x; echo lane > trees/x/lane.c",
    );
    undo(&home, 1, &["--yes"]).mentions(&["another agent's worktree"]);
    sh(&home, "test -f README; test -f trees/x/lane.c");
}

#[test]
fn what_a_mode_has_locked_comes_back() {
    use std::os::unix::process::CommandExt;
    const NOBODY: u32 = 65_534;
    let home = home_with("");
    sh(&home, "mkdir -p src/deep; echo a > src/deep/a; echo b > b");
    let before = tree(&home.work);
    admit(&mut Agent::open(&home, "root"), "make");
    sh(
        &home,
        "echo junk > src/deep/a; chmod 000 src/deep/a src/deep src b",
    );
    undo(&home, 0, &["--list"]);
    let limits = json!({"keep_days": 1, "file_mb": 1, "total_mb": 9});
    let ended = json!({"folder": home.work, "conversation": "root", "author": "person", "call": "", "wait_ms": 60_000, "limits": limits});
    home.write(home.user.join("order"), ended.to_string());
    let mut restore = home.command("sh");
    // No mode stops root, so another user ends the call and undoes it.
    if rustix::process::getuid().is_root() {
        sh(&home, &format!("chown -Rf {NOBODY} ~ || true"));
        restore.uid(NOBODY);
    }
    restore.args(["-c", "$0 take-point < ~/order; $0 undo --yes"]);
    exits(0, restore.arg(home.dir.join("loop-pack/bin/loop-pack"))).mentions(&["done"]);
    assert_eq!(tree(&home.work), before);
}
