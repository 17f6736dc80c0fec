//! Secrets that would end up in the transcript or in a commit.

use rule_sdk::{Access, Command, Git, Word};
use shell::programs::{self, git_arguments};
use shell::situation::Outlet;
use shell::words::{is_dynamic, listed, variables};

use super::{named_settings, shown};
use crate::forms::{self, fitting};
use crate::secrecy::{is_credential_file, is_private, is_secret_name};
use crate::step::Step;
use crate::subject::Reading;
use crate::world::Basis;

/// Each prints what is in its files, or in its input.
const PRINTERS: &str = "cat bat batcat head tail less more nl tac rev sort uniq column strings xxd od hexdump \
    base64 diff paste fold tr tee";

/// So many characters of a line show a name, and little of its value.
const SHORT_PREFIX: u32 = 30;

pub fn secret_print(reading: &Reading, basis: Basis) -> Option<String> {
    let is_shown = |step: &Step| step.situation().outlet == Outlet::Shown;
    let leaks = |step: &Step| match prints(*step) {
        Some(Printed::Secret) => {
            step.downstream(passes_values).iter().any(is_shown)
                && !(basis == Basis::State && named_settings::are_all_it_prints(*step))
        }
        Some(Printed::Environment) => {
            let filters = step
                .downstream(passes_values)
                .into_iter()
                .filter(|step| asks_for_secrets(step));
            filters
                .flat_map(|filter| filter.downstream(passes_values))
                .any(|step| is_shown(&step))
        }
        None => false,
    };
    Some(format!(
        "{} would put a secret in the transcript. Show names (`cut -d= -f1 .env`) or one setting that is no secret (`grep ^PORT= .env`), test for presence \
         (`[ -n \"$NAME\" ]`), or load or pipe the value without printing it. Change such a file with `>>` or `sed -i`.",
        shown(reading.steps().find(leaks)?.command())
    ))
}

enum Printed {
    Secret,
    Environment,
}

fn prints(step: Step) -> Option<Printed> {
    let words = step.argv.get(1..)?;
    let is_secret = match step.program.as_str() {
        "echo" | "printf" => {
            let mentioned = words
                .iter()
                .filter(|word| is_dynamic(word))
                .flat_map(|word| variables(&word.text));
            let whole = mentioned.filter(|variable| {
                variable.operation.is_empty() || variable.operation.contains('?')
            });
            let defaulted = step.situation().defaulted.iter().map(String::as_str);
            let mut names = whole.map(|variable| variable.name).chain(defaulted);
            names.any(|name| is_secret_name(name) && !step.reading.assured.set.contains(name))
        }
        "env" | "printenv" | "set" | "export" | "declare"
            if words.iter().all(|word| listed("-p -x -0", &word.text)) =>
        {
            return Some(Printed::Environment);
        }
        "printenv" => words.iter().any(|word| is_secret_name(&word.text)),
        "python" | "python3" | "node" | "bun" | "ruby" => {
            let code = words.iter().map(|word| &word.text).chain(&step.input);
            code.flat_map(|code| printed_variables(code))
                .any(is_secret_name)
        }
        "git" => Git::of(&step).is_some_and(|git| {
            let mut files = git.rest.iter().filter_map(|word| word.text.split_once(':'));
            git.subcommand == "show" && files.any(|(_, file)| is_private(file))
        }),
        _ => {
            let read = step
                .redirections
                .iter()
                .filter(|from| from.access == Access::Read);
            let is_secret = |file: &Word| is_private(&file.text) || is_credentials(step, file);
            shown_files(&step).is_some_and(|files| {
                files
                    .into_iter()
                    .chain(read.map(|from| &from.target))
                    .any(is_secret)
            }) || fitting(step, forms::secret_prints).is_some()
        }
    };
    is_secret.then_some(Printed::Secret)
}

/// The variables that inline code prints as they are.
fn printed_variables(code: &str) -> impl Iterator<Item = &str> {
    let starts = [
        "print(os.environ[",
        "print(os.environ.get(",
        "print(os.getenv(",
        "log(process.env.",
        "puts ENV[",
    ];
    let rests = starts
        .into_iter()
        .flat_map(|start| code.split(start).skip(1));
    rests
        .chain(code.strip_prefix("process.env."))
        .filter_map(|rest| {
            let (name, after) = rest.split_at(rest.find([')', ']']).unwrap_or(rest.len()));
            let after = after.trim_start_matches([')', ']']);
            (after.is_empty() || after.starts_with([';', '\n']))
                .then(|| name.trim_matches(['"', '\'']))
        })
}

