//! What a point leaves out is asked about before it is destroyed, and noticed afterwards.

use super::*;

const LARGE: &str = "head -c 1100000 /dev/urandom";

/// The reason, if the call is put to the person.
fn question(home: &TestHome, command: &str) -> Option<String> {
    let mut agent = Agent::open(home, "root");
    let call = agent.shell_call(command);
    match agent.session.admit(&call).decision {
        Decision::Allow => None,
        Decision::Ask(question) => Some(question.objection.reason),
        denial => panic!("{command}: {denial:?}"),
    }
}

#[test]
fn an_ignored_file_of_some_megabytes_and_a_folder_of_small_ones_come_back() {
    let home = home_with("");
    sh(&home, "printf '*.db*\nmany\n' > .gitignore; head -c 9000000 /dev/urandom > dev.db; cksum dev.db > ../sum
        mkdir many; cd many; seq 2100 | xargs touch");
    for damage in [
        "mv dev.db dev.db.bak",
        "rm dev.db",
        "echo > dev.db",
        "rm -r many",
    ] {
        run(&home, damage);
        undo(&home, 0, &["--yes"]);
        sh(
            &home,
            "cksum dev.db | cmp - ../sum; test ! -e dev.db.bak; test -f many/2100",
        );
    }
}

#[test]
fn a_call_that_would_destroy_what_no_point_holds_is_asked_about() {
    let home = home_with("max_file_mb = 1");
    Repo::with_remote(&home);
    sh(
        &home,
        &format!(
            "mkdir -p data node_modules/x; {LARGE} > data/big.db; {LARGE} > node_modules/x/big; touch data/small"
        ),
    );
    for command in [
        "rm data/big.db",
        "rm -rf data",
        "cd data && rm *.db",
        "echo > data/big.db",
        "cp README data/big.db",
        "mv README data/big.db",
        "truncate -s 0 data/big.db",
        "find . -name '*.db' -delete",
        "mv data/big.db t && rm t",
        "git clean -fdx data",
        "sqlite3 data/big.db 'drop table users'",
    ] {
        assert_says(
            &question(&home, command).unwrap_or_default(),
            &["no-undo", "data/big.db", "`mv`"],
        );
    }
    for command in [
        "rm data/small",
        "mv data/big.db data/old.db",
        "echo >> data/big.db",
        "cp data/big.db copy",
        "find . -name '*.pyc' -delete",
        "sqlite3 data/big.db 'insert into users values (1)'",
        "rm -rf node_modules",
    ] {
        assert_eq!(question(&home, command), None, "{command}");
    }

    let mut agent = Agent::open(&home, "looping");
    agent.session.input("loop: tidy up").unwrap();
    let call = agent.shell_call("rm data/big.db");
    assert!(matches!(
        agent.session.admit(&call).decision,
        Decision::Deny(_)
    ));
}

#[test]
fn a_change_to_what_was_left_out_is_noticed_and_earlier_work_stays() {
    for damage in [
        "rm big",
        "echo more >> big",
        "echo > big",
        "echo 2 > node_modules/x/deep/a",
    ] {
        let home = home_with("max_file_mb = 1");
        sh(
            &home,
            &format!("{LARGE} > big; mkdir -p node_modules/x/deep; echo 1 > node_modules/x/deep/a"),
        );
        run(&home, "echo good > work");
        run_unseen(&home, &format!("{damage}; touch litter"));
        let said = undo(&home, 1, &["--yes"]);
        said.mentions(&["the point left it out"]);
        assert!(
            !said.contains("Restored") && home.work.join("work").exists(),
            "{said}"
        );
    }
}

#[test]
fn a_call_that_changed_only_the_depths_of_a_large_ignored_folder_is_the_one_to_undo() {
    let home = home_with("");
    sh(
        &home,
        "echo data > .gitignore; mkdir -p data/sub; cd data/sub; seq 10100 | xargs touch",
    );
    run(&home, "echo good > work");
    assert!(question(&home, "rm data/sub/7").is_some());
    run_unseen(&home, "rm data/sub/7");
    undo(&home, 1, &["--yes"]).mentions(&["data: it has changed"]);
    assert!(home.work.join("work").exists());
}

#[test]
fn a_large_file_that_was_moved_is_moved_back() {
    let home = home_with("max_file_mb = 1");
    sh(&home, &format!("{LARGE} > big; cksum big > ../sum"));
    run(&home, "mkdir old; mv big old/big.bak");
    undo(&home, 0, &["--yes"]).mentions(&["move     old/big.bak back to big"]);
    sh(&home, "cksum big | cmp - ../sum; test ! -e old");
}

#[test]
fn what_may_be_the_only_copy_is_never_removed() {
    let home = home_with("max_file_mb = 1");
    sh(&home, "head -c 1100000 /dev/zero > big");
    run(&home, "gzip big");
    undo(&home, 1, &["--yes"]).mentions(&["big.gz", "may be the only copy"]);
    assert!(home.work.join("big.gz").exists());
}

#[test]
fn a_tracked_file_is_held_wherever_it_is() {
    let home = home_with("max_file_mb = 1");
    Repo::with_remote(&home);
    sh(&home, &format!("mkdir -p api bin build/deep node_modules/patched; printf 'bin\nbuild\nnode_modules\n' > .gitignore
        touch api/pyvenv.cfg api/main.py bin/setup build/deep/make.sh node_modules/patched/index.js; {LARGE} > model
        git add -f .; git commit -qm all; touch build/output
        for file in api/main.py bin/setup build/deep/make.sh node_modules/patched/index.js model; do echo edited >> $file; done"));
    let before = tree(&home.work);
    run(&home, "git checkout -q -- api bin build node_modules model");
    undo(&home, 0, &["--yes"]);
    assert!(tree(&home.work) == before);
}

#[test]
fn a_removal_waits_for_its_point_and_a_partial_restore_exits_1() {
    const FILL: &str =
        "for d in $(seq 20); do mkdir -p many/$d; (cd many/$d; seq 200 | xargs touch); done";
    let home = home_with("wait = 0.001");
    sh(&home, FILL);
    run(&home, "rm -r many");
    undo(&home, 0, &["--yes"]);
    sh(&home, "test $(find many -type f | wc -l) -eq 4000");

    let home = home_with("wait = 0.001");
    sh(&home, FILL);
    let mut agent = Agent::open(&home, "root");
    agent.session.observe(Event::Opened).unwrap();
    admit(&mut agent, "make clean");
    sh(&home, "rm -r many; touch cleaned");
    // The race has several outcomes, and none may pass for a whole restore that it is not.
    let is_restored = home
        .loop_pack(&["undo", "--yes"])
        .output()
        .unwrap()
        .stderr
        .starts_with(b"Restored");
    assert!(!is_restored || tree(&home.work).len() == 4021);
}
