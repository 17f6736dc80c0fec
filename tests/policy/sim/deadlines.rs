//! Models give their estimate of a job's length as its deadline.

use loop_pack_tests::sim::{HOUR, SECOND, Sim, playing};
use loop_pack_tests::{call, say};
use serde_json::{Value, json};

/// When the model is told how the command ended, in seconds, and in what words.
fn ending(config: &str, tool: &str, arguments: Value) -> (u64, String) {
    let replies = [call(tool, arguments), say("waiting"), say("so be it")];
    let mut sim = Sim::new(config, playing(replies));
    sim.send("run it");
    sim.run_for(3 * HOUR);
    let told = sim.told("deadline_hit=")[0];
    (told.at_ms / SECOND, told.news.clone())
}

#[test]
fn an_estimate_that_is_slightly_short_loses_no_work() {
    for tool in ["watch_start", "watch_process"] {
        for (deadline_s, takes_s) in [(10, 14), (120, 150), (3600, 4200)] {
            let arguments =
                json!({"command": format!("compile {takes_s}"), "deadline_s": deadline_s});
            let (_, words) = ending("", tool, arguments);
            assert!(words.contains("exit_code=0 deadline_hit=false"), "{words}");
        }
    }
}

#[test]
fn a_job_that_hangs_is_still_killed_and_the_model_is_told_so() {
    for tool in ["watch_start", "watch_process"] {
        for (deadline_s, killed_s) in [(10, 20), (120, 180), (3600, 4500)] {
            let arguments = json!({"command": "compile 99999", "deadline_s": deadline_s});
            let (at_s, words) = ending("", tool, arguments);
            assert_eq!(at_s, killed_s);
            assert!(words.contains("note=killed at its deadline"), "{words}");
        }
    }
}

#[test]
fn the_persons_own_limit_and_the_end_of_retries_are_exact() {
    let hangs = json!({"command": "compile 99999"});
    let limited = "[loop-wait]\nwatch_deadline = 120";
    assert_eq!(ending(limited, "watch_start", hangs).0, 120);
    let retries = json!({"command": "compile 99999", "until_success": true, "deadline_s": 120});
    assert_eq!(ending("", "watch_start", retries).0, 120);
}
