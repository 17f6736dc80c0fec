//! `loop-pack report`.

mod causes;
mod costs;
mod harnesses;
mod holds;
mod input;
mod limits;
mod usage;

use std::path::PathBuf;

use loop_pack_tests::transcripts::{Format, Transcript};
use loop_pack_tests::{TestHome, succeed};
use serde_json::Value;

/// The JSON report on a home's transcripts.
fn report(home: &TestHome) -> Value {
    let output = succeed(&mut home.loop_pack(&["report", "--json"]));
    serde_json::from_str(&output).expect("JSON")
}

/// The causes that have requests, as in `"person 1, poll 3"`.
fn causes(report: &Value) -> String {
    let causes = report["causes"].as_object().expect("causes").iter();
    let used = causes.filter(|(_, count)| count["requests"] != 0);
    let phrases = used.map(|(cause, count)| format!("{cause} {}", count["requests"]));
    phrases.collect::<Vec<_>>().join(", ")
}

/// Writes a transcript where the home's are looked for.
fn write(home: &TestHome, name: &str, format: Format, story: impl Fn(&mut Transcript)) -> PathBuf {
    let path = home.dir.join(format!("sessions/{name}.jsonl"));
    home.write(&path, "");
    let mut transcript = Transcript::create(&path, format, 1);
    story(&mut transcript);
    transcript.finish();
    path
}
