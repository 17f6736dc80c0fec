//! Shell text that the shim writes itself.

use serde_json::Value;

const SEARCHERS: [&str; 4] = ["pgrep", "pkill", "pidof", "ps"];
/// Four times this still fits in one argument.
const LONGEST_BYTES: usize = 30_000;

/// The arguments that come before a command, where no adapter has named a shell.
pub fn usual_shell() -> Vec<String> {
    let shell = which::which("bash").map_or("sh", |_| "bash");
    vec![shell.into(), "-c".into()]
}

/// The same command, in words by which it cannot find itself in the list of processes.
pub fn unlisted(command: &str) -> String {
    let mut words = command.split(|c: char| !c.is_alphanumeric());
    if command.len() > LONGEST_BYTES || !words.any(|word| SEARCHERS.contains(&word)) {
        return command.into();
    }
    let escaped: String = command
        .bytes()
        .map(|byte| format!("\\{byte:03o}"))
        .collect();
    format!(r#"eval "$(printf '{escaped}')""#)
}

/// The command that prints what a tool that reads a file shows. `offset` counts lines from 1.
pub fn read_as_command(path: &str, arguments: &Value) -> Option<String> {
    let path = shlex::try_quote(path).ok()?;
    let first = arguments["offset"].as_u64().unwrap_or(1).max(1);
    Some(match (first, arguments["limit"].as_u64()) {
        (1, None) => format!("cat -- {path} 2>/dev/null"),
        (_, None) => format!("sed -n '{first},$p' 2>/dev/null < {path}"),
        (_, Some(count)) => format!(
            "sed -n {first},{}p 2>/dev/null < {path}",
            (first - 1).saturating_add(count)
        ),
    })
}
