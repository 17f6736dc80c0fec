//! Usage that a harness records twice, or in an unusual place, is counted once.

use std::fs;
use std::path::Path;

use loop_pack_tests::TestHome;
use loop_pack_tests::transcripts::{Format, Transcript};
use serde_json::{Value, json};

use super::{causes, report, write};

/// Rewrites each row of a transcript.
fn edit_rows(path: &Path, change: impl Fn(&mut Value)) {
    let text = fs::read_to_string(path).expect("a transcript");
    let rows = text.lines().map(|line| {
        let mut row = serde_json::from_str(line).expect("JSON");
        change(&mut row);
        format!("{row}\n")
    });
    fs::write(path, rows.collect::<String>()).expect("a writable file");
}

/// An older rollout that begins at this minute. It restates the `replayed` requests at once, with
/// no header of their thread, and then makes its `own`.
fn rollout(home: &TestHome, meta: Value, minute: u32, replayed: &[u64], own: &[u64]) {
    let row = |second: usize, kind: &str, payload: Value| {
        let timestamp = format!("2026-03-02T09:{minute:02}:{second:02}Z");
        json!({"timestamp": timestamp, "type": kind, "payload": payload}).to_string()
    };
    let name = format!("sessions/{}.jsonl", meta["id"].as_str().expect("an id"));
    let mut rows = vec![row(0, "session_meta", meta)];
    let mut total = 0;
    for (at, input) in replayed.iter().chain(own).enumerate() {
        total += input;
        let second = if at < replayed.len() { 0 } else { 5 + at };
        let info = json!({"total_token_usage": {"input_tokens": total, "output_tokens": 90 * (at + 1)},
            "last_token_usage": {"input_tokens": input, "output_tokens": 90}});
        rows.push(row(
            second,
            "event_msg",
            json!({"type": "token_count", "info": info}),
        ));
    }
    home.write(name, rows.join("\n"));
}

#[test]
fn history_that_a_codex_lane_replays_with_no_header_is_counted_once() {
    const HISTORY: [u64; 2] = [40_000, 60_000];
    let spawned = json!({"subagent": {"thread_spawn": {"parent_thread_id": "root"}}});
    let home = TestHome::empty();
    rollout(
        &home,
        json!({"id": "root", "source": "cli"}),
        0,
        &[],
        &HISTORY,
    );
    // Two of them happen to make requests of the same size.
    rollout(
        &home,
        json!({"id": "a", "parent_thread_id": "root"}),
        1,
        &HISTORY,
        &[35_000],
    );
    rollout(
        &home,
        json!({"id": "b", "source": spawned}),
        1,
        &HISTORY,
        &[35_000],
    );
    rollout(
        &home,
        json!({"id": "c", "forked_from_id": "root"}),
        1,
        &HISTORY,
        &[25_000],
    );
    let of_lane = json!({"id": "d", "parent_thread_id": "a"});
    rollout(&home, of_lane, 2, &[40_000, 60_000, 35_000], &[20_000]);

    let whole = report(&home);
    assert_eq!(whole["input_tokens"], 215_000);
    let mut all = whole["conversations"].as_array().unwrap().iter();
    let root = all.find(|it| it["id"] == "root").unwrap();
    assert_eq!(root["lanes"]["input_tokens"], 90_000);

    fs::remove_file(home.dir.join("sessions/root.jsonl")).unwrap();
    assert_eq!(report(&home)["input_tokens"], 215_000);
}

#[test]
fn so_is_history_that_its_root_has_as_usage_records() {
    let home = TestHome::empty();
    let story = |transcript: &mut Transcript| {
        transcript.person("go");
        transcript.shell(9, "make", "built");
        transcript.say("done");
    };
    write(&home, "a-root", Format::Codex, story);
    let lane = write(&home, "b-lane", Format::Codex, story);
    edit_rows(&lane, |row| match row["type"].as_str() {
        Some("session_meta") => {
            row["payload"]["parent_thread_id"] = row["payload"]["id"].take();
            row["payload"]["id"] = "lane".into();
        }
        Some("token_usage_record") => row["type"] = "world_state".into(),
        _ => {}
    });
    assert_eq!(report(&home)["input_tokens"], 2000);
}

#[test]
fn claude_codes_advisor_and_compaction_within_a_reply_are_counted_at_their_own_prices() {
    let home = TestHome::empty();
    let path = write(&home, "story", Format::Claude, |transcript| {
        transcript.model = "claude-opus-5-6";
        transcript.person("go");
        transcript.shell(1, "make", "built");
    });
    edit_rows(&path, |row| {
        if row["apiBlockIndex"] == 1 {
            row["message"]["usage"]["iterations"] = json!([
                {"type": "compaction", "input_tokens": 50_000, "output_tokens": 1_000},
                {"type": "message", "input_tokens": 500, "cache_read_input_tokens": 500, "output_tokens": 90},
                {"type": "advisor_message", "model": "claude-fable-5", "input_tokens": 3_000, "output_tokens": 200},
            ]);
        }
    });
    fs::copy(&path, path.with_file_name("fork.jsonl")).unwrap();
    let report = report(&home);
    assert_eq!(causes(&report), "person 1, work 1, upkeep 1");
    assert_eq!(report["input_tokens"], 54_000);
    assert_eq!(report["output_tokens"], 1_290);
    assert_eq!(report["cost_by_cause_usd"]["upkeep"], 0.22);
    assert_eq!(report["cost_by_cause_usd"]["work"], 0.04);
}

#[test]
fn a_tool_of_pis_that_asks_a_model_is_counted_unless_it_ran_a_lane() {
    let home = TestHome::empty();
    let path = write(&home, "story", Format::Pi, |transcript| {
        transcript.person("go");
        for tool in ["summarise", "subagent", "codemode"] {
            transcript.call(1, tool, &json!({}), Ok("done"));
        }
    });
    edit_rows(&path, |row| {
        if row["message"]["role"] == "toolResult" {
            row["message"]["usage"] = json!({"input": 70_000, "output": 10});
        }
        if row["message"]["toolName"] == "codemode" {
            row["message"]["nestedCalls"] = json!({"calls": [{"name": "subagent"}]});
        }
    });
    assert_eq!(report(&home)["input_tokens"], 73_000);
}
