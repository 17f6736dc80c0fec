//! Transcripts that are damaged, copied, saved another way or full of markup, and bad arguments.

use std::fs;
use std::path::Path;

use loop_pack_tests::transcripts::{Format, Transcript, write_synthetic};
use loop_pack_tests::{TestHome, succeed};
use serde_json::{Value, json};

use super::{causes, report, write};

const STORY_CAUSES: &str = "person 1, work 1, poll 1";

fn story(transcript: &mut Transcript) {
    transcript.person("go");
    transcript.shell(1, "make", "started SPOT");
    transcript.shell(30, "sleep 30", "");
    transcript.say("done SPOT");
}

/// For each format, the report on the story after `change` has rewritten its file.
fn after(change: impl Fn(&str) -> Vec<u8>) -> [Value; 3] {
    Format::ALL.map(|format| {
        let home = TestHome::empty();
        let path = write(&home, "story", format, story);
        home.write(&path, change(&read(&path)));
        let report = report(&home);
        assert_eq!(causes(&report), STORY_CAUSES, "{format:?}");
        assert_eq!(report["input_tokens"], 3000, "{format:?}");
        report
    })
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).expect("a transcript")
}

#[test]
fn a_large_transcript_adds_up_to_what_was_written() {
    for format in Format::ALL {
        let home = TestHome::empty();
        let path = home.dir.join("projects/app/large.jsonl");
        home.write(&path, "");
        let written = write_synthetic(&path, format, 3_000_000, 1);
        let report = report(&home);
        assert_eq!(report["version"], 1);
        assert_eq!(report["requests"], written.requests);
        assert_eq!(report["input_tokens"], written.input_tokens);
        let skipped = report["skipped"].as_object().expect("counts");
        assert!(skipped.values().all(|count| count == 0), "{skipped:?}");
    }
}

#[test]
fn unknown_rows_and_a_torn_last_line_are_counted_and_skipped() {
    let reports = after(|text| {
        let novel = r#"{"type":"novel","message":7,"payload":[],"timestamp":false}"#;
        let torn = &text[text.trim_end().rfind('\n').expect("rows") + 1..text.len() - 9];
        let rest = format!("\n{text}{novel}\n{{}}\n{torn}");
        [b"not JSON\n\xff\xfe", rest.as_bytes()].concat()
    });
    for report in reports {
        assert_eq!(report["skipped"]["unknown_rows"], 2);
        assert_eq!(report["skipped"]["damaged_rows"], 3);
    }
}

#[test]
fn a_file_saved_another_way_gives_the_same_result() {
    let reports = [
        after(|text| format!("\u{feff}{}", text.replace('\n', "\r\n\r\n")).into()),
        after(|text| text.trim_end().into()),
        after(|text| text.replace("SPOT", r"cut \ud83d").into()),
        after(|text| {
            let sorted = |line: &str| {
                let mut row: Value = serde_json::from_str(line).expect("JSON");
                row.sort_all_objects();
                format!("{row:#}").replace('\n', "") + "\n"
            };
            text.lines().map(sorted).collect::<String>().into()
        }),
    ];
    for report in reports.as_flattened() {
        assert_eq!(report["skipped"]["damaged_rows"], 0);
    }
}

#[test]
fn a_repeated_record_is_counted_once() {
    for report in after(|text| text.repeat(2).into()) {
        assert_eq!(report["skipped"]["repeated_requests"], 3);
    }
    after(|text| {
        let twice = text.lines().map(|line| format!("{line}\n{line}\n"));
        twice.collect::<String>().into()
    });
}

#[test]
fn a_fork_adds_only_its_own_requests() {
    for format in Format::ALL {
        let home = TestHome::empty();
        write(&home, "first", format, story);
        write(&home, "second", format, |transcript| {
            story(transcript);
            transcript.person("try another way");
            transcript.say("tried");
        });
        let report = report(&home);
        assert_eq!(report["requests"], 4, "{format:?}");
        assert_eq!(report["conversations"][1]["title"], "try another way");
        assert_eq!(report["conversations"][1]["requests"], 1);
    }
}

#[test]
fn an_older_codex_rollout_is_counted_by_its_running_totals() {
    let home = TestHome::empty();
    let path = write(&home, "old", Format::Codex, story);
    let text = read(&path);
    let mut rows: Vec<&str> = text.lines().collect();
    rows.retain(|row| !row.contains("token_usage_record"));
    let snapshots = |row: &&str| if row.contains("token_count") { 2 } else { 1 };
    let old: Vec<_> = rows.iter().flat_map(|r| vec![*r; snapshots(r)]).collect();
    home.write(&path, old.join("\n"));
    home.write("archived_sessions/copy.jsonl", old.join("\n"));
    let report = report(&home);
    assert_eq!(causes(&report), STORY_CAUSES);
    assert_eq!(report["input_tokens"], 3000);
}

