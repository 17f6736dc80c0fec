//! The request ceiling and the spin brake in real pi.

use std::thread;
use std::time::Duration;

use loop_pack_tests::model::{Stall, Usage};
use loop_pack_tests::{
    Model, Pi, Reply, Request, TestHome, assert_says, call, holds_for, in_order, say, wait_until,
};
use serde_json::{Value, json};

const LIMITS: &str = "[request-ceiling]\nno_progress = 2\ntotal = 5";
const CUT: &str = "loop-request-wall-clock-ceiling";
const DELTA_GAP: Duration = Duration::from_millis(100);

/// Plays the replies to one prompt, and returns the incidents once the last has been asked for.
fn incidents_after(replies: &[Reply]) -> (Model, Vec<Value>) {
    let model = Model::start(in_order(replies.to_vec()));
    let home = TestHome::for_pi(&model);
    home.configure(LIMITS);
    let mut pi = Pi::start(&home);
    pi.prompt("think");
    model.wait_for("the last reply", |r| {
        r.index == replies.len() - 1 && r.ended.is_some()
    });
    model.stays_at(replies.len());
    wait_until("the incidents", || home.incidents().len() >= 2);
    (model, home.incidents())
}

fn field<'a>(incidents: &'a [Value], name: &str) -> Vec<&'a Value> {
    incidents.iter().map(|incident| &incident[name]).collect()
}

#[test]
fn no_headers_keep_alives_and_silence_are_cut_off_with_two_follow_ups() {
    let stalls = [Stall::BeforeHeaders, Stall::KeepAlives, Stall::Silence];
    let (model, incidents) = incidents_after(&stalls.map(Reply::stall));
    assert_eq!(
        field(&incidents, "class"),
        [CUT, CUT, &format!("{CUT}-exhausted")]
    );
    assert_eq!(field(&incidents, "limit_type"), ["inactivity"; 3]);
    assert!(
        incidents
            .iter()
            .all(|incident| incident["idle_ms"].as_u64() >= Some(2000))
    );
    assert!(model.requests().iter().all(|request| request.disconnected));
    assert_says(
        model.request(1).last(),
        &["cut off after 2s without output"],
    );
}

#[test]
fn endless_reasoning_and_slow_text_run_on_until_the_total_limit() {
    let [reasoning, text] =
        [Stall::Reasoning(DELTA_GAP), Stall::Text(5 * DELTA_GAP)].map(Reply::stall);
    let (model, incidents) = incidents_after(&[reasoning, text, say("short")]);
    assert_eq!(field(&incidents, "limit_type"), ["absolute"; 2]);
    assert!(
        incidents
            .iter()
            .all(|incident| incident["elapsed_ms"].as_u64() >= Some(5000))
    );
    assert!(model.request(2).last().contains("cut off after 5s in all"));
}

#[test]
fn a_compaction_that_never_ends_is_cut_off_and_the_loop_goes_on() {
    let full = Usage {
        input: 195_000,
        ..Usage::default()
    };
    let model = Model::start(move |request| match request.index {
        0 => say("A first answer."),
        1 => say("A second answer, long enough to be what is kept.").with_usage(full),
        2 => Reply::stall(Stall::Reasoning(DELTA_GAP)),
        _ => say("DONE: thought"),
    });
    let home = TestHome::for_pi(&model);
    home.configure(LIMITS);
    home.merge_json(
        "settings.json",
        json!({"compaction": {"keepRecentTokens": 5}}),
    );
    let mut pi = Pi::start(&home);
    pi.prompt("/loop think");
    pi.notified("Loop done");
    let summary = model.request(2);
    assert!(summary.tools.is_empty() && summary.disconnected);
    assert_eq!(home.incidents()[0]["class"], CUT);
}

#[test]
fn an_empty_length_stop_is_followed_up_twice() {
    let (model, incidents) = incidents_after(&[(); 3].map(|()| Reply::empty_length_stop()));
    assert!(model.request(2).last().contains("used up its output limit"));
    assert_eq!(
        incidents[2]["class"],
        "loop-request-empty-length-stop-exhausted"
    );
}

/// Arms a wait, ends its turn, and does so again when woken.
fn in_turns(request: &Request, arm: Reply) -> Reply {
    if request.index.is_multiple_of(2) {
        arm
    } else {
        say("Waiting.")
    }
}

fn assert_braked(script: fn(&Request) -> Reply) {
    let model = Model::start(script);
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("wait for the build");
    let left = Duration::from_secs(30).saturating_sub(model.request(0).at.elapsed());
    holds_for(left, "there are at most 15 requests", || {
        model.count() <= 15
    });
    println!("{} requests in 30 s", model.count());

    pi.notified("A message or an interrupt releases it");
    assert_eq!(field(&home.incidents(), "class"), ["loop-spin-brake"]);
    let advice = model
        .requests()
        .pop()
        .unwrap()
        .transcript()
        .matches("changed nothing")
        .count();
    assert_eq!(advice, 1);
}

/// The three spins share their 30 seconds.
#[test]
fn a_repeated_poll_instant_timers_and_instant_watchers_are_braked() {
    let spins: [fn(&Request) -> Reply; 3] = [
        |_| call("bash", json!({"command": "date +%s%N; echo pending"})),
        |request| in_turns(request, call("wake_at", json!({"after_s": 1}))),
        |request| {
            in_turns(
                request,
                call(
                    "watch_start",
                    json!({"command": "true", "label": request.index.to_string()}),
                ),
            )
        },
    ];
    thread::scope(|scope| {
        for script in spins {
            scope.spawn(move || assert_braked(script));
        }
    });
}

#[test]
fn a_persons_message_ends_a_delay_that_would_last_19_minutes() {
    let model = Model::start(|request| match request.transcript().contains("enough") {
        true => say("Stopped."),
        false => call("bash", json!({"command": "echo pending"})),
    });
    let home = TestHome::for_pi(&model);
    home.configure(&format!(
        "{LIMITS}\nbrake = {{ after = 2, first_delay = '19m' }}"
    ));
    let mut pi = Pi::start(&home);
    pi.prompt("wait for the build");
    pi.notified("the next one waits 19m");
    let before = model.count();
    holds_for(Duration::from_secs(3), "the request is held", || {
        model.count() == before
    });
    pi.turn("enough");
    assert_eq!(
        field(&home.incidents(), "class"),
        ["loop-spin-brake"],
        "a delay is not a stall"
    );
}

#[test]
fn streaming_deltas_do_not_each_cross_to_the_shim() {
    const COUNTER: &str = r#"
        import { appendFileSync } from "node:fs";
        import { Socket } from "node:net";
        const write = Socket.prototype.write;
        Socket.prototype.write = function (...given) {
          if (String(given[0]).includes('"request_progressed"')) appendFileSync("reports", "x");
          return write.apply(this, given);
        };
        export default () => {};"#;
    let model = Model::start(|_| Reply::stall(Stall::Text(DELTA_GAP / 20)));
    let home = TestHome::for_pi(&model);
    home.write("extensions/counter.js", COUNTER);
    let mut pi = Pi::start(&home);
    pi.prompt("talk");
    for _ in 0..300 {
        pi.wait("message_update", |_| true);
    }
    let reports = std::fs::read(home.work.join("reports")).unwrap().len();
    assert!((1..30).contains(&reports), "{reports}");
}
