//! Codex's own flags and the loop's access, as the settings of a thread. The app-server takes none of
//! those flags itself.

use std::path::{self, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use serde_json::{Value, json};
use sys::fence::Fence;

use crate::driver::{Rights, Setup};
use crate::hooks::SERVER;

/// The permission profile that stands for the write fence.
pub const FENCE_PROFILE: &str = "loop_pack";
const SANDBOX_KEYS: [&str; 4] = [
    "default_permissions",
    "permissions",
    "sandbox_mode",
    "sandbox_workspace_write",
];

#[derive(Parser)]
#[command(name = "codex", no_binary_name = true, disable_help_flag = true)]
#[command(args_override_self = true)]
struct Flags {
    #[arg(long, short)]
    config: Vec<String>,
    #[arg(long)]
    enable: Vec<String>,
    #[arg(long)]
    disable: Vec<String>,
    #[arg(long)]
    strict_config: bool,
    #[arg(long, short)]
    model: Option<String>,
    #[arg(long)]
    oss: bool,
    #[arg(long)]
    local_provider: Option<String>,
    #[arg(long, short)]
    profile: Option<String>,
    #[arg(long)]
    search: bool,
    #[arg(long, short, value_parser = ["read-only", "workspace-write", "danger-full-access"])]
    sandbox: Option<String>,
    #[arg(long, short, value_parser = ["untrusted", "on-request", "never"])]
    ask_for_approval: Option<String>,
    #[arg(long)]
    approve_for_me: bool,
    #[arg(long)]
    full_auto: bool,
    #[arg(long = "dangerously-bypass-approvals-and-sandbox", alias = "yolo")]
    bypass: bool,
    #[arg(long)]
    add_dir: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Options {
    /// Those that the app-server does take.
    pub server_arguments: Vec<String>,
    /// The parameters that start or resume the thread. Its settings are in `config`.
    pub thread: Value,
}

impl Options {
    pub fn read(setup: &Setup) -> Result<Self> {
        let flags = Flags::try_parse_from(setup.arguments).map_err(|error| {
            let problem = error.to_string();
            let problem = problem.lines().next().unwrap_or_default();
            let problem = problem.trim_start_matches("error: ");
            anyhow!(
                "a loop cannot give Codex that ({problem}): leave it out, or use `-c KEY=VALUE`"
            )
        })?;
        ensure!(
            setup.rights.are_own() || !flags.sets_rights(),
            "`--access` decides what Codex may do: leave out Codex's own flag for that, or `--access`. \
             `--writable` opens one more folder"
        );

        let mut settings = json!({});
        if let Some(name) = &flags.profile {
            let file = setup.home.root().join(format!("{name}.config.toml"));
            let unusable = || format!("cannot use the profile {}", file.display());
            let text = fs::read_to_string(&file).with_context(unusable)?;
            merge(&mut settings, toml::from_str(&text).with_context(unusable)?);
        }
        let assignments = flags.assignments();
        for assignment in &assignments {
            merge(&mut settings, setting(assignment)?);
        }
        merge(&mut settings, flags.settings());
        ensure!(
            settings["features"]["hooks"] != false,
            "a flag or profile turns hooks off, so nothing would be guarded: leave it out"
        );
        // Codex gives a server none of its own variables.
        for (name, value) in setup.environment {
            merge(
                &mut settings,
                json!({"mcp_servers": {SERVER: {"env": {*name: value}}}}),
            );
        }

        let mut thread = json!({});
        match setup.rights {
            Rights::Own => thread["runtimeWorkspaceRoots"] = flags.workspace()?,
            Rights::Full => thread["sandbox"] = "danger-full-access".into(),
            Rights::Fenced(fence) => {
                merge(&mut settings, fence_settings(fence)?);
                thread["permissions"] = FENCE_PROFILE.into();
            }
        }
        if !setup.rights.are_own() {
            thread["approvalPolicy"] = "never".into();
        }
        thread["config"] = settings;
        let given = assignments.into_iter().flat_map(|it| ["-c".into(), it]);
        let strict = flags.strict_config.then(|| "--strict-config".into());
        Ok(Self {
            server_arguments: given.chain(strict).collect(),
            thread,
        })
    }

    /// The arguments of `codex sandbox` for a thread whose opening was answered with this policy.
    pub fn sandbox_arguments(&self, policy: &Value) -> Result<Vec<String>> {
        let mut settings = self.thread["config"].clone();
        let applied = match policy["type"].as_str() {
            Some("workspaceWrite") => json!({
                "sandbox_mode": "workspace-write",
                "sandbox_workspace_write": {"writable_roots": policy["writableRoots"]},
            }),
            _ => json!({"sandbox_mode": "read-only"}),
        };
        merge(&mut settings, applied);
        let mut arguments = Vec::new();
        for key in SANDBOX_KEYS
            .into_iter()
            .filter(|key| !settings[key].is_null())
        {
            let value = toml::Value::try_from(&settings[key])?;
            arguments.extend(["-c".into(), format!("{key}={value}")]);
        }
        Ok(arguments)
    }
}

impl Flags {
    fn sets_rights(&self) -> bool {
        self.sandbox.is_some()
            || self
                .ask_for_approval
                .as_ref()
                .is_some_and(|it| it != "never")
            || self.approve_for_me
            || self.full_auto
            || self.bypass
            || !self.add_dir.is_empty()
    }

    fn assignments(&self) -> Vec<String> {
        let enabled = self
            .enable
            .iter()
            .map(|name| format!("features.{name}=true"));
        let disabled = self
            .disable
            .iter()
            .map(|name| format!("features.{name}=false"));
        let given = self.config.iter().cloned();
        given.chain(enabled).chain(disabled).collect()
    }

    fn settings(&self) -> Value {
        let mut settings = json!({});
        if self.full_auto || self.approve_for_me {
            settings["sandbox_mode"] = "workspace-write".into();
            settings["approval_policy"] = "on-request".into();
        }
        if self.approve_for_me {
            settings["approvals_reviewer"] = "auto_review".into();
        }
        if self.bypass {
            settings["sandbox_mode"] = "danger-full-access".into();
            settings["approval_policy"] = "never".into();
        }
        let local = self.local_provider.as_deref().unwrap_or("ollama");
        for (key, value) in [
            ("model", self.model.as_deref()),
            ("model_provider", self.oss.then_some(local)),
            ("sandbox_mode", self.sandbox.as_deref()),
            ("approval_policy", self.ask_for_approval.as_deref()),
            ("web_search", self.search.then_some("live")),
        ] {
            if let Some(value) = value {
                settings[key] = value.into();
            }
        }
        settings
    }

    /// Null leaves it as the settings have it.
    fn workspace(&self) -> Result<Value> {
        if self.add_dir.is_empty() {
            return Ok(Value::Null);
        }
        let mut folders = vec![env::current_dir()?];
        for folder in &self.add_dir {
            folders.push(path::absolute(folder)?);
        }
        Ok(serde_json::to_value(folders)?)
    }
}

/// As Codex reads `-c`: the value is TOML, or else plain text.
fn setting(assignment: &str) -> Result<Value> {
    let unreadable = || format!("`-c {assignment}` is not KEY=VALUE");
    let (key, value) = assignment.split_once('=').with_context(unreadable)?;
    let value = value.trim();
    let parsed = toml::from_str::<Value>(&format!("value = {value}"));
    let value = parsed.map_or(value.into(), |mut table| table["value"].take());
    let parts = key.trim().rsplit('.');
    Ok(parts.fold(value, |inner, part| json!({part: inner})))
}

fn fence_settings(fence: &Fence) -> Result<Value> {
    let mut places = json!({":root": "read"});
    for path in &fence.writable {
        ensure!(
            path.is_dir(),
            "Codex's sandbox opens only folders: give `--writable` the one that holds {}",
            path.display()
        );
        places[&*path.to_string_lossy()] = "write".into();
    }
    for path in &fence.sealed {
        places[&*path.to_string_lossy()] = "read".into();
    }
    let profile = json!({"filesystem": places, "network": {"enabled": true}});
    Ok(json!({"default_permissions": FENCE_PROFILE, "permissions": {FENCE_PROFILE: profile}}))
}

fn merge(settings: &mut Value, later: Value) {
    match (settings, later) {
        (Value::Object(settings), Value::Object(later)) => {
            for (key, value) in later {
                merge(settings.entry(key).or_insert(Value::Null), value);
            }
        }
        (settings, later) => *settings = later,
    }
}
