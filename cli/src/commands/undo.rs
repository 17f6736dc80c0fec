use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use host_shim::Home;
use installer::progress::{say, warn};
use serde_json::{Value, json};
use undo::{Change, Entry, History, Point, Points};

use crate::activity::{exit_code, iso, local_time, print_line, print_pretty_json};

/// Of one point's changes, in a listing for people.
const SHOWN_CHANGES: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    /// The point to go back to [default: before the last call that changed a file]
    point: Option<i64>,
    /// List this folder's restore points, newest first
    #[arg(long, conflicts_with_all = ["point", "dry_run", "yes", "paths"])]
    list: bool,
    /// Print the list as JSON
    #[arg(long, requires = "list")]
    json: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Restore only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(homes: &[Home], args: Args) -> Result<ExitCode> {
    let here = std::env::current_dir()
        .context("the working folder is gone: make it again with `mkdir`, and `cd` to it")?;
    let Some((home, root)) = latest_with_points(homes, &here) else {
        let none = format!(
            "there are no restore points of {}. An agent that is started there makes them, unless `when` under [loop-undo] in config.toml says otherwise",
            here.display()
        );
        ensure!(args.list, none);
        say(none);
        if args.json {
            print_line("[]")?;
        }
        return Ok(ExitCode::SUCCESS);
    };
    // No lock is held while a person reads.
    let history = Points::open(home.root(), root)?.history()?;
    if args.list {
        return list(&history, args.json);
    }
    let paths = args
        .paths
        .iter()
        .map(|path| from_root(root, &here.join(path)))
        .collect::<Result<Vec<_>>>()?;
    let Some(point) = choose(&history, args.point, &paths)? else {
        eprintln!(
            "Nothing to undo: no point has anything else for {}.",
            if paths.is_empty() {
                "this folder"
            } else {
                "those paths"
            }
        );
        return Ok(ExitCode::SUCCESS);
    };
    let changes = history.way_back(point.id, &paths);
    preview(root, point, &changes, &history, &paths)?;
    if args.dry_run || changes.is_empty() {
        return Ok(ExitCode::SUCCESS);
    } else if !args.yes && !is_confirmed()? {
        return Ok(ExitCode::FAILURE);
    }
    let mut points = Points::open(home.root(), root)?;
    points.unlock(point.id, &paths)?;
    let (before, history) = points.secure(&format!("loop-pack undo {}", point.id))?;
    // An agent may have gone on meanwhile, and even have pushed the point out.
    choose(&history, Some(point.id), &paths)?;
    let (agreed, changes) = (
        HashSet::<&Path>::from_iter(changes.iter().map(|change| &*change.path)),
        history.way_back(point.id, &paths),
    );
    ensure!(
        args.yes
            || changes
                .iter()
                .all(|change| change.path.ancestors().any(|path| agreed.contains(path))),
        "nothing was restored, since more has changed while you read: run it again"
    );
    let kept = points.restore(&changes)?;
    for kept in &kept {
        warn(format!(
            "{} was not restored: {}",
            kept.path.display(),
            kept.reason
        ));
    }
    let outcome = if kept.is_empty() {
        "Restored"
    } else {
        "Restored the rest"
    };
    eprintln!("{outcome}. `loop-pack undo {before}` undoes this.");
    Ok(exit_code(kept.is_empty()))
}

/// Of the agents that have worked here or in a folder above, the one that did so last.
fn latest_with_points<'a>(homes: &'a [Home], here: &'a Path) -> Option<(&'a Home, &'a Path)> {
    let places = here
        .ancestors()
        .flat_map(|root| homes.iter().map(move |home| (home, root)));
    let used = places
        .filter_map(|(home, root)| Some((Points::last_used(home.root(), root)?, (home, root))));
    Some(used.max_by_key(|(time, _)| *time)?.1)
}

fn from_root(root: &Path, path: &Path) -> Result<PathBuf> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    let inside = plain.strip_prefix(root).ok().map(Into::into);
    inside.with_context(|| {
        format!(
            "{} is outside {}, which is all that the points hold",
            plain.display(),
            root.display()
        )
    })
}

fn choose<'a>(
    history: &'a History,
    named: Option<i64>,
    paths: &[PathBuf],
) -> Result<Option<&'a Point>> {
    let mut points = history.points.iter();
    match named {
        None if paths.is_empty() => Ok(points.find(|point| history.was_changed_after(point.id))),
        None => Ok(points.find(|point| !history.way_back(point.id, paths).is_empty())),
        Some(id) => match points.find(|point| point.id == id) {
            None => bail!("this folder has no point {id}: see `loop-pack undo --list`"),
            found => Ok(found),
        },
    }
}

