//! What a wait costs in model requests, and how late its end is heard, for each habit of waiting.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread::{self, sleep};
use std::time::Duration;

use loop_pack_tests::any::Harness;
use loop_pack_tests::habits::{Habit, Outcome, Pace, Waiting};

const JOB: Duration = Duration::from_secs(75);
const PACE: Pace = Pace {
    latency: Duration::from_millis(500),
    pause: Duration::from_secs(5),
};
const PATIENCE: Duration = Duration::from_secs(30);
/// Most of a run goes in waiting, but a bare harness that spins takes part of a core.
const RUNS_PER_CORE: usize = 3;

/// A row of the table, a column, and whether the pack is there.
type Cell = (usize, usize, bool);

pub fn by_habit() {
    let outcomes = play_all();
    let shown = |cell: Cell| match outcomes.get(&cell) {
        Some(Outcome {
            requests,
            late: Some(late),
        }) => format!("{requests}, {:.1} s", late.as_secs_f64()),
        Some(Outcome {
            requests,
            late: None,
        }) => format!("{requests}, never"),
        None => String::new(),
    };
    println!(
        "| The model | pi | with the pack | Codex | with the pack | Claude Code | with the pack | opencode | with the pack |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");
    for (row, (_, name)) in Habit::ALL.into_iter().enumerate() {
        let cells = (0..Harness::ALL.len())
            .flat_map(|column| [false, true].map(|has_pack| shown((row, column, has_pack))));
        println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
    }
    println!();
}

fn play_all() -> BTreeMap<Cell, Outcome> {
    let mut cells = Vec::new();
    for has_pack in [false, true] {
        for (row, (habit, _)) in Habit::ALL.into_iter().enumerate() {
            let columns =
                (0..Harness::ALL.len()).filter(|column| habit.exists_in(Harness::ALL[*column]));
            cells.extend(
                columns
                    .filter(|_| has_pack || !habit.needs_pack())
                    .map(|column| (row, column, has_pack)),
            );
        }
    }
    let cells = Mutex::new(cells);
    let outcomes = Mutex::new(BTreeMap::new());
    let next = || cells.lock().unwrap().pop();
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for runner in 0..cores * RUNS_PER_CORE {
            let next = &next;
            let outcomes = &outcomes;
            scope.spawn(move || {
                // So that no two jobs end in the same moment.
                sleep(PACE.pause * runner as u32);
                while let Some(cell) = next() {
                    let outcome = play(cell);
                    outcomes.lock().unwrap().insert(cell, outcome);
                }
            });
        }
    });
    outcomes.into_inner().unwrap()
}

fn play((row, column, has_pack): Cell) -> Outcome {
    let waiting = Waiting::begin(Harness::ALL[column], Habit::ALL[row].0, has_pack, PACE);
    sleep(JOB.saturating_sub(waiting.model.request(0).at.elapsed()));
    waiting.finish(PATIENCE)
}
