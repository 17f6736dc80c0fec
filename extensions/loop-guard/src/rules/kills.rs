//! Killing by a name that much of the machine answers to.

use rule_sdk::CommandExt;
use shell::paths::base_name;
use shell::programs;
use shell::words::{listed, unversioned};

use super::shown;
use crate::forms::{self, fitting};
use crate::pattern::{Invocation, is_one_of};
use crate::step::Step;
use crate::subject::Reading;

/// In lower case, and without a version at the end.
const BROAD: &str = "node nodejs bun deno python pythonw java javaw ruby php perl dotnet beam beam.smp go electron \
    sh bash zsh fish dash pwsh powershell cmd tmux screen terminal iterm \
    chrome chromium chromium-browser google-chrome firefox firefox-esr safari msedge microsoft-edge brave brave-browser opera \
    code visual-studio-code vscode cursor zed idea pycharm webstorm xcode subl sublime_text vi vim nvim emacs nano \
    claude codex opencode pi server";

pub fn broad_kill(reading: &Reading) -> Option<String> {
    Some(format!(
        "{} picks processes that are not yours, perhaps the user's editor or this agent. Kill by id, \
         by port (`lsof -ti :3000`), or by your script's own name (`pkill -f path/to/script`).",
        shown(reading.steps().find(|step| kills_broadly(*step))?.command())
    ))
}

fn kills_broadly(step: Step) -> bool {
    let words = || step.argv[1..].iter().map(|word| word.text.as_str());
    match step.program.as_str() {
        "pkill" => !only_signals(step) && picks(step) == Some(true),
        "killall" => {
            let given = step.arguments(rule_sdk::Syntax::plain("-s -u --signal --user"));
            let is_everything =
                given.operands.is_empty() && words().any(|word| listed("-u --user", word));
            !only_signals(step)
                && (is_everything || given.operands.iter().any(|name| is_broad(&name.text)))
        }
        "kill" => !only_signals(step) && words().skip(1).any(|target| target == "-1"),
        "taskkill" | "taskkill.exe" | "Stop-Process" => {
            let is_by_name = |option: &str| {
                listed(
                    "im name",
                    &option.trim_start_matches(['/', '-']).to_lowercase(),
                )
            };
            words()
                .zip(words().skip(1))
                .any(|(option, name)| is_by_name(option) && is_broad(name))
        }
        "pgrep" | "pidof" | "ps" | "lsof" => {
            let reached = step.downstream(|_| true);
            let choices: Vec<_> = reached.iter().filter_map(|step| picks(*step)).collect();
            reached
                .iter()
                .any(|step| step.program == "kill" && !only_signals(*step))
                && !choices.is_empty()
                && choices.iter().all(|is_broad| *is_broad)
        }
        "tmux" if step.variable("TMUX_TMPDIR").is_some() => false,
        "pm2" if step.variable("PM2_HOME").is_some() => false,
        _ => fitting(step, forms::broad_kills).is_some(),
    }
}

/// Whether a command picks processes broadly, if it picks at all.
fn picks(step: Step) -> Option<bool> {
    let given = Invocation::new(step.argv.get(1..)?);
    let names = match step.program.as_str() {
        "pgrep" | "pkill" => {
            let mut words = step.argv[1..].to_vec();
            words.retain(|word| !is_signal(&word.text));
            let given = programs::syntax(&step.program, "").parse(&words);
            let is_narrowed = given.has("-P -g -s -t -F -n -o --parent --pgroup --session --terminal --pidfile --newest --oldest --help");
            let by_user = given.has("-u -U --euid --uid");
            return Some(!is_narrowed && given.operand(0).map_or(by_user, is_broad));
        }
        "ps" | "lsof" if given.has("-p|--ppid|-i*|-ti*") => return Some(false),
        "ps" => given.values("-C").collect::<Vec<_>>(),
        "lsof" => given.values("-c").collect::<Vec<_>>(),
        "pidof" => given
            .tokens
            .iter()
            .map(|token| token.text())
            .collect::<Vec<_>>(),
        "grep" | "egrep" | "rg" if !given.has("-v") => {
            let given = programs::arguments(step.command());
            Vec::from_iter(given.value("-e").or(given.operand(0)))
        }
        "awk" => {
            let words = step.argv[1..].iter();
            words
                .filter_map(|word| word.text.split('/').nth(1))
                .collect::<Vec<_>>()
        }
        _ => return None,
    };
    (!names.is_empty()).then(|| names.into_iter().any(is_broad))
}

/// A signal such as `-HUP` is no bundle of options.
fn is_signal(text: &str) -> bool {
    let is_in_name = |b: u8| !b.is_ascii_lowercase() && b != b'-';
    text.len() > 2 && text.starts_with('-') && text[1..].bytes().all(is_in_name)
}

fn only_signals(step: Step) -> bool {
    let is_harmless = |word: &str| listed("0 l L help CONT SIGCONT", word.trim_start_matches('-'));
    step.argv[1..].iter().any(|word| is_harmless(&word.text))
}

/// A name, or a pattern with one among its alternatives.
fn is_broad(pattern: &str) -> bool {
    pattern.split('|').any(|name| {
        let name = name
            .to_lowercase()
            .trim_start_matches(".*")
            .trim_end_matches(".*")
            .replace(".*", "~")
            .replace(['^', '$', '[', ']', '(', ')', '\\', '*'], "");
        let name = name.trim().replace(' ', "-");
        let name = if is_one_of("/bin/*|/usr/*bin/*|/opt/homebrew/bin/*|bin/*", &name) {
            base_name(&name)
        } else {
            &name
        };
        let name = unversioned(name.trim_end_matches(".exe"));
        listed(BROAD, name) || listed(". .* *", pattern)
    })
}
