use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use harnesses::runner::{self, Order, Progress};
use host_shim::{Home, Project};
use installer::progress::{self, printable};
use jiff::{Span, SpanRelativeTo, Unit};
use serde_json::json;

use crate::activity::{print_json, print_line};
use crate::lanes::Lanes;
use crate::loops::{self, Loop, STARTED};
use crate::summary::Summary;

const SHOWN_CHARS: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    /// What to achieve, quoted as one argument
    #[arg(allow_hyphen_values = true, value_parser = goal)]
    goal: String,
    /// A shell command that must pass before the loop is done
    #[arg(long, value_name = "CMD")]
    check: Option<String>,
    /// A Markdown file whose boxes must all be ticked before the loop is done
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Pause after this long, such as 8h or 90m. 0 is no limit [default: 24h]
    #[arg(long = "for", value_name = "DURATION", value_parser = milliseconds)]
    time_ms: Option<u64>,
    /// Pause after this many model requests
    #[arg(long, value_name = "N")]
    requests: Option<u64>,
    /// Pause after this many tokens, cached input included
    #[arg(long, value_name = "N")]
    tokens: Option<u64>,
    /// Begin each step in a new context, with the goal, the plan and the agent's notes
    #[arg(long)]
    fresh: bool,
    /// Work on a new branch, in a worktree of its own. `loop-pack lanes` finishes it
    #[arg(long)]
    worktree: bool,
    /// Print the loop's id, and leave it running without this terminal
    #[arg(long)]
    detach: bool,
    /// Print the summary as JSON, or with --detach {id}
    #[arg(long)]
    json: bool,
    /// Passed on to the harness
    #[arg(last = true, value_name = "HARNESS ARGS")]
    arguments: Vec<String>,
}

fn goal(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "say what the loop is to achieve");
    ensure!(
        !text.starts_with('-') || text.contains(char::is_whitespace),
        "there is no such flag"
    );
    Ok(text.into())
}

fn milliseconds(text: &str) -> Result<u64> {
    let span: Span = text
        .parse()
        .or_else(|_| format!("{text}s").parse())
        .ok()
        .context("give a duration such as 8h or 1h30m")?;
    let ms = span
        .total((Unit::Millisecond, SpanRelativeTo::days_are_24_hours()))
        .ok();
    Ok(ms
        .filter(|ms| (0.0..1e12).contains(ms))
        .context("give a duration from now, in days at most")? as u64)
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    loops::pack_with_controls(home)?;
    let mut folder = env::current_dir().context("no working folder")?;
    match Project::find(&folder)
        .first()
        .map(|path| Project::read(path))
    {
        Some(Ok(project)) if !project.is_trusted(home) => progress::warn(format!(
            "{} is not trusted, so its check and most else do not apply: read it, then run `loop-pack trust`",
            project.path.display()
        )),
        Some(Err(error)) => progress::warn(format!("{error:#}")),
        _ => {}
    }
    let mut plan = args.plan.map(path::absolute).transpose()?;
    if args.worktree {
        folder = move_to_worktree(home, &folder, &mut plan)?;
    }
    let request = json!({
        "control": "start",
        "goal": args.goal,
        "terms": {"check": args.check, "plan": plan.map(|path| path.display().to_string()), "fresh": args.fresh},
        "limits": {"time_ms": args.time_ms, "tokens": args.tokens, "requests": args.requests},
    });
    let order = Order::Start {
        folder,
        request,
        arguments: args.arguments,
    };
    if args.detach {
        let id = loops::detach(home, &order)?;
        eprintln!("The loop is running. `loop-pack summary {id:.13}` shows how it stands.");
        match args.json {
            true => print_json(&json!({"id": id}))?,
            false => print_line(&id)?,
        }
        return Ok(ExitCode::SUCCESS);
    }
    let mut ended = Loop::of(runner::run(home, harnesses::of(home)?, order, &show)?)?;
    Summary::of(&mut ended)?.print(args.json)?;
    Ok(ended.exit_code())
}

/// Returns the folder's counterpart there. A plan that is committed as it stands moves too.
fn move_to_worktree(home: &Home, folder: &Path, plan: &mut Option<PathBuf>) -> Result<PathBuf> {
    let lanes = Lanes::around(folder)?;
    if let Some(plan) = plan {
        installer::files::read(plan)?;
    }
    let lane = lanes.plant(home)?;
    let moved = |path: &Path| {
        Some(
            lane.tree
                .join(path.strip_prefix(&lanes.repository.top).ok()?),
        )
    };
    if !lanes.repository.git(&["status", "--porcelain"])?.is_empty() {
        progress::warn(
            "the worktree begins at the last commit, without the changes that you have not committed",
        );
    }
    if let Some(plan) = plan
        && let Some(copy) =
            moved(plan).filter(|copy| copy.exists() && fs::read(copy).ok() == fs::read(&plan).ok())
    {
        *plan = copy;
    }
    let (tree, name) = (lane.tree.display(), &lane.name);
    progress::say(format!(
        "It works in {tree}. Afterwards, `loop-pack lanes land {name}` merges its work."
    ));
    Ok(moved(folder)
        .filter(|folder| folder.is_dir())
        .unwrap_or(lane.tree.clone()))
}

fn show(progress: Progress) {
    let (mark, text) = match progress {
        Progress::Started(id) => ("loop", id),
        Progress::Said(text) => ("says", text),
        Progress::Calls(call) => ("runs", call),
        Progress::Note(note) => ("pack", note),
    };
    let line = Vec::from_iter(text.split_whitespace()).join(" ");
    if !line.is_empty() {
        // A terminal that has gone is no reason to panic.
        let _ = writeln!(
            io::stderr(),
            "{}  {mark}  {:.SHOWN_CHARS$}",
            jiff::ZonedDateTime::now().strftime("%T"),
            printable(&line)
        );
    }
}

/// The detached runner. Its order comes on stdin, and it answers with one line.
pub fn drive(home: &Home) -> Result<ExitCode> {
    rustix::process::setsid()?;
    // Whoever started it reads only the first.
    let answer = |line: String| _ = writeln!(io::stdout(), "{line}");
    let show = |progress: Progress| {
        if let Progress::Started(id) = progress {
            answer(format!("{STARTED}{id}"));
        }
    };
    let run = || {
        runner::run(
            home,
            harnesses::of(home)?,
            serde_json::from_reader(io::stdin())?,
            &show,
        )
    };
    match run() {
        // Another runner may have had it already.
        Ok(session) => answer(format!("{STARTED}{}", session.conversation().id)),
        Err(error) => answer(format!("{error:#}")),
    }
    Ok(ExitCode::SUCCESS)
}
