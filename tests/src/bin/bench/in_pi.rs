//! What the pack adds to real pi.

use std::fs::File;
use std::thread::sleep;
use std::time::{Duration, Instant};

use loop_pack_tests::{Model, Pi, TestHome, call, in_order, say, succeed};
use serde_json::json;

use crate::measure::{in_turns, median, row, time, usage};

const WAKES: usize = 30;
const STARTS: usize = 60;
const IDLE: Duration = Duration::from_secs(30);

pub fn wake_latency() {
    // Each watcher ends differently, or the brake would take the run for a spin.
    let model = Model::start(|request| match request.last().strip_prefix("watch ") {
        Some(round) => {
            let command = format!("cat fifo; exit {round}");
            call("watch_start", json!({"command": command}))
        }
        None => say("ok"),
    });
    let home = TestHome::for_pi(&model);
    succeed(home.command("mkfifo").arg("fifo"));
    let mut pi = Pi::start(&home);
    let latency = median((0..WAKES).map(|round| {
        pi.turn(&format!("watch {round}"));
        // Opening waits for the watcher to open its end, and closing ends the watcher.
        let fifo = File::create(home.work.join("fifo")).expect("the FIFO");
        let next = model.count();
        let closed = Instant::now();
        drop(fifo);
        let woken = model.request(next);
        pi.settled();
        woken.at - closed
    }));
    row(
        "Process exit to model request, in pi",
        &format!("{latency:.1?}"),
        "",
    );
}

pub fn start_up() {
    let model = Model::start(|_| say("ok"));
    let homes = [TestHome::installed(), TestHome::empty(), TestHome::empty()];
    homes.iter().for_each(|home| home.use_model(&model));
    homes[2].write("extensions/empty.ts", "export default () => {};");
    let start = |home| time(|| Pi::start(home));
    let [with_pack, bare, with_empty] = in_turns(STARTS, || homes.each_ref().map(start));
    let added = |time: Duration| (time.as_secs_f64() - bare.as_secs_f64()) * 1e3;
    row(
        "Added to pi's start-up",
        &format!("{:.0} ms", added(with_pack)),
        &format!(
            "bare pi: {bare:.0?}; an empty extension adds {:.0} ms",
            added(with_empty)
        ),
    );
}

pub fn footprint() {
    let watch = call("watch_start", json!({"command": TestHome::gate("build")}));
    let arm = watch.and_call("wake_at", json!({"after_s": 3600}));
    let model = Model::start(in_order([arm.and_call("bash", json!({"command": "ls"}))]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("/loop Wait for the build.");
    let pids = [pi.shim_pid().expect("a shim"), pi.pid()];
    let look = || pids.map(|pid| usage(pid).expect("a running process"));
    let before = look();
    sleep(IDLE);
    let after = look();
    let [shim, pi] = [0, 1].map(|which| {
        let cpu = after[which].cpu - before[which].cpu;
        format!(
            "{:.1} MiB; {} ms",
            after[which].resident_mib,
            cpu.as_millis()
        )
    });
    let figure = format!("Shim memory; its CPU time in {IDLE:?} of waiting");
    row(&figure, &shim, &format!("pi: {pi}"));
}

/// Whole loops, each with its runner, its pi and a watcher.
pub fn twenty_loops() {
    const LOOPS: usize = 20;
    let model = Model::start(|request| match request.turn() {
        0 => call("watch_start", json!({"command": "exec cat ../fifo"})),
        1 => say("waiting"),
        _ => say("DONE: built"),
    });
    let home = TestHome::for_pi(&model);
    succeed(home.command("mkfifo").arg("../fifo"));
    let ids = [(); LOOPS].map(|()| succeed(&mut home.loop_pack(&["loop", "--detach", "build"])));
    model.request(2 * LOOPS - 1);
    let listing = succeed(home.command("ps").args(["-A", "-ww", "-o", "rss=,args="]));
    let mib = |is_wanted: &dyn Fn(&str) -> bool| {
        let sizes = listing
            .lines()
            .filter(|line| is_wanted(line))
            .filter_map(|line| line.split_whitespace().next()?.parse::<f64>().ok());
        sizes.sum::<f64>() / 1024.0
    };
    let own = mib(&|line| line.contains(&format!("{}/loop-pack/", home.dir.display())));
    let harnesses = mib(&|line| line.split_whitespace().nth(1) == Some("pi"));
    drop(File::create(home.user.join("fifo")).expect("the FIFO"));
    for id in ids {
        succeed(&mut home.loop_pack(&["wait", id.trim()]));
    }
    row(
        "Twenty loops in one home: the pack's memory; their requests",
        &format!("{own:.0} MiB; {}", model.count()),
        &format!("their pi: {harnesses:.0} MiB"),
    );
}

pub fn from_npm() {
    let registry = loop_pack_tests::registry::Registry::start();
    let ready = median((0..3).map(|_| {
        let mut home = TestHome::empty();
        registry.serve(&mut home);
        let mut npx = home.command("npx");
        time(|| {
            succeed(
                npx.args(["loop-pack", "install", "--pi"])
                    .arg(loop_pack_tests::pi::executable()),
            )
        })
    }));
    row(
        "`npx loop-pack install --pi PATH`, from command to ready",
        &format!("{ready:.1?}"),
        "",
    );
}
