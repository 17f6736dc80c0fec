//! The user's `PreToolUse` scripts, in loop-pi's protocol.

use kit::probes::{self, Output, Probe};
use rule_sdk::{Action, Millis, Role, Subject};
use serde::Deserialize;
use serde_json::{Value, json};
use shell::words::excerpt;

/// The id that all scripts share in `[loop-guard.rules]`.
pub const ID: &str = "script";

#[derive(Deserialize)]
pub struct Script {
    command: CommandLine,
    /// Tool names, with `*` as a wildcard. Empty means every tool.
    #[serde(default)]
    tools: Vec<String>,
    timeout: Option<Millis>,
    /// Unless it is false, a failure blocks the root's calls, as it always does a lane's.
    required: Option<bool>,
    /// Where it runs, for a project's.
    #[serde(skip)]
    folder: Option<String>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a shell command, or a list of a program and its arguments"
)]
enum CommandLine {
    Shell(String),
    Argv(Vec<String>),
}

impl Script {
    pub fn run_in(self, folder: &str) -> Self {
        let folder = Some(folder.into());
        Self { folder, ..self }
    }

    pub fn judge(&self, subject: &Subject) -> Option<String> {
        let probe = self.probe(subject)?;
        let failure = match probes::run(&probe).and_then(read_verdict) {
            Ok(objection) => return objection,
            Err(failure) => format!("The guard script `{}` failed: {failure}.", self.spelling()),
        };
        if self.required != Some(false) || subject.role == Role::Lane {
            return Some(format!(
                "{failure} The call did not run. Stop and tell the user."
            ));
        }
        kit::agent::notify(&format!(
            "loop-guard: {failure} The call went ahead without it."
        ));
        kit::journal::write("script-failed", &failure, "{}");
        None
    }

    fn spelling(&self) -> String {
        match &self.command {
            CommandLine::Shell(text) => text.clone(),
            CommandLine::Argv(argv) => argv.join(" "),
        }
    }

    /// `None` if the script is not for this tool.
    fn probe(&self, subject: &Subject) -> Option<Probe> {
        let call = &subject.call;
        let folder = &subject.folders.work;
        let name = if matches!(call.action, Action::Shell(_)) {
            "bash"
        } else {
            &call.name
        };
        let matches = |tool: &String| {
            let pattern = glob::Pattern::new(&tool.to_lowercase());
            pattern.is_ok_and(|p| {
                p.matches(&name.to_lowercase()) || p.matches(&call.name.to_lowercase())
            })
        };
        if !self.tools.is_empty() && !self.tools.iter().any(matches) {
            return None;
        }
        let input = match &call.action {
            Action::Shell(shell) => json!({"command": shell.command}),
            _ => serde_json::from_str(&call.arguments).unwrap_or_default(),
        };
        let event = json!({"hookEventName": "PreToolUse", "toolName": name, "toolInput": input, "cwd": folder});
        let folder = self.folder.as_ref().unwrap_or(folder);
        Some(Probe {
            argv: match &self.command {
                CommandLine::Shell(text) => vec!["sh".into(), "-c".into(), text.clone()],
                CommandLine::Argv(argv) => argv.clone(),
            },
            folder: folder.clone(),
            environment: ["PWD", "CODEX_PROJECT_DIR"]
                .map(|name| (name.into(), folder.clone()))
                .into(),
            stdin: event.to_string(),
            timeout_ms: self.timeout.unwrap_or(Millis::seconds(5)).0,
        })
    }
}

/// A denial counts whatever the exit code.
fn read_verdict(output: Output) -> Result<Option<String>, String> {
    let reply: Value =
        serde_json::from_str(kit::text::without_bom(&output.stdout)).unwrap_or_default();
    let reply = &reply["hookSpecificOutput"];
    if reply["permissionDecision"] == "deny" {
        let reason = reply["permissionDecisionReason"].as_str();
        return Ok(Some(
            reason.unwrap_or("A guard script refused this call.").into(),
        ));
    }
    match output.exit_code {
        Some(0) => Ok(None),
        Some(code) => Err(format!("exit code {code} {}", excerpt(&output.stderr))
            .trim()
            .into()),
        None => Err("a signal ended it".into()),
    }
}
