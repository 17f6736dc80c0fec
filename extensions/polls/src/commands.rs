//! What the text of a job's command says of how the model will wait for it.

use gist::hash;
use rule_sdk::Command;
use shell::words::{any_listed, listed};

const SEARCHERS: &str = "find fd grep rg ag locate du";

/// Equal for two commands that wait for the same thing, however long each is to wait.
/// `None` unless the text begins with a pause or a program's own wait.
pub fn waits_for(commands: &[Command]) -> Option<u32> {
    let first = commands.first()?;
    let awaited = match first.program.as_str() {
        "sleep" => commands.get(1).unwrap_or(first),
        _ if any_listed("wait watch --wait --watch", &first.argv) => first,
        _ => return None,
    };
    let words = awaited.argv.iter().map(|word| gist::shape(&word.text));
    Some(hash(words.collect::<Vec<_>>()))
}

/// Whether the text begins with a search, whose output may be noise.
pub fn searches(commands: &[Command]) -> bool {
    let first = commands.iter().find(|command| command.program != "cd");
    first.is_some_and(|command| listed(SEARCHERS, &command.program))
}

/// The commands in shell text, with `home` for `~`. There are none if it cannot be read.
pub fn within(text: &str, home: &str) -> Vec<Command> {
    shell::flatten(text, None, home).map_or(Vec::new(), |text| text.commands)
}
