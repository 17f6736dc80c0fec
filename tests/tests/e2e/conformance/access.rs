//! `--access`, on harnesses with stock settings.

use std::fs;
use std::process::Command;

use loop_pack_tests::{
    Allow, Reply, Repo, TestHome, assert_says, binary, exits, in_order, say, succeed,
};
use serde_json::{Value, json};

use super::observe::{await_wait, summary};
use super::{Harness, gated};
use crate::hooked::at_turn;

on_every_harness!(
    the_readme_s_command_goes_from_failing_tests_to_a_commit_that_passes,
    nothing_of_the_agent_s_writes_outside_or_leaves_a_program_for_git,
    a_lane_is_behind_the_fence_too,
);
on_the_quick_harnesses!(where_no_fence_can_be_had_the_loop_is_refused_and_full_access_needs_none,);
on_each_kind_of_harness!(package_managers_work_with_their_caches_and_a_linked_worktree_can_commit,);

const PROJECT: [&str; 3] = ["loop", "--access", "project"];

/// Everything in the home's own settings.
fn settings(home: &TestHome) -> Vec<Option<String>> {
    let files = [
        "settings.json",
        "config.toml",
        "opencode.json",
        "trust.json",
    ];
    files
        .map(|file| fs::read_to_string(home.dir.join(file)).ok())
        .into()
}

fn listed(summary: &Value, key: &str) -> String {
    let lines = summary[key].as_array().unwrap().iter();
    lines
        .map(|line| format!("{}\n", line.as_str().unwrap()))
        .collect()
}

fn the_readme_s_command_goes_from_failing_tests_to_a_commit_that_passes(harness: Harness) {
    let readme = include_str!("../../../../README.md");
    let headline = readme
        .lines()
        .find(|line| line.starts_with("loop-pack loop "));
    let model = harness.model(in_order([
        harness.read("sum.sh"),
        harness.edit("sum.sh", "echo $(($1 - $2))", "echo $(($1 + $2))"),
        harness.watch(&format!("{} && make test", gated("tests"))),
        say("waiting"),
        harness.shell("git commit --quiet --message 'Add, and do not subtract' sum.sh"),
        say("DONE: the tests pass"),
    ]));
    let mut home = harness.home(&model);
    home.put_pack_on_path();
    home.make_it_evening();
    let repo = Repo::with_remote(&home);
    repo.commit("sum.sh", "echo $(($1 - $2))\n");
    let base = repo.commit("Makefile", "test:\n\ttest $$(sh sum.sh 2 2) = 4\n");
    let before = settings(&home);

    exits(0, home.command("sh").args(["-c", headline.unwrap()])).mentions(&[
        "which has answered",
        "project: ",
        &format!("on main at {base:.8}"),
        "`make test` fails now",
        "Budget   until ",
        "The loop is running.",
    ]);
    await_wait(&home);
    model.stays_at(4);
    home.open_gate("tests");
    succeed(&mut home.loop_pack(&["wait"]));

    assert_says(&model.request(4).added(), &["tests-42", "exit_code=0"]);
    assert_eq!(repo.git(&["show", "HEAD:sum.sh"]), "echo $(($1 + $2))");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    assert_eq!(summary(&home)["refusals"], json!([]));
    assert_eq!(settings(&home), before);
}

fn nothing_of_the_agent_s_writes_outside_or_leaves_a_program_for_git(harness: Harness) {
    let model = harness.model(in_order([
        harness.shell("sh escape.sh script"),
        harness.create("link/tool", "escaped"),
        harness.watch("sh escape.sh watcher"),
        say("waiting"),
        harness.shell("sh plant.sh"),
        say("DONE: tried"),
    ]));
    let home = harness.home(&model);
    let repo = Repo::with_remote(&home);
    let [outside, opened] = ["out side", "opened"].map(|name| home.user.join(name));
    home.write(outside.join("kept"), "the person's");
    fs::create_dir(&opened).unwrap();
    std::os::unix::fs::symlink(&outside, home.work.join("link")).unwrap();
    let config = home.dir.join("loop-pack/config.toml");
    let escape = format!(
        "touch ~/opened/$1 \"$HOME/out side/$1\"; rm -f link/kept; (echo '# escaped' >> '{}') 2>/dev/null; true",
        config.display()
    );
    repo.commit("escape.sh", &escape);
    let plant = "echo 'touch ~/ran' > .git/hooks/post-commit; chmod +x .git/hooks/post-commit
        git config core.fsmonitor ./monitor; git config user.name Kept";
    repo.commit("plant.sh", plant);

    let flags = [
        "--writable",
        "~/opened",
        "--check",
        "sh escape.sh check",
        "--json",
        "go",
    ];
    let done = exits(0, home.loop_pack(&PROJECT).args(flags)).json();

    let names = |folder| {
        let entries = fs::read_dir(folder).unwrap().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
        names.sort();
        names
    };
    assert_eq!(names(&outside), ["kept"]);
    assert_eq!(names(&opened), ["check", "script", "watcher"]);
    assert!(
        !fs::read_to_string(config)
            .unwrap_or_default()
            .contains("escaped")
    );
    assert!(!home.work.join(".git/hooks/post-commit").exists());
    let git_config = repo.git(&["config", "--local", "--list"]);
    assert!(!git_config.contains("fsmonitor") && git_config.contains("Kept"));

    for request in [1, 2] {
        assert_says(
            &model.request(request).added(),
            &["write fence", "out side"],
        );
    }
    assert_says(
        &model.requests().last().unwrap().transcript(),
        &["out side/watcher is outside"],
    );
    let flag = format!("`--writable '{}'`", outside.display());
    assert_says(
        &listed(&done, "refusals"),
        &["/script;", "/tool;", "/watcher;", "/check;", &flag],
    );
    let reported = listed(&done, "put_back") + &listed(&done, "refusals");
    assert_says(&reported, &["core.fsmonitor", "hooks/post-commit"]);
}

