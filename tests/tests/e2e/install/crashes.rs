//! Commands that are killed, run at once or run out of space.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use super::*;

/// Whether the command got as far as this rename, and was killed there.
fn killed_at(step: u32, command: &mut Command) -> bool {
    let output = command
        .env("LOOP_PACK_CRASH_AT", step.to_string())
        .output()
        .unwrap();
    // An upgrade is handed over to the newer build, whose death is reported.
    let killed = output.status.signal() == Some(9)
        || String::from_utf8_lossy(&output.stderr).contains("(SIGKILL)");
    assert!(killed || output.status.success(), "{output:?}");
    killed
}

/// An upgrade in which every stable file changes too, so that it has the most steps.
fn thorough_upgrade(home: &TestHome) -> PathBuf {
    variant(home, "2.0.0", |folder, _| {
        for file in ["bin/loop-pack", "entry/root.ts"] {
            let content = [fs::read(folder.join(file)).unwrap(), b"\n".into()].concat();
            fs::write(folder.join(file), content).unwrap();
        }
    })
}

#[track_caller]
fn assert_recovered(home: &TestHome) {
    assert_whole(home);
    for (from, to) in [
        ("current/bin/loop-pack", "bin/loop-pack"),
        ("current/entry/root.ts", "bin/pi/root.ts"),
    ] {
        assert!(
            fs::read(pack(home, from)).unwrap() == fs::read(pack(home, to)).unwrap(),
            "{to} is stale"
        );
    }
    assert_no_litter(home);
}

#[test]
fn a_first_install_killed_at_every_step_never_leaves_pi_half_wired() {
    let home = warm_home();
    // Finished steps are not repeated, so each attempt gets one step further than the last.
    let mut kills = 0;
    while killed_at(if kills == 0 { 1 } else { 2 }, &mut install_unproven(&home)) {
        kills += 1;
        if home.dir.join("extensions/loop-pack.ts").exists() {
            assert_whole(&home);
            assert!(
                pack(&home, "bin/pi/root.ts").exists() && pack(&home, "bin/pi/lane.ts").exists()
            );
        }
    }
    assert!(kills >= 10, "only {kills} steps");
    assert_recovered(&home);
    exits(0, &mut stable(&home, &["doctor"]));
    Waiting::start(&home).ends_with_one_wake(&home);
}

#[test]
fn an_upgrade_or_rollback_killed_at_every_step_leaves_one_whole_build() {
    let original = TestHome::installed();
    let old = current(&original);
    let source = thorough_upgrade(&original);
    let mut survivors = Vec::new();
    let upgraded = (1..).find_map(|step| {
        let home = TestHome::installed();
        if !killed_at(step, &mut upgrade_from(&home, &source)) {
            return Some(home);
        }
        assert_whole(&home);
        survivors.push(current(&home) == old);
        if current(&home) == old {
            succeed(&mut stable(&home, &["rollback", &old]));
        } else {
            succeed(&mut stable(&home, &["rollback"]));
        }
        assert_eq!(current(&home), old);
        assert_recovered(&home);
        None
    });
    let home = upgraded.unwrap();
    assert!(
        survivors.contains(&true) && survivors.contains(&false),
        "{survivors:?}"
    );

    let new = current(&home);
    let mut step = 1;
    while killed_at(step, &mut stable(&home, &["rollback"])) {
        assert_whole(&home);
        assert_eq!(current(&home), if step == 1 { &new } else { &old }.as_str());
        succeed(&mut stable(&home, &["rollback", &new]));
        assert_recovered(&home);
        step += 1;
    }
    assert!(step > 3, "only {step} steps");
    assert_eq!(current(&home), old);
}

#[test]
fn two_installs_at_once_take_turns() {
    let home = TestHome::installed();
    let sources = [release(&home, "2.0.0"), release(&home, "3.0.0")];
    let running = sources.map(|source| {
        upgrade_from(&home, &source)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    });
    let mut installed = running.map(|child| {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    });
    let mut last_two = [current(&home), ids_where(&home, "previous").remove(0)];
    installed.sort();
    last_two.sort();
    assert_eq!(last_two, installed);
    assert_recovered(&home);
}

#[test]
fn an_install_that_runs_out_of_space_changes_nothing_and_rollback_still_works() {
    let home = TestHome::installed();
    let first = current(&home);
    let second = upgrade(&home, "2.0.0");
    // With a limit on file size, writes fail part way as they do on a full disk.
    let cramped = |blocks: u32, inner: Command| {
        let mut shell = home.command("sh");
        shell.args([
            "-c",
            &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""),
            "sh",
        ]);
        shell.arg(inner.get_program()).args(inner.get_args());
        shell
    };

    let source = release(&home, "3.0.0");
    let before = tree(&home.dir);
    assert_says(
        &exits(2, &mut cramped(4096, upgrade_from(&home, &source))),
        &["cannot write", "bin/loop-pack"],
    );
    assert_eq!(tree(&home.dir), before);
    assert_eq!(current(&home), second);

    exits(0, &mut cramped(0, stable(&home, &["rollback"])));
    assert_eq!(current(&home), first);
    succeed(&mut upgrade_from(&home, &source));
    assert_recovered(&home);
}
