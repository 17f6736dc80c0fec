//! What a verdict costs, by each route to the guard.

use std::fs::{self, File};
use std::time::Duration;

use host_shim::gate::Decision;
use host_shim::observer::Event;
use loop_pack_tests::{Agent, Repo, TestHome, prepared, project_path, succeed};
use serde_json::{Value, json};

use crate::measure::{in_turns, median, row, time};

const CASES: &str = "tests/fixtures/guard/cases.jsonl";
const PASSES: usize = 10;
const PROBE_RUNS: usize = 41;
const HOOK_RUNS: usize = 60;

fn commands() -> Vec<String> {
    let text = fs::read_to_string(project_path(CASES)).expect("the cases");
    let cases = text
        .lines()
        .map(|line| line.parse::<Value>().expect("JSON"));
    let command = |case: Value| case["command"].as_str().expect("a command").to_owned();
    cases.map(command).collect()
}

fn judge(agent: &mut Agent, command: &str) -> (Duration, Decision) {
    let call = agent.shell_call(command);
    let mut decision = Decision::Allow;
    let elapsed = time(|| decision = agent.session.judge(&call).decision);
    (elapsed, decision)
}

pub fn through_components() {
    let home = TestHome::installed();
    let commands = commands();
    let mut agent = Agent::open(&home, "bench");
    let passes = commands.iter().cycle().take(commands.len() * PASSES);
    let verdicts: Vec<_> = passes.map(|command| judge(&mut agent, command)).collect();
    let allowed = |decision: &Decision| matches!(decision, Decision::Allow);
    let [allows, blocks] = [true, false].map(|wanted| {
        let of_kind = verdicts
            .iter()
            .filter(|(_, decision)| allowed(decision) == wanted);
        median(of_kind.map(|verdict| verdict.0))
    });
    let all = median(verdicts.iter().map(|verdict| verdict.0));
    row(
        "Guard verdict through the components, store included",
        &format!("{all:.0?} (allowed {allows:.0?}, blocked {blocks:.0?})"),
        "",
    );
}

/// In a clean repository of each size.
pub fn with_probes() {
    for files in [20, 1_000, 20_000] {
        let home = TestHome::installed();
        let repo = Repo::with_remote(&home);
        for index in 0..files {
            home.write(
                home.work.join(format!("src/{}/{index}.rs", index / 20)),
                format!("// {index}\n"),
            );
        }
        // git reads again any file that is no older than its index.
        std::thread::sleep(Duration::from_millis(1100));
        repo.git(&["add", "src"]);
        repo.git(&["commit", "--quiet", "--message", "Add sources"]);
        repo.git(&["branch", "spare"]);
        let mut agent = Agent::open(&home, "bench");
        agent.session.observe(Event::Opened).expect("a store");
        agent.session.suppose_a_loop().expect("a store");
        let calls = [
            "git add -A",
            "git branch -D spare",
            "git push origin HEAD:topic",
            "git reset --hard",
            "git reset --hard origin/main",
        ];
        let status = || time(|| succeed(home.command("git").arg("status")));
        let mut figures = Vec::new();
        for command in calls {
            let [verdict, status] = in_turns(PROBE_RUNS, || {
                let mut call = agent.shell_call(command);
                // The push log lists the remote only for a call that will run.
                call.id.clear();
                let elapsed =
                    time(|| assert_eq!(agent.session.judge(&call).decision, Decision::Allow));
                [elapsed, status()]
            });
            let ratio = verdict.div_duration_f64(status);
            figures.push(format!("`{command}` {verdict:.1?} ({ratio:.1} times)"));
        }
        row(
            &format!("A verdict with a probe, among {files} files"),
            &figures.join(", "),
            &format!(
                "`git status`: {:.1?}",
                median((0..PROBE_RUNS).map(|_| status()))
            ),
        );
    }
}

