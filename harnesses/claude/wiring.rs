//! Hooks in `settings.json`, and the MCP server in `.claude.json`.

use std::env;

use anyhow::{Context, Result};
use host_shim::{Home, Identity};
use installer::builds::{Build, Draft, Lock, Offer, Rehearsal};
use installer::{Finding, Flags, Integration};
use serde_json::{Value, json};

use super::{Claude, IDENTITY, project};
use crate::REINSTALL;
use crate::hooks::SERVER;
use crate::hooks::wiring::definitions::{self, Definition, object_at};
use crate::hooks::wiring::{self, UserFile, drop_emptied};

/// Unless it is 0, the ninth wake in a row is held until a person speaks.
pub const CAP: &str = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP";

/// The tools whose repeats a hold can absorb.
const CHECKING_TOOLS: &str = "Bash|Read";

impl Integration for Claude {
    fn identity(&self) -> Identity {
        IDENTITY
    }

    fn capabilities(&self) -> &'static str {
        include_str!("capabilities.txt")
    }

    fn prepare(&self, home: &Home, _: &Lock, _: &mut Draft, flags: &Flags) -> Result<()> {
        // Whatever would stop `wire` is met before anything is switched.
        let unconfined = wiring::wants_unconfined(flags, false);
        settings_file(home).is_settled(add_settings(home, unconfined))?;
        state_file(home).is_settled(add_server(home)).map(drop)
    }

    fn smoke(&self, rehearsal: &Rehearsal, _: &Offer) -> Result<Vec<String>> {
        let mut warnings = wiring::smoke(rehearsal, IDENTITY)?;
        if which::which("claude").is_err() {
            warnings.push("claude is not on PATH, so `loop-pack loop` cannot start it".into());
        }
        Ok(warnings)
    }

    fn wire(&self, home: &Home, flags: &Flags) -> Result<()> {
        let settings = settings_file(home);
        let unconfined = wiring::wants_unconfined(flags, is_pre_approved(&settings.read()?));
        settings.edit(add_settings(home, unconfined))?;
        state_file(home).edit(add_server(home))
    }

    fn wired_commands(&self) -> &'static [&'static str] {
        &["hook claude --parked"]
    }

    fn unwire(&self, home: &Home) -> Result<()> {
        state_file(home).give_back(|state, original| {
            object_at(state, "mcpServers")?.shift_remove(SERVER);
            drop_emptied(state, original, "mcpServers");
            Ok(())
        })?;
        settings_file(home).give_back(|settings: &mut Value, original| {
            definitions::merge(settings, &[])?;
            drop_emptied(settings, original, "hooks");
            if original["env"][CAP].is_null() {
                object_at(settings, "env")?.shift_remove(CAP);
                drop_emptied(settings, original, "env");
            }
            set_pre_approval(settings, original, false)
        })
    }

    fn examine(&self, home: &Home, _: &Build) -> Vec<Finding> {
        let settings: Value = settings_file(home).read().unwrap_or_default();
        let unconfined = is_pre_approved(&settings);
        let wired = wiring::check(
            (settings_file(home), add_settings(home, unconfined)),
            (state_file(home), add_server(home)),
        );
        let mut findings = vec![Finding::of("wiring", wired, REINSTALL)];
        let of_project = project::settings_files(&env::current_dir().unwrap_or_default());
        for path in [settings_file(home).path].into_iter().chain(of_project) {
            if UserFile::new(home, path.clone())
                .read()
                .is_ok_and(|settings: Value| settings[project::HOOKS_OFF] == true)
            {
                let detail = "disableAllHooks is set, so nothing is guarded and no wake arrives";
                let remedy = format!("remove it from {}", path.display());
                findings.push(Finding::problem("wiring", detail, remedy));
            }
        }
        let cap = &settings["env"][CAP];
        if ![Value::Null, json!("0"), json!(0)].contains(cap) {
            let detail = format!("{CAP} is {cap}, so only that many wakes in a row arrive");
            let remedy = "set it to \"0\" in settings.json";
            findings.push(Finding::warning("wiring", detail, remedy));
        }
        if unconfined {
            let detail = "watchers run with no approval, and rules for Bash do not apply to them";
            let remedy = "if you did not mean it, install with --confined-watchers";
            findings.push(Finding::warning("rights", detail, remedy));
        } else if settings["sandbox"]["enabled"] == true {
            let detail = "watchers run outside Claude Code's sandbox";
            let remedy = "approve only the watchers that you would run yourself";
            findings.push(Finding::warning("rights", detail, remedy));
        }
        findings
    }
}