/// The files that a command prints from, if it prints values and not only names or counts.
fn shown_files(command: &Command) -> Option<Vec<&Word>> {
    let program = command.program.as_str();
    if !listed(PRINTERS, program) && !listed("grep egrep fgrep rg sed awk gawk cut jq yq", program)
    {
        return None;
    }
    let given = programs::arguments(command);
    let inline = given
        .value("-e --regexp --expression")
        .filter(|_| !listed("jq yq", program));
    let script = inline.or(given.operand(0)).unwrap_or("");
    let after_script = given
        .operands
        .get(usize::from(inline.is_none())..)
        .unwrap_or_default();
    let has = |pieces: &[&str]| pieces.iter().any(|piece| script.contains(piece));
    let (hides, files) = match program {
        "tee" | "tr" => (false, &[][..]),
        "diff" => (given.has("-q --brief"), &given.operands[..]),
        "cut" => (
            given.value("-f --fields") == Some("1") && given.has("-d --delimiter")
                || given
                    .value("-c -b")
                    .and_then(|range| range.rsplit('-').next()?.parse().ok())
                    .is_some_and(|last: u32| last <= SHORT_PREFIX),
            &given.operands[..],
        ),
        "sed" => (given.has("-i --in-place") || masks(script), after_script),
        "awk" | "gawk" => (
            (has(&["length", "NR}", "NR }"]) || has(&["$1"]) && (given.has("-F") || has(&["FS"])))
                && !has(&["$0", "print $2", ", $2", ",$2", "\"$2", "$NF"]),
            after_script,
        ),
        "jq" | "yq" => (has(&["keys", "length", "has("]), after_script),
        _ if listed(PRINTERS, program) => (false, &given.operands[..]),
        _ => {
            let only_names = given.has("-o --only-matching") && !has(&[".*", ".+", "=[", "=\\"]);
            (
                only_names
                    || given
                        .has("-q -c -l -L --quiet --silent --count --files-with-matches --files"),
                after_script,
            )
        }
    };
    // An option with two values leaves the filter among the files.
    let is_filter = |file: &&Word| file.text.contains([' ', '[', '|']) && listed("jq yq", program);
    (!hides).then(|| {
        files
            .iter()
            .copied()
            .filter(|file| !is_filter(file))
            .collect()
    })
}

/// As `s/=.*/=hidden/` does.
fn masks(script: &str) -> bool {
    let replaces_values = ["=.*", "=.+", "=.\\+", ").*", "=[^"]
        .iter()
        .any(|piece| script.contains(piece));
    replaces_values && !script.contains("\\2")
}

fn passes_values(step: Step) -> bool {
    listed("echo printf", &step.program)
        || step.program == "xargs" && programs::arguments(&step).operands.is_empty()
        || shown_files(&step).is_some()
}

fn asks_for_secrets(command: &Command) -> bool {
    listed("grep egrep rg awk", &command.program)
        && {
            let given = programs::arguments(command);
            let pattern = given
                .value("-e")
                .or(given.operand(0))
                .unwrap_or("")
                .to_lowercase();
            let mut words = pattern.split(|c: char| !c.is_ascii_alphabetic());
            !given.has("-v")
            && words.any(|word| {
                listed(
                    "token tokens secret secrets password passwords passwd pass key keys apikey pgpassword",
                    word,
                )
            })
        }
}

fn is_credentials(step: Step, file: &Word) -> bool {
    let path = step.locate(file).text;
    is_credential_file(&path) || path.strip_prefix(&step.reading.folders.user) == Some("/.npmrc")
}

pub fn secret_commit(reading: &Reading) -> Option<String> {
    let stages = |step: &Step| {
        Git::of(step)
            .filter(|git| listed("add stage", git.subcommand))
            .is_some_and(|git| {
                let given = git_arguments(&git);
                let names_one =
                    |path: &&Word| !path.text.starts_with(':') && is_private(&path.text);
                !given.has("-n --dry-run") && given.operands.iter().any(names_one)
            })
    };
    Some(format!(
        "{} would stage a secret, which a commit keeps for good. Put the file in .gitignore, \
         and commit a sample with no real values, such as `.env.example`. If it holds no secret, ask the user to add it.",
        shown(reading.steps().find(stages)?.command())
    ))
}
