//! What the spin brake delays, what it lets be, and what releases it.

use std::time::Duration;

use loop_pack_tests::sim::{Asked, HOUR, MINUTE, SECOND, Sim, playing};
use loop_pack_tests::{Reply, call, say};
use serde_json::json;

use super::{bash, lane, timer, watch, word, write};

const ADVICE: &str = "your last requests changed nothing";

type Script = fn(&Asked) -> Reply;

/// Arms something, ends its turn, and does so again when woken.
fn in_turns(asked: &Asked, arm: Reply) -> Reply {
    if asked.index.is_multiple_of(2) {
        arm
    } else {
        say("waiting")
    }
}

fn varied_timer(asked: &Asked) -> Reply {
    call(
        "wake_at",
        json!({"after_s": 1, "reason": word(asked.index)}),
    )
}

fn varied_watcher(asked: &Asked) -> Reply {
    watch(&format!("echo {}", word(asked.index)))
}

fn poll() -> Reply {
    bash("echo pending")
}

#[test]
fn every_kind_of_spin_is_advised_once_and_held_to_15_requests_in_30_seconds() {
    let spins: [(&str, Script); 11] = [
        ("one poll", |_| poll()),
        ("a cycle", |asked| {
            bash(&format!("echo {}", word(asked.index % 3)))
        }),
        ("the same write", |_| write("same")),
        ("undo and redo", |asked| write(&word(asked.index % 2))),
        ("failing calls", |asked| {
            bash(&format!("cat missing{}", asked.index))
        }),
        ("a wait that no hook sees", |_| call("wait", "{}")),
        ("instant timers", |asked| {
            in_turns(asked, varied_timer(asked))
        }),
        ("instant timers in one turn", varied_timer),
        ("instant watchers", |asked| {
            in_turns(asked, varied_watcher(asked))
        }),
        ("instant watchers in one turn", varied_watcher),
        ("instant deadlines", |asked| {
            say(format!("WAITING: x until {}", asked.time_in(SECOND)))
        }),
    ];
    for (name, script) in spins {
        let mut sim = Sim::new("", script).without_abort();
        sim.send("loop: watch the build");
        sim.run_for(30 * SECOND);
        assert!(sim.requests.len() <= 15, "{name}");
        sim.run_for(8 * HOUR);
        assert!((30..=80).contains(&sim.requests.len()), "{name}");
        assert_eq!(sim.told(ADVICE).len(), 1, "{name}");
        assert_eq!(sim.incident_classes(), ["loop-spin-brake"], "{name}");
    }
}

#[test]
fn delays_double_up_to_19_minutes_and_do_not_count_against_the_ceiling() {
    let mut sim = Sim::new("", |_| poll().after(Duration::from_secs(90)));
    sim.send("watch the build");
    sim.run_for(90 * MINUTE);
    let held: Vec<u64> = sim
        .requests
        .iter()
        .map(|asked| asked.held_ms / SECOND)
        .collect();
    assert_eq!(held[9..], [0, 5, 10, 20, 40, 80, 160, 320, 640, 1140, 1140]);
    assert_eq!(sim.told(ADVICE)[0].index, 9);
    assert_eq!(sim.incident_classes(), ["loop-spin-brake"]);
}

#[test]
fn calls_that_vary_but_show_nothing_new_are_braked_in_the_end() {
    let spins: [Script; 3] = [
        |asked| bash(&format!("echo {}", word(asked.index))),
        |asked| bash(&format!("check --attempt {}", asked.index)),
        |asked| bash(&format!("cat {}", word(asked.index))),
    ];
    for script in spins {
        let mut sim = Sim::new("", script);
        sim.send("watch the build");
        sim.run_for(HOUR);
        assert!(sim.requests.len() < 220);
    }
}

#[test]
fn ordinary_work_is_never_delayed() {
    let work: [(&str, usize, Script); 8] = [
        ("edit and test", 300, |asked| match asked.index % 2 {
            0 => write(&asked.index.to_string()),
            _ => bash("echo FAILED; exit 1"),
        }),
        ("shell edits and tests", 150, |asked| {
            match asked.index % 2 {
                0 => bash(&format!("sed -i {}d main.c", asked.index)),
                _ => bash("echo FAILED; exit 1"),
            }
        }),
        ("shell edits that move the tests on", 300, |asked| {
            match asked.index % 2 {
                0 => bash(&format!("cp {} main.c", asked.index)),
                _ => bash("cat main.c; exit 1"),
            }
        }),
        ("reading files", 300, |asked| {
            bash(&format!("cat {}", asked.index))
        }),
        ("many watchers", 60, |asked| {
            watch(&format!("sleep {}", 5000 + asked.index))
        }),
        ("many lanes", 60, |asked| lane(5000 + asked.index as u64)),
        ("slow polls", 60, |_| bash("compile 120; echo pending")),
        ("slow timers", 90, |asked| {
            [poll(), timer(120), say("waiting")][asked.index % 3].clone()
        }),
    ];
    for (name, count, script) in work {
        let mut sim = Sim::new("", move |asked| {
            if asked.index < count {
                script(asked)
            } else {
                say("ok")
            }
        });
        for number in 0..count {
            sim.home.write(
                sim.home.work.join(number.to_string()),
                format!("fn {}()", word(number)),
            );
        }
        sim.send("work");
        sim.run_for(3 * HOUR);
        assert!(
            sim.requests.len() > count && sim.told(ADVICE).is_empty(),
            "{name}"
        );
        assert!(
            sim.requests.iter().all(|asked| asked.held_ms == 0),
            "{name}"
        );
    }
}

#[test]
fn a_person_an_interrupt_or_an_outside_event_releases_the_brake_at_once() {
    type Release = fn(&mut Sim);
    let releases: [(Reply, Release, bool); 5] = [
        (poll(), |sim| drop(sim.send("hello?")), true),
        (
            poll(),
            |sim| {
                sim.interrupt();
                sim.tell("the harness goes on".into());
            },
            true,
        ),
        (watch("sleep 3600"), |_| {}, true),
        (lane(3600), |_| {}, true),
        (timer(3600), |_| {}, false),
    ];
    for (first, release, expected) in releases {
        let mut sim = Sim::new("", playing([first, poll()]));
        sim.send("watch the build");
        sim.run_for(HOUR);
        let before = sim.requests.len();
        assert!(sim.status().contains("braked until"));
        release(&mut sim);
        sim.run_for(SECOND);
        assert_eq!(sim.requests.len() > before, expected);
    }
}

#[test]
fn a_model_that_takes_the_advice_is_not_delayed() {
    let mut advised = false;
    let mut sim = Sim::new("", move |asked| match asked.news.contains(ADVICE) {
        true => {
            advised = true;
            watch("sleep 30; echo green")
        }
        false if advised => say("ok"),
        false => poll(),
    });
    sim.send("watch the build");
    sim.run_for(HOUR);
    assert_eq!(sim.told("WATCH ").len(), 1);
    assert!(sim.requests.iter().all(|asked| asked.held_ms == 0) && sim.incidents().is_empty());
}

#[test]
fn the_brake_can_be_turned_off() {
    let mut sim = Sim::new("[request-ceiling.brake]\nenabled = false", |_| poll());
    sim.send("watch the build");
    sim.run_for(SECOND);
    assert!(sim.requests.len() > 30);
}
