//! Re-prompts, what resets them, and check-ins.

use std::rc::Rc;

use host_shim::observer::Event;
use loop_pack_tests::sim::{HOUR, MINUTE, Sim, playing};
use loop_pack_tests::{Reply, Repo, TestHome, say};

use super::{EXHAUSTED, NUDGE, bash, lane, timer, watch, write};

/// How many re-prompts a model gets if it stops twice, does this, and then only stops.
fn nudges_around(middle: &[Reply]) -> usize {
    let replies = [&[say("hm"), say("hm")], middle, &[say("hm")]].concat();
    let mut sim = Sim::new("", playing(replies));
    sim.send("/loop tidy up");
    sim.run_for(HOUR);
    assert_eq!(sim.incident_classes(), [EXHAUSTED]);
    sim.told(NUDGE).len()
}

#[test]
fn the_fourth_stop_goes_through_and_a_person_starts_a_new_chain() {
    let mut sim = Sim::new("", playing([say("Shall I go on?")]));
    sim.send("/loop tidy up");
    sim.run_for(30 * HOUR);
    assert_eq!(sim.requests.len(), 4);
    assert_eq!(
        sim.requests[0].news.matches("\nPAUSED:").count(),
        1,
        "the rules come once"
    );
    assert_eq!(sim.incident_classes(), [EXHAUSTED]);
    assert!(sim.status().contains("loop stalled · nudges 3/3"));

    sim.send("go on");
    sim.run_for(HOUR);
    assert_eq!(sim.requests.len(), 8);
    assert_eq!(sim.incident_classes(), [EXHAUSTED, EXHAUSTED]);
}

#[test]
fn chat_and_lanes_are_never_nudged() {
    let mut chat = Sim::new("", playing([say("WAITING: CI until 2026-01-05T00:10Z")]));
    chat.send("how does the loop: prefix work?");
    let mut lane = Sim::new("", playing([say("hm")])).in_a_lane();
    lane.send("loop: tidy up");
    for sim in [&mut chat, &mut lane] {
        sim.run_for(HOUR);
        assert_eq!(sim.requests.len(), 1);
    }
}

#[test]
fn a_write_or_an_outside_event_resets_the_chain() {
    assert_eq!(nudges_around(&[write("new")]), 5);
    assert_eq!(nudges_around(&[watch("sleep 60; echo green")]), 5);
    assert_eq!(nudges_around(&[lane(60)]), 5);
}

#[test]
fn polling_and_the_agents_own_timers_do_not_reset_the_chain() {
    assert_eq!(nudges_around(&[bash("echo pending")]), 3);
    assert_eq!(nudges_around(&[timer(60)]), 3);
    assert_eq!(
        nudges_around(&[say("WAITING: CI until 2026-01-05T00:10Z")]),
        3
    );
}

#[test]
fn a_repeated_write_or_watcher_result_resets_the_chain_only_once() {
    let again = [write("same"), say("hm"), say("hm"), write("same")];
    assert_eq!(nudges_around(&again), 5);
    let red = watch("sleep 60; echo red; exit 1");
    let again = [red.clone(), say("waiting"), say("hm"), say("hm"), red];
    assert_eq!(nudges_around(&again), 5);
}

#[test]
fn shell_edits_are_seen_through_git_but_undoing_one_is_not_progress() {
    let home = Rc::new(TestHome::with_components());
    Repo::with_remote(&home).commit(".gitignore", "ignored\n");
    let edits = [
        ("README", "second", true),
        ("ignored", "results", true),
        ("README", "third", true),
        ("a folder/new -é", "untracked", true),
        ("a folder/new -é", "changed", true),
        ("a folder/new -é", "untracked", false),
        ("a folder/new -é", "changed", false),
    ];
    let files = home.clone();
    let mut sim = Sim::in_home(home, "root", move |asked| {
        match edits.get(asked.index / 2) {
            Some((name, content, _)) if asked.index % 2 == 0 => {
                files.write(files.work.join(name), content);
                bash(&format!("./edit {}", asked.index))
            }
            _ => say("hm"),
        }
    });
    sim.send("/loop tidy up");
    sim.run_for(HOUR);
    let resets: Vec<bool> = sim
        .told(NUDGE)
        .iter()
        .map(|asked| asked.news.contains("re-prompt 1 of"))
        .collect();
    assert_eq!(resets, edits.map(|(_, _, resets)| resets));
}

#[test]
fn a_silent_wait_gets_three_check_ins_at_doubling_gaps() {
    let mut sim = Sim::new(
        "",
        playing([watch("sleep 36000"), watch("sleep 72000"), say("waiting")]),
    );
    sim.send("/loop build it");
    sim.run_for(11 * HOUR);
    let minutes: Vec<u64> = sim
        .told("(check-in ")
        .iter()
        .map(|asked| asked.at_ms / MINUTE)
        .collect();
    // The first watcher ends after 600 minutes, and that event starts the count again.
    assert_eq!(minutes, [30, 90, 210, 630]);
    assert!(sim.told("(check-in 1")[0].news.contains("- watcher "));
    assert!(sim.told(NUDGE).is_empty());
}

#[test]
fn an_interrupt_is_not_answered_by_a_nudge_or_a_check_in() {
    let mut sim = Sim::new(
        "",
        playing([watch("sleep 9000"), bash("compile 100"), say("hm")]),
    );
    sim.send("/loop build it");
    sim.run_for(MINUTE);
    sim.interrupt();
    sim.run_for(30 * HOUR);
    assert_eq!(sim.requests.len(), 2);
    assert!(sim.incidents().is_empty());
}

#[test]
fn after_compaction_the_model_is_reminded_of_its_goal() {
    let mut sim = Sim::new("", playing([bash("compile 100"), say("DONE: yes")]));
    sim.send("/loop paint the shed");
    sim.run_for(MINUTE);
    sim.observe(Event::Compacted);
    sim.run_for(HOUR);
    assert!(sim.requests[1].news.contains("Goal: paint the shed"));
}

#[test]
fn the_chain_and_its_wording_can_be_configured() {
    let config = "[loop-continuation]\nnudges = 1\nnudge_text = 'Read TODO.md.'";
    let mut sim = Sim::new(config, playing([say("hm")]));
    sim.send("loop: tidy up");
    sim.run_for(HOUR);
    assert_eq!(sim.requests.len(), 2);
    assert!(sim.requests[1].news.contains("Read TODO.md."));
}
