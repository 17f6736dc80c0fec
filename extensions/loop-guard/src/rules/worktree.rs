//! git commands that sweep up or throw away work wholesale.

use rule_sdk::{Action, Arguments, Command, CommandExt, Git, Subject, Word};
use shell::paths::{self, Relation, git_folder};
use shell::programs::git_arguments;
use shell::words::{is_dynamic, listed, literal, word};

use super::risk::Risk;
use super::{discarding, shown, staging};
use crate::checkout::Checkout;
use crate::step::{Machine, Step};
use crate::subject::Reading;
use crate::world::Basis;

/// More commands than this of one kind are judged by their text, so that a verdict stays quick.
const MOST_LOOKED_AT: usize = 8;

/// The git commands on the user's own repositories that `test` picks.
fn matching(
    reading: &Reading,
    test: impl Fn(&Git, &Arguments, &Pathspecs) -> bool,
) -> impl Iterator<Item = Step<'_>> {
    reading.steps().filter(move |step| {
        Git::of(step).is_some_and(|git| {
            let subject = &**reading;
            let folder = git_folder(step, &git);
            let given = git_arguments(&git);
            test(&git, &given, &Pathspecs { subject, folder })
                && !given.has("-h --help")
                && step.machine() != Machine::Container
                && (!is_in_scratch(*step, &git) || shares_the_users_refs(*step, &git))
        })
    })
}

/// The first of these commands that a look does not show to be harmless, and what the look showed.
fn first_at_risk<'a>(
    steps: impl Iterator<Item = Step<'a>>,
    basis: Basis,
    look: impl Fn(Step, &Git) -> Result<(), Risk>,
) -> Option<(Step<'a>, Risk)> {
    steps.enumerate().find_map(|(count, step)| {
        // The command that stands for another tool is only like what that does.
        let is_shell = matches!(step.reading.call.action, Action::Shell(_));
        let risk = match Git::of(&step) {
            Some(git) if is_shell && basis == Basis::State && count < MOST_LOOKED_AT => {
                look(step, &git).err()?
            }
            _ => Risk::Unknown,
        };
        Some((step, risk))
    })
}

/// A worktree in scratch has the branches and stashes of the repository that it was added to.
fn shares_the_users_refs(step: Step, git: &Git) -> bool {
    listed("branch stash", git.subcommand)
        && Checkout::of(step, git)
            .is_some_and(|it| it.is_linked() && !step.reading.is_scratch(&literal(it.common)))
}

fn is_in_scratch(step: Step, git: &Git) -> bool {
    let entered = git.global.all("-C").filter_map(|flag| flag.word());
    let folder = entered.fold(literal("."), |folder, path| {
        match paths::within(&folder, &path) {
            joined if joined.text.is_empty() => folder,
            // Still relative, so it has not become unknown.
            joined => word(joined.text, folder.certainty.max(path.certainty)),
        }
    });
    let by_variable = ["GIT_DIR", "GIT_WORK_TREE"]
        .into_iter()
        .filter_map(|name| step.variable(name).map(literal));
    let named = git
        .global
        .all("--git-dir --work-tree")
        .filter_map(|flag| flag.word())
        .chain(by_variable);
    step.is_scratch(&folder)
        && named
            .into_iter()
            .all(|path| step.is_scratch(&paths::within(&folder, &path)))
}

/// Reads the paths given to one git command.
struct Pathspecs<'a> {
    subject: &'a Subject,
    folder: Option<String>,
}

impl Pathspecs<'_> {
    /// Whether they take in the whole folder. Exclusions alone do.
    fn cover_all(&self, paths: &[&Word]) -> bool {
        let excludes = |path: &&Word| {
            [":!", ":^", ":(exclude", ":/!"]
                .iter()
                .any(|magic| path.text.starts_with(magic))
        };
        !paths.is_empty() && paths.iter().all(excludes)
            || paths.iter().any(|path| self.is_everything(path))
    }

    /// For a command that takes in everything when it is given no path.
    fn absent_or_cover_all(&self, arguments: &Arguments) -> bool {
        arguments.operands.is_empty() && !arguments.has("--pathspec-from-file")
            || self.cover_all(&arguments.operands)
    }

    fn is_everything(&self, path: &Word) -> bool {
        let text = [":/:", ":/", ":(top)", ":(glob)", ":"]
            .iter()
            .find_map(|magic| path.text.strip_prefix(magic));
        let mut text = text.unwrap_or(&path.text);
        for wildcard in ["*", "*", "/", "**"] {
            text = text
                .strip_suffix(wildcard)
                .filter(|rest| rest.is_empty() || rest.ends_with(['/', '*']) || wildcard == "/")
                .unwrap_or(text);
        }
        if is_dynamic(path) {
            return text.ends_with("--show-toplevel)") || listed("$PWD ${PWD} $(pwd)", text);
        }
        let folder = self.folder.as_deref();
        let target = paths::resolve(folder, &word(text, path.certainty));
        let takes_in = |folder: &str| {
            matches!(
                paths::relation(&target, folder),
                Relation::Same | Relation::Contains
            )
        };
        let only_dots = paths::components(text).all(|part| part == "." || part == "..");
        !path.text.is_empty()
            && (only_dots || takes_in(folder.unwrap_or(&self.subject.folders.work)))
    }
}

