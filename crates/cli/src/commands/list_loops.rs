use std::process::ExitCode;

use anyhow::Result;
use host_shim::Home;
use loops::find::{self, Candidate};
use serde_json::{Value, json};
use sys::progress::{say, warn};
use sys::secrets::masked;

use crate::activity::{iso, local_time, print_line, print_pretty_json};
use crate::summary::dollars;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(homes: &[Home], args: Args) -> Result<ExitCode> {
    let (mut loops, faults) = find::all(homes);
    faults.iter().for_each(|fault| warn(format!("{fault:#}")));
    loops.sort_by_key(|it| it.view.started_ms);
    if args.json {
        print_pretty_json(&loops.iter().map(to_json).collect::<Vec<_>>())?;
    } else if loops.is_empty() {
        say("There is no loop. `loop-pack loop GOAL` starts one.");
    } else {
        print_table(&loops)?;
    }
    Ok(crate::activity::exit_code(faults.is_empty()))
}

fn print_table(loops: &[Candidate]) -> Result<()> {
    let mut rows = vec![
        [
            "LOOP", "STARTED", "OUTCOME", "CHECK", "COST", "FOLDER", "GOAL",
        ]
        .map(String::from),
    ];
    rows.extend(loops.iter().map(to_row));
    let widths: [usize; 7] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    for row in rows {
        let cells: Vec<String> = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:<width$}"))
            .collect();
        print_line(cells.join("  ").trim_end())?;
    }
    Ok(())
}

fn to_row(Candidate { root, view, .. }: &Candidate) -> [String; 7] {
    let check = match (&view.start.check, view.evidence.check_passes) {
        (None, _) => "none",
        (_, None) => "not run",
        (_, Some(true)) => "passes",
        (_, Some(false)) => "fails",
    };
    [
        view.start
            .name
            .clone()
            .unwrap_or(format!("{:.13}", root.id)),
        format!("{:.16}", local_time(view.started_ms)),
        view.outcome.to_string(),
        check.into(),
        view.cost_usd
            .map_or(format!("{} tokens", view.tokens), dollars),
        view.folder.clone(),
        format!("{:.60}", masked(&view.goal)),
    ]
}

fn to_json(Candidate { home, root, view }: &Candidate) -> Value {
    let check = view.start.check.as_ref().map(|command| {
        json!({
            "command": masked(command),
            "passed_at_start": view.start.trial.has_passed(),
            "passed_at_end": view.evidence.check_passes,
        })
    });
    json!({
        "id": root.id,
        "name": view.start.name,
        "home": home.root().to_string_lossy(),
        "folder": view.folder,
        "goal": masked(&view.goal),
        "started": iso(view.started_ms),
        "outcome": view.outcome,
        "check": check,
        "requests": view.requests,
        "tokens": view.tokens,
        "cost_usd": view.cost_usd,
    })
}
