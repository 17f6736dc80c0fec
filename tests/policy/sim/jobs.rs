//! The harness's own jobs are pending work, and a server is not.

use loop_pack_tests::sim::{HOUR, MINUTE, SECOND, Sim};
use loop_pack_tests::{Reply, say};

use super::{NUDGE, ask, exec, holds, late_ms, until, word, write};

const BUILD: &str = "compile 600; echo built; exit 7";
const SERVER: &str = "compile 999999; npm run dev";

fn play(prompt: &str, first: Vec<Reply>, again: Vec<Reply>) -> Sim {
    let mut sim = Sim::new("", until("built\n", first, again));
    sim.send(prompt);
    sim.run_for(3 * HOUR);
    sim
}

#[test]
fn a_jobs_end_wakes_an_idle_agent_once_in_a_loop_or_a_chat() {
    for prompt in ["loop: build", "build"] {
        let mut sim = Sim::new("", until("JOB", vec![exec(BUILD, 1)], vec![say("waiting")]));
        sim.send(prompt);
        sim.run_for(MINUTE);
        assert!(sim.status().contains("waiting for job-0"));
        sim.run_for(3 * HOUR);
        assert_eq!(sim.request_seconds(), [0, 1, 600]);
        assert!(
            sim.requests[2].news.contains("exit_code=7")
                && sim.requests[2].news.contains("| built")
        );
        assert!(!sim.is_waiting());
    }
}

#[test]
fn a_job_that_the_model_has_collected_wakes_nobody() {
    let sim = play("build", vec![exec(BUILD, 1)], vec![ask(5)]);
    assert!(sim.deliveries.is_empty() && late_ms(&sim, "exited", 600 * SECOND) < SECOND);
}

#[test]
fn a_job_that_ends_just_before_the_turn_does_is_still_reported() {
    let sim = play(
        "loop: build",
        vec![exec("compile 60; echo built", 1), ask(5)],
        vec![say("waiting")],
    );
    assert_eq!(sim.told("JOB 0")[0].at_ms / SECOND, 60);
}

#[test]
fn a_glance_is_held_only_when_it_repeats() {
    let sim = play("build", vec![exec(BUILD, 1)], vec![ask(1)]);
    assert_eq!(holds(&sim)[0], (3, 120));
}

#[test]
fn a_server_stalls_no_loop_whether_or_not_it_is_recognised() {
    for server in [SERVER, "compile 999999"] {
        let steps = (0..6).flat_map(|n| [write(&word(n)), say("One step done.")]);
        let sim = play(
            "loop: build",
            [exec(server, 1)].into_iter().chain(steps).collect(),
            vec![],
        );
        assert_eq!(
            (sim.told(NUDGE).len(), sim.request_seconds().pop()),
            (6, Some(1))
        );
    }
    let sim = play(
        "loop: build",
        vec![exec(SERVER, 1), ask(5), say("Started.")],
        vec![],
    );
    assert_eq!((holds(&sim), sim.told(NUDGE).len()), (vec![], 1));
}

#[test]
fn a_loop_that_stops_beside_a_job_that_never_ends_is_reminded_of_it() {
    let sim = play(
        "loop: build",
        vec![exec("compile 999999", 1), say("Started.")],
        vec![],
    );
    assert_eq!(sim.told("still running after 2m")[0].index, 2);
}

#[test]
fn a_person_can_end_the_wait_for_a_job() {
    let mut sim = Sim::new("", until("JOB", vec![exec(BUILD, 1)], vec![say("waiting")]));
    sim.send("build");
    sim.run_for(MINUTE);
    assert!(sim.session().stop("job-0").unwrap());
    sim.run_for(HOUR);
    assert_eq!(sim.requests.len(), 2);
}
