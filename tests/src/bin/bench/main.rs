//! Measures each figure beside its peer or floor, and prints the rows of docs/benchmarks.md.

mod backlog;
mod cost;
mod cost_in_harnesses;
mod guard;
mod in_pi;
mod listing;
mod measure;
mod report;
mod scale;
mod undo;
mod waiting;

use std::process::ExitCode;

const BENCHMARKS: [(&str, fn()); 15] = [
    ("install", in_pi::from_npm),
    ("wake", in_pi::wake_latency),
    ("start-up", in_pi::start_up),
    ("footprint", in_pi::footprint),
    ("loops", in_pi::twenty_loops),
    ("bridge", guard::through_bridge),
    ("guard", guard::through_components),
    ("probes", guard::with_probes),
    ("growth", guard::growth),
    ("hook", guard::as_hook),
    ("undo", undo::beside_git_status),
    ("scale", scale::cost_per_event),
    ("listing", listing::by_number_of_loops),
    ("backlog", backlog::with_and_without_each),
    ("report", report::throughput),
];

/// Each prints tables of its own.
const TABLES: [(&str, fn()); 3] = [
    ("waiting", waiting::by_habit),
    ("cost", cost::by_habit),
    (
        "cost-in-harnesses",
        cost_in_harnesses::beside_the_simulation,
    ),
];

fn main() -> ExitCode {
    let all = TABLES.iter().chain(&BENCHMARKS);
    let names: Vec<_> = all.map(|(name, _)| name.to_string()).collect();
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = chosen.iter().find(|name| !names.contains(name)) {
        eprintln!(
            "there is no benchmark {unknown:?}; choose from {}",
            names.join(", ")
        );
        return ExitCode::from(2);
    }
    println!("{}\n", measure::hardware());
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|choice| choice == name);
    for (_, print) in TABLES.into_iter().filter(|(name, _)| is_chosen(name)) {
        print();
    }
    let rows: Vec<_> = BENCHMARKS
        .into_iter()
        .filter(|(name, _)| is_chosen(name))
        .collect();
    if !rows.is_empty() {
        println!("| Figure | Measured | Beside |\n|---|---|---|");
    }
    rows.iter().for_each(|(_, benchmark)| benchmark());
    ExitCode::SUCCESS
}
