//! How fast `report` reads, and in how much memory.

use std::fs::File;
use std::thread::sleep;
use std::time::{Duration, Instant};

use loop_pack_tests::TestHome;
use loop_pack_tests::transcripts::{Format, write_synthetic};
use serde_json::Value;

use crate::measure::{row, usage};

const SAMPLE_GAP: Duration = Duration::from_millis(5);

pub fn throughput() {
    for format in Format::ALL {
        let [small, large] = [100_000_000, 1_000_000_000].map(|bytes| read(format, bytes));
        let figure = format!("`report` on 1 GB, {format:?} format");
        row(&figure, &large, &format!("100 MB: {small}"));
    }
}

fn read(format: Format, bytes: u64) -> String {
    let home = TestHome::empty();
    let transcript = home.work.join("one.jsonl");
    let output = home.user.join("report.json");
    let written = write_synthetic(&transcript, format, bytes, 1);
    let mut command = home.loop_pack(&["report", "--json"]);
    command
        .arg(transcript)
        .stdout(File::create(&output).expect("a new file"));

    let started = Instant::now();
    let mut peak_mib = 0.0_f64;
    let mut child = command.spawn().expect("report starts");
    while child.try_wait().expect("its status").is_none() {
        peak_mib = usage(child.id()).map_or(peak_mib, |now| now.resident_mib.max(peak_mib));
        sleep(SAMPLE_GAP);
    }
    let speed = written.bytes as f64 / 1e6 / started.elapsed().as_secs_f64();

    let report: Value =
        serde_json::from_reader(File::open(output).expect("the report")).expect("JSON");
    assert_eq!(report["requests"], written.requests);
    format!("{speed:.0} MB/s in {peak_mib:.0} MiB")
}