fn preview(
    root: &Path,
    point: &Point,
    changes: &[Change],
    history: &History,
    paths: &[PathBuf],
) -> Result<()> {
    print_line(&format!(
        "Point {} of {}, from {}, before: {}",
        point.id,
        root.display(),
        local_time(point.at_ms),
        call_of(point)
    ))?;
    for (change, path) in described(changes, ["restore", "remove", "revert"]) {
        print_line(&format!("  {change:8} {path}"))?;
    }
    if changes.is_empty() {
        print_line(
            "  Nothing that it holds differs. `loop-pack undo --list` has the other points.",
        )?;
    }
    if point.is_incomplete {
        warn(
            "that call began before the point was finished, so the point may have some of what it did",
        );
    }
    let is_wanted = |path: &Path| {
        paths.is_empty()
            || paths
                .iter()
                .any(|wanted| path.starts_with(wanted) || wanted.starts_with(path))
    };
    for (path, reason) in history.left_out(point.id) {
        if is_wanted(path) && (!paths.is_empty() || root.join(path).symlink_metadata().is_err()) {
            warn(format!(
                "{} cannot be brought back, since the point left it out: {reason}",
                path.display()
            ));
        }
    }
    Ok(())
}

fn is_confirmed() -> Result<bool> {
    ensure!(
        io::stdin().is_terminal(),
        "nothing was changed, since there is no terminal to ask in: add --yes"
    );
    eprint!("Restore? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// `words` are for a path that comes, goes and differs. A `.git` is one path.
fn described(changes: &[Change], words: [&'static str; 3]) -> Vec<(&'static str, String)> {
    let describe = |change: &Change| {
        let repository = change.repository();
        let path = repository.unwrap_or(&change.path);
        let word = match (&change.before, &change.after) {
            _ if path != change.path => words[2],
            (None, _) => words[0],
            (_, None) => words[1],
            _ => words[2],
        };
        let is_folder = repository.is_some()
            || change
                .after
                .as_ref()
                .or(change.before.as_ref())
                .is_some_and(Entry::is_folder);
        (
            word,
            format!("{}{}", path.display(), if is_folder { "/" } else { "" }),
        )
    };
    let mut described = Vec::from_iter(changes.iter().map(describe));
    described.dedup_by(|later, first| later.1 == first.1);
    described
}

fn call_of(point: &Point) -> String {
    Vec::from_iter(point.call.split_whitespace()).join(" ")
}

fn list(history: &History, is_json: bool) -> Result<ExitCode> {
    let (mut listing, mut said) = (Vec::new(), None);
    for point in &history.points {
        let changes = described(
            &history.changes(point.id, point.id + 1),
            ["added", "deleted", "modified"],
        );
        let left_out = history.left_out(point.id);
        if is_json {
            let changes = changes
                .iter()
                .map(|(change, path)| json!({"path": path, "change": change}));
            let left_out = left_out
                .iter()
                .map(|(path, reason)| json!({"path": path.to_string_lossy(), "reason": reason}));
            listing.push(json!({
                "id": point.id,
                "time": iso(point.at_ms),
                "call": point.call,
                "incomplete": point.is_incomplete,
                "changed": Value::from_iter(changes),
                "left_out": Value::from_iter(left_out),
            }));
            continue;
        }
        let mark = if point.is_incomplete {
            " (incomplete)"
        } else {
            ""
        };
        print_line(&format!(
            "{}  {}{mark}  before: {}",
            point.id,
            local_time(point.at_ms),
            call_of(point)
        ))?;
        for (change, path) in changes.iter().take(SHOWN_CHANGES) {
            print_line(&format!("    {change:8} {path}"))?;
        }
        match changes.len() {
            0 => print_line("    nothing has changed since")?,
            1..=SHOWN_CHANGES => {}
            count => print_line(&format!("    and {} more", count - SHOWN_CHANGES))?,
        }
        if said.as_ref() != Some(&left_out) {
            for (path, reason) in &left_out {
                print_line(&format!("    left out {} ({reason})", path.display()))?;
            }
        } else if !left_out.is_empty() {
            print_line("    left out the same")?;
        }
        said = Some(left_out);
    }
    if is_json {
        print_pretty_json(&listing)?;
    }
    Ok(ExitCode::SUCCESS)
}
