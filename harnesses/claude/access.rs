//! Claude Code's permissions under `loop-pack loop`. Nothing here touches the person's settings.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use host_shim::Home;
use serde_json::{Value, json};
use sys::fence::REAL_SHELL;

use super::shell;
use crate::driver::{FenceNeeds, Rights, Setup};
use crate::hooks::wiring::definitions::is_our_group;
use crate::hooks::{SERVER, pack_tool};

/// With `acceptEdits`, these leave few questions for [`approves`].
const ALLOWED: [&str; 3] = ["Bash", "WebFetch", "WebSearch"];
/// They put a question to a person, so no approval can answer them.
const CONVERSING: [&str; 3] = ["AskUserQuestion", "EnterPlanMode", "ExitPlanMode"];
const EDITING: [&str; 4] = ["Edit", "Write", "MultiEdit", "NotebookEdit"];
const EDITING_MODES: [&str; 3] = ["acceptEdits", "auto", "bypassPermissions"];

/// Its shell writes a snapshot of the person's profile, and the folder that each command ends in.
pub fn fence_needs(home: &Home) -> FenceNeeds {
    let temporary = env::var_os("CLAUDE_CODE_TMPDIR").map(PathBuf::from);
    let folders = [home.root().join("shell-snapshots")].into_iter();
    FenceNeeds {
        has_sandbox: false,
        folders: folders.chain(temporary).collect(),
    }
}

/// Adds the person's arguments, and what gives the agent these rights.
pub fn grant(command: &mut Command, setup: &Setup) -> Result<()> {
    if setup.rights.are_own() {
        command.args(setup.arguments);
        return Ok(());
    }
    // Only the last `--settings` counts, and it outranks every file but an administrator's.
    let (mut settings, arguments) = take_settings(setup.arguments)?;
    // Its sandbox closes the network and the caches, and cannot be nested with the fence.
    settings["sandbox"]["enabled"] = false.into();
    if let Rights::Fenced(_) = setup.rights {
        let real = shell::program_for(setup.home);
        let name = Path::new(&real).file_name().unwrap_or_default();
        settings["env"]["CLAUDE_CODE_SHELL"] = json!(setup.scratch.join(name));
        settings["env"][REAL_SHELL] = real.into();
    }
    // In a file, since the person's may hold a key.
    let file = setup.scratch.join("settings.json");
    fs::write(&file, settings.to_string())?;
    command
        .arg("--allowedTools")
        .args(ALLOWED)
        .arg(format!("mcp__{SERVER}"))
        .args(["--permission-mode", "acceptEdits", "--settings"])
        .arg(file)
        .args(arguments);
    Ok(())
}

/// The person's `--settings`, and their other arguments.
fn take_settings(arguments: &[String]) -> Result<(Value, Vec<&String>)> {
    let mut settings = json!({});
    let mut others = Vec::new();
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let given = match argument.as_str() {
            "--settings" => arguments.next().map(String::as_str),
            joined => joined.strip_prefix("--settings="),
        };
        let Some(given) = given else {
            others.push(argument);
            continue;
        };
        let text = fs::read_to_string(given).unwrap_or(given.into());
        let is_usable = |it: &Value| {
            it.is_object()
                && ["env", "sandbox"]
                    .iter()
                    .all(|key| it[key].is_null() || it[key].is_object())
        };
        settings = serde_json::from_str(sys::text::without_bom(&text))
            .ok()
            .filter(is_usable)
            .context("`--settings` takes a JSON object, or a file that holds one")?;
    }
    Ok((settings, others))
}

/// Whether `--access` answers a question about this tool. Other MCP servers are outside the fence,
/// so their questions stay the person's.
pub fn approves(tool: &str) -> bool {
    !CONVERSING.contains(&tool) && (!tool.starts_with("mcp__") || pack_tool(tool).is_some())
}

/// What the person's own settings let an agent do with nobody there.
pub struct OwnRights {
    pub edits: bool,
    pub runs: bool,
    pub watches: bool,
}

impl OwnRights {
    /// From the answers to `initialize`, `list_permission_rules` and `get_settings`.
    pub fn read(greeting: &Value, rules: &Value, settings: &Value) -> Self {
        let mode = greeting["current_permission_mode"]
            .as_str()
            .unwrap_or_default();
        let rules = rules["state"]["rules"].as_array().into_iter().flatten();
        let allowed: Vec<&str> = rules
            .filter(|rule| rule["behavior"] == "allow")
            .filter_map(|rule| rule["rule"].as_str())
            .collect();
        let allows = |tool: &str| {
            allowed
                .iter()
                .any(|rule| rule.split('(').next() == Some(tool))
        };
        // A hook of the person's own may approve anything.
        let has_approver = ["PreToolUse", "PermissionRequest"].iter().any(|event| {
            let groups = settings["effective"]["hooks"][event].as_array();
            groups.is_some_and(|groups| !groups.iter().all(is_our_group))
        });
        let decides_alone = matches!(mode, "auto" | "bypassPermissions");
        let has_a_shell = allowed
            .iter()
            .any(|rule| ["Bash", "Bash(*)"].contains(rule))
            || greeting["sandbox_enabled"] == true;
        let is_server = |rule: &&str| rule.starts_with(&format!("mcp__{SERVER}"));
        Self {
            edits: mode != "plan"
                && (EDITING_MODES.contains(&mode)
                    || EDITING.into_iter().any(allows)
                    || has_a_shell
                    || allowed.iter().any(|rule| may_write(rule))
                    || has_approver),
            runs: decides_alone || has_a_shell,
            watches: decides_alone || allowed.iter().any(is_server),
        }
    }

    /// For the start screen.
    pub fn limits(&self) -> Option<String> {
        let lacks = match (self.runs, self.watches) {
            (true, true) => return None,
            (true, false) => "start a watcher",
            (false, true) => "run a command, such as the tests, that no rule of yours allows",
            (false, false) => {
                "start a watcher, or run a command, such as the tests, that no rule of yours allows"
            }
        };
        Some(format!("it cannot {lacks}"))
    }
}

/// Whether a rule such as `Bash(make:*)` allows a program that may change files.
fn may_write(rule: &str) -> bool {
    const READERS: &str = "cat cd echo find git grep head ls pwd rg tail tree wc which";
    let program = rule
        .strip_prefix("Bash(")
        .and_then(|rest| rest.split([' ', ':', ')']).next());
    program.is_some_and(|program| !READERS.split(' ').any(|reader| reader == program))
}
