//! Usage limits, turns and spans of time, on transcripts with known answers.

use loop_pack_tests::any::Harness;
use loop_pack_tests::{Reply, exits, say};
use serde_json::json;

use super::*;

const HOUR: i64 = 3600;
const REFUSAL: &str = "You've hit your usage limit.";

/// Each with ids of its own. All begin at 09:00 on 2026-03-02.
fn write_seeded(home: &TestHome, seed: u64, format: Format, story: impl Fn(&mut Transcript)) {
    let path = home.dir.join(format!("sessions/{seed}.jsonl"));
    home.write(&path, "");
    let mut transcript = Transcript::create(&path, format, seed);
    story(&mut transcript);
    transcript.finish();
}

fn json_of(home: &TestHome, args: &[&str]) -> Value {
    exits(0, home.loop_pack(&["report", "--json"]).args(args)).json()
}

fn figures(stretch: &Value) -> Value {
    let spenders = stretch["conversations"].as_array().unwrap().iter();
    let spenders =
        Value::from_iter(spenders.map(|spender| json!([spender["title"], spender["requests"]])));
    json!([
        stretch["began_at"],
        stretch["lasted_s"],
        stretch["input_tokens"],
        causes(stretch),
        spenders
    ])
}

#[test]
fn errors_end_stretches_in_every_format_and_a_retry_begins_none() {
    for format in Format::ALL {
        let home = TestHome::empty();
        write_seeded(&home, 1, format, |night| {
            night.person("Wait for CI.");
            (0..10).for_each(|_| night.shell(60, "sleep 60; gh run view", "in progress"));
            night.refusal(REFUSAL);
            night.pass(HOUR);
            night.refusal(REFUSAL);
            night.pass(HOUR);
            night.person("Go on.");
            night.shell(30, "make", "built");
            night.refusal(REFUSAL);
        });
        write_seeded(&home, 2, format, |day| {
            day.pass(120);
            day.input_tokens = 50_000;
            day.person("Explain this.");
            day.say("It is so.");
            day.pass(3 * HOUR);
            day.person("Thanks.");
            day.say("Gladly.");
        });
        let report = json_of(&home, &[]);
        let expected = json!([
            [
                "2026-03-02T09:00:00Z",
                600.0,
                60_000,
                "person 2, poll 9",
                [["Explain this.", 1], ["Wait for CI.", 10]]
            ],
            [
                "2026-03-02T11:10:00Z",
                30.0,
                1_000,
                "person 1",
                [["Wait for CI.", 1]]
            ],
        ]);
        assert_eq!(
            Value::from_iter(report["limits"].as_array().unwrap().iter().map(figures)),
            expected,
            "{format:?}"
        );
        exits(0, &mut home.loop_pack(&["report", "--limits"])).mentions(&[
            "limit lasted 10m 00s, from 2026-03-02 09:00",
            "83.3%",
            "after poll",
        ]);

        let later = json_of(
            &home,
            &["--since", "2026-03-02T11:30", "--until", "2026-03-02"],
        );
        assert_eq!(
            (&later["input_tokens"], &later["limits"]),
            (&json!(50_000), &json!([]))
        );
    }
}

fn a_day_in_codex(home: &TestHome) {
    write_seeded(home, 1, Format::Codex, |day| {
        day.person("Port the <b>parser</b>.</script><img src=x onerror=\"document.title='ran'\">");
        day.say("Before the window.");
        day.allowance((90.0, HOUR), (40.0, 100 * HOUR));
        day.pass(2 * HOUR);
        day.person("Wait for it.");
        for step in 1..=20 {
            day.shell(
                0,
                &format!("date; tail -n {} build.log", 10 * step),
                &format!("step {step} passed"),
            );
            day.allowance(
                (5.0 * step as f64, 5 * HOUR - 30 * (step - 1)),
                (40.0 + step as f64, 98 * HOUR),
            );
            day.pass(30);
        }
        day.refusal(REFUSAL);
    });
}

#[test]
fn a_window_s_own_records_say_when_it_began_and_holds_are_reckoned_by_their_rule() {
    let home = TestHome::empty();
    a_day_in_codex(&home);
    let report = json_of(&home, &[]);
    let [stretch] = &report["limits"].as_array().unwrap()[..] else {
        panic!("{report:#}")
    };
    let told = json!([
        stretch["window_minutes"],
        stretch["began_at"],
        stretch["lasted_s"],
        stretch["resets_at"],
        causes(stretch)
    ]);
    assert_eq!(
        told,
        json!([
            300,
            "2026-03-02T11:00:00Z",
            570.0,
            "2026-03-02T16:00:00Z",
            "person 1, work 1, poll 18"
        ])
    );
    assert_eq!(
        report["allowance"][0]["points"].as_array().unwrap().len(),
        21
    );
    // Of 18 polls the first comes before any hold, and one ends each of the holds of 2, 4 and 8 minutes.
    assert_eq!(report["absorbable"]["requests"], 14);
}

#[test]
fn a_conversation_s_turns_add_up_to_its_total() {
    for format in Format::ALL {
        let home = TestHome::empty();
        write(&home, "story", format, |story| {
            story.person("Build it.");
            story.shell(20, "make", "built");
            story.input_tokens = 3_000;
            story.say("Waiting.");
            story.stop_hook(600, "WAKE t1: look");
            story.say("Green.");
        });
        write_seeded(&home, 0xa0_0000, format, |other| other.say("Another."));
        let report = json_of(&home, &["--conversation", "session-0000"]);
        let turns = report["conversations"][0]["turns"].as_array().unwrap();
        let told = turns.iter().map(|turn| {
            json!([
                turn["cause"],
                turn["gap_s"],
                turn["requests"],
                turn["context_tokens"]
            ])
        });
        assert_eq!(
            Value::from_iter(told),
            json!([["person", null, 2, 3_000], ["wake", 600.0, 1, 3_000]])
        );
        for key in [
            "requests",
            "input_tokens",
            "cached_input_tokens",
            "output_tokens",
        ] {
            assert_eq!(
                report[key],
                turns
                    .iter()
                    .map(|turn| turn[key].as_u64().unwrap())
                    .sum::<u64>()
            );
        }
        assert_eq!(
            report["cost_usd"],
            json!(matches!(format, Format::Pi).then_some(0.0504))
        );
        exits(
            0,
            &mut home.loop_pack(&["report", "--conversation", "session-0000"]),
        )
        .mentions(&["CONTEXT", "10m 00s"]);
        exits(
            2,
            &mut home.loop_pack(&["report", "--conversation", "session"]),
        )
        .mentions(&["give more of the id"]);
        exits(2, &mut home.loop_pack(&["report", "--since", "yesterday"]))
            .mentions(&["such as 7d"]);
    }
}

#[test]
fn each_real_harness_s_record_of_a_refusal_ends_a_stretch() {
    for harness in Harness::ALL {
        let refusal = Reply::http_error(400, REFUSAL, &[]);
        let model = harness.model(move |request| match request.turn() {
            0 => say("hello"),
            _ => refusal.clone(),
        });
        let home = harness.home(&model);
        let mut chat = harness.start(&home);
        chat.turn("one");
        chat.turn("two");
        let limits = || json_of(&home, &[])["limits"].take();
        loop_pack_tests::wait_until(harness.name(), || limits() != json!([]));
        assert_eq!(
            (limits().as_array().unwrap().len(), &limits()[0]["requests"]),
            (1, &json!(1)),
            "{harness:?}"
        );
    }
}
