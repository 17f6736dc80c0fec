//! Waiting in real pi: no request until something happens, then exactly one.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use jiff::Timestamp;
use loop_pack_tests::model::Stall;
use loop_pack_tests::{
    Model, Pi, Reply, Request, TestHome, assert_says, call, in_order, say, wait_until,
};
use serde_json::json;

use super::watch;
use crate::conformance::observe::deliveries;

/// A model that plays `replies`, but keeps request `index` open until the sender is dropped.
fn model_held_at(
    index: usize,
    replies: impl Into<Vec<Reply>> + 'static,
) -> (Model, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let released = Arc::new(Mutex::new(released));
    let script = in_order(replies.into());
    let model = Model::start(move |request: &Request| {
        if request.index == index {
            released.lock().unwrap().recv().unwrap_err();
        }
        script(request)
    });
    (model, release)
}

#[test]
fn a_timer_in_a_loop_costs_no_request_until_it_is_due_and_then_one() {
    let timer = call("wake_at", json!({"after_s": 4, "reason": "look again"}));
    let model = Model::start(in_order([timer, say("waiting"), say("DONE: looked")]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("/loop look after the build");
    let woken = model.request(2);
    assert!(woken.added().starts_with("WAKE t1: look again"));
    assert!(woken.at - model.request(0).at >= Duration::from_secs(4));
    model.stays_at(3);
    assert!(
        model.request(0).messages[0].text.contains("watch_start"),
        "the instructions are in the system prompt"
    );
}

#[test]
fn whole_floats_are_numbers_and_a_bad_delay_says_how_to_fix_it() {
    let spellings = ["60.0", r#""60""#, "6e1", "-5", r#""soon""#];
    let add = |reply: Reply, delay| reply.and_call("wake_at", format!(r#"{{"after_s": {delay}}}"#));
    let model = Model::start(in_order([spellings
        .into_iter()
        .fold(Reply::default(), add)]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    let before = Timestamp::now().as_second();
    pi.turn("wait");
    let in_a_minute = before + 60..=Timestamp::now().as_second() + 61;

    let messages = model.request(1).messages;
    let (good, bad) = messages[messages.len() - spellings.len()..].split_at(3);
    for result in good {
        let at = result
            .text
            .split_whitespace()
            .find_map(|word| word.strip_prefix("at="))
            .expect(&result.text);
        assert!(
            in_a_minute.contains(&at.parse::<Timestamp>().unwrap().as_second()),
            "{at}"
        );
    }
    for result in bad {
        assert!(
            result.text.contains("after_s") && !result.text.contains("timer-id"),
            "{}",
            result.text
        );
    }
}

/// Nineteen watchers: six end during a request, seven as it ends, and six once the agent is idle.
fn nineteen_watchers(group: Option<&str>) -> Model {
    let add = |reply: Reply, number: usize| {
        let gate = TestHome::gate(["at", "during", "after"][number % 3]);
        reply.and_call(
            "watch_start",
            json!({"command": format!("{gate}; echo result-{number}-"), "group": group}),
        )
    };
    let (model, release) = model_held_at(1, [(0..19).fold(Reply::default(), add)]);
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("run them all");
    pi.shows_status("19 watchers");
    home.open_gate("during");
    pi.shows_status("13 watchers");
    home.open_gate("at");
    drop(release);
    pi.settled();
    home.open_gate("after");

    let counts = || {
        (0..19)
            .map(|number| deliveries(&model, &format!("result-{number}-")))
            .collect::<Vec<_>>()
    };
    wait_until("every result", || !counts().contains(&0));
    model.stays_at(model.count());
    assert_eq!(counts(), [1; 19]);
    model
}

#[test]
fn nineteen_watchers_around_the_end_of_a_turn_each_arrive_once() {
    let wakes = nineteen_watchers(None).count() - 2;
    assert!(wakes <= 10, "{wakes} turns");
}

#[test]
fn nineteen_watchers_in_a_group_arrive_in_one_turn() {
    assert_eq!(nineteen_watchers(Some("all")).count(), 3);
}

#[test]
fn of_seven_due_events_two_are_cancelled_and_one_message_carries_five() {
    let add = |reply: Reply, _| reply.and_call("wake_at", json!({"after_s": 0.1}));
    let cancel =
        call("wake_cancel", json!({"id": "t2"})).and_call("wake_cancel", json!({"id": "t6"}));
    let (model, release) = model_held_at(1, [(0..7).fold(Reply::default(), add), cancel]);
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("arm seven");
    pi.shows_status("7 queued wakes");
    drop(release);

    let woken = model.request(3);
    let mut ids: Vec<_> = woken
        .last()
        .lines()
        .filter_map(|line| line.strip_prefix("WAKE ")?.get(..2))
        .collect();
    ids.sort();
    assert_eq!(ids, ["t1", "t3", "t4", "t5", "t7"]);
    model.stays_at(4);
}

#[test]
fn output_wakes_nobody_but_a_command_that_cannot_start_does() {
    let chatty = json!({"command": format!("seq 1000; {}", TestHome::gate("never"))});
    let model = Model::start(in_order([
        call("watch_start", chatty),
        say("waiting"),
        call("watch_start", json!({"command": "no-such-program"})),
    ]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("first");
    pi.shows_status("1 watcher");
    model.stays_at(2);
    pi.turn("second");
    assert_says(
        &model.told("WATCH w2").added(),
        &["exit_code=127", "not found"],
    );
}

#[test]
fn a_log_that_cannot_be_written_does_not_stop_the_command_and_the_wake_says_so() {
    let model = Model::start(in_order([call(
        "watch_start",
        json!({"command": "echo hello"}),
    )]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    home.write(
        host_shim::Home::new(&home.dir).logs(),
        "a file where the folder belongs",
    );
    pi.turn("watch");
    assert_says(
        &model.told("WATCH w1").added(),
        &["phase=done exit_code=0", "| hello", "log cannot be written"],
    );
}

#[test]
fn a_timer_that_fires_during_a_request_follows_it() {
    let (model, release) = model_held_at(
        1,
        [
            call("wake_at", json!({"after_s": 0})),
            say("a whole answer"),
        ],
    );
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("arm it");
    pi.shows_status("1 queued wake");
    model.request(1);
    model.stays_at(2);
    drop(release);
    let woken = model.request(2);
    assert!(woken.transcript().contains("a whole answer\nWAKE t1"));
    assert!(!model.request(1).disconnected);
}

#[test]
fn after_esc_wakes_are_held_until_the_persons_next_turn_ends() {
    let model = Model::start(in_order([
        watch("build", "true"),
        Reply::stall(Stall::Silence),
        say("an answer"),
    ]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("build it");
    model.request(1);
    pi.interrupt();
    home.open_gate("build");
    pi.shows_status("1 queued wake");
    model.stays_at(2);

    pi.prompt("a question");
    assert!(!model.request(2).transcript().contains("WATCH w1"));
    assert!(model.request(3).added().starts_with("WATCH w1"));
    model.stays_at(4);
}

#[test]
fn watch_process_blocks_for_its_result_and_esc_ends_it_with_no_wake() {
    let model = Model::start(in_order([
        call("watch_process", json!({"command": "echo compiled; exit 4"})),
        call(
            "watch_process",
            json!({"command": TestHome::gate("never"), "label": "second"}),
        ),
    ]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.prompt("compile");
    let result = model.request(1).added();
    assert!(
        result.starts_with("exit_code=4") && result.ends_with("compiled"),
        "{result}"
    );
    pi.shows_status("1 watcher");
    pi.interrupt();
    pi.shows_status("");
    pi.turn("carry on");
    model.stays_at(3);
}

#[test]
fn a_wake_waits_for_compaction_and_the_agent_is_told_what_is_still_armed() {
    let arm = watch("build", "true").and_call(
        "wake_at",
        json!({"after_s": 3_600, "reason": "the nightly run"}),
    );
    let (model, release) = model_held_at(3, [arm, say("waiting"), say("still waiting")]);
    let home = TestHome::for_pi(&model);
    home.merge_json(
        "settings.json",
        json!({"compaction": {"keepRecentTokens": 5}}),
    );
    let mut pi = Pi::start(&home);
    pi.turn("arm both");
    pi.turn("here is a second turn, which is long enough to be the part that compaction keeps");
    pi.send(&json!({"type": "compact"}));
    model.request(3);
    home.open_gate("build");
    pi.shows_status("1 queued wake");
    model.stays_at(4);
    drop(release);

    let woken = model.told("WATCH w1");
    assert!(!woken.transcript().contains("arm both"), "it was compacted");
    assert_eq!(
        woken
            .transcript()
            .matches("timer t1 (the nightly run)")
            .count(),
        1
    );
}

#[test]
fn pi_warms_its_cache_during_a_wait_unless_that_spends_a_subscription() {
    let subscription = "[loop-wait.cache]\nbilling = 'subscription'";
    let cases = [
        (subscription, json!({})),
        (subscription, json!({"cacheWarming": "idle"})),
        ("", json!({})),
    ];
    let [
        (silent, _silent_run),
        (asked, _asked_run),
        (metered, _metered_run),
    ] = cases.map(|(config, settings)| {
        let model = Model::start(in_order([watch("build", "true")]));
        let home = TestHome::for_pi(&model);
        // A lifetime that pi refreshes every three seconds, and a price that makes it worth it.
        let cost = json!({"input": 1e6, "output": 0, "cacheRead": 1, "cacheWrite": 0});
        let main = json!({"id": "main", "promptCache": {"short": 13}, "cost": cost});
        home.merge_json(
            "models.json",
            json!({"providers": {"mock": {"models": [main]}}}),
        );
        home.merge_json("settings.json", settings);
        home.configure(config);
        let mut pi = Pi::start(&home);
        pi.turn("build");
        (model, (pi, home))
    });
    asked.request(3);
    metered.request(3);
    assert_eq!(silent.count(), 2);
}

#[test]
fn a_wake_whose_acknowledgement_fails_does_not_come_again() {
    let model = Model::start(in_order([watch("build", "echo built")]));
    let home = TestHome::for_pi(&model);
    let mut pi = Pi::start(&home);
    pi.turn("build");
    let store = rusqlite::Connection::open(home.dir.join("loop-pack/state.db")).unwrap();
    let refuse =
        "CREATE TRIGGER full BEFORE DELETE ON outbox BEGIN SELECT RAISE(FAIL, 'full'); END";
    store.execute_batch(refuse).unwrap();
    home.open_gate("build");
    model.told("| built");
    model.stays_at(3);

    store.execute_batch("DROP TRIGGER full").unwrap();
    let queued = || store.query_row("SELECT count(*) FROM outbox", [], |row| row.get(0));
    wait_until("the acknowledgement", || queued() == Ok(0));
    assert_eq!(deliveries(&model, "| built"), 1);
}
