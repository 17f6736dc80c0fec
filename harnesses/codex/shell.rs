//! Runs the pack's commands with the environment and rights of Codex's own shell. Hooks and MCP
//! servers have the user's rights, and a server has few of the user's variables.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use host_shim::shell::Reach;
use host_shim::shell_observer::{Event, Run};
use host_shim::types::{Action, ToolCall};
use host_shim::{Home, Session};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{host, rollout, rules};
use crate::hooks::notes::Json;
use crate::hooks::payload::Payload;
use crate::hooks::{environment, transcript};

/// A server that declares this capability gets the sandbox's state, under this key, in each call.
pub const SANDBOX_STATE: &str = "codex/sandbox-state";
const NOTE: Json<Turn> = Json::new("turn settings");

/// What only the transcript says of the latest turn.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Turn {
    turn_id: String,
    cwd: String,
    approval_policy: Value,
    permission_profile: Value,
    shell: Option<String>,
}

impl Turn {
    fn load(session: &mut Session) -> Result<Self> {
        Ok(NOTE.read(session)?.unwrap_or_default())
    }

    fn shell(&self) -> &str {
        match self.shell.as_deref() {
            Some("zsh") => "zsh",
            _ => "bash",
        }
    }

    fn sandboxed_shell(&self, home: &Home, thread: &str) -> Result<Vec<String>> {
        ensure!(
            !self.permission_profile.is_null(),
            "its transcript does not say what that allows"
        );
        let state = json!({
            "permissionProfile": self.permission_profile,
            "sandboxCwd": format!("file://{}", self.cwd.replace('%', "%25").replace('#', "%23").replace('?', "%3F")),
        });
        let snapshot = Vec::from_iter(snapshot(home, thread));
        let shell = environment::shell_loading(self.shell(), &snapshot);
        Ok([sandbox(home, Some(&state))?, shell].concat())
    }
}

/// A request is about to start. Lets the components run checks again while they hold it.
pub fn prepare_reruns(session: &mut Session, payload: &Payload) -> Result<()> {
    let mut turn = Turn::load(session)?;
    if turn.turn_id != payload.text("turn_id") {
        let rows = rollout::tail(payload.text("transcript_path"));
        let context = rows.iter().rfind(|row| row["type"] == "turn_context");
        let shell_in = |row: &Value| {
            let shell = row.pointer("/payload/state/environments/environments/local/shell");
            Some(shell?.as_str()?.to_owned())
        };
        turn = Turn {
            shell: rows.iter().rev().find_map(shell_in).or(turn.shell),
            ..context
                .and_then(|row| Turn::deserialize(&row["payload"]).ok())
                .unwrap_or_default()
        };
        NOTE.write(session, Some(&turn))?;
    }
    if let Ok(shell) = turn.sandboxed_shell(&session.pack().home, payload.agent.thread()) {
        session.set_rerun_shell(shell);
    }
    Ok(())
}

/// Gives the loop's check the rights of the turn's shell. Where they cannot be had, it fails.
pub fn prepare_check(session: &mut Session, thread: &str) -> Result<()> {
    let shell = Turn::load(session)?.sandboxed_shell(&session.pack().home, thread);
    session.set_shell(shell.unwrap_or_else(|error| {
        let complaint = format!("loop-pack cannot run the check in Codex's sandbox: {error:#}");
        ["sh", "-c", r#"echo "$0"; exit 126"#, &complaint]
            .map(String::from)
            .into()
    }));
    Ok(())
}

/// `sandbox_state` is missing where the user has asked for no sandbox.
pub fn prepare_watchers(
    session: &mut Session,
    thread: &str,
    sandbox_state: Option<Option<&Value>>,
    has_command: bool,
) -> Result<()> {
    let home = session.pack().home.clone();
    let sandbox = sandbox_state
        .map(|state| sandbox(&home, state))
        .transpose()?;
    let mut files = Vec::new();
    // Codex deletes its own when it exits, and a watcher outlives it.
    if let Some(snapshot) = snapshot(&home, thread).filter(|_| has_command) {
        host_shim::create_private_dir(&home.environments())?;
        let copy = home
            .environments()
            .join(host_shim::store::fresh_id() + ".sh");
        fs::write(&copy, fs::read(snapshot)?)?;
        files.push(copy);
    }
    let shell = environment::shell_loading(Turn::load(session)?.shell(), &files);
    session.set_shell([sandbox.unwrap_or_default(), shell].concat());
    Ok(())
}

pub fn watcher_reach(home: &Home) -> Reach {
    match super::wiring::is_unconfined(home) {
        true => Reach::Same,
        false => Reach::Sandboxed,
    }
}

/// Tells the components of a command that has ended, unless a person may have had to approve it.
pub fn report_run(session: &mut Session, payload: &Payload, call: &ToolCall) -> Result<()> {
    let Action::Shell(shell) = &call.action else {
        return Ok(());
    };
    let path = payload.text("transcript_path");
    let turn = Turn::load(session)?;
    let Some(ended) = rollout::await_command(path, &call.id).filter(|_| !call.from_pack) else {
        return Ok(());
    };
    let may_have_asked = turn.approval_policy != "never"
        && (turn.approval_policy == "untrusted"
            || rollout::last_call_is_escalated(&transcript::tail(path, rollout::RECENT_BYTES))
            || rules::may_prompt(session.pack().home.root(), Path::new(&turn.cwd)));
    let Some(exit_code) = ended.exit_code.filter(|_| !may_have_asked) else {
        return Ok(());
    };
    session.observe_shell(Event::Ran(Run {
        call_id: call.id.clone(),
        command: shell.command.clone(),
        folder: shell.folder.clone().unwrap_or(turn.cwd),
        exit_code,
        output: Some(ended.output),
    }))
}

/// Where Codex keeps what the user's profile sets up, with its own filters applied.
fn snapshot(home: &Home, thread: &str) -> Option<PathBuf> {
    let files = fs::read_dir(home.root().join("shell_snapshots")).ok()?;
    let own = files.flatten().map(|file| file.path()).filter(|path| {
        path.file_prefix().is_some_and(|name| name == thread)
            && path.extension().is_some_and(|kind| kind == "sh")
    });
    own.max()
}

fn sandbox(home: &Home, state: Option<&Value>) -> Result<Vec<String>> {
    let mut state = state.and_then(Value::as_object).cloned().context(
        "this Codex does not say what its sandbox allows, and a command may not have more rights \
         than its shell. The user can update Codex, or install loop-pack with --unconfined-watchers",
    )?;
    // That is a link which goes when Codex exits, and a watcher outlives it.
    state.insert("codexLinuxSandboxExe".into(), Value::Null);
    let codex = host()?.program;
    let arguments = [
        "env",
        &format!("CODEX_HOME={home}"),
        &codex.to_string_lossy(),
        "sandbox",
        "--sandbox-state-json",
        &Value::Object(state).to_string(),
        "--",
    ];
    Ok(arguments.map(String::from).into())
}
