//! Claude Code's Bash and Read: what they ran, and how the pack runs commands as Bash would.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use serde_json::Value;

use super::{host, project};
use crate::hooks::payload::Payload;
use crate::hooks::{SERVER, environment};
use host_shim::manifest::sha256_hex;
use host_shim::read_as_command;
use host_shim::shell::Reach;
use host_shim::shell_observer::{Event, Run};
use host_shim::{Home, Session};
use installer::files;

/// The calls of the current batch that a person was asked about. The event gives no call's id.
const ASKED: &str = "asked about";
const MANAGED_SETTINGS: [&str; 2] = [
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
];

pub fn note_question(session: &mut Session, payload: &Payload) -> Result<()> {
    let earlier = session.note(ASKED)?.unwrap_or_default();
    session.set_note(ASKED, Some(&(earlier + &digest(payload))))
}

/// A batch has ended. Lets the components run its checks again while they hold the next request.
pub fn prepare_reruns(session: &mut Session, payload: &Payload) -> Result<()> {
    let home = &session.pack().home;
    if !may_be_sandboxed(home) {
        let files = session_files(home, &payload.agent.session_id);
        session.set_rerun_shell(environment::shell_loading(&program(), &files));
    }
    session.set_note(ASKED, None)
}

/// The profile is loaded for a watcher alone: a check runs too often for whatever else it does.
pub fn prepare_watchers(session: &mut Session, session_id: &str) {
    let program = program();
    let profile = if program.ends_with("zsh") {
        ".zshrc"
    } else {
        ".bashrc"
    };
    let mut files = Vec::from_iter(env::home_dir().map(|user| user.join(profile)));
    files.extend(session_files(&session.pack().home, session_id));
    session.set_shell(environment::shell_loading(&program, &files));
}

pub fn watcher_reach(home: &Home, permission_mode: &str) -> Reach {
    let names_server = |rules: &str| rules.contains(&format!("mcp__{SERVER}"));
    let is_approved = permission_mode == "bypassPermissions"
        || names_server(&arguments())
        || settings(home)
            .any(|settings| names_server(&settings["permissions"]["allow"].to_string()));
    if is_approved {
        Reach::Same
    } else {
        Reach::Unapproved
    }
}

/// For `PostToolUse` and `PostToolUseFailure`.
pub fn report_run(session: &mut Session, payload: &Payload) -> Result<()> {
    let was_asked = session
        .note(ASKED)?
        .is_some_and(|asked| asked.contains(&digest(payload)));
    match run(payload).filter(|_| !was_asked && !may_be_sandboxed(&session.pack().home)) {
        Some(run) => session.observe_shell(Event::Ran(run)),
        None => Ok(()),
    }
}

fn run(payload: &Payload) -> Option<Run> {
    let input = &payload.fields["tool_input"];
    let response = &payload.fields["tool_response"];
    let error = payload.fields["error"].as_str();
    let text = |value: &Value| value.as_str().map(String::from);
    let (command, exit_code, output) = match (payload.text("tool_name"), error) {
        ("Bash", Some(error)) => {
            let (heading, output) = error.split_once('\n').unwrap_or((error, ""));
            let code = heading.strip_prefix("Exit code ")?.parse().ok()?;
            (text(&input["command"])?, code, Some(output.into()))
        }
        ("Bash", None)
            if response["backgroundTaskId"].is_null() && response["interrupted"] != true =>
        {
            // That is how it passes on an exit code of 1 that is no error, as from `grep`.
            let code = response["returnCodeInterpretation"].is_string().into();
            let output = text(&response["stdout"])? + "\n" + &text(&response["stderr"])?;
            (text(&input["command"])?, code, Some(output))
        }
        ("Read", _) => {
            let command = read_as_command(input["file_path"].as_str()?, input)?;
            match (error, response["type"].as_str()) {
                (Some(error), _) if error.starts_with("File does not exist") => {
                    (command, 1, Some(String::new()))
                }
                (None, Some("text")) => (command, 0, text(&response["file"]["content"])),
                (None, Some("file_unchanged")) => (command, 0, None),
                _ => return None,
            }
        }
        _ => return None,
    };
    Some(Run {
        call_id: payload.text("tool_use_id").into(),
        command,
        folder: payload.agent.cwd.to_string_lossy().into(),
        exit_code,
        output,
    })
}

fn digest(payload: &Payload) -> String {
    sha256_hex(payload.fields["tool_input"].to_string().as_bytes())
}

/// The pack cannot enter Claude Code's sandbox.
fn may_be_sandboxed(home: &Home) -> bool {
    settings(home).any(|settings| settings["sandbox"]["enabled"] == true)
}

/// Every source, in no order.
fn settings(home: &Home) -> impl Iterator<Item = Value> {
    let mut sources = vec![home.root().join("settings.json")];
    sources.extend(project::settings_files(&project::first()));
    sources.extend(MANAGED_SETTINGS.map(PathBuf::from));
    // `--settings` takes JSON or a file's name.
    let given = host()
        .map(|claude| claude.values_of("--settings"))
        .unwrap_or_default();
    sources.extend(given.iter().map(PathBuf::from));
    let texts = sources
        .into_iter()
        .filter_map(|path| fs::read_to_string(path).ok());
    texts
        .chain(given)
        .filter_map(|text| serde_json::from_str(text.trim_start_matches('\u{feff}')).ok())
}

fn arguments() -> String {
    let arguments = host().map_or(&[][..], |claude| &claude.arguments);
    arguments.join(" ".as_ref()).to_string_lossy().into()
}

fn program() -> String {
    let is_usable = |shell: &String| matches!(&*files::name(Path::new(shell)), "bash" | "zsh");
    let mut chosen = ["CLAUDE_CODE_SHELL", "SHELL"].iter().flat_map(env::var);
    chosen.find(is_usable).unwrap_or("bash".into())
}

/// What hooks have written to `CLAUDE_ENV_FILE`, and the file that the user named by it.
fn session_files(home: &Home, session_id: &str) -> Vec<PathBuf> {
    let written = files::list(&home.root().join("session-env").join(session_id));
    let named = env::var_os("CLAUDE_ENV_FILE").map(PathBuf::from);
    [Vec::from_iter(named), written.unwrap_or_default()].concat()
}
