//! The same story, told in each harness's format, is classed the same.

use loop_pack_tests::TestHome;
use loop_pack_tests::transcripts::{Format, Transcript};
use serde_json::{Value, json};

use super::{causes, report, write};

/// Tells the story after a person's prompt, checks its causes, and returns the report.
#[track_caller]
fn classed(expected: &str, story: impl Fn(&mut Transcript)) -> Value {
    let [first, others @ ..] = Format::ALL.map(|format| {
        let home = TestHome::empty();
        write(&home, "story", format, |transcript| {
            transcript.recorded_usd = 0.0;
            transcript.person("go");
            story(transcript);
        });
        let mut report = report(&home);
        assert_eq!(causes(&report), expected, "{format:?}");
        report["conversations"].take();
        report
    });
    others.iter().for_each(|other| assert_eq!(*other, first));
    first
}

#[test]
fn an_hour_of_polling_is_priced_and_one_check_is_kept_in_the_estimate() {
    let report = classed("person 1, work 1, poll 12", |t| {
        for check in 1..=12 {
            t.shell(300, "sleep 300; gh run view", &format!("step {check}"));
            t.input_tokens += 100;
        }
        t.shell(5, "git merge", "merged");
        t.say("done");
    });
    assert_eq!(report["waiting_s"], 3600.0);
    let waste = json!({"requests": 12, "input_tokens": 19_800});
    assert_eq!(report["waste"], waste);
    assert_eq!(report["waste_per_waiting_hour"], waste);
    assert_eq!(
        report["estimate_one_request_per_event"],
        json!({"requests": 3, "input_tokens": 1000 + 2200 + 2200})
    );
}

#[test]
fn a_run_of_waste_that_ends_in_a_wake_needed_only_the_wake() {
    let report = classed("person 1, wake 1, poll 3", |t| {
        for _ in 0..3 {
            t.call(10, "wait_agent", &json!({}), Ok(r#"{"timed_out":true}"#));
        }
        t.call(4, "wait_agent", &json!({}), Ok(r#"{"timed_out":false}"#));
        t.say("done");
    });
    assert_eq!(report["estimate_one_request_per_event"]["requests"], 2);
}

#[test]
fn asking_again_for_the_same_answer_is_a_poll_whatever_the_clock_says() {
    classed("person 1, work 2, poll 3", |t| {
        for elapsed in [8, 9, 10, 11] {
            t.shell(1, "gh run view", &format!("running for {elapsed}s"));
        }
        t.shell(1, "gh run view", "passed");
        t.say("done");
    });
}

#[test]
fn a_test_that_fails_the_same_way_after_each_edit_is_work() {
    classed("person 1, work 6", |t| {
        // The edits differ only far into a long argument.
        let preamble = "// licence\n".repeat(500);
        for attempt in ["x", "y", "z"] {
            let edit = json!({"path": "a.rs", "content": format!("{preamble}{attempt}")});
            t.call(1, "write", &edit, Ok("written"));
            t.shell(9, "cargo test", "1 failed");
        }
        t.say("stuck");
    });
}

#[test]
fn rejected_waits_are_failed_waits_and_floats_are_counted() {
    const FLOAT: &str = "failed to parse function arguments: invalid type: floating point `9.0`";
    let report = classed("person 1, work 2, failed_wait 3", |t| {
        t.call(0, "wait", &json!({"yield_time_ms": 9.0}), Err(FLOAT));
        t.call(0, "wait", &json!({"cell_id": "7"}), Err("no cell 7"));
        t.call(0, "wake_at", &json!({"at": "soon"}), Err("not a time"));
        t.call(0, "read", &json!({"limit": 9.0}), Err(FLOAT));
        t.shell(0, "grep floating notes", FLOAT);
        t.say("done");
    });
    assert_eq!(report["float_rejections"], 2);
}

#[test]
fn a_continuation_is_empty_unless_it_leads_to_work() {
    classed("person 1, work 2, poll 1, empty_continuation 2", |t| {
        t.say("I will go on.");
        t.stop_hook(0, "Keep going.");
        t.shell(1, "cat status", "building");
        t.say("Still building.");
        t.stop_hook(0, "Keep going.");
        t.shell(1, "cat status", "building");
        t.say("Still building.");
        t.stop_hook(0, "Keep going.");
        t.say("Still building.");
    });
}

#[test]
fn waiting_for_a_wake_or_for_a_person_wastes_nothing() {
    let report = classed("person 2, wake 2, work 1", |t| {
        t.call(0, "watch_start", &json!({"command": "sleep 60"}), Ok("w1"));
        t.say("waiting");
        t.stop_hook(60, "WATCH w1 (ci): phase=done exit_code=0");
        t.say("waiting");
        t.stop_hook(40, "WAKE t1: look again");
        t.say("done");
        t.pass(86_400);
        t.person("thanks");
        t.say("welcome");
    });
    assert_eq!(report["waiting_s"], 100.0);
    assert_eq!(report["waste_per_waiting_hour"]["input_tokens"], 0);
    assert_eq!(report["estimate_one_request_per_event"]["requests"], 5);
}
