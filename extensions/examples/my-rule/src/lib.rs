//! A loop-guard rule. sdk/wit/rule.wit describes everything that a rule can see.

use rule_sdk::{CommandExt, Rule, Subject, Syntax};
use serde::Deserialize;

/// The `[my-rule]` table in config.toml.
#[derive(Deserialize)]
#[serde(default)]
struct Settings {
    programs: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            programs: vec!["docker".into(), "podman".into()],
        }
    }
}

impl Rule for Settings {
    const NAME: &'static str = "my-rule";

    fn judge(&self, subject: &Subject) -> Option<String> {
        // The list includes what runs inside `sudo`, `bash -c`, `$(...)`, `xargs` and the like.
        let command = subject.commands.iter().find(|command| {
            let arguments = command.arguments(Syntax::plain("-H --host -c --context"));
            self.programs.contains(&command.program) && arguments.starts_with("system|image prune")
        })?;
        // The model reads this, so say what to do instead.
        Some(format!(
            "Pruning with `{}` deletes other projects' data too. Remove what you made, by name.",
            command.program
        ))
    }
}

rule_sdk::export!(Settings);
