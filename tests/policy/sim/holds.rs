//! What holds absorb, what they leave alone, and what ends them.

use host_shim::observer::Event;
use loop_pack_tests::say;
use loop_pack_tests::sim::{HOUR, MINUTE, SECOND, Sim};

use super::{NUDGE, bash, changing, holds, lane, late_ms, until, watch, word, write};

/// A model that checks without pause on something that is over at `ends_ms`.
fn polling(config: &str, ends_ms: u64) -> Sim {
    let mut sim = Sim::new(config, until("passed", vec![], vec![bash("cat status")]));
    sim.define("status", changing("running", ends_ms, "passed"));
    sim
}

#[test]
fn holds_double_up_to_15_minutes_and_each_cap_says_how_long_nothing_has_changed() {
    for mut sim in [polling("", HOUR), polling("", HOUR).in_a_lane()] {
        sim.send("watch the build");
        sim.run_for(2 * HOUR);
        let seconds: Vec<_> = holds(&sim)
            .into_iter()
            .map(|(_, seconds)| seconds)
            .collect();
        assert_eq!(seconds[..6], [120, 240, 480, 900, 900, 900]);
        assert_eq!(sim.requests.len(), 11);
        assert!(late_ms(&sim, "passed", HOUR) <= 5 * SECOND);
        assert_eq!(sim.told("no news for 14m").len(), 1);
        assert!(sim.incidents().is_empty());
    }
}

#[test]
fn the_caps_can_be_set_and_holds_turned_off() {
    let mut sim = polling("[loop-wait.hold]\nfirst = '10s'\nmax = '15s'", 35 * SECOND);
    sim.send("watch the build");
    sim.run_for(HOUR);
    assert_eq!(holds(&sim)[..2], [(3, 10), (4, 15)]);

    let mut sim = polling("[loop-wait.hold]\nenabled = false", HOUR);
    sim.send("watch the build");
    sim.run_for(MINUTE);
    assert!(sim.reruns().is_empty() && sim.status().contains("braked"));
}

#[test]
fn a_person_sees_a_hold_and_the_log_counts_what_it_absorbed() {
    let mut sim = Sim::new(
        "",
        until("passed", vec![], vec![bash("sleep 10; cat status")]),
    );
    sim.define("status", changing("running", 131 * SECOND, "passed"));
    sim.send("watch the build");
    sim.run_for(MINUTE);
    assert!(
        sim.status().starts_with("holding for news of `"),
        "{}",
        sim.status()
    );
    assert!(sim.notices[0].contains("cat status"));
    sim.run_for(HOUR);
    let entry = sim
        .journal()
        .into_iter()
        .find(|entry| entry.kind == "hold")
        .unwrap();
    assert_eq!(entry.details["absorbed"], 10);
    assert_eq!(sim.status(), "");
}

#[test]
fn a_prompt_an_interrupt_a_stop_or_a_restart_ends_a_hold_at_once() {
    let endings: [fn(&mut Sim); 4] = [
        |sim| drop(sim.send("hello?")),
        |sim| assert!(sim.session().stop("hold").unwrap()),
        |sim| {
            sim.interrupt();
            sim.tell("go on".into());
        },
        |sim| {
            sim.restart();
            sim.tell("go on".into());
        },
    ];
    for end in endings {
        let mut sim = polling("", 10 * MINUTE);
        sim.send("watch the build");
        sim.run_for(MINUTE);
        end(&mut sim);
        sim.run_for(SECOND);
        assert_eq!(sim.requests.len(), 6, "it is held anew after three more");
        sim.run_for(HOUR);
        assert!(late_ms(&sim, "passed", 10 * MINUTE) <= 5 * SECOND);
    }
}

#[test]
fn a_wake_or_a_lanes_return_ends_a_hold() {
    for first in [watch("sleep 50; echo built"), lane(50)] {
        let mut sim = Sim::new(
            "",
            until(
                "End your turn to read it",
                vec![first],
                vec![bash("cat status")],
            ),
        );
        sim.send("watch the build");
        sim.run_for(MINUTE);
        assert_eq!(holds(&sim)[0], (4, 49));
    }
}