pub fn growth() {
    let home = TestHome::installed();
    let mut agent = Agent::open(&home, "bench");
    // Long lines, so that 1 MB of them stays below the limit on commands.
    let line = format!("ls -l{}\n", " src/some/module/file.rs".repeat(10));
    let shapes = [
        (
            "A heredoc",
            "cat > notes <<EOF\n",
            "a line of $data\n",
            "EOF",
        ),
        ("A script", "", &line, "true"),
    ];
    for (name, head, repeated, tail) in shapes {
        let [small, large] = [100_000, 1_000_000].map(|bytes| {
            let command = [head, &repeated.repeat(bytes / repeated.len()), tail].concat();
            median((0..5).map(|_| {
                let (elapsed, decision) = judge(&mut agent, &command);
                assert!(matches!(decision, Decision::Allow), "{decision:?}");
                elapsed
            }))
        });
        let figure = format!("{name} of 1 MB, judged");
        row(
            &figure,
            &format!("{large:.1?}"),
            &format!("100 kB: {small:.1?}"),
        );
    }
}

pub fn through_bridge() {
    verdicts_from_node("never", "Guard verdict through the pi bridge");
    verdicts_from_node("always", "The same with restore points, in an empty folder");
}

/// Most of the commands may change files, so where points are made the median call has one.
fn verdicts_from_node(points: &str, figure: &str) {
    let home = TestHome::installed();
    home.configure(&format!("[loop-undo]\nwhen = '{points}'"));
    let list = home.user.join("commands.json");
    home.write(&list, json!(commands()).to_string());
    let mut node = home.command("node");
    node.arg(project_path("harnesses/bridges/bench/verdicts.ts"));
    node.arg(home.dir.join("loop-pack/current/bin/loop-pack"));
    let samples = succeed(node.arg(&home.dir).arg(list));
    let samples: Vec<[f64; 2]> = serde_json::from_str(&samples).expect("pairs of times");
    let [verdict, pipe] = [0, 1].map(|side| {
        median(
            samples
                .iter()
                .map(|ms| Duration::from_secs_f64(ms[side] / 1000.0)),
        )
    });
    row(
        figure,
        &format!("{verdict:.1?}"),
        &format!("a bare pipe round trip: {pipe:.0?}"),
    );
}

pub fn as_hook() {
    let [released, from_source] = ["portable", "release"].map(|profile| {
        let home = TestHome::empty();
        let mut install = home.command(prepared(&format!("target/{profile}/loop-pack")));
        succeed(
            install
                .args(["install", "--harness", "claude", "--home"])
                .arg(&home.dir),
        );
        // The peer makes no restore points, and those have a benchmark of their own.
        home.configure("[loop-undo]\nwhen = 'never'");
        home
    });
    let peer = prepared("tests/tools/node_modules/.bin/cc-safety-net");
    let hooks = [
        (&released, released.pre_tool_use_command("settings.json")),
        (
            &from_source,
            from_source.pre_tool_use_command("settings.json"),
        ),
        (&released, format!("'{}' hook --coding-cli", peer.display())),
    ];
    let commands = commands();
    let mut spread = commands.iter().step_by(commands.len() / HOOK_RUNS);
    let [released, from_source, theirs] = in_turns(HOOK_RUNS, || {
        let command = spread.next().expect("a command for each run");
        hooks.each_ref().map(|(home, hook)| {
            let event_file = home.user.join("event.json");
            home.write(&event_file, home.pre_tool_use_event("bench", command));
            let mut shell = home.command("/bin/sh");
            let event = File::open(&event_file).expect("the event");
            time(|| succeed(shell.args(["-c", hook]).stdin(event)))
        })
    });
    for (build, ours) in [("released", released), ("built from source", from_source)] {
        let ratio = theirs.div_duration_f64(ours);
        row(
            &format!("A `PreToolUse` hook process, {build}"),
            &format!("{ours:.1?}, {ratio:.1} times as fast"),
            &format!("cc-safety-net: {theirs:.0?}"),
        );
    }
}
