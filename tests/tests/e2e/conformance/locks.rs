//! Commands of which one runs at a time.

use std::fs;

use loop_pack_tests::{Allow, TestHome, say, succeed, wait_until};
use serde_json::json;

use super::Harness;
use crate::hooked::at_turn;

on_every_harness!(three_lanes_take_a_lock_in_turn_and_a_killed_holder_frees_it);

const LANES: [&str; 3] = ["one", "two", "three"];

fn three_lanes_take_a_lock_in_turn_and_a_killed_holder_frees_it(harness: Harness) {
    let model = harness.model(move |request| {
        let Some(name) = harness.lane_name(request) else {
            return at_turn(request, &LANES.map(|name| harness.spawn_named(name)));
        };
        // Codex's shell tool gives up after ten seconds, and what follows is the holds' business.
        let run = match name == "one" || harness == Harness::Codex {
            true => harness.tool(
                "watch_process",
                json!({"command": format!("sh suite.sh {name}")}),
            ),
            false => harness.shell(&format!("sh suite.sh {name}")),
        };
        at_turn(request, &[run, say(format!("{name} is through"))])
    });
    let home = harness
        .home(&model)
        .allowing(&[Allow::UnconfinedShell, Allow::Watchers]);
    harness.allow_lanes(&home);
    home.configure("[loop-wait.locks]\nsuite = [\"sh suite.sh\"]\n");
    let suite = format!(
        "echo \"in $1 $$\" >> runs\n{}\necho \"out $1 $$\" >> runs\n",
        TestHome::gate("suite")
    );
    home.write(home.work.join("suite.sh"), suite);
    let runs = || fs::read_to_string(home.work.join("runs")).unwrap_or_default();
    let lock = home.user.join(".cache/loop-pack/locks/suite");
    let await_takers = |count: usize| {
        wait_until("the holder and its queue", || {
            let processes = succeed(home.command("ps").args(["-A", "-ww", "-o", "args="]));
            let takers = processes
                .lines()
                .filter(|line| line.ends_with(&format!("loop-pack lock {}", lock.display())));
            takers.count() == count && runs().lines().count() == 4 - count
        })
    };

    let mut chat = harness.start(&home);
    chat.turn("delegate");
    await_takers(3);
    model.stays_at(7);
    let holder = runs().split_whitespace().last().unwrap().to_owned();
    succeed(home.command("kill").args(["-9", &holder]));
    await_takers(2);
    home.open_gate("suite");
    wait_until("the last run", || runs().lines().count() == 5);
    let order: Vec<_> = runs().lines().map(|line| line.starts_with("in")).collect();
    assert_eq!(order, [true, true, false, true, false]);
}

#[test]
fn a_command_in_codex_s_sandbox_holds_its_lock_and_another_command_does_not() {
    const LOOKS: &str = "import fcntl, os
try: fcntl.flock(open(os.path.expanduser('~/.cache/loop-pack/locks/suite')), fcntl.LOCK_EX | fcntl.LOCK_NB); print('it is free')
except BlockingIOError: print('it is taken')";
    let codex = Harness::Codex;
    let commands = [
        "cd . && timeout 60 python3 look.py",
        "sleep 1; python3 ./look.py",
    ];
    let model = codex.model(move |request| at_turn(request, &commands.map(|it| codex.shell(it))));
    let home = codex.home(&model).allowing(&[Allow::Shell]);
    home.configure("[loop-wait.locks]\nsuite = [\"python3 look.py\"]\n");
    home.write(home.work.join("look.py"), LOOKS);
    codex.run_once(&home, "go");
    assert!(
        model.request(1).added().contains("it is taken")
            && model.request(2).added().contains("it is free")
    );
}
