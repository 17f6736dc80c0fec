//! Lanes and loops in worktrees of their own.

use std::fs;

use loop_pack_tests::{
    Allow, Repo, TestHome, assert_says, exits, in_order, say, succeed, wait_until,
};
use serde_json::Value;

use super::Harness;
use super::observe::pending;
use crate::hooked::{at_turn, stdout_of};

on_every_harness!(a_lane_that_can_have_no_worktree_still_runs_and_the_person_is_told);

macro_rules! where_lanes_have_worktrees {
    ($($behaviour:ident),*) => {
        mod with_pi { $(#[test] fn $behaviour() { super::$behaviour(super::Harness::Pi) })* }
        mod with_claude_code { $(#[test] fn $behaviour() { super::$behaviour(super::Harness::Claude) })* }
    };
}

where_lanes_have_worktrees!(
    three_lanes_edit_one_file_apart_and_a_conflict_loses_nothing,
    the_work_of_a_lane_that_is_killed_is_listed_and_saved
);

const ON: &str = "[lane-worktrees]\nagents = [\"*\"]\n";
const TEXT: &str = "top\n1\n2\n3\n4\nbottom\n";

fn listed(home: &TestHome) -> Vec<Value> {
    serde_json::from_str(&stdout_of(home, &["lanes", "--json"])).unwrap()
}

fn three_lanes_edit_one_file_apart_and_a_conflict_loses_nothing(harness: Harness) {
    const EDITS: [(&str, &str); 3] = [("ant", "top"), ("bee", "bottom"), ("cow", "top")];
    let places = std::sync::Arc::new(std::sync::OnceLock::<(String, String)>::new());
    let known = places.clone();
    let model = harness.model(move |request| {
        let Some(name) = harness.lane_name(request) else {
            return at_turn(request, &EDITS.map(|(name, _)| harness.spawn_named(name)));
        };
        let (main, gate) = known.get().unwrap();
        let (_, line) = EDITS.iter().find(|(lane, _)| *lane == name).unwrap();
        let commands = [
            format!("echo mine > {main}/shared"),
            format!("sed -i.old s/{line}/{name}/ shared && mv shared.old {name}.txt"),
            format!("sh {gate}"),
            "cat shared ready.log".into(),
        ];
        let steps = commands.iter().map(|command| harness.shell(command));
        at_turn(request, &steps.chain([say("edited")]).collect::<Vec<_>>())
    });
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    harness.allow_lanes(&home);
    home.configure(&format!("{ON}setup = 'cp .env ready.log'"));
    let repo = Repo::with_remote(&home);
    repo.commit(".gitignore", ".env\n*.log\n");
    repo.commit(".worktreeinclude", ".env\n");
    home.write(home.work.join(".env"), "set-up");
    let start = repo.commit("shared", TEXT);
    let gate = home.user.join("gate.sh");
    let open = home.user.join("open");
    home.write(
        &gate,
        format!("until [ -e {} ]; do sleep 0.1; done", open.display()),
    );
    places
        .set((home.work.display().to_string(), gate.display().to_string()))
        .unwrap();
    let of_lane = |name: &str, turn| {
        model.wait_for("the lane's request", |r| {
            harness.lane_name(r).as_deref() == Some(name) && r.turn() == turn
        })
    };

    let mut chat = harness.start(&home);
    chat.turn("delegate");
    for (name, _) in EDITS {
        assert_says(&of_lane(name, 1).added(), &["lane-tree", "Yours is"]);
        of_lane(name, 2);
    }
    let running = listed(&home);
    let name_of = |lane: &str| {
        let is_its = |it: &&Value| it["files"].to_string().contains(&format!("{lane}.txt"));
        running.iter().find(is_its).unwrap()["name"]
            .as_str()
            .unwrap()
    };
    let finish =
        |code, verb, lane| exits(code, &mut home.loop_pack(&["lanes", verb, name_of(lane)]));
    finish(2, "drop", "ant").mentions(&["still at work", "loop-pack stop"]);
    home.write(open, "");
    for (name, line) in EDITS {
        assert_says(
            &of_lane(name, 4).added(),
            &[TEXT.replace(line, name).trim(), "set-up"],
        );
        let told = model.told(&format!(
            "lanes/{}: changed {name}.txt, shared",
            name_of(name)
        ));
        assert!(!harness.is_lane(&told));
    }
    wait_until("their ends", || {
        listed(&home).iter().all(|lane| lane["state"] == "ended")
    });
    assert_eq!(repo.git(&["rev-parse", "HEAD"]), start);

    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    finish(0, "land", "ant");
    finish(0, "land", "bee");
    let state = || {
        [
            repo.git(&["rev-parse", "HEAD"]),
            repo.git(&["status", "--porcelain"]),
            fs::read_to_string(home.work.join("shared")).unwrap(),
        ]
    };
    let before = state();
    assert_eq!(before[2], "ant\n1\n2\n3\n4\nbee\n");
    finish(1, "land", "cow").mentions(&["conflicts", "shared", "nothing has changed"]);
    assert_eq!(state(), before);
    finish(0, "park", "cow");
    assert_eq!(
        repo.git(&["show", &format!("lanes/{}:shared", name_of("cow"))]),
        TEXT.replace("top", "cow").trim()
    );
    assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 1);
    assert_eq!(repo.git(&["branch"]).lines().count(), 2);
}

fn the_work_of_a_lane_that_is_killed_is_listed_and_saved(harness: Harness) {
    let model = harness.model(move |request| match harness.is_lane(request) {
        true => at_turn(
            request,
            &[harness.tool(
                "watch_process",
                serde_json::json!({"command": "echo half > draft; sleep 600"}),
            )],
        ),
        false => at_turn(request, &[harness.spawn()]),
    });
    let home = harness.home(&model).allowing(&[Allow::Watchers]);
    harness.allow_lanes(&home);
    home.configure(ON);
    let repo = Repo::with_remote(&home);
    let mut chat = harness.start(&home);
    chat.turn("delegate");
    wait_until("the draft", || {
        listed(&home).iter().any(|lane| lane["files"][0] == "draft")
    });
    chat.kill();
    let tree = listed(&home)[0]["tree"].as_str().unwrap().to_owned();
    // pi's lanes outlive their root.
    let runners = succeed(home.command("ps").args(["-A", "-ww", "-o", "pid=,args="]));
    let own = format!("{}/", home.user.display());
    for runner in runners
        .lines()
        .filter(|line| line.contains("async-cfg-") && line.contains(&own))
    {
        succeed(
            home.command("kill")
                .args(["-9", runner.split_whitespace().next().unwrap()]),
        );
    }

    wait_until("its end", || listed(&home)[0]["state"] == "cut off");
    assert_says(
        &stdout_of(&home, &["lanes"]),
        &["lane-1  cut off", "changed draft", &tree],
    );
    let dropped = stdout_of(&home, &["lanes", "drop", "lane-1"]);
    assert!(listed(&home).is_empty() && !fs::exists(tree).unwrap());
    repo.git(&["apply", dropped.trim().rsplit(' ').next().unwrap()]);
    assert_eq!(
        fs::read_to_string(home.work.join("draft")).unwrap(),
        "half\n"
    );
}

fn a_lane_that_can_have_no_worktree_still_runs_and_the_person_is_told(harness: Harness) {
    let model = harness.model(move |request| match harness.is_lane(request) {
        true => say("the lane's answer"),
        false => at_turn(request, &[harness.spawn()]),
    });
    let home = harness.home(&model);
    harness.allow_lanes(&home);
    home.configure(ON);
    let mut chat = harness.start(&home);
    chat.prompt("delegate");
    model.told("is not in a git repository");
    model.told("the lane's answer");
    wait_until("its end", || pending(&home).is_empty());
    assert_says(
        &stdout_of(&home, &["log", "--kind", "lane"]),
        &["share the root's folder", ") started", ") ended"],
    );
    exits(2, &mut home.loop_pack(&["lanes"])).mentions(&["is not in a git repository", "git init"]);
}

#[test]
fn a_loop_works_on_a_branch_of_its_own_with_its_project_s_trust_and_plan() {
    let work = Harness::Pi.shell("echo made > made; echo '- [x] make' > plan.md");
    let model = Harness::Pi.model(in_order([say("DONE: early"), work, say("DONE: made")]));
    let home = Harness::Pi.home(&model);
    let repo = Repo::with_remote(&home);
    repo.commit("plan.md", "- [ ] make\n");
    repo.commit(
        ".loop-pack.toml",
        "[loop-continuation.check]\ncommand = \"touch checked\"\n",
    );
    exits(0, &mut home.loop_pack(&["trust"]));
    exits(
        0,
        &mut home.loop_pack(&["loop", "--worktree", "--plan", "plan.md", "make it"]),
    )
    .mentions(&["lanes land loop-1"]);
    assert_eq!(repo.git(&["status", "--porcelain"]), "");

    home.write(home.work.join("made"), "mine");
    exits(2, &mut home.loop_pack(&["lanes", "land", "loop-1"]))
        .mentions(&["nothing has changed", "made"]);
    fs::remove_file(home.work.join("made")).unwrap();
    exits(0, &mut home.loop_pack(&["lanes", "land", "loop-1"]))
        .mentions(&["changed checked, made, plan.md"]);
    assert_eq!(repo.git(&["branch"]), "* main");
}

#[test]
fn finishing_a_tree_in_an_odd_state_loses_nothing() {
    let work = Harness::Pi.shell("echo precious > kept && git add kept && git commit -m Keep");
    let model = Harness::Pi.model(in_order([work, say("DONE: kept")]));
    let home = Harness::Pi.home(&model);
    let repo = Repo::with_remote(&home);
    exits(0, &mut home.loop_pack(&["loop", "--worktree", "keep it"]));
    let tree = listed(&home)[0]["tree"].as_str().unwrap().to_owned();
    let in_tree =
        |script: &str| succeed(home.command("sh").args(["-c", script]).current_dir(&tree));
    let refused =
        |verb, words| exits(2, &mut home.loop_pack(&["lanes", verb, "loop-1"])).mentions(words);

    in_tree("git checkout --detach HEAD~1; echo stray > stray");
    refused("drop", &["merge lanes/loop-1"]);
    in_tree(
        "rm stray; git checkout lanes/loop-1; echo vendor > .gitignore; git init vendor/lib; touch vendor/lib/own; git init empty",
    );
    assert_eq!(listed(&home)[0]["files"][1], "kept");
    in_tree("rm -r empty");
    refused("park", &["vendor/lib"]);
    in_tree("rm -r vendor; echo theirs > README");
    repo.git(&["checkout", "--detach"]);
    refused("land", &["on no branch"]);
    repo.git(&["checkout", "main"]);
    repo.git(&["config", "merge.autoStash", "true"]);
    home.write(home.work.join("README"), "mine");
    refused("land", &["nothing has changed"]);
    assert_eq!(
        fs::read_to_string(home.work.join("README")).unwrap(),
        "mine"
    );

    repo.git(&["checkout", "README"]);
    fs::remove_dir_all(&tree).unwrap();
    exits(0, &mut home.loop_pack(&["lanes", "land", "loop-1"])).mentions(&["README, kept"]);
    assert_eq!(repo.git(&["worktree", "list"]).lines().count(), 1);
}
