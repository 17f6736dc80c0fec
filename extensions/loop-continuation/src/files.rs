//! Paths, text files and short commands on the user's machine.

use kit::machine;
use kit::probes::{self, Probe};
use kit::time::Millis;
use kit::types::Context;
use sha2::{Digest, Sha256};

/// Makes a path absolute. It may start with `~/`, or be relative to `base`.
pub fn resolve(cx: &Context, base: &str, path: &str) -> String {
    match path.strip_prefix("~/") {
        Some(rest) => format!("{}/{rest}", cx.folders.user),
        None if path.starts_with('/') => path.into(),
        None => format!("{base}/{}", path.trim_start_matches("./")),
    }
}

pub fn read(path: &str) -> Result<Vec<u8>, String> {
    machine::read_file(path).map(|file| file.content)
}

/// Without the byte-order mark that some editors add.
pub fn text(content: &[u8]) -> String {
    let text = String::from_utf8_lossy(content);
    kit::text::without_bom(&text).into()
}

pub fn sha256(content: &[u8]) -> String {
    Sha256::digest(content)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// What a command prints, if it succeeds.
pub fn output_of(argv: &[&str], folder: &str) -> Option<String> {
    let output = probes::run(&Probe {
        argv: argv.iter().map(|word| word.to_string()).collect(),
        folder: folder.into(),
        // Git must not take the index lock from under the agent.
        environment: vec![("GIT_OPTIONAL_LOCKS".into(), "0".into())],
        stdin: String::new(),
        timeout_ms: Millis::seconds(10).0,
    });
    let output = output.ok().filter(|output| output.exit_code == Some(0))?;
    Some(output.stdout.trim_end_matches('\n').into())
}
