//! The files that a command changes, as far as its redirections and its program show.

use rule_sdk::{Access, Arguments, Command, Git, Word};

use crate::paths;
use crate::programs::{self, Change, Does, Files};
use crate::words::{listed, word};

type Changes = Vec<(Word, Change)>;

/// Each path that the command changes, and how. Paths are absolute where the folder is known.
/// A command that runs in a container or on another machine has none.
pub fn of(command: &Command) -> Changes {
    if command.remote {
        return Vec::new();
    }
    let written = command
        .redirections
        .iter()
        .filter(|r| r.access != Access::Read);
    let mut changes: Changes = written.map(|r| (r.target.clone(), Change::Write)).collect();
    changes.extend(by_program(command).unwrap_or_default());
    changes.retain(|(path, _)| !path.text.is_empty());
    resolve_all(changes, command.folder.as_deref())
}

fn resolve_all(mut changes: Changes, folder: Option<&str>) -> Changes {
    for (path, _) in &mut changes {
        *path = paths::resolve(folder, path);
    }
    changes
}

fn by_program(command: &Command) -> Option<Changes> {
    if command.program == "git" {
        return Some(by_git(command, &Git::of(command)?));
    }
    let ((files, change), given) = programs::find(command, |row| match row.does {
        Does::Changes(files, change) => Some((files, change)),
        _ => None,
    })?;
    let operands = &given.operands[..];
    let extracts =
        || given.has("-x --extract") || given.operand(0).is_some_and(|o| o.starts_with('x'));
    Some(match files {
        Files::Operands => each(operands, change),
        Files::Database if !writes_sql(command, &given) => return None,
        Files::FirstOperand | Files::Database => each(operands.get(..1)?, change),
        Files::ExtractedTo(_) if !extracts() => return None,
        Files::ValuesOf(names) | Files::ExtractedTo(names) => {
            let paths = given.all(names).filter_map(|flag| flag.word());
            paths.map(|path| (path, change)).collect()
        }
        Files::After(prefix) => {
            let path = |w: &&Word| Some((word(w.text.strip_prefix(prefix)?, w.certainty), change));
            operands.iter().filter_map(path).collect()
        }
        Files::Destination(names) => transfer(&command.program, &given, names, change),
        // To awk, `-i` names any library.
        _ if command.program.ends_with("awk") && given.value("-i") != Some("inplace") => {
            return None;
        }
        Files::AfterScript(names) => each(operands.get(usize::from(!given.has(names))..)?, change),
    })
}

fn each(paths: &[&Word], change: Change) -> Changes {
    paths.iter().map(|&path| (path.clone(), change)).collect()
}

/// Whether the destination is a folder cannot be known, so both readings are listed.
fn transfer(program: &str, arguments: &Arguments, target: &'static str, change: Change) -> Changes {
    let named = arguments.all(target).find_map(|flag| flag.word());
    let (destination, sources) = match (named, &arguments.operands[..]) {
        (Some(folder), sources) => (folder, sources),
        (None, [sources @ .., last]) if !sources.is_empty() => ((*last).clone(), sources),
        _ => return Vec::new(),
    };
    if destination.text.len() > paths::MAX_BYTES {
        return Vec::new();
    }
    let inside = |source: &&Word| {
        let path = format!("{}/{}", destination.text, paths::base_name(&source.text));
        (
            word(path, destination.certainty.max(source.certainty)),
            change,
        )
    };
    let mut changes: Changes = sources.iter().map(inside).collect();
    if program == "mv" {
        changes.extend(each(sources, Change::RemoveTree));
    }
    let mirrors = program == "rsync"
        && arguments.has("--delete")
        && sources.iter().any(|s| s.text.ends_with('/'));
    changes.push((
        destination,
        if mirrors { Change::RemoveTree } else { change },
    ));
    changes
}

fn writes_sql(command: &Command, arguments: &Arguments) -> bool {
    let sql = arguments
        .operands
        .iter()
        .skip(1)
        .map(|word| word.text.as_str())
        .chain(command.input.as_deref());
    let mut verbs = sql
        .flat_map(|sql| sql.split(';'))
        .filter_map(|statement| statement.split_whitespace().next());
    let writing = "insert update delete replace drop alter create";
    verbs.any(|verb| listed(writing, &verb.to_lowercase()))
}

fn by_git(command: &Command, git: &Git) -> Changes {
    if !listed("rm mv", git.subcommand) {
        return Vec::new();
    }
    let arguments = programs::git_arguments(git);
    let changes = match git.subcommand {
        _ if arguments.has("-n --dry-run --cached") => Vec::new(),
        "mv" => transfer("mv", &arguments, "", Change::Remove),
        _ => each(&arguments.operands, Change::RemoveTree),
    };
    match paths::git_folder(command, git) {
        Some(folder) => resolve_all(changes, Some(&folder)),
        None => changes
            .into_iter()
            .filter(|(path, _)| path.text.starts_with('/'))
            .collect(),
    }
}
