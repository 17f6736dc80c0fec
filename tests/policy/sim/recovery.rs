//! A loop's root after a provider error or a crash.

use jiff::tz::TimeZone;
use loop_pack_tests::sim::{EPOCH_MS, HOUR, MINUTE, Sim, playing};
use loop_pack_tests::{Reply, say};
use serde_json::{Value, json};

use super::{bash, control, lane, word, write};

const STOPPED: &str = "loop-root-recovery-stopped";
const FAILING: &str = "loop-provider-failing";

fn error(status: u16, message: &str) -> Reply {
    Reply::http_error(status, message, &[])
}

fn after_a_day(config: &str, prompt: &str, replies: &[Reply]) -> Sim {
    let mut sim = Sim::new(config, playing(replies));
    sim.send(prompt);
    sim.run_for(23 * HOUR);
    sim
}

#[test]
fn provider_errors_back_off_and_are_retried_until_the_budget_ends() {
    let config = "[loop-continuation.budget]\ntime = '3h'";
    let sim = after_a_day(config, "/loop go", &[error(503, "overloaded")]);
    assert_eq!(
        sim.request_seconds()[..8],
        [0, 1, 3, 7, 15, 30, 45, 60].map(|minutes| minutes * 60)
    );
    assert_eq!(sim.incident_classes(), [FAILING, "loop-budget-spent"]);
}

/// 2027-01-05T14:30:00Z, at which the errors were recorded.
const RECORDED_MS: u64 = 1_799_159_400_000;

