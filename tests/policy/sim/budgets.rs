//! One warning, then a pause and an incident.

use std::time::Duration;

use loop_pack_tests::model::Stall;
use loop_pack_tests::sim::{Asked, HOUR, MINUTE, Sim, playing};
use loop_pack_tests::{Reply, say};
use serde_json::json;

use super::{bash, control, lane, watch, write};

const WARNING: &str = "Wrap up now";
const SPENT: &str = "loop-budget-spent";

/// A loop whose model does real work and never ends its turn.
fn tireless(budget: &str) -> Sim {
    let script = |asked: &Asked| write(&asked.index.to_string());
    Sim::new(&format!("[loop-continuation.budget]\n{budget}"), script)
}

fn warned_at(sim: &Sim) -> Vec<usize> {
    sim.told(WARNING).iter().map(|asked| asked.index).collect()
}

#[test]
fn a_request_budget_holds_inside_a_turn_and_a_person_renews_it() {
    let mut sim = tireless("requests = 30");
    sim.send("/loop write");
    sim.run_for(30 * HOUR);
    assert_eq!((sim.requests.len(), warned_at(&sim)), (30, vec![27]));
    assert!(sim.is_idle());
    assert_eq!(sim.incident_classes(), [SPENT]);
    assert_eq!(sim.incidents()[0].details["budget"], "requests");

    sim.send("have some more");
    sim.run_for(HOUR);
    assert_eq!((sim.requests.len(), warned_at(&sim)), (60, vec![27, 57]));
}

#[test]
fn a_token_budget_holds_where_requests_can_only_be_delayed() {
    let mut sim = tireless("tokens = 10_000").without_abort();
    sim.send("loop: write");
    sim.run_for(30 * HOUR);
    assert_eq!((sim.requests.len(), warned_at(&sim)), (10, vec![8]));
    assert_eq!(sim.incident_classes(), [SPENT]);
}

#[test]
fn a_budget_that_one_request_exceeds_still_gives_its_warning() {
    let mut sim = tireless("tokens = 10");
    sim.send("/loop write");
    sim.run_for(HOUR);
    assert_eq!((sim.requests.len(), warned_at(&sim)), (2, vec![1]));
}

#[test]
fn by_default_a_waiting_loop_is_woken_to_wrap_up_and_paused_after_a_day() {
    let mut sim = Sim::new(
        "",
        playing([
            watch("sleep 90000"),
            say("WAITING: x until 2026-02-01T00:00Z"),
        ]),
    );
    sim.send("/loop wait");
    sim.run_for(30 * HOUR);
    assert_eq!(sim.request_seconds(), [0, 0, 23 * 3600 + 1800]);
    assert_eq!(warned_at(&sim), [2]);
    assert_eq!(sim.incident_classes(), [SPENT]);

    sim.send("and?");
    sim.run_for(MINUTE);
    assert_eq!(
        sim.told("exit_code=0").len(),
        1,
        "the held wake is not lost"
    );
}

#[test]
fn a_machine_that_slept_through_the_warning_still_gets_to_wrap_up() {
    let mut sim = Sim::new(
        "",
        playing([
            say("WAITING: x until 2026-02-01T00:00Z"),
            write("state"),
            say("DONE: saved"),
        ]),
    );
    sim.send("/loop wait");
    sim.run_for(MINUTE);
    sim.move_clock(72 * HOUR as i64);
    sim.run_for(HOUR);
    assert_eq!(warned_at(&sim), [1]);
    assert_eq!(sim.notices, ["Loop done: saved"]);
}

#[test]
fn outside_a_loop_there_is_no_budget() {
    let mut sim = tireless("requests = 5");
    sim.send("write");
    sim.run_for(1000);
    assert!(sim.requests.len() > 20 && warned_at(&sim).is_empty());
}

#[test]
fn the_end_of_the_time_cuts_off_a_reply_and_a_command() {
    let endless = Reply::stall(Stall::Text(Duration::from_secs(1)));
    for reply in [endless, bash("compile 3000")] {
        let mut sim = Sim::new("[loop-continuation.budget]\ntime = '5m'", playing([reply]));
        sim.send("/loop go");
        sim.run_for(5 * MINUTE + 1000);
        assert!(sim.is_idle());
        assert_eq!(sim.incident_classes(), [SPENT]);
    }
}

#[test]
fn a_lane_spends_its_root_s_budget_and_is_held_until_a_person_renews_it() {
    for budget in ["requests = 12", "tokens = 12_000"] {
        let config = format!("[loop-continuation.budget]\n{budget}");
        let mut root = Sim::new(&config, playing([lane(9000), say("I wait.")]));
        root.send("/loop delegate");
        root.run_for(1000);
        let work = |asked: &Asked| write(&asked.index.to_string());
        let mut helper = Sim::in_home(root.home.clone(), "root/helper", work).in_a_lane();
        helper.send("write");
        helper.run_for(MINUTE);
        assert_eq!(helper.requests.len(), 10, "{budget}");
        let view = control(&mut root, json!({"control": "view"}));
        assert_eq!(
            json!([view["outcome"], view["requests"], view["tokens"]]),
            json!(["spent", 12, 12_000])
        );

        root.send("have some more");
        helper.run_for(MINUTE);
        assert_eq!(helper.requests.len(), 22, "{budget}");
    }
}
