//! What a test can see of the pack, whichever harness runs it.

use std::fs;

use loop_pack_tests::{Model, TestHome, succeed, wait_for, wait_until};
use rustix::process::Pid;
use serde_json::Value;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::hooked::stdout_of;

/// How often the model has been woken by `text`.
pub fn deliveries(model: &Model, text: &str) -> usize {
    model
        .requests()
        .iter()
        .map(|request| request.added().matches(text).count())
        .sum()
}

pub fn incident_classes(home: &TestHome) -> Vec<String> {
    let class = |incident: &Value| incident["class"].as_str().expect("a class").to_owned();
    home.incidents().iter().map(class).collect()
}

#[track_caller]
pub fn first_incident(home: &TestHome) -> Value {
    wait_for("an incident", || home.incidents().into_iter().next())
}

#[track_caller]
pub fn await_loop_end(home: &TestHome) {
    wait_until("the loop to end", || {
        stdout_of(home, &["log", "--kind", "loop"]).contains("ended")
    });
}

/// Whether a waiter or a shim listens for the conversation's wakes.
pub fn has_waiter(home: &TestHome) -> bool {
    let bells = home.dir.join("loop-pack/bells/conversations");
    fs::read_dir(bells).is_ok_and(|mut bells| bells.next().is_some())
}

#[track_caller]
pub fn await_waiter(home: &TestHome) {
    wait_until("a waiter", || has_waiter(home));
}

pub fn pending(home: &TestHome) -> Vec<String> {
    let statuses: Vec<Value> =
        serde_json::from_str(&stdout_of(home, &["status", "--json"])).unwrap();
    let items = statuses
        .iter()
        .flat_map(|status| status["pending"].as_array().unwrap());
    items
        .map(|item| item["id"].as_str().unwrap().into())
        .collect()
}

#[track_caller]
pub fn await_hold(home: &TestHome) {
    wait_until("a hold", || pending(home).contains(&"hold".into()));
}

/// The names of the processes that work in a home's folders.
pub fn processes_in(home: &TestHome) -> Vec<String> {
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let ours = system
        .processes()
        .values()
        .filter(|process| process.cwd().is_some_and(|cwd| cwd.starts_with(&home.user)));
    ours.map(|process| process.name().to_string_lossy().into())
        .collect()
}

/// Every process, with its folder and arguments, and no threads.
pub fn process_table() -> System {
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing()
        .with_cwd(UpdateKind::Always)
        .with_cmd(UpdateKind::Always)
        .without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    system
}

/// Kills the processes in a home's folders that were given this argument. Returns how many.
pub fn kill_those_given(home: &TestHome, argument: &str) -> usize {
    let system = process_table();
    let given = system.processes().values().filter(|process| {
        process.cwd().is_some_and(|cwd| cwd.starts_with(&home.user))
            && process.cmd().iter().any(|word| word == argument)
    });
    given.filter(|process| process.kill()).count()
}

/// Of the loop that began last.
pub fn summary(home: &TestHome) -> Value {
    serde_json::from_str(&stdout_of(home, &["summary", "--json"])).unwrap()
}

/// A summary's requests and tokens.
pub fn totals(summary: &Value) -> [u64; 2] {
    ["requests", "tokens"].map(|key| summary[key].as_u64().unwrap())
}

pub fn server_totals(model: &Model) -> [u64; 2] {
    let requests = model.requests();
    let usages = requests.iter().flat_map(|request| request.usage);
    [
        requests.len() as u64,
        usages.map(|usage| usage.input + usage.output).sum(),
    ]
}

/// Starts a loop in the background, and returns its id.
#[track_caller]
pub fn detach(home: &TestHome, args: &[&str]) -> String {
    let printed = succeed(home.loop_pack(&["loop", "--detach"]).args(args));
    printed.trim().into()
}

/// Returns once the loop's agent is idle, with something pending.
#[track_caller]
pub fn await_wait(home: &TestHome) {
    wait_until("the wait", || {
        stdout_of(home, &["status"]).contains("loop waiting")
    });
}

/// This home's `loop-pack` that was started with a subcommand, such as `drive` for a detached runner.
pub fn pack_process(home: &TestHome, subcommand: &str) -> Option<Pid> {
    let system = process_table();
    let found = system.processes().values().find(|process| {
        let words = process.cmd();
        words.get(1).is_some_and(|word| word == subcommand)
            && words.iter().any(|word| *word == home.dir)
    });
    Pid::from_raw(found?.pid().as_u32() as i32)
}

/// The harness is the detached runner's child.
pub fn harness_process(home: &TestHome) -> Option<Pid> {
    let runner = pack_process(home, "drive")?.as_raw_pid() as u32;
    let system = process_table();
    let found = system.processes().values().find(|process| {
        process
            .parent()
            .is_some_and(|parent| parent.as_u32() == runner)
            && process.cmd().last().is_some_and(|word| word != "cat")
    });
    Pid::from_raw(found?.pid().as_u32() as i32)
}

/// How many processes in a home's folders were given this argument.
pub fn count_given(home: &TestHome, argument: &str) -> usize {
    let system = process_table();
    let given = system.processes().values().filter(|process| {
        process.cwd().is_some_and(|cwd| cwd.starts_with(&home.user))
            && process.cmd().iter().any(|word| word == argument)
    });
    given.count()
}
