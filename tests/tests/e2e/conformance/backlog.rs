//! `--each`.

use std::fs;

use loop_pack_tests::backlog::{step_of, title_of};
use loop_pack_tests::{Repo, TestHome, assert_says, exits, say, succeed, wait_until};
use rustix::process::{Signal, kill_process};
use serde_json::{Value, json};

use super::Harness;
use super::observe::{detach, pack_process, server_totals, summary, totals};
use crate::evidence::sh;
use crate::hooked::{at_turn, stdout_of};

on_every_harness!(of_five_steps_two_land_and_three_are_parked_with_their_work);

const EACH: [&str; 6] = ["loop", "--access", "project", "--plan", "PLAN.md", "--each"];

fn each(summary: &Value, key: &str) -> Vec<String> {
    let steps = summary["steps"].as_array().unwrap().iter();
    steps
        .map(|it| it[key].as_str().unwrap_or_default().into())
        .collect()
}

fn of_five_steps_two_land_and_three_are_parked_with_their_work(harness: Harness) {
    let model = harness.model(move |request| step_of(harness, request));
    let home = harness.home(&model);
    let repo = loop_pack_tests::backlog::lay_out(&home);
    let base = repo.git(&["rev-parse", "HEAD"]);
    let said = exits(
        1,
        home.loop_pack(&EACH)
            .args(["--check", "sh check.sh", "--json"]),
    );
    assert_says(
        &said.stderr,
        &["steps: 5", "its check is `sh tests/tax.sh`"],
    );
    let night = said.json();
    assert_eq!(
        each(&night, "outcome"),
        ["landed", "parked", "parked", "landed", "parked"],
        "{said}"
    );
    assert_says(
        &each(&night, "why").join("\n"),
        &[
            "exited with code",
            "key",
            "only with the agent's changes to tests/tax.sh",
        ],
    );
    assert_eq!(
        (&night["why"], totals(&night)),
        (&json!("2 landed, 3 parked"), server_totals(&model))
    );

    let log = repo.git(&[
        "log",
        "--reverse",
        "--format=%an %s: %b",
        &format!("{base}.."),
    ]);
    assert_says(
        &log,
        &["Test Add a greeting: it greets", "Test Add a farewell"],
    );
    sh(
        &home,
        &format!(
            "for commit in $(git rev-list {base}..); do rm -rf ~/at; mkdir ~/at; git archive $commit | tar -xC ~/at; (cd ~/at; sh check.sh); done"
        ),
    );
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    assert_eq!(
        repo.git(&["show", "HEAD:PLAN.md"]).matches("[x]").count(),
        2
    );
    let branches = each(&night, "branch");
    for (step, file) in [(1, "sum.sh"), (2, "pay.sh"), (4, "tests/tax.sh")] {
        assert_eq!(
            repo.git(&["diff", "--name-only", &format!("main...{}", branches[step])]),
            file
        );
    }
    assert_says(
        &stdout_of(&home, &["status"]),
        &["2 landed, 3 parked", &branches[2]],
    );
}

