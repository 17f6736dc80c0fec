mod listing;
mod of_a_loop;

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use host_shim::Home;
use listing::{described, occasion};
use sys::progress::{say, warn};
use undo::{History, Kept, Plan, Point, Points, Shelf, Wish};

use crate::activity::{exit_code, local_time, print_line};

#[derive(clap::Args)]
pub struct Args {
    /// The point to go back to [default: before the last call that changed a file]
    point: Option<i64>,
    /// Take back what this loop did to files, by its name or id [default: the loop that began last]
    #[arg(long = "loop", value_name = "ID", conflicts_with_all = ["point", "list", "all", "paths"])]
    of_loop: Option<Option<String>>,
    /// List this folder's restore points, newest first
    #[arg(long, conflicts_with_all = ["point", "dry_run", "yes", "all", "paths"])]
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
    /// Revert your own changes too
    #[arg(long)]
    all: bool,
    /// Restore only these files and folders [default: this folder]
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

/// The points that one home has of this folder, or of one above it.
struct Source {
    shelf: Shelf,
    history: History,
}

pub fn run(homes: &[Home], args: Args) -> Result<ExitCode> {
    if let Some(id) = &args.of_loop {
        return of_a_loop::run(homes, id.as_deref(), &args);
    }
    let here = std::env::current_dir()
        .context("the working folder is gone: make it again with `mkdir`, and `cd` to it")?;
    let named: Vec<PathBuf> = args
        .paths
        .iter()
        .map(|path| without_dots(&here.join(path)))
        .collect();
    // An id is one that `--list` gave here, whatever paths come with it.
    let is_by_folder = args.point.is_some() || named.is_empty();
    let sought = if is_by_folder {
        std::slice::from_ref(&here)
    } else {
        &named
    };
    let Some(source) = Source::with_latest_change(homes, &here, sought)? else {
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
    let history = &source.history;
    let mut wish = source.wish_for(if named.is_empty() { sought } else { &named })?;
    if args.list {
        return listing::print(history, &wish.paths[0], args.json);
    }
    wish.takes_all = args.all;
    let point = match args.point {
        Some(id) => Some(point_of(history, id)?),
        None => history.latest_change(&wish),
    };
    let Some(point) = point else {
        let place = if named.is_empty() {
            "in this folder"
        } else {
            "at those paths"
        };
        eprintln!("Nothing to undo: no agent has changed a file {place} since the oldest point.");
        return Ok(ExitCode::SUCCESS);
    };
    wish.point = point.id;
    let plan = history.way_back(&wish);
    preview(&history.root, point, &plan)?;
    if history
        .points
        .first()
        .is_some_and(|newest| newest.author == undo::Author::Agent)
    {
        warn(
            "the last call has not been seen to end, so any change of yours since it began counts as its",
        );
    }
    if args.dry_run {
        return Ok(ExitCode::SUCCESS);
    }
    if plan.changes.is_empty() && plan.moves.is_empty() {
        eprintln!("Nothing was changed. `loop-pack undo --list` has the other points.");
        return Ok(exit_code(plan.kept.is_empty() && !point.is_incomplete));
    }
    if !args.yes && !is_confirmed()? {
        return Ok(ExitCode::FAILURE);
    }
    restore(&source, &wish, &plan, args.yes)
}

fn restore(source: &Source, wish: &Wish, shown: &Plan, takes_more: bool) -> Result<ExitCode> {
    let mut points = Points::open(&source.shelf, &source.history.root)?;
    let history = points.secure(wish)?;
    // An agent may have gone on meanwhile, and even have pushed the point out.
    let is_incomplete = point_of(&history, wish.point)?.is_incomplete;
    let plan = history.way_back(wish);
    let agreed: HashSet<&Path> = shown.changes.iter().map(|change| &*change.path).collect();
    let is_agreed = |path: &Path| path.ancestors().any(|path| agreed.contains(path));
    if !takes_more && !plan.changes.iter().all(|change| is_agreed(&change.path)) {
        points.restore(&Plan::default())?;
        bail!("nothing was restored, since more has changed while you read: run it again");
    }

    let mut kept = points.restore(&plan)?;
    kept.extend(plan.kept);
    kept.sort_by(|one, other| one.path.cmp(&other.path));
    for Kept { path, reason } in &kept {
        warn(format!("{} was not restored: {reason}", path.display()));
    }
    let outcome = match (kept.is_empty(), is_incomplete) {
        (true, false) => "Restored.",
        (true, true) => "What the point holds is back, but that may not be all there was.",
        (false, _) => "The rest is back.",
    };
    eprintln!(
        "{outcome} `loop-pack undo {}` undoes this.",
        history.present
    );
    Ok(exit_code(kept.is_empty() && !is_incomplete))
}

impl Source {
    /// Of those that cover `here`, the one that saw the latest change to the paths. No lock is held
    /// afterwards, while a person reads.
    fn with_latest_change(homes: &[Home], here: &Path, paths: &[PathBuf]) -> Result<Option<Self>> {
        let mut sources = Vec::new();
        for shelf in homes.iter().map(|home| Shelf::of(home.root())) {
            for root in here.ancestors() {
                if let Some(used) = shelf.last_used(root)
                    && let Some(history) = Points::open(&shelf, root)?.history()?
                {
                    let shelf = shelf.clone();
                    sources.push((used, Self { shelf, history }));
                }
            }
        }
        let rank = |(used, source): &(_, Self)| {
            let wish = source.wish_for(paths).ok();
            let latest = wish
                .as_ref()
                .and_then(|wish| source.history.latest_change(wish));
            // Another folder's points take an agent's change for the person's.
            let seen = latest.map(|point| (point.author != undo::Author::Person, point.at_ms));
            (wish.is_some(), seen, *used)
        };
        Ok(sources
            .into_iter()
            .max_by_key(rank)
            .map(|(_, source)| source))
    }

    fn wish_for(&self, paths: &[PathBuf]) -> Result<Wish> {
        let root = &self.history.root;
        let from_root = |path: &PathBuf| {
            let inside = path.strip_prefix(root).ok().map(PathBuf::from);
            inside.with_context(|| {
                let path = path.display();
                let root = root.display();
                format!("{path} is outside {root}, which is all that the points hold")
            })
        };
        Ok(Wish {
            point: self.history.present,
            paths: paths.iter().map(from_root).collect::<Result<_>>()?,
            takes_all: false,
        })
    }
}

pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

fn point_of(history: &History, id: i64) -> Result<&Point> {
    let found = history.point(id);
    found.with_context(|| format!("this folder has no point {id}: see `loop-pack undo --list`"))
}

fn preview(root: &Path, point: &Point, plan: &Plan) -> Result<()> {
    print_line(&format!(
        "Point {} of {}, from {}, {}",
        point.id,
        root.display(),
        local_time(point.at_ms),
        occasion(point)
    ))?;
    for (from, to) in &plan.moves {
        print_line(&format!(
            "  move     {} back to {}",
            from.display(),
            to.display()
        ))?;
    }
    for (change, path) in described(&plan.changes, ["restore", "remove", "revert"]) {
        print_line(&format!("  {change:8} {path}"))?;
    }
    for Kept { path, reason } in &plan.kept {
        print_line(&format!("  leave    {}: {reason}", path.display()))?;
    }
    if point.is_incomplete {
        warn(
            "that call began before the point was finished, so the point may have some of what it did",
        );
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
