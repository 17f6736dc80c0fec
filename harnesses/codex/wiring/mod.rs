//! `hooks.json`, the MCP server in `config.toml`, and the hooks' approval.

pub mod approval;

use anyhow::{Context, Result};
use clap::{Arg, ArgAction};
use host_shim::{Home, Identity};
use installer::builds::{Build, Draft, Lock, Offer, Rehearsal};
use installer::{Finding, Flags, Integration};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table, TableLike, value};

use super::{Codex, IDENTITY};
use crate::REINSTALL;
use crate::hooks::SERVER;
use crate::hooks::wiring::definitions::{self, Definition};
use crate::hooks::wiring::{self, UserFile, drop_emptied};

const UNCONFINED: &str = "--unconfined-watchers";
/// `watch_process` has a deadline of its own.
const TOOL_TIMEOUT_S: i64 = 30 * 24 * 3600;

const TRUST: &str = "trust-hooks";

pub fn trust_flag() -> Arg {
    let flag = Arg::new(TRUST).long(TRUST).action(ArgAction::SetTrue);
    flag.help("Record in Codex's configuration that you approve the pack's hooks")
}

impl Integration for Codex {
    fn identity(&self) -> Identity {
        IDENTITY
    }

    fn capabilities(&self) -> &'static str {
        include_str!("../capabilities.txt")
    }

    fn prepare(&self, home: &Home, _: &Lock, _: &mut Draft, flags: &Flags) -> Result<()> {
        // Whatever would stop `wire` is met before anything is switched.
        hooks_file(home).is_settled(add_hooks(home))?;
        config_file(home).is_settled(add_server(home, false))?;
        if flags.get_flag(TRUST) {
            approval::program()?;
        }
        Ok(())
    }

    fn smoke(&self, rehearsal: &Rehearsal, _: &Offer) -> Result<Vec<String>> {
        wiring::smoke(rehearsal, IDENTITY)
    }

    fn wire(&self, home: &Home, flags: &Flags) -> Result<()> {
        hooks_file(home).edit(add_hooks(home))?;
        let unconfined = wiring::wants_unconfined(flags, is_unconfined(home));
        config_file(home).edit(add_server(home, unconfined))?;
        if flags.get_flag(TRUST) {
            return approval::record(home);
        }
        Ok(())
    }

    fn left_to_do(&self, home: &Home) -> Option<String> {
        let unapproved = approval::check(home).err()?;
        Some(format!(
            "Codex runs unguarded, and says nothing of it, until you approve the pack's hooks ({unapproved:#}): {}",
            approval::REMEDY
        ))
    }

    fn unwire(&self, home: &Home) -> Result<()> {
        let hooks: Value = hooks_file(home).read()?;
        config_file(home).give_back(|config: &mut DocumentMut, original| {
            approval::forget(home, config, &hooks);
            remove(
                config.as_table_mut(),
                original.as_item(),
                &["mcp_servers", SERVER],
            );
            Ok(())
        })?;
        hooks_file(home).give_back(|hooks, original| {
            definitions::merge(hooks, &[])?;
            drop_emptied(hooks, original, "hooks");
            Ok(())
        })
    }

    fn examine(&self, home: &Home, _: &Build) -> Vec<Finding> {
        let unconfined = is_unconfined(home);
        let wired = wiring::check(
            (hooks_file(home), add_hooks(home)),
            (config_file(home), add_server(home, unconfined)),
        );
        let mut findings = vec![
            Finding::of("wiring", wired, REINSTALL),
            Finding::of("approval", approval::check(home), approval::REMEDY),
        ];
        if unconfined {
            let remedy = "if you did not mean it, install with --confined-watchers";
            let detail = "watchers run outside Codex's sandbox";
            findings.push(Finding::warning("rights", detail, remedy));
        }
        findings
    }
}

fn hooks_file(home: &Home) -> UserFile {
    UserFile::new(home, home.root().join("hooks.json"))
}

fn config_file(home: &Home) -> UserFile {
    UserFile::new(home, home.root().join("config.toml"))
}

fn hooks(home: &Home) -> Result<Vec<Definition>> {
    let hook = |event| Definition::new(home, IDENTITY, event);
    Ok(vec![
        hook("SessionStart")?,
        hook("UserPromptSubmit")?,
        hook("PreModelRequest")?
            .waiting("loop-pack: checking the pace. If this stays, Esc interrupts"),
        hook("PostModelRequest")?,
        hook("PreToolUse")?,
        hook("PostToolUse")?,
        hook("SubagentStart")?,
        hook("SubagentStop")?,
        hook("Stop")?.waiting(
            "loop-pack: waiting for a watcher, timer or subagent, at no cost. \
             Esc interrupts and keeps them",
        ),
        // Codex allows this one no longer.
        hook("Interrupt")?.with("timeout", 3),
    ])
}

fn add_hooks(home: &Home) -> impl Fn(&mut Value, &Value) -> Result<()> {
    |file, _| definitions::merge(file, &hooks(home)?)
}

/// Other keys of the server's table, such as `env_vars`, are the user's.
fn add_server(
    home: &Home,
    unconfined: bool,
) -> impl Fn(&mut DocumentMut, &DocumentMut) -> Result<()> {
    move |config, _| {
        let (program, mut arguments) = wiring::server_command(home);
        arguments.extend(unconfined.then(|| UNCONFINED.into()));
        let server = table_at(config.as_table_mut(), &["mcp_servers", SERVER])?;
        server.insert("command", value(program));
        server.insert("args", value(Array::from_iter(arguments)));
        let defaults = [
            // The sandbox confines them as it does the shell, which needs no approval either.
            ("default_tools_approval_mode", value("approve")),
            ("tool_timeout_sec", value(TOOL_TIMEOUT_S)),
            // A model does not search for tools that it has not heard of.
            ("omit_tools_from", value(Array::from_iter(["deferred"]))),
        ];
        for (key, default) in defaults {
            server.entry(key).or_insert(default);
        }
        Ok(())
    }
}

pub fn is_unconfined(home: &Home) -> bool {
    let config = config_file(home).read::<DocumentMut>().unwrap_or_default();
    let servers = config.get("mcp_servers");
    let arguments = servers.and_then(|servers| servers.get(SERVER)?.get("args")?.as_array());
    let mut arguments = arguments.into_iter().flatten();
    arguments.any(|argument| argument.as_str() == Some(UNCONFINED))
}

/// The table at a path of keys, which is added if it is missing.
fn table_at<'a>(root: &'a mut dyn TableLike, path: &[&str]) -> Result<&'a mut dyn TableLike> {
    path.iter().try_fold(root, |parent, key| {
        if !parent.contains_key(key) {
            let mut table = Table::new();
            table.set_implicit(true);
            parent.insert(key, Item::Table(table));
        }
        let child = parent.get_mut(key).and_then(Item::as_table_like_mut);
        child.with_context(|| format!("`{key}` is not a table"))
    })
}

/// Also removes the tables on the way that are then empty, unless the original has them.
fn remove(parent: &mut dyn TableLike, original: &Item, path: &[&str]) -> Option<Item> {
    let (key, rest) = path.split_first()?;
    if rest.is_empty() {
        return parent.remove(key);
    }
    let original = original.get(key).unwrap_or(&Item::None);
    let child = parent.get_mut(key)?.as_table_like_mut()?;
    let removed = remove(child, original, rest);
    if child.is_empty() && original.is_none() {
        parent.remove(key);
    }
    removed
}
