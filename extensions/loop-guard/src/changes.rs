//! The files that a command changes, as far as its redirections and its program show.

use rule_sdk::{Access, Arguments, Command, CommandExt, Git, Syntax, Word};

use crate::rules::git_folder;
use shell::paths;
use shell::words::{listed, word};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effect {
    Write,
    /// Removes or replaces the name, which for a link is the link itself.
    Remove,
    RemoveTree,
}

type Effects = Vec<(Word, Effect)>;

pub fn of(command: &Command) -> Effects {
    if command.remote {
        return Vec::new();
    }
    let written = command
        .redirections
        .iter()
        .filter(|r| r.access != Access::Read);
    let mut effects: Effects = written.map(|r| (r.target.clone(), Effect::Write)).collect();
    effects.extend(by_program(command));
    effects.retain(|(path, _)| !path.text.is_empty());
    resolve_all(effects, command.folder.as_deref())
}

fn resolve_all(mut effects: Effects, folder: Option<&str>) -> Effects {
    for (path, _) in &mut effects {
        *path = paths::resolve(folder, path);
    }
    effects
}

fn by_program(command: &Command) -> Effects {
    let parse = |valued| command.arguments(Syntax::gnu(valued));
    let operands = |valued, effect| each(&parse(valued).operands, effect);
    let values = |valued, names| {
        parse(valued)
            .all(names)
            .filter_map(|flag| Some((flag.word()?, Effect::Write)))
            .collect()
    };
    match command.program.as_str() {
        "tee" | "sponge" | "vi" | "vim" | "nvim" | "nano" | "ed" | "ex" => {
            operands("-c", Effect::Write)
        }
        "touch" => operands("-d -r -t --date --reference", Effect::Write),
        "truncate" | "shred" => operands("-s -r -n --size --reference", Effect::Write),
        "mkdir" => operands("-m --mode", Effect::Write),
        "chmod" | "chown" | "chgrp" | "chattr" => operands("--reference", Effect::Write),
        "unlink" | "rmdir" => operands("", Effect::Remove),
        "rm" if !parse("").has("-r -R --recursive") => operands("", Effect::Remove),
        "rm" | "trash" | "trash-put" | "rimraf" => operands("", Effect::RemoveTree),
        "gzip" | "gunzip" | "xz" | "bzip2" if !parse("").has("-c -k -l -t --stdout --keep") => {
            operands("-S", Effect::Remove)
        }
        "cp" | "mv" | "ln" | "install" => transfer(
            &command.program,
            &parse("-t -S -m -o -g --target-directory --suffix --mode --owner --group"),
        ),
        "rsync" | "scp" => {
            let arguments = parse(
                "-e -f -i -P? --exclude --include --filter --rsh --exclude-from --files-from",
            );
            if arguments.has("-n --dry-run") {
                Vec::new()
            } else {
                transfer(&command.program, &arguments)
            }
        }
        "dd" => {
            let target = |w: &Word| {
                Some((
                    word(w.text.strip_prefix("of=")?, w.certainty),
                    Effect::Write,
                ))
            };
            command.argv.iter().filter_map(target).collect()
        }
        "sed" | "gsed" => in_place(
            &parse("-e -f -l -i? --expression --file"),
            "-e -f --expression --file",
        ),
        "perl" | "ruby" => in_place(&parse("-e -E -I -r -M? -i? -F?"), "-e -E"),
        "yq" => in_place(&parse("--from-file"), "--from-file"),
        "awk" | "gawk" if parse("-i -F -v -f").value("-i") == Some("inplace") => {
            in_place(&parse("-i -F -v -f"), "-f")
        }
        "patch" => each(
            parse("-p -i -d -o").operands.get(..1).unwrap_or_default(),
            Effect::Write,
        ),
        "curl" => values("-o -H -d -X -u -A -F --output", "-o --output"),
        "wget" => values(
            "-O -P --output-document --directory-prefix",
            "-O -P --output-document --directory-prefix",
        ),
        "sort" => values("-o -k -t --output", "-o --output"),
        "unzip" => values("-d", "-d"),
        "tar"
            if parse("-C -f").has("-x --extract")
                || parse("-C -f")
                    .operand(0)
                    .is_some_and(|mode| mode.starts_with('x')) =>
        {
            values("-C -f --directory", "-C --directory")
        }
        "sqlite3" => sqlite(command),
        "git" => Git::of(command)
            .map(|git| by_git(command, &git))
            .unwrap_or_default(),
        _ => Vec::new(),
    }
}