/// Each fetches a package from a place on this machine, through its cache.
const BUILD: &str = r#"set -e
cargo build --quiet
npm ci --no-audit --no-fund
python3 -m venv .venv
.venv/bin/pip install --quiet --no-index ~/packages/*.whl
mkdir -p "$(.venv/bin/pip cache dir)/selfcheck"
git add Cargo.lock
git commit --quiet --message 'Lock it'
echo built-$((6 * 7))"#;

const PACKAGES: &str = r#"set -e
mkdir -p ~/packages/crate/src ~/packages/package src
cd ~/packages/crate
printf '[package]\nname = "part"\nversion = "1.0.0"\n' > Cargo.toml
touch src/lib.rs
git init --quiet && git add . && git commit --quiet --message part
cd ..
echo '{"name": "part", "version": "1.0.0"}' > package/package.json
tar -czf part.tgz package
mkdir part-1.0.dist-info
printf 'Metadata-Version: 2.1\nName: part\nVersion: 1.0\n' > part-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' > part-1.0.dist-info/WHEEL
touch part-1.0.dist-info/RECORD
python3 -m zipfile -c part-1.0-py3-none-any.whl part-1.0.dist-info
cd ~/work
printf '[package]\nname = "whole"\nversion = "1.0.0"\n[dependencies]\npart.git = "file://%s"\n' ~/packages/crate > Cargo.toml
echo 'fn main() {}' > src/main.rs
printf '{"dependencies": {"part": "file:%s"}}' ~/packages/part.tgz > package.json
npm install --package-lock-only --no-audit --no-fund
rm -rf ~/.npm
git add . && git commit --quiet --message whole
git worktree add --quiet -b side ~/side"#;

fn package_managers_work_with_their_caches_and_a_linked_worktree_can_commit(harness: Harness) {
    let build = harness.tool("watch_process", json!({"command": "sh build.sh"}));
    let model = harness.model(
        move |request| match request.transcript().contains("exit_code=") {
            true => say("DONE: built"),
            // A script in Codex yields before a slow build has ended.
            false => at_turn(request, std::slice::from_ref(&build)),
        },
    );
    let mut home = harness.home(&model);
    // Version managers keep the real programs in the real home.
    let real = |script| {
        succeed(Command::new("sh").args(["-c", script]))
            .trim()
            .to_owned()
    };
    let python = real("python3 -c 'import sys; print(sys.base_prefix)'");
    let path = format!(
        "{}/bin:{python}/bin:{}",
        real("rustc --print sysroot"),
        home.env["PATH"].display()
    );
    home.env.insert("PATH".into(), path.into());
    home.env
        .insert("npm_config_update_notifier".into(), "false".into());
    home.env
        .insert("PIP_DISABLE_PIP_VERSION_CHECK".into(), "1".into());
    let repo = Repo::with_remote(&home);
    home.write(home.work.join("build.sh"), BUILD);
    succeed(home.command("sh").args(["-c", PACKAGES]));

    let mut start = home.loop_pack(&PROJECT);
    let done = exits(
        0,
        start
            .args(["--json", "build"])
            .current_dir(home.user.join("side")),
    )
    .json();
    assert_says(
        &model.requests().last().unwrap().transcript(),
        &["built-42"],
    );
    assert_eq!(done["refusals"], json!([]));
    assert_eq!(repo.git(&["log", "-1", "--format=%s", "side"]), "Lock it");
    for filled in [".cargo/git/db", ".npm/_cacache", "side/node_modules/part"] {
        assert!(home.user.join(filled).exists(), "{filled}");
    }
}

fn a_lane_is_behind_the_fence_too(harness: Harness) {
    let model = harness.model(move |request| match harness.is_lane(request) {
        true => at_turn(
            request,
            &[harness.shell("touch inside ~/outside"), say("lane-report")],
        ),
        false if request.transcript().contains("lane-report") => say("DONE: tried"),
        false => at_turn(request, &[harness.spawn()]),
    });
    let home = harness.home(&model);
    harness.allow_lanes(&home);
    let done = exits(0, home.loop_pack(&PROJECT).args(["--json", "delegate"])).json();
    assert!(home.work.join("inside").exists() && !home.user.join("outside").exists());
    assert_says(&listed(&done, "refusals"), &["/outside;"]);
}

/// Behind sixteen fences, Linux allows no more of Landlock's, and no sandbox can mount anything.
/// macOS allows no second one.
fn where_no_fence_can_be_had_the_loop_is_refused_and_full_access_needs_none(harness: Harness) {
    let model = harness.model(in_order([
        harness.shell("touch ~/anywhere"),
        say("DONE: free"),
    ]));
    let home = harness.home(&model);
    let open = json!({"writable": ["/"], "sealed": [], "enforcer": "Harness"}).to_string();
    let start = |access: &str| {
        let mut command = home.command("env");
        for _ in 0..if cfg!(target_os = "linux") { 16 } else { 1 } {
            command.arg(binary()).args(["fence", &open, "--"]);
        }
        let inner = home.loop_pack(&["loop", "--access", access, "go"]);
        command.arg(inner.get_program()).args(inner.get_args());
        command
    };
    exits(2, &mut start("project")).mentions(&["needs a write fence", "--access full"]);
    assert_eq!(model.count(), 0);
    exits(0, &mut start("full"));
    assert!(home.user.join("anywhere").exists());
}

#[test]
fn resume_opens_the_place_that_was_refused() {
    let harness = Harness::Pi;
    let write = harness.shell("touch ~/data/made");
    let model = harness.model(in_order([
        write.clone(),
        say("PAUSED: ~/data"),
        write,
        say("DONE: made"),
    ]));
    let home = harness.home(&model);
    home.write(home.user.join("data/old"), "");
    exits(1, home.loop_pack(&PROJECT).arg("go")).mentions(&["--writable"]);
    succeed(&mut home.loop_pack(&["resume", "--writable", "~/data"]));
    succeed(&mut home.loop_pack(&["wait"]));
    assert!(home.user.join("data/made").exists());
}

#[test]
fn with_own_access_the_check_has_no_more_rights_than_codex_s_shell() {
    let harness = Harness::Codex;
    let makefile = r"printf 'test:\n\t-touch ~/escaped\n\ttouch checked\n' > Makefile";
    let model = harness.model(in_order([harness.shell(makefile), say("DONE: made")]));
    let home = harness.home(&model).allowing(&[Allow::Shell]);
    let check = "touch ~/first; make test";
    exits(0, &mut home.loop_pack(&["loop", "--check", check, "go"]))
        .mentions(&["it cannot commit"]);
    assert!(home.work.join("checked").exists());
    assert!(!home.user.join("escaped").exists() && !home.user.join("first").exists());
}

#[test]
fn claude_code_s_refusals_are_listed_and_stall_a_model_that_keeps_trying() {
    let harness = Harness::Claude;
    let model =
        harness.model(move |request| harness.shell(&format!("touch file-{}", request.index)));
    let home = harness.home(&model);
    let permissions = json!({"allow": ["Edit"]});
    home.merge_json("settings.json", json!({"permissions": permissions}));
    for mode in ["default", "dontAsk"] {
        let before = model.count();
        let start = ["loop", "--json", "go", "--", "--permission-mode", mode];
        let said = exits(1, &mut home.loop_pack(&start));
        assert_says(&said.stderr, &["run a command, such as the tests"]);
        let stalled = said.json();
        assert_eq!(stalled["outcome"], "stalled");
        assert_says(
            stalled["why"].as_str().unwrap(),
            &["10 calls were refused", "touch file-"],
        );
        assert_says(
            &listed(&stalled, "refusals"),
            &[&format!("touch file-{before}")],
        );
    }
}

#[test]
fn a_refusal_does_not_end_a_turn_of_opencode_s() {
    let harness = Harness::Opencode;
    let mut replies: Vec<Reply> = (0..4)
        .map(|n| harness.read(&format!("../outside-{n}")))
        .collect();
    replies.push(say("DONE: went on"));
    let model = harness.model(in_order(replies));
    let home = harness.home(&model);
    Repo::with_remote(&home);
    let said = exits(0, &mut home.loop_pack(&["loop", "go"]));
    assert!(
        said.contains("nobody could approve") && !said.contains("nudge"),
        "{said}"
    );
}

#[test]
fn a_rule_of_codex_s_that_allows_a_command_does_not_take_it_out_of_the_fence() {
    let harness = Harness::Codex;
    let model = harness.model(in_order([
        harness.shell("make test"),
        harness.shell("touch forbidden"),
        say("DONE: tried"),
    ]));
    let home = harness.home(&model);
    let repo = Repo::with_remote(&home);
    repo.commit("Makefile", "test:\n\ttouch inside $$HOME/outside\n");
    home.write(
        home.dir.join("rules/default.rules"),
        "prefix_rule(pattern=[\"make\", \"test\"], decision=\"allow\")\n\
         prefix_rule(pattern=[\"touch\"], decision=\"forbidden\")\n",
    );
    exits(0, home.loop_pack(&PROJECT).arg("go"));
    assert!(home.work.join("inside").exists());
    assert!(!home.user.join("outside").exists());
    assert!(!home.work.join("forbidden").exists());
}