#[test]
fn a_row_past_the_limit_is_skipped_and_the_rest_is_read() {
    let home = TestHome::empty();
    let path = write(&home, "story", Format::Pi, story);
    let endless = format!(r#"{{"type":"custom","data":"{}"}}"#, "x".repeat(64 << 20));
    home.write(&path, format!("{endless}\n{}", read(&path)));
    let report = report(&home);
    assert_eq!(causes(&report), STORY_CAUSES);
    assert_eq!(report["skipped"]["damaged_rows"], 1);
}

#[test]
fn transcript_text_stays_text_in_the_terminal_and_the_page() {
    const PROMPT: &str = "\u{1b}[2J\u{9b}\u{202e}</script><!--<img src=x>";
    let home = TestHome::empty();
    let path = write(&home, "<b>", Format::Pi, |transcript| {
        transcript.person(PROMPT);
        transcript.say("ok");
    });
    home.write(&path, read(&path).replace("00000001", r"\u001b[31m"));

    let table = succeed(&mut home.loop_pack(&["report"]));
    assert!(table.contains("[2J\u{fffd}\u{fffd}</script>"), "{table}");
    assert!(!table.contains(['\u{1b}', '\u{9b}', '\u{202e}']));

    let page = succeed(&mut home.loop_pack(&["report", "--html"]));
    assert!(page.contains("default-src 'none'"));
    assert!(!page.contains("http:") && !page.contains("https:"));
    let (_, data) = page.split_once("application/json\">").expect("the data");
    // A browser ends the element at the earliest here.
    let data: Value = serde_json::from_str(&data[..data.find('<').expect("a tag")]).expect("JSON");
    assert_eq!(data["report"], report(&home));
    assert_eq!(data["timeline"]["cells"], json!([[0, 0, 1, 1000]]));
}

#[test]
fn the_table_lists_the_most_wasteful_first() {
    let home = TestHome::empty();
    write(&home, "polls", Format::Codex, story);
    write(&home, "works", Format::Pi, |transcript| {
        transcript.input_tokens = 97_000;
        transcript.person("explain");
        transcript.say("gladly");
    });
    home.write("sessions/notes.jsonl", "{\"note\":1}\n");
    let expected = "\
ID             HARNESS  BEGAN (UTC)       REQUESTS  INPUT  WITH LANES  COST  WASTE  WAITED  WASTE/H  PROMPT
session-00000  codex    2026-03-02 09:00         3   3.0K           -     -  33.3%     30s   120.0K  go
and 1 more; --top N lists them

REACTED TO                           REQUESTS  INPUT TOKENS   SHARE    COST
person                                      2        98,000   98.0%   $0.02
wake                                        0             0    0.0%       -
work                                        1         1,000    1.0%       -
upkeep                                      0             0    0.0%       -
failed wait (waste)                         0             0    0.0%       -
poll (waste)                                1         1,000    1.0%       -
empty continuation (waste)                  0             0    0.0%       -
total                                       4       100,000  100.0%  $0.02+
at one request per event (estimate)         4       100,000  100.0%

Cached input tokens, included above: 50,000
Waiting: 30s, wasting 120 requests and 120.0K input tokens an hour
Cost: $0.02, as recorded
Not in the cost: 3 requests to main. Give a price under [prices] in config.toml
The pack would have saved nothing here
Calls rejected for a float argument: 0
Skipped: 1 other file
";
    assert_eq!(
        succeed(&mut home.loop_pack(&["report", "--top", "1"])),
        expected
    );
}

#[test]
fn a_wrong_path_is_an_error_that_names_it_and_an_empty_home_is_not() {
    let home = TestHome::empty();
    home.write(home.work.join("notes.txt"), "hello\n");
    let cases: [(&[&str], i32, &str); 4] = [
        (&["report", "missing.jsonl"], 2, "cannot read missing.jsonl"),
        (&["report", "notes.txt"], 2, "notes.txt is not a pi, Codex"),
        (&["report", "--html", "out.html"], 2, "--html > report.html"),
        (
            &["report", "--html"],
            0,
            "No model requests were found in /",
        ),
    ];
    for (args, code, message) in cases {
        let output = home.loop_pack(args).output().expect("it starts");
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(code), "{args:?}: {stderr}");
        assert!(stderr.contains(message), "{args:?}: {stderr}");
    }
    assert_eq!(report(&home)["requests"], 0);
}
