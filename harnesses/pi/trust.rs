//! pi cannot ask about trust in RPC mode, and there skips a project's own resources without a word.

use std::{env, fs};

use host_shim::Home;
use serde_json::Value;

const RESOURCES: [&str; 9] = [
    ".pi/settings.json",
    ".pi/mcp.json",
    ".pi/extensions",
    ".pi/skills",
    ".pi/prompts",
    ".pi/themes",
    ".pi/SYSTEM.md",
    ".pi/APPEND_SYSTEM.md",
    ".agents/skills",
];
const DECIDING_FLAGS: [&str; 4] = ["-a", "--approve", "-na", "--no-approve"];

/// A remark for the person, if the working folder has resources that pi will skip.
pub fn skipped(home: &Home, arguments: &[String]) -> Option<String> {
    let folder = env::current_dir().ok()?;
    let resource = RESOURCES.iter().find(|path| folder.join(path).exists())?;
    let read = |file: &str| -> Value {
        let content = fs::read(home.root().join(file)).unwrap_or_default();
        serde_json::from_slice(&content).unwrap_or_default()
    };
    let decisions = read("trust.json");
    let saved = (folder.ancestors()).find_map(|it| decisions[&*it.to_string_lossy()].as_bool());
    let is_trusted = saved.unwrap_or(read("settings.json")["defaultProjectTrust"] == "always");
    let is_decided = arguments
        .iter()
        .any(|it| DECIDING_FLAGS.contains(&it.as_str()));
    (!is_trusted && !is_decided).then(|| {
        format!("pi skips {resource}, since it does not trust this folder. `-- --approve` loads it")
    })
}
