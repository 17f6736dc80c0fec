//! Measures each figure beside its peer or floor, and prints the rows of docs/benchmarks.md.

mod guard;
mod in_pi;
mod measure;
mod report;
mod scale;
mod waiting;

use std::process::ExitCode;

const BENCHMARKS: [(&str, fn()); 10] = [
    ("requests", waiting::requests),
    ("wake", in_pi::wake_latency),
    ("start-up", in_pi::start_up),
    ("footprint", in_pi::footprint),
    ("bridge", guard::through_bridge),
    ("guard", guard::through_components),
    ("growth", guard::growth),
    ("hook", guard::as_hook),
    ("scale", scale::cost_per_event),
    ("report", report::throughput),
];

fn main() -> ExitCode {
    let names = BENCHMARKS.map(|(name, _)| name.to_owned());
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(name)) {
        eprintln!(
            "there is no benchmark {unknown:?}; choose from {}",
            names.join(", ")
        );
        return ExitCode::from(2);
    }
    println!("{}\n", measure::hardware());
    println!("| Figure | Measured | Beside |\n|---|---|---|");
    for (name, benchmark) in BENCHMARKS {
        if chosen.is_empty() || chosen.iter().any(|choice| choice == name) {
            benchmark();
        }
    }
    ExitCode::SUCCESS
}
