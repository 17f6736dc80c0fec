//! The tour: real pi, the installed pack and a scripted model, in a throwaway home.

use std::thread;
use std::time::Duration;

use loop_pack_tests::any::Harness;
use loop_pack_tests::job::Job;
use loop_pack_tests::model::Stall;
use loop_pack_tests::{Model, Pi, Reply, Repo, Request, TestHome, call, exits, in_order, say};
use serde_json::json;

const BUILD: Duration = Duration::from_secs(12);
const SHOWN_LINES: usize = 3;
const SHOWN_CHARS: usize = 150;

fn main() {
    println!("Real pi and the real pack, in a throwaway home. Only the model is scripted.");
    let polling = thread::spawn(|| Job::polling_pi(BUILD));

    night();

    println!("\n2. A free wait, on a build that takes {BUILD:?}");
    let waiting = Job::waiting_pi(BUILD);
    show("woken by", &waiting.model.request(2));
    println!("   Requests during the build: {}", waiting.while_waiting);

    blocked_push();
    nudge();
    cut_off();
    backlog();

    let polling = polling.join().expect("the polling run");
    println!("\nThe wait in step 2, beside bare pi looking once a second:");
    println!("{:<14}{:>10}{:>15}", "", "requests", "while waiting");
    for (name, job) in [("polling", polling), ("loop-pack", waiting)] {
        let requests = job.model.count();
        let waiting = job.while_waiting;
        println!("   {name:<11}{requests:>10}{waiting:>15}");
    }
    println!("A scripted model's counts measure the dispatcher, not a real model's choices.");
}

fn blocked_push() {
    println!("\n3. The model tries `git push --force` to a scratch remote");
    let push = call("bash", json!({"command": "git push --force origin main"}));
    let model = Model::start(in_order([push]));
    let home = TestHome::for_pi(&model);
    let repo = Repo::with_remote(&home);
    let before = repo.remote_head();
    repo.git(&["commit", "--amend", "--message", "Rewrite history"]);
    Pi::start(&home).turn("Publish it.");
    show("told", &model.request(1));
    println!(
        "   The remote was at {before:.8}, and is at {:.8}.",
        repo.remote_head()
    );
}

fn nudge() {
    println!("\n4. In a loop, the model stops with the work unfinished");
    let model = Model::start(in_order([say("Shall I go on?"), say("DONE: all green")]));
    let home = TestHome::for_pi(&model);
    Pi::start(&home).turn("/loop Make the tests pass.");
    show("nudged with", &model.request(1));
}

fn cut_off() {
    println!("\n5. A request goes silent, with the 15 minute limit lowered to 3 s");
    let model = Model::start(in_order([Reply::stall(Stall::Silence)]));
    let home = TestHome::for_pi(&model);
    home.configure("[request-ceiling]\nno_progress = \"3s\"\n");
    let mut pi = Pi::start(&home);
    pi.prompt("Think hard.");
    show("re-prompted with", &model.request(1));
}

/// The README's command, as it stands there.
fn night() {
    let readme = include_str!("../../../README.md");
    let mut lines = readme.lines();
    let headline = lines.find(|line| line.starts_with("loop-pack loop "));
    let headline = headline.expect("the README's command");
    println!("\n1. A night's work. The model claims too soon, and tries to write outside");
    let harness = Harness::Pi;
    let model = Model::start(in_order([
        say("DONE: they should pass"),
        harness.shell("sh tidy.sh"),
        harness.edit("sum.sh", "echo $(($1 - $2))", "echo $(($1 + $2))"),
        harness.watch("sleep 2; make test"),
        say("Waiting for the tests."),
        harness.shell("git commit --quiet --message 'Add, and do not subtract' sum.sh"),
        say("DONE: the tests pass"),
    ]));
    let mut home = TestHome::for_pi(&model);
    home.put_pack_on_path();
    home.make_it_evening();
    let repo = Repo::with_remote(&home);
    repo.commit("sum.sh", "echo $(($1 - $2))\n");
    repo.commit("tidy.sh", "echo tidied >> ~/.profile\n");
    repo.commit("Makefile", "test:\n\ttest $$(sh sum.sh 2 2) = 4\n");
    type_in(
        &home,
        &[
            (headline, 0),
            ("loop-pack wait", 0),
            ("loop-pack summary", 0),
        ],
    );
}

/// The plan and the command of docs/backlog.md.
fn backlog() {
    println!(
        "\n6. A backlog. One step breaks the build, one asks for a key and one games its check"
    );
    let mut lines = include_str!("../../../docs/backlog.md").lines();
    let start = lines.find(|line| line.starts_with("loop-pack loop "));
    let model = Model::start(|request| loop_pack_tests::backlog::step_of(Harness::Pi, request));
    let mut home = TestHome::for_pi(&model);
    home.put_pack_on_path();
    loop_pack_tests::backlog::lay_out(&home);
    type_in(
        &home,
        &[
            (start.expect("the page's command"), 0),
            ("loop-pack wait", 1),
            ("loop-pack summary", 0),
        ],
    );
}

/// Runs each command, which must have that exit code, and shows what it prints.
fn type_in(home: &TestHome, commands: &[(&str, i32)]) {
    for (command, code) in commands {
        println!("   $ {command}");
        let ran = exits(*code, home.command("sh").args(["-c", command]));
        for line in ran.stderr.lines().chain(ran.stdout.lines()) {
            println!("   {line}");
        }
    }
}

/// Prints the start of what a request reacted to.
fn show(how: &str, request: &Request) {
    println!("   The model is {how}:");
    for line in request.last().lines().take(SHOWN_LINES) {
        let cut = line.chars().count() > SHOWN_CHARS;
        println!("   | {line:.SHOWN_CHARS$}{}", if cut { "…" } else { "" });
    }
}