#[test]
fn a_check_that_the_pack_cannot_repeat_or_sees_otherwise_is_let_through() {
    let outputs: [fn(usize) -> &'static str; 2] = [
        |_| "HANGS",
        |run| ["running", "for the pack"][usize::from(run >= 3 && run % 2 == 1)],
    ];
    for output in outputs {
        let mut sim = Sim::new("", until("never", vec![bash("cat status"); 5], vec![]));
        let runs = std::cell::Cell::new(0);
        sim.define("status", move |_| {
            output(runs.replace(runs.get() + 1)).into()
        });
        sim.send("watch the build");
        sim.run_for(HOUR);
        assert_eq!((holds(&sim), sim.reruns().len()), (vec![], 2));
    }
}

#[test]
fn another_machine_is_asked_with_a_growing_gap_and_only_by_a_known_command() {
    let mut sim = Sim::new("", |_| bash("gh run view 7"));
    sim.send("watch the build");
    sim.run_for(HOUR);
    let times: Vec<_> = sim.reruns().into_iter().map(|(at_ms, _)| at_ms).collect();
    let gap_s = |at: usize| (times[at + 1] - times[at]) / SECOND;
    assert_eq!((gap_s(0), gap_s(times.len() - 2)), (2, 30));

    let mut sim = Sim::new("", |_| bash("curl https://example.com/status"));
    sim.send("watch the build");
    sim.run_for(HOUR);
    assert_eq!(sim.reruns(), []);
}

#[test]
fn a_last_look_at_another_log_after_the_news_is_not_held() {
    let mut after_news = 0;
    let mut sim = Sim::new("", move |asked| {
        after_news += u32::from(after_news > 0 || asked.news.contains("passed"));
        match after_news {
            0 => bash(["cat other", "cat status"][asked.index % 2]),
            1 => bash("cat other"),
            _ => say("done"),
        }
    });
    sim.define("status", changing("running", MINUTE, "passed"));
    sim.send("watch the build");
    sim.run_for(MINUTE + 3 * SECOND);
    assert!(sim.is_idle() && holds(&sim).len() == 1);
}

#[test]
fn work_that_ends_in_the_same_check_is_never_held() {
    let works = [
        |n: usize| write(&word(n)),
        |n| bash(&format!("sed -i {n}d main.c")),
        |_| bash("./regenerate"),
        |n| bash(&format!("cat {}", word(n))),
    ];
    for work in works {
        let replies = (0..4).flat_map(|n| [work(n), bash("git status")]);
        let mut sim = Sim::new("", until("never", replies.collect(), vec![]));
        sim.send("work");
        sim.run_for(HOUR);
        assert_eq!((holds(&sim), sim.reruns()), (vec![], vec![]));
    }
}

#[test]
fn a_command_that_keeps_giving_new_output_is_never_delayed() {
    type Output = fn(u64) -> String;
    let outputs: [(usize, Output); 3] = [
        (400, |at_ms| word(at_ms as usize)),
        (150, |at_ms| format!("{at_ms} tally")),
        (30, |at_ms| (1_800_000_000_000 + at_ms).to_string()),
    ];
    for (count, output) in outputs {
        let mut sim = Sim::new("", until("never", vec![bash("./next"); count], vec![]));
        sim.define("next", output);
        sim.send("work");
        sim.run_for(HOUR);
        assert_eq!((holds(&sim), sim.requests.len()), (vec![], count + 1));
    }
}

#[test]
fn files_may_be_read_again_after_a_compaction_but_a_cycle_of_that_is_braked() {
    let mut sim = Sim::new("", |asked| bash(&format!("cat file{}", asked.index % 4)));
    (0..4).for_each(|n| sim.define(&format!("file{n}"), move |_| word(n + 10)));
    sim.send("work");
    let mut compacted_at = 0;
    while sim.act() || sim.pass_time(30 * SECOND) {
        if sim.calls.len() == compacted_at + 4 {
            compacted_at += 4;
            sim.observe(Event::Compacted);
        }
    }
    assert!(sim.requests.len() < 25 && holds(&sim)[0].0 > 8);
}