pub fn bulk_stage(reading: &Reading, basis: Basis) -> Option<String> {
    let steps = matching(reading, |git, given, paths| match git.subcommand {
        "add" | "stage" => {
            let sweeps = given.has("-A --all --no-ignore-removal") || given.has("-u --update");
            !given.has("-n --dry-run")
                && !given.has("-p -i -e -N --patch --interactive --edit --intent-to-add")
                && (sweeps && paths.absent_or_cover_all(given) || paths.cover_all(&given.operands))
        }
        "commit" => {
            !given.has("--dry-run --short --porcelain --long -p --patch --interactive")
                && (given.has("-a --all") || paths.cover_all(&given.operands))
        }
        _ => false,
    });
    let (step, risk) = first_at_risk(steps.filter(|step| !step.remote), basis, staging::look)?;
    Some(format!(
        "{} stages everything, including files that are not yours or not meant for this commit.{risk} \
         Look at `git status`, then name the paths: `git add PATH...`.",
        shown(&step)
    ))
}

pub fn discard_work(reading: &Reading, basis: Basis) -> Option<String> {
    if let Some((step, risk)) = first_at_risk(matching(reading, discards), basis, discarding::look)
    {
        let instead = match Git::of(&step)?.subcommand {
            "stash" => "Leave the stash where it is",
            "worktree" => {
                "Leave the worktree, or remove it without `--force` once its work is committed"
            }
            "reset" => {
                "Set uncommitted work aside with `git stash push`, and keep commits on a branch, before you reset. \
                 Or name the paths to restore"
            }
            _ => {
                "Name the paths to restore or remove, or set the work aside with `git stash push` and leave it there"
            }
        };
        return Some(format!(
            "{} can throw away work for good.{risk} {instead}.",
            shown(&step)
        ));
    }
    Some(format!(
        "{} leaves no way back to earlier commits. Do it in a clone under /tmp, or ask the user.",
        shown(matching(reading, erases_history).next()?.command())
    ))
}

fn erases_history(git: &Git, given: &Arguments, _: &Pathspecs) -> bool {
    let is_now = |names| {
        given
            .value(names)
            .is_some_and(|time| listed("now all 0", time))
    };
    !given.has("-n --dry-run")
        && match git.subcommand {
            "filter-repo" => !given.has("--analyze --version"),
            "reflog" => {
                given.starts_with("expire")
                    && (is_now("--expire") || is_now("--expire-unreachable"))
            }
            _ => false,
        }
}

/// `git rm -rf .` is then the second half of git's own recipe.
fn starts_an_orphan(command: &Command) -> bool {
    Git::of(command)
        .is_some_and(|git| git.subcommand == "checkout" && git_arguments(&git).has("--orphan"))
}

fn discards(git: &Git, given: &Arguments, paths: &Pathspecs) -> bool {
    match git.subcommand {
        "reset" => given.has("--hard"),
        "clean" => {
            let unlocked = |(key, value): &(String, &str)| {
                key == "clean.requireforce" && listed("false no off 0", value)
            };
            (given.has("-f --force") || git.settings().iter().any(unlocked))
                && !given.has("-n --dry-run")
                && !given.has("-i --interactive")
                && paths.absent_or_cover_all(given)
        }
        "checkout" => {
            // A lone operand may be a branch or a path. A file name usually has an extension.
            let names_paths = match (given.dashes, &given.operands[..]) {
                (Some(before), all) => all.len() > before,
                (None, [only]) => only
                    .text
                    .rsplit_once('.')
                    .is_some_and(|(_, end)| end.starts_with(char::is_alphabetic)),
                (None, all) => all.len() > 1,
            };
            !given.has("-p --patch")
                && (paths.cover_all(&given.operands) || given.has("-f --force") && !names_paths)
        }
        "switch" => given.has("-f --force --discard-changes"),
        "restore" => {
            (given.has("-W --worktree") || !given.has("-S --staged"))
                && !given.has("-p --patch")
                && paths.cover_all(&given.operands)
        }
        "rm" => {
            given.has("-f --force")
                && !given.has("-n --dry-run --cached")
                && paths.cover_all(&given.operands)
                && !paths.subject.commands.iter().any(starts_an_orphan)
        }
        "read-tree" => given.has("--reset") && given.has("-u") && !given.has("-n --dry-run"),
        "checkout-index" => {
            given.has("-a --all") && given.has("-f --force") && !given.has("--prefix")
        }
        "worktree" => given.starts_with("remove") && given.has("-f --force"),
        "stash" => git
            .rest
            .first()
            .is_some_and(|verb| listed("clear drop", &verb.text)),
        _ => false,
    }
}

pub fn delete_branch(reading: &Reading, basis: Basis) -> Option<String> {
    let steps = matching(reading, |git, given, _| {
        git.subcommand == "branch"
            && (given.has("-D") || given.has("-d --delete") && given.has("-f --force"))
    });
    let (step, risk) = first_at_risk(steps, basis, discarding::look)?;
    Some(format!(
        "{} deletes a branch even if its commits are nowhere else.{risk} Use `git branch -d`, \
         which deletes only what is merged, or leave the branch.",
        shown(&step)
    ))
}
