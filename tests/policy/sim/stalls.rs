//! The check's first run, and what a stall tells the person.

use loop_pack_tests::sim::{HOUR, MINUTE, SECOND, Sim, playing};
use loop_pack_tests::{Repo, say};
use serde_json::{Value, json};

use super::{bash, control, word, write};

fn view(sim: &mut Sim) -> Value {
    control(sim, json!({"control": "view"}))
}

fn start_tried(sim: &mut Sim, check: &str) {
    let terms = json!({"check": check});
    control(
        sim,
        json!({"control": "start", "goal": "go", "terms": terms, "limits": {}, "is_tried": true}),
    );
}

#[test]
fn a_slow_first_check_lets_one_request_go_and_holds_the_work() {
    for first in [write("early"), say("Let me see.")] {
        let mut sim = Sim::new("", playing([first, say("PAUSED: enough")]));
        start_tried(&mut sim, "compile 300; exit 1");
        sim.run_for(HOUR);
        assert_eq!(sim.request_seconds(), [0, 300]);
        assert_eq!(view(&mut sim)["trial"]["how"], "exited with code 1");
    }
}

#[test]
fn a_check_that_hangs_stops_the_loop_before_the_work() {
    let mut sim = Sim::new("", playing([write("early")]));
    start_tried(&mut sim, "compile 99999");
    sim.run_for(HOUR);
    let view = view(&mut sim);
    assert_eq!(
        (&view["outcome"], sim.requests.len()),
        (&json!("paused"), 1)
    );
    assert!(
        view["why"]
            .as_str()
            .unwrap()
            .contains("did not finish in 30m")
    );
}

#[test]
fn only_a_program_that_the_check_itself_names_must_be_there_at_the_start() {
    for (complaint, outcome) in [
        ("bash: line 1: pytets: command not found", "paused"),
        ("zsh:1: command not found: pytets", "paused"),
        ("sh: 1: jest: not found", "running"),
    ] {
        let mut sim = Sim::new("", playing([bash("compile 600")]));
        sim.define("pytets", move |_| complaint.into());
        start_tried(&mut sim, "pytets -q; exit 127");
        sim.run_for(MINUTE);
        assert_eq!(view(&mut sim)["outcome"], outcome, "{complaint}");
    }
}

#[test]
fn a_misplaced_done_is_named_and_the_stall_says_how_the_check_stands() {
    for (check, verdict) in [("true", "`true` passed"), ("exit 3", "exited with code 3")] {
        let config = format!("[loop-continuation.check]\ncommand = '{check}'");
        let mut sim = Sim::new(&config, playing([say("DONE: fixed\n\nAnything else?")]));
        sim.send("/loop go");
        sim.run_for(HOUR);
        assert_eq!(sim.told("DONE: was not on the last line").len(), 3);
        assert_eq!(
            (&view(&mut sim)["outcome"], sim.requests.len()),
            (&json!("stalled"), 4)
        );
        assert!(sim.incidents()[0].summary.contains(verdict));
    }
}

#[test]
fn refused_calls_stall_a_turn_that_never_ends_unless_there_is_progress_between() {
    for (is_progress, outcome) in [(false, "stalled"), (true, "running")] {
        let mut sim = Sim::new("", playing([bash("compile 10; look")]));
        sim.define("look", move |ms| {
            word(if is_progress { ms as usize } else { 0 })
        });
        sim.send("/loop go");
        for number in 0..12 {
            sim.run_for(10 * SECOND);
            sim.session()
                .refused(&format!("Write {number}.txt"))
                .unwrap();
        }
        let view = view(&mut sim);
        assert_eq!(view["outcome"], outcome);
        assert_eq!(
            view["why"].as_str().unwrap().contains("Write 9.txt"),
            !is_progress
        );
    }
}

#[test]
fn a_change_that_git_does_not_see_is_progress() {
    for folder in ["ignored", "nested"] {
        let mut sim = Sim::new("", move |asked| match asked.index {
            12.. => say("DONE: copied"),
            step if step % 2 == 0 => bash(&format!("cp README {folder}/{step}")),
            _ => say("One more is copied."),
        });
        let repo = Repo::with_remote(&sim.home);
        repo.commit(".gitignore", "ignored\n");
        repo.git(&["init", "nested"]);
        sim.home.write(sim.home.work.join("ignored/first"), "");
        sim.send("/loop copy");
        sim.run_for(HOUR);
        assert_eq!(view(&mut sim)["outcome"], "done", "{folder}");
    }
}