#[test]
fn a_loop_that_checks_once_a_turn_is_held_and_never_runs_out_of_re_prompts() {
    let mut sim = Sim::new(
        "",
        until("passed", vec![], vec![bash("cat status"), say("Not yet.")]),
    );
    sim.define("status", changing("running", HOUR, "passed"));
    sim.send("loop: see it through");
    sim.run_for(2 * HOUR);
    assert!(sim.incidents().is_empty() && sim.requests.len() <= 20);
    assert!(late_ms(&sim, "passed", HOUR) <= 6 * SECOND);
}

#[test]
fn reading_something_new_each_turn_is_progress_and_reading_the_same_is_not() {
    for (files, requests) in [(12, 25), (1, 8)] {
        let turns = (0..12).flat_map(|n| [bash(&format!("./show {}", n % files)), say("Next.")]);
        let mut sim = Sim::new("", until("never", turns.collect(), vec![]));
        sim.define("show", |at_ms| format!("chapter {}", at_ms));
        sim.send("loop: read them all");
        sim.run_for(HOUR);
        assert_eq!(sim.requests.len(), requests);
    }
}

#[test]
fn a_foreground_wait_is_advised_against_once_and_then_runs() {
    let waits = [
        "watch gh run view 7",
        "sleep 600; cat status",
        "gsleep 600; cat status",
        "sleep 60",
    ];
    for command in waits {
        let mut sim = Sim::new("", until("never", vec![bash(command); 2], vec![]));
        sim.send("loop: see it through");
        sim.run_for(HOUR);
        let blocked: Vec<_> = sim
            .calls
            .iter()
            .map(|call| call.outcome.text.contains("repeat this call"))
            .collect();
        assert_eq!(blocked, [true, false], "{command}");
    }

    let strict = "[loop-guard.rules]\nroot-poll = 'deny'";
    let mut sim = Sim::new(
        strict,
        until("never", vec![bash("sleep 60; cat status"); 2], vec![]),
    );
    sim.send("loop: see it through");
    sim.run_for(HOUR);
    assert_eq!((sim.told("root-poll").len(), sim.told(NUDGE).len()), (2, 0));
}

#[test]
fn a_later_pause_that_has_nothing_to_do_with_a_hold_is_served() {
    let later = [bash("cat other"), bash("sleep 20")];
    let mut sim = Sim::new(
        "",
        until(
            "never",
            [vec![bash("cat status"); 4], later.into()].concat(),
            vec![],
        ),
    );
    sim.define("status", changing("running", MINUTE, "passed"));
    sim.send("watch the build");
    sim.run_for(HOUR);
    assert_eq!(sim.requests[6].pause_ms / SECOND, 20);
}

#[test]
fn reading_further_back_in_a_log_is_not_held() {
    let tails = [1, 2, 3].map(|count| bash(&format!("tail -n {count} log")));
    let mut sim = Sim::new("", until("never", tails.into(), vec![]));
    for (count, lines) in [
        (1, "failed"),
        (2, "linking\nfailed"),
        (3, "error\nlinking\nfailed"),
    ] {
        sim.define(&format!("-n {count}"), move |_| lines.into());
    }
    sim.send("why did it fail?");
    sim.run_for(HOUR);
    assert_eq!(holds(&sim), []);
}

#[test]
fn a_wake_that_came_before_a_hold_is_mentioned_in_its_place() {
    let first = vec![watch("echo built"), bash("compile 2")];
    let mut sim = Sim::new(
        "",
        until("End your turn to read it", first, vec![bash("cat status")]),
    );
    sim.send("watch the build");
    sim.run_for(MINUTE);
    assert_eq!((holds(&sim), sim.told("| built").len()), (vec![], 1));
}
