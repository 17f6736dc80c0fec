//! Blocks the ways in which an agent gets past a failing git hook without fixing the cause.

use rule_sdk::{Command, CommandExt, Git, Rule, Subject};
use serde::Deserialize;

/// It has no settings.
#[derive(Deserialize)]
struct KeepGitHooks;

impl Rule for KeepGitHooks {
    const NAME: &'static str = "keep-git-hooks";

    fn judge(&self, subject: &Subject) -> Option<String> {
        // `changes` covers the file tools as well as `rm`, `mv`, `>` and the like.
        let mut paths = subject.changes.iter().map(|change| &change.path.text);
        let edits = paths.any(|path| format!("{path}/").contains("/.git/hooks/"));
        (edits || subject.commands.iter().any(skips_hooks)).then(|| {
            "This gets around the repository's hooks. Fix what they report, or tell the user."
                .into()
        })
    }
}

fn skips_hooks(command: &Command) -> bool {
    let Some(git) = Git::of(command) else {
        return false;
    };
    let skips = match git.subcommand {
        "commit" => git
            .arguments("-m --message -F --file -C -c -u? -S?")
            .has("-n --no-verify"),
        "push" | "merge" | "rebase" | "am" => git.arguments("-m").has("--no-verify"),
        _ => return false,
    };
    let redirects = git
        .settings()
        .iter()
        .any(|(key, _)| key == "core.hookspath");
    skips || redirects || command.variable("HUSKY") == Some("0")
}

rule_sdk::export!(KeepGitHooks);