#[test]
fn an_answer_lands_a_parked_step_on_top_and_a_conflict_loses_nothing() {
    let harness = Harness::Pi;
    let model = harness.model(move |request| {
        let has_key = request.transcript().contains("The key is 7");
        let is_escalated = request.body["model"] == "other";
        let work = |command: &str| at_turn(request, &[harness.shell(command), say("DONE: done")]);
        match (title_of(request).as_str(), has_key) {
            ("Pay", false) => at_turn(request, &[harness.shell("echo half > pay"), say("PAUSED: key?")]),
            ("Pay", true) => work("echo 7 >> pay"),
            ("Clash", false) => at_turn(request, &[harness.shell("echo mine > README"), say("PAUSED: key?")]),
            ("Clash", true) => say("PAUSED: it conflicts"),
            ("Hard", _) if !is_escalated => say("PAUSED: too hard"),
            ("Hard", _) => work("echo theirs > README; git commit -qm 'Own commit' README; sed -i.old 's/. . Late/[x] Late/' PLAN.md; rm PLAN.md.old; echo '- [ ] Added' >> PLAN.md"),
            (title, _) => work(&format!("touch {title}")),
        }
    });
    let home = harness.home(&model);
    let repo = Repo::with_remote(&home);
    repo.commit(
        "PLAN.md",
        "\u{feff}* [ ] Pay\r\n* [ ] Clash\r\n* [ ] Hard\r\n* [ ] Late\r\n",
    );
    let night = exits(
        1,
        home.loop_pack(&EACH)
            .args(["--escalate", "--model other", "--json"]),
    )
    .json();
    assert_eq!(
        each(&night, "outcome"),
        ["parked", "parked", "landed", "landed", "landed"]
    );
    let mut tries: Vec<_> = model
        .requests()
        .iter()
        .map(|it| format!("{} {}", title_of(it), it.body["model"]))
        .collect();
    tries.dedup();
    assert_eq!(
        tries[4..7],
        [r#"Hard "main""#, r#"Hard "other""#, r#"Late "main""#]
    );

    succeed(&mut home.loop_pack(&["say", "The key is 7."]));
    exits(1, &mut home.loop_pack(&["wait"])).mentions(&["4 landed, 1 parked"]);
    assert_eq!(
        repo.git(&["log", "-4", "--format=%s"]),
        "Pay\nAdded\nLate\nOwn commit"
    );
    assert_eq!(repo.git(&["show", "HEAD:pay"]), "half\n7");
    let first_try = &each(&night, "branch")[1];
    assert_says(
        &summary(&home)["steps"][1].to_string(),
        &[first_try, "conflicts: README"],
    );
    assert_eq!(repo.git(&["show", &format!("{first_try}:README")]), "mine");
    let plan = fs::read_to_string(home.work.join("PLAN.md")).unwrap();
    assert_eq!(
        plan,
        "\u{feff}* [x] Pay\r\n* [ ] Clash\r\n* [x] Hard\r\n* [x] Late\r\n- [x] Added\n"
    );
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_hook_s_refusal_is_heard_and_a_runner_that_is_killed_in_a_commit_commits_once() {
    let harness = Harness::Pi;
    let replies = [
        harness.shell("touch made litter; echo KEY=1 > .env"),
        say("DONE: made"),
        harness.shell("rm litter"),
        say("DONE: tidied"),
    ];
    let model = harness.model(move |request| at_turn(request, &replies));
    let home = harness.home(&model);
    let repo = Repo::with_remote(&home);
    home.write(home.work.join("PLAN.md"), "- [ ] Make\n");
    let hook = format!(
        "#!/bin/sh\ntouch ~/escaped 2>/dev/null\nif [ -e litter ]; then echo No litter; exit 1; fi\ntouch .git/committing; {}\n",
        TestHome::gate("commit")
    );
    home.write(home.work.join(".git/hooks/pre-commit"), hook);
    sh(&home, "chmod +x .git/hooks/pre-commit");
    detach(&home, &EACH[1..]);
    assert_says(&model.request(2).added(), &["| No litter"]);
    wait_until("the commit", || home.work.join(".git/committing").exists());
    kill_process(pack_process(&home, "drive").unwrap(), Signal::KILL).unwrap();
    wait_until("the stall", || {
        !home.incidents().is_empty() && pack_process(&home, "drive").is_none()
    });
    home.open_gate("commit");
    succeed(&mut home.loop_pack(&["resume"]));
    succeed(&mut home.loop_pack(&["wait"]));
    assert_eq!(
        (repo.git(&["log", "--format=%s"]), model.count()),
        ("Make\nWrite README".into(), 4)
    );
    assert_eq!(repo.git(&["status", "--porcelain"]), "?? .env\n?? PLAN.md");
    assert_says(
        &each(&summary(&home), "why")[0],
        &["may not be committed: .env"],
    );
    assert!(!home.user.join("escaped").exists());
}

#[test]
fn a_backlog_that_could_not_commit_is_refused() {
    let model = Harness::Pi.model(|_| say("DONE: unreached"));
    let home = Harness::Pi.home(&model);
    home.write(home.work.join("PLAN.md"), "- [ ] Make\n");
    let refused = |words: &[&str]| exits(2, &mut home.loop_pack(&EACH)).mentions(words);
    refused(&["git init"]);
    let repo = Repo::with_remote(&home);
    home.write(home.work.join("README"), "mine");
    refused(&["clean tree", "README", "--worktree"]);
    repo.git(&["checkout", "README"]);
    sh(
        &home,
        "git config commit.gpgSign true; git config gpg.program false",
    );
    refused(&["cannot be signed"]);
    fs::remove_file(home.user.join(".gitconfig")).unwrap();
    refused(&["user.name"]);
    assert_eq!(
        (model.count(), stdout_of(&home, &["loops", "--json"]).trim()),
        (0, "[]")
    );
}

#[test]
fn a_worktree_gets_its_ignored_files_and_its_setup_and_neither_is_landed() {
    let harness = Harness::Pi;
    let model = harness
        .model(move |request| at_turn(request, &[harness.shell("touch made"), say("DONE: made")]));
    let home = harness.home(&model);
    let repo = Repo::with_remote(&home);
    repo.commit(".gitignore", ".env\nnode_modules/\n*.log\n");
    repo.commit(".worktreeinclude", "\u{feff}.env\r\ndraft\r\n");
    repo.commit("PLAN.md", "- [ ] Make\n");
    sh(&home, "echo KEY=1 > .env; touch draft old.log");
    let check =
        "grep KEY .env && test -e node_modules/part -a -e made -a ! -e draft -a ! -e old.log";
    let start = [&EACH[..], &["--worktree", "--check", check]].concat();

    home.configure("[lane-worktrees]\nsetup = 'echo no registry; false'");
    exits(2, &mut home.loop_pack(&start)).mentions(&["not ready", "no registry"]);
    assert_eq!((repo.git(&["branch"]), model.count()), ("* main".into(), 0));
    home.configure("[lane-worktrees]\nsetup = 'mkdir node_modules; touch node_modules/part'");
    exits(0, &mut home.loop_pack(&start)).mentions(&[
        "done: 1 landed",
        "failed at the start, and passed at the end",
    ]);
    succeed(&mut home.loop_pack(&["lanes", "land", "loop-2"]));
    assert_eq!(
        repo.git(&["ls-files"]),
        ".gitignore\n.worktreeinclude\nPLAN.md\nREADME\nmade"
    );
    assert_eq!(model.count(), 2);
}
