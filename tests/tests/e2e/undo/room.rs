//! Points never endanger the machine, and they expire.

use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use loop_pack_tests::wait_until;

use super::*;
use crate::conformance::observe::process_table;

/// Does this to each process that is making a point for the home. Returns how many there are.
fn with_each_maker(home: &TestHome, act: impl Fn(&sysinfo::Process)) -> usize {
    let table = process_table();
    let is_a_maker = |process: &&sysinfo::Process| {
        let words = process.cmd();
        words.contains(&"take-point".into()) && words.contains(&home.dir.clone().into())
    };
    table
        .processes()
        .values()
        .filter(is_a_maker)
        .map(act)
        .count()
}

fn stored_bytes(home: &TestHome) -> u64 {
    wait_until("the points to be closed", || {
        with_each_maker(home, |_| {}) == 0
    });
    let usage = succeed(
        home.command("du")
            .arg("-sk")
            .arg(home.dir.join("loop-pack/undo")),
    );
    usage
        .split_whitespace()
        .next()
        .unwrap()
        .parse::<u64>()
        .unwrap()
        << 10
}

/// Makes one call with the working folder and the points on a file system of this size, which
/// holds 40 MB of media. Returns what was printed.
#[cfg(target_os = "linux")]
fn on_a_small_disk(megabytes: u32, afterwards: &str) -> Said {
    use loop_pack_tests::binary;
    use loop_pack_tests::serve::opening;
    let home = home_with("");
    let call = json!({"id": "c", "name": "sh", "arguments": {}, "action": {"kind": "shell", "command": "make"}});
    let lines = [
        opening(&home, 1),
        json!({"id": 2, "type": "tool_call", "call": call}),
    ];
    home.write(
        home.user.join("lines"),
        lines.map(|line| format!("{line}\n")).concat(),
    );
    let script = format!(
        "cd; mkdir disk; mount -t tmpfs -o size={megabytes}m tmpfs disk; mkdir disk/work disk/undo
        mount --bind disk/work work; ln -s ~/disk/undo agent/loop-pack/undo; cd work
        head -c 40000000 /dev/urandom > media; echo good > source
        pack() {{ \"$0\" --home ~/agent \"$@\"; }}
        pack serve < ~/lines; pack prune; echo \"stored $(du -sm ~/disk/undo | cut -f 1) MiB\"
        {afterwards}"
    );
    let mut unshare = home.command("unshare");
    exits(0, unshare.args(["-rm", "sh", "-ec", &script]).arg(binary()))
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_disk_that_is_nearly_full_they_take_no_room_and_the_person_is_told() {
    on_a_small_disk(64, "head -c 24000000 /dev/zero > output; pack doctor").mentions(&[
        "\"decision\":\"allow\"",
        "no restore point: points leave 512 MiB",
        "stored 0 MiB",
        "no point is made",
    ]);
}

#[test]
#[cfg(target_os = "linux")]
fn near_the_floor_large_files_give_way() {
    on_a_small_disk(
        580,
        "rm source; pack undo --yes; cat source; pack undo --list",
    )
    .mentions(&[
        "stored 1 MiB",
        "good",
        "left out media (no room on the disk)",
    ]);
}

#[test]
fn folders_share_their_contents_and_one_cap() {
    let home = home_with("max_total_mb = 8");
    sh(&home, "head -c 3000000 /dev/urandom > same");
    let work_in = |name: &str, setup: &str| {
        sh(&home, &format!("mkdir ../{name}; cd ../{name}; {setup}"));
        let mut agent = Agent::open(&home, name);
        agent.session.switch_to(host_shim::Conversation {
            cwd: home.user.join(name),
            ..agent.session.conversation().clone()
        });
        assert_eq!(admit(&mut agent, "make"), "");
        stored_bytes(&home)
    };
    for name in ["a", "b", "c"] {
        assert!(work_in(name, "cp ../work/same .") < 4 << 20);
    }
    for name in ["d", "e", "f"] {
        assert!(work_in(name, "head -c 3000000 /dev/urandom > own") <= 8 << 20);
    }
    exits(
        0,
        home.loop_pack(&["undo", "--list"])
            .current_dir(home.user.join("f")),
    )
    .mentions(&["make"]);
}

#[test]
fn they_expire_with_no_further_point_and_uninstall_says_what_it_keeps() {
    for command in ["prune", "doctor"] {
        let home = home_with("");
        sh(&home, "head -c 2000000 /dev/urandom > .env");
        run(&home, "rm .env");
        assert!(stored_bytes(&home) > 2_000_000);
        let long_ago = SystemTime::now() - Duration::from_secs(100 * 86_400);
        File::open(shelf(&home).join("lock"))
            .unwrap()
            .set_modified(long_ago)
            .unwrap();
        exits(0, &mut home.loop_pack(&[command]));
        assert!(stored_bytes(&home) < 100_000, "{command}");
        undo(&home, 2, &["--yes"]).mentions(&["no restore points"]);
        run(&home, "touch a");
        exits(0, &mut home.loop_pack(&["uninstall"]))
            .mentions(&["copies of your files", "loop-pack/undo"]);
    }
}

#[test]
fn a_kill_during_a_point_or_during_pruning_loses_nothing() {
    const FILL: &str = "for f in 1 2 3 4 5 6; do head -c 1000000 /dev/urandom > $f; done";
    let home = home_with("");
    sh(&home, FILL);
    let sum = || succeed(home.command("sh").args(["-c", "cksum ?"]));
    let first = sum();
    let started = Instant::now();
    run(&home, "rm 1");
    let whole = started.elapsed();
    let mut rng = fastrand::Rng::with_seed(20);
    let mut killed = 0;
    for round in 0..8 {
        sh(&home, FILL);
        let filled = sum();
        Agent::open(&home, "root")
            .session
            .observe(Event::Opened)
            .unwrap();
        // Every other kill comes at once, whatever the machine's speed.
        std::thread::sleep(whole.mul_f64(rng.f64() * f64::from(round % 2)));
        killed += with_each_maker(&home, |maker| _ = maker.kill());
        // It has the pieces of that point to sweep away.
        let mut prune = home
            .loop_pack(&["prune"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(whole.mul_f64(rng.f64() / 2.0));
        prune.kill().unwrap();
        prune.wait().unwrap();

        undo(&home, 0, &["1", "--all", "--yes"]);
        assert_eq!(sum(), first, "round {round}");
        undo(&home, 0, &["--yes"]);
        assert_eq!(sum(), filled, "round {round}");
    }
    assert!(killed > 0);
}