fn each(paths: &[&Word], effect: Effect) -> Effects {
    paths.iter().map(|&path| (path.clone(), effect)).collect()
}

/// Whether the destination is a folder cannot be known, so both readings are listed.
fn transfer(program: &str, arguments: &Arguments) -> Effects {
    let named = arguments
        .all("-t --target-directory")
        .filter(|_| !listed("rsync scp", program));
    let (destination, sources) = match (
        named.filter_map(|flag| flag.word()).next(),
        &arguments.operands[..],
    ) {
        (Some(folder), sources) => (folder, sources),
        (None, folders) if program == "install" && arguments.has("-d") => {
            return each(folders, Effect::Write);
        }
        (None, [sources @ .., last]) if !sources.is_empty() => ((*last).clone(), sources),
        _ => return Vec::new(),
    };
    if destination.text.len() > paths::MAX_BYTES {
        return Vec::new();
    }
    let effect = if listed("mv ln", program) {
        Effect::Remove
    } else {
        Effect::Write
    };
    let inside = |source: &&Word| {
        let path = format!("{}/{}", destination.text, paths::base_name(&source.text));
        (
            word(path, destination.certainty.max(source.certainty)),
            effect,
        )
    };
    let mut effects: Effects = sources.iter().map(inside).collect();
    if program == "mv" {
        effects.extend(each(sources, Effect::RemoveTree));
    }
    let mirrors = program == "rsync"
        && arguments.has("--delete")
        && sources.iter().any(|s| s.text.ends_with('/'));
    effects.push((
        destination,
        if mirrors { Effect::RemoveTree } else { effect },
    ));
    effects
}

/// The first operand is the program, unless one of `program_options` gave it.
fn in_place(arguments: &Arguments, program_options: &str) -> Effects {
    let skip = usize::from(!arguments.has(program_options));
    let files = arguments
        .operands
        .get(skip..)
        .filter(|_| arguments.has("-i --in-place --inplace"));
    each(files.unwrap_or_default(), Effect::Write)
}

fn sqlite(command: &Command) -> Effects {
    let arguments = command.arguments(Syntax::go("--cmd --separator --init"));
    let Some((database, statements)) = arguments.operands.split_first() else {
        return Vec::new();
    };
    let sql = statements
        .iter()
        .map(|word| word.text.as_str())
        .chain(command.input.as_deref());
    let mut verbs = sql
        .flat_map(|sql| sql.split(';'))
        .filter_map(|statement| statement.split_whitespace().next());
    let writes = verbs.any(|verb| {
        listed(
            "insert update delete replace drop alter create",
            &verb.to_lowercase(),
        )
    });
    each(&[database], Effect::Write)
        .into_iter()
        .filter(|_| writes)
        .collect()
}

fn by_git(command: &Command, git: &Git) -> Effects {
    if !listed("rm mv", git.subcommand) {
        return Vec::new();
    }
    let arguments = git.arguments("");
    let effects = match git.subcommand {
        _ if arguments.has("-n --dry-run --cached") => Vec::new(),
        "mv" => transfer("mv", &arguments),
        _ => each(&arguments.operands, Effect::RemoveTree),
    };
    match git_folder(command, git) {
        Some(folder) => resolve_all(effects, Some(&folder)),
        None => effects
            .into_iter()
            .filter(|(path, _)| path.text.starts_with('/'))
            .collect(),
    }
}