fn settings_file(home: &Home) -> UserFile {
    UserFile::new(home, home.root().join("settings.json"))
}

/// It is inside a home that `CLAUDE_CONFIG_DIR` names, and beside the usual one.
fn state_file(home: &Home) -> UserFile {
    let inside = home.root().join(".claude.json");
    let is_named =
        inside.exists() || env::var_os("CLAUDE_CONFIG_DIR").is_some_and(|dir| dir == home.root());
    let user = env::home_dir().filter(|user| !is_named && user.join(".claude") == home.root());
    UserFile::new(home, user.map_or(inside, |user| user.join(".claude.json")))
}

fn hooks(home: &Home) -> Result<Vec<Definition>> {
    let hook = |event| Definition::new(home, IDENTITY, event);
    let waiter = |event| {
        let waiter = hook(event)?.waiting("loop-pack: waiting for a watcher or timer, at no cost");
        let waiter = waiter.with("asyncRewake", true);
        // In place of "Stop hook blocking error".
        anyhow::Ok(
            waiter
                .with("rewakeMessage", "Wake:")
                .with("rewakeSummary", "loop-pack"),
        )
    };
    Ok(vec![
        hook("SessionStart")?.matching("startup|clear|compact|fork"),
        waiter("SessionStart")?.matching("resume"),
        hook("UserPromptSubmit")?,
        hook("PreToolUse")?,
        hook("PermissionRequest")?.matching(CHECKING_TOOLS),
        hook("PostToolUse")?.matching(CHECKING_TOOLS),
        hook("PostToolUseFailure")?.matching(CHECKING_TOOLS),
        hook("PostToolBatch")?
            .waiting("loop-pack: holding the next request until there is news. Esc interrupts"),
        hook("SubagentStart")?,
        hook("SubagentStop")?,
        waiter("Stop")?,
        hook("Stop")?
            .parked()
            .waiting("loop-pack: waiting for a watcher or timer, at no cost. Esc interrupts"),
        waiter("StopFailure")?,
        hook("SessionEnd")?.with("timeout", 3),
    ])
}

fn add_settings(home: &Home, unconfined: bool) -> impl Fn(&mut Value, &Value) -> Result<()> {
    move |settings, original| {
        definitions::merge(settings, &hooks(home)?)?;
        object_at(settings, "env")?.entry(CAP).or_insert(json!("0"));
        set_pre_approval(settings, original, unconfined)
    }
}

/// The permission rule for every tool of the server.
fn rule() -> Value {
    format!("mcp__{SERVER}").into()
}

fn is_pre_approved(settings: &Value) -> bool {
    let rules = settings["permissions"]["allow"].as_array();
    rules.is_some_and(|rules| rules.contains(&rule()))
}

/// A rule that the user wrote before the pack came is theirs.
fn set_pre_approval(settings: &mut Value, original: &Value, wanted: bool) -> Result<()> {
    if is_pre_approved(settings) == wanted || (!wanted && is_pre_approved(original)) {
        return Ok(());
    }
    let rules = object_at(settings, "permissions")?
        .entry("allow")
        .or_insert(json!([]));
    let rules = rules
        .as_array_mut()
        .context("`permissions.allow` is not a list")?;
    rules.retain(|given| *given != rule());
    rules.extend(wanted.then(rule));
    drop_emptied(settings, original, "permissions");
    Ok(())
}

/// Other keys of the server's entry, such as `env`, are the user's.
fn add_server(home: &Home) -> impl Fn(&mut Value, &Value) -> Result<()> {
    |state, _| {
        object_at(state, "mcpServers")?;
        let server = object_at(&mut state["mcpServers"], SERVER)?;
        let (program, arguments) = wiring::server_command(home);
        server.insert("type".into(), "stdio".into());
        server.insert("command".into(), program.into());
        server.insert("args".into(), arguments.into());
        // A model does not search for tools that it has not heard of.
        server.entry("alwaysLoad").or_insert(true.into());
        Ok(())
    }
}
