//! What a claim must pass besides its check: the plan's memory, the originals and the review.

use loop_pack_tests::sim::{HOUR, MINUTE, Sim, playing};
use loop_pack_tests::{assert_says, say};
use serde_json::{Value, json};

use super::{control, timer};

fn start(sim: &mut Sim, terms: Value) -> Value {
    control(
        sim,
        json!({"control": "start", "goal": "go", "terms": terms, "limits": {}}),
    )
}

fn view(sim: &mut Sim) -> Value {
    control(sim, json!({"control": "view"}))
}

/// A loop on a plan, whose agent at once claims to be done, having left the plan as `edited`.
fn claimed_with(plan: &str, edited: &str) -> Sim {
    let mut sim = Sim::new("", playing([say("DONE: all")]));
    let file = sim.home.work.join("PLAN.md");
    sim.home.write(&file, plan);
    start(&mut sim, json!({"plan": file}));
    sim.home.write(&file, edited);
    sim.run_for(HOUR);
    sim
}

#[test]
fn boxes_that_vanish_unticked_are_sent_back_once_and_then_unproven() {
    let plan = "- [x] old\n- [ ] add login\n- [ ] add logout\n- [ ] old";
    for edited in [
        "- [x] old\n- [x] add login",
        "- [x] old\n- [x] add login\n- [skip] add logout\n- [x] old",
        "- [x] old\n- [x] add login\n<!--\n- [ ] add logout\n-->\n- [x] old",
        "- [x] old\n- [x] add login\n- [x] add logout",
    ] {
        let mut sim = claimed_with(plan, edited);
        assert_eq!(
            (sim.told("gone from the plan").len(), sim.requests.len()),
            (1, 2),
            "{edited}"
        );
        assert_eq!(view(&mut sim)["outcome"], "unproven", "{edited}");

        control(&mut sim, json!({"control": "say", "text": "Those can go."}));
        sim.run_for(HOUR);
        assert_eq!(view(&mut sim)["outcome"], "done", "{edited}");
    }
    let marked = "- [x] old\n- [x] add login\n- [~] add logout\n- [x] old";
    assert_eq!(view(&mut claimed_with(plan, marked))["outcome"], "stalled");
    let remarked = "1. [X] ~~Add logout~~ (in auth.py)\n2. [x] **add login**\n3. [x] old\n4. [x] old\n5. [x] more";
    assert_eq!(view(&mut claimed_with(plan, remarked))["outcome"], "done");
}

#[test]
fn the_largest_plan_is_read_and_a_larger_one_is_refused() {
    let plan = |count, mark| {
        (0..count)
            .map(|n| format!("- [{mark}] {} step {n}\n", "long ".repeat(30)))
            .collect::<String>()
    };
    let mut sim = claimed_with(&plan(5_000, ' '), &plan(5_000, 'x'));
    assert_eq!(
        (view(&mut sim)["outcome"].take(), sim.incident_classes()),
        (json!("done"), vec![])
    );

    let file = sim.home.work.join("PLAN.md");
    sim.home.write(&file, "- [ ] a\n".repeat(100_000));
    let order = json!({"control": "start", "goal": "go", "terms": {"plan": file}, "limits": {}});
    assert_says(
        &sim.try_send(&format!("/loop {order}")).unwrap_err(),
        &["over 5000 boxes", "split it"],
    );
}

#[test]
fn a_check_whose_files_cannot_be_compared_is_unproven_unless_they_are_free() {
    for (tests, outcome) in [
        ("checked", "unproven"),
        ("fixed", "unproven"),
        ("free", "done"),
    ] {
        let mut sim = Sim::new("", playing([say("DONE: all")]));
        sim.find(json!({"Err": "the disk is full"}));
        start(&mut sim, json!({"check": "true", "tests": tests}));
        sim.run_for(HOUR);
        assert_eq!(view(&mut sim)["outcome"], outcome, "{tests}");
    }
}

#[test]
fn the_agent_never_meets_the_originals_however_their_run_ends() {
    for ending in ["pause", "say", "end", "stall", "view"] {
        let mut sim = Sim::new("", playing([timer(900), say("DONE: all")]));
        sim.find(json!({"Ok": {"altered": ["test.sh (changed)"], "was_swapped": true}}));
        start(&mut sim, json!({"check": "compile 600"}));
        sim.run_for(16 * MINUTE);
        assert_eq!(
            (sim.record_tasks().pop(), sim.requests.len()),
            (Some("swap".into()), 2)
        );

        control(
            &mut sim,
            json!({"control": ending, "why": "because", "text": "Wait."}),
        );
        sim.run_for(if ending == "view" { 5 * MINUTE } else { 0 });
        assert_eq!(sim.record_tasks()[3], "unswap", "{ending}");
    }
}

#[test]
fn only_an_approval_makes_a_reviewed_loop_done() {
    let changes = json!({"Ok": "It lacks a test.\nCHANGES: add one"});
    let approved = json!({"Ok": "APPROVED"});
    for (replies, outcome, requests) in [
        (vec![approved.clone()], "done", 1),
        (vec![changes.clone(), changes.clone(), approved], "done", 3),
        (
            vec![changes.clone(), changes.clone(), changes],
            "unproven",
            3,
        ),
        (vec![json!({"Ok": "It looks fine to me."})], "unproven", 1),
        (vec![json!({"Err": "it exited"})], "unproven", 1),
        (vec![], "unproven", 1),
    ] {
        let mut sim = Sim::new("", playing([say("DONE: all")]));
        start(&mut sim, json!({"review": true}));
        for reply in &replies {
            sim.run_for(MINUTE);
            assert_eq!(view(&mut sim)["is_review_due"], true);
            control(&mut sim, json!({"control": "reviewed", "reply": reply}));
        }
        sim.run_for(HOUR);
        assert_eq!(
            (view(&mut sim)["outcome"].take(), sim.requests.len()),
            (json!(outcome), requests),
            "{replies:?}"
        );
    }
}
