//! Keeps a command that searches the list of processes from finding itself there.

const SEARCHERS: [&str; 4] = ["pgrep", "pkill", "pidof", "ps"];
/// Four times this still fits in one argument.
const LONGEST_BYTES: usize = 30_000;

/// Shell text that does the same, and holds none of the command's words if that could matter.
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
