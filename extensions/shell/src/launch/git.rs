//! git's aliases, and its subcommands that run other commands.

use rule_sdk::{Assignment, Command, Git, Runs, Syntax, Word};

use super::{Launch, owned};
use crate::programs::git_arguments;
use crate::words::{assignment, dynamic, listed, literal};

/// git ignores an alias that has the name of one of its own commands.
const BUILT_IN: &str = "add branch checkout clean commit diff fetch log merge pull push rebase reset \
    restore show stash status switch tag";

pub fn launches(command: &Command, configured: &[(String, String)]) -> Vec<Launch> {
    let Some(git) = Git::of(command) else {
        return Vec::new();
    };
    let launches = match git.subcommand {
        "rebase" => {
            let arguments = git_arguments(&git);
            let scripts = arguments.all("-x --exec").filter_map(|flag| flag.value);
            scripts.map(Launch::script).collect()
        }
        "bisect" if git.rest.first().is_some_and(|word| word.text == "run") => {
            vec![Launch::words(git.rest[1..].to_vec())]
        }
        "submodule" => foreach(git.rest).into_iter().collect(),
        _ => alias(&git, configured).into_iter().collect(),
    };
    let within = |mut launch: Launch| {
        launch
            .folders
            .splice(..0, git.global.all("-C").filter_map(|flag| flag.word()));
        launch
    };
    launches.into_iter().map(within).collect()
}

fn foreach(words: &[Word]) -> Option<Launch> {
    let start = words.iter().position(|word| word.text == "foreach")?;
    let launch = match &Syntax::gnu("")
        .until_operand()
        .parse(&words[start + 1..])
        .operands[..]
    {
        [script] => Launch::script(&script.text),
        argv => Launch::words(owned(argv)),
    };
    Some(Launch {
        runs: Runs::PerItem,
        folders: vec![dynamic("$sm_path")],
        ..launch
    })
}

fn alias(git: &Git, configured: &[(String, String)]) -> Option<Launch> {
    let settings = git.settings();
    let configured = configured.iter().map(|(key, value)| (key, value.as_str()));
    let aliases: Vec<_> = configured
        .chain(settings.iter().map(|(key, value)| (key, *value)))
        .collect();
    let expansion = |name: &str| {
        let key = format!("alias.{}", name.to_lowercase());
        let found = aliases.iter().rfind(|(defined, _)| **defined == key);
        found
            .filter(|_| !listed(BUILT_IN, name))
            .map(|(_, value)| value.trim())
    };
    let mut text = expansion(git.subcommand)?.to_string();
    // An alias may name another. A longer chain is taken for a loop, which git refuses.
    for _ in 0..8 {
        let (first, rest) = text.split_once(' ').unwrap_or((&text, ""));
        let Some(next) = expansion(first) else {
            let script = text
                .strip_prefix('!')
                .map_or_else(|| format!("git {text}"), String::from);
            return Some(Launch {
                assignments: as_variables(&settings),
                ..Launch::alias(&script, git.rest)
            });
        };
        text = format!("{next} {rest}");
    }
    None
}

/// git hands its settings on to the commands that an alias runs.
fn as_variables(settings: &[(String, &str)]) -> Vec<Assignment> {
    let numbered = settings.iter().take(Git::MAX_VARIABLE_SETTINGS).enumerate();
    let pairs =
        numbered.flat_map(|(n, (key, value))| [("KEY", n, key.as_str()), ("VALUE", n, value)]);
    pairs
        .map(|(part, n, text)| assignment(format!("GIT_CONFIG_{part}_{n}"), literal(text)))
        .collect()
}