#[test]
fn each_provider_s_error_gets_its_class_and_delay() {
    let mut wrong = Vec::new();
    for line in include_str!("../../fixtures/provider-errors.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let mut text = case["text"].as_str().unwrap().to_owned();
        if !case["turn_error_code"].is_null() {
            text += &format!(" {}", case["turn_error_code"]);
        }
        // A time with no zone is a local one.
        if let (Some(delay_s), "codex") =
            (case["delay_s"].as_u64(), case["harness"].as_str().unwrap())
        {
            let at = jiff::Timestamp::from_second((RECORDED_MS / 1000 + delay_s) as i64).unwrap();
            let wording = |zone| {
                let format = if delay_s > 20_000 {
                    "%-dth, %Y %-I:%M %p"
                } else {
                    "%-I:%M %p"
                };
                at.to_zoned_datetime(zone).strftime(format).to_string()
            };
            text = text.replace(&wording(TimeZone::UTC), &wording(TimeZone::system()));
        }
        let status = case["http_status"].as_u64().unwrap_or(0) as u16;
        let mut sim = Sim::new("", playing([error(status, &text), say("DONE: ok")]));
        sim.move_clock((RECORDED_MS - EPOCH_MS) as i64);
        sim.send("/loop go");
        sim.run_for(23 * HOUR);

        let journal = sim.journal();
        let verdict = journal
            .iter()
            .find(|entry| entry.details["cause"].is_string());
        let class = &verdict.unwrap().details["cause"];
        let usual_s = match case["class"].as_str().unwrap() {
            "provider-error" => Some(60),
            "usage-limit" => Some(20 * 60),
            _ => None,
        };
        let resumed_s = sim.request_seconds().get(1).copied();
        if *class != case["class"] || resumed_s != case["delay_s"].as_u64().or(usual_s) {
            wrong.push(format!("{class} and {resumed_s:?} for {line}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_night_with_an_outage_scattered_errors_and_an_unknown_limit_finishes() {
    let mut scattered = 0;
    let mut sim = Sim::new(
        "[loop-continuation.budget]\ntime = '8h'",
        move |asked| match asked.at_ms / MINUTE {
            0..120 if scattered < 20 && asked.index % 2 == 1 => {
                scattered += 1;
                error([503, 403][scattered % 2], "no")
            }
            120..160 => error(500, "down"),
            200..380 => error(400, "Your tier is resting. Come back later."),
            420.. => {
                assert_eq!(scattered, 20);
                say("DONE: by morning")
            }
            _ => bash(&format!("compile 120; echo {}", word(asked.index))),
        },
    );
    sim.send("/loop work");
    sim.run_for(9 * HOUR);
    assert_eq!(sim.notices.last().unwrap(), "Loop done: by morning");
    let told = sim.incidents().pop().unwrap();
    assert!(told.kind == FAILING && told.summary.contains("Your tier is resting"));
}

#[test]
fn a_full_window_gives_its_reset_to_a_limit_and_to_no_other_error() {
    for (reply, resumed_s) in [(error(500, "down"), 60), (error(429, "usage limit"), 7200)] {
        let mut sim = Sim::new("", playing([reply, say("DONE: ok")]));
        sim.send("/loop go");
        let resets_ms = sim.wall_ms() + 2 * HOUR;
        control(
            &mut sim,
            json!({"control": "usage", "percent": 100, "resets_ms": resets_ms}),
        );
        sim.run_for(3 * HOUR);
        assert_eq!(sim.request_seconds(), [0, resumed_s]);
    }
}

#[test]
fn a_reset_after_the_budget_s_end_is_reported_at_once() {
    let limited = error(429, "Usage limit reached. It will reset in 3 days.");
    let mut sim = Sim::new(
        "[loop-continuation.budget]\ntime = '8h'",
        playing([limited]),
    );
    sim.send("/loop go");
    sim.run_for(MINUTE);
    assert_eq!(sim.incident_classes(), [STOPPED]);
    assert!(
        sim.incidents()[0]
            .summary
            .contains("after the budget's end")
    );
}

#[test]
fn crashes_have_a_cap_that_progress_clears() {
    for (is_progress, incidents) in [(true, 0), (false, 1)] {
        let mut sim = Sim::new("", move |asked| match asked.index % 2 {
            0 if is_progress => write(&word(asked.index)),
            _ => bash("compile 600"),
        });
        sim.send("/loop go");
        for _ in 0..8 {
            sim.run_for(3 * MINUTE);
            sim.restart();
        }
        assert_eq!(sim.incidents().len(), incidents);
    }
}

#[test]
fn a_good_reply_resets_the_backoff_and_retry_after_outranks_it() {
    let limited = Reply::http_error(429, "slow down", &[("retry-after", "7200")]);
    let down = error(500, "down");
    let replies = [
        down.clone(),
        down.clone(),
        bash("true"),
        down,
        limited,
        say("DONE: ok"),
    ];
    let sim = after_a_day("", "/loop go", &replies);
    assert_eq!(sim.request_seconds(), [0, 60, 180, 180, 240, 7440]);
    assert!(sim.incidents().is_empty());
}

#[test]
fn errors_that_waiting_cannot_cure_stop_the_loop_with_one_incident() {
    for (reply, cause, requests) in [
        (error(401, "bad key"), "authentication", 1),
        (error(400, "content_policy_violation"), "policy", 1),
        (error(400, "prompt is too long"), "context-length", 1),
        (error(429, "insufficient_quota"), "quota", 1),
    ] {
        let sim = after_a_day("", "/loop go", &[reply]);
        assert_eq!(sim.requests.len(), requests, "{cause}");
        assert_eq!(sim.incident_classes(), [STOPPED]);
        assert_eq!(sim.incidents()[0].details["cause"], cause);
    }
}

#[test]
fn an_overflow_with_lanes_in_flight_has_its_own_incident() {
    let sim = after_a_day(
        "",
        "/loop go",
        &[lane(600), error(400, "context_length_exceeded")],
    );
    assert_eq!(sim.incident_classes(), ["loop-root-context-overflow"]);
    assert_eq!(sim.incidents()[0].details["live_runs"], 1);
}

#[test]
fn chat_is_resumed_only_if_the_user_asks_for_that() {
    let replies = [error(500, "down"), say("hello")];
    assert_eq!(after_a_day("", "hi", &replies).request_seconds(), [0]);
    let always = "[loop-continuation.recovery]\nwhen = 'always'";
    assert_eq!(
        after_a_day(always, "hi", &replies).request_seconds(),
        [0, 60]
    );
    let never = "[loop-continuation.recovery]\nwhen = 'never'";
    assert_eq!(
        after_a_day(never, "/loop go", &replies).request_seconds(),
        [0]
    );
}

#[test]
fn a_person_cancels_a_pending_resume() {
    let mut sim = Sim::new(
        "",
        playing([error(500, "down"), bash("compile 600"), say("PAUSED: ok")]),
    );
    sim.send("/loop go");
    sim.run_for(MINUTE / 2);
    sim.send("try now");
    sim.run_for(HOUR);
    assert!(sim.told("cut short").is_empty() && !sim.is_waiting());
}

#[test]
fn a_turn_cut_short_by_a_crash_is_resumed_after_the_restart() {
    let mut sim = Sim::new("", playing([bash("compile 600"), say("DONE: ok")]));
    sim.send("/loop go");
    sim.run_for(MINUTE);
    sim.restart();
    sim.run_for(HOUR);
    assert_eq!(sim.request_seconds(), [0, 120]);
    assert!(sim.requests[1].news.contains("cut short (restart)"));
}
