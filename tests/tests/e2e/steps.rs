//! A backlog's work in git, in trees that a careless agent has left.

use loop_pack_tests::{TestHome, assert_says, exits};
use serde_json::{Value, json};

use crate::evidence::{home, sh};

/// A repository with one landed step, and what its agent then did. Returns the step's work.
fn after(home: &TestHome, script: &str) -> Value {
    sh(home, "git init --quiet -b main; echo one > f; echo data/ > .gitignore; echo '- [ ] a' > PLAN.md; git add .; git commit -qm base
        git branch old; touch landed; git add landed; git commit -qm landed; mkdir data; echo mine > data/db");
    let start = json!({"branch": "main", "commit": sh(home, "git rev-parse HEAD").trim()});
    sh(home, script);
    json!({"plan": home.work.join("PLAN.md"), "start": start, "message": "Step\n\nIt is done."})
}

fn step(home: &TestHome, task: Value) -> Value {
    exits(0, &mut home.loop_pack(&["step", &task.to_string()])).json()
}

fn land(home: &TestHome, mut work: Value) -> Value {
    work["task"] = "land".into();
    step(home, work)
}

#[test]
fn parking_twice_keeps_all_the_work_and_leaves_the_person_s_ignored_files_and_plan() {
    let home = home();
    let work = after(
        &home,
        "git checkout -qb side; echo early > own; git add own; git commit -qm own; rm f; mkdir f out; echo two > f/part
        echo out/ > .gitignore; echo built > out/x; echo '- [ ] b' >> PLAN.md; echo KEY=1 > .env",
    );
    for _ in 0..2 {
        let parked = step(
            &home,
            json!({"task": "park", "work": work, "name": "parked/a"}),
        );
        assert_eq!(
            parked["done"],
            json!({"position": work["start"], "left_out": [".env"]}),
            "{parked}"
        );
        assert_eq!(
            sh(&home, "git status --porcelain; cat f data/db"),
            " M PLAN.md\n?? .env\none\nmine\n"
        );
        assert_eq!(
            sh(&home, "git diff --name-only main parked/a"),
            ".gitignore\nf\nf/part\nout/x\nown\n"
        );
    }
    sh(
        &home,
        "git merge-base --is-ancestor side parked/a; rm -r data",
    );
    assert!(step(&home, json!({"task": "take_up", "name": "parked/a"}))["done"].is_object());
    assert!(land(&home, work)["done"].is_object());
    assert_eq!(
        sh(&home, "git show HEAD:f/part; git status --porcelain"),
        "two\n?? .env\n"
    );
}

#[test]
fn a_step_is_not_landed_from_another_branch_and_a_hook_s_rewriting_is_told() {
    let home = home();
    let work = after(&home, "git checkout -q old; touch new");
    assert_says(
        &land(&home, work.clone())["refused"].to_string(),
        &["branch main"],
    );

    sh(
        &home,
        "git checkout -q main; printf '#!/bin/sh\necho other > f; git add f' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
    );
    assert_eq!(land(&home, work.clone()), "rewritten");
    assert!(land(&home, work)["done"].is_object());
    assert_eq!(
        sh(&home, "git log --format=%s; git ls-files"),
        "Step\nlanded\nbase\n.gitignore\nPLAN.md\nf\nlanded\nnew\n"
    );
}

#[test]
fn parking_stops_at_what_it_cannot_keep_and_goes_on_once_that_is_moved() {
    let home = home();
    let work = after(&home, "rm f; mkdir f; mv data f; touch f/part");
    let park = json!({"task": "park", "work": work, "name": "parked/a"});
    let answer = step(&home, park.clone());
    assert_says(&answer["failed"].to_string(), &["f is in the way"]);

    sh(&home, "mv f/data .; git commit -q --allow-empty -m mine");
    assert!(step(&home, park)["done"].is_object());
    assert_eq!(sh(&home, "cat f data/db"), "one\nmine\n");
    assert_says(&sh(&home, "git log --format=%s parked/a"), &["mine"]);
}

#[test]
fn work_in_a_submodule_is_not_left_for_the_next_step() {
    let home = home();
    let mut work = after(
        &home,
        "git clone -q . part; git -c protocol.file.allow=always submodule -q add ./part part; git commit -qm part
        git -C part -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m work",
    );
    work["start"]["commit"] = sh(&home, "git rev-parse HEAD").trim().into();
    let park = json!({"task": "park", "work": work, "name": "parked/a"});
    let answer = step(&home, park.clone());
    assert_says(&answer["failed"].to_string(), &["submodule part"]);

    sh(&home, "git -C part checkout -q HEAD~");
    assert!(step(&home, park)["done"].is_object());
}
