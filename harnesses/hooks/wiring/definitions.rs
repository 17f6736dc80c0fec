//! The pack's hooks, in the JSON that harnesses read.
//!
//! A harness's approval can cover a hook's text and its place in the list. So a definition names nothing
//! of a build, keeps its place, and must not be reworded between releases without need.

use std::path::Path;

use anyhow::{Context, Result};
use host_shim::{Home, Identity};
use serde_json::{Map, Value, json};

use crate::hooks::entry::HARNESS_TIMEOUT;

/// For hooks that wait. Harnesses accept a year.
const A_YEAR_S: u64 = 365 * 24 * 3600;

pub struct Definition {
    pub event: &'static str,
    matcher: Option<&'static str>,
    handler: Value,
}

impl Definition {
    pub fn new(home: &Home, harness: Identity, event: &'static str) -> Result<Self> {
        let command = match event {
            "PreToolUse" => guard_command(home, harness)?,
            _ => command(home, harness)?,
        };
        let timeout = HARNESS_TIMEOUT.as_secs();
        Ok(Self {
            event,
            matcher: None,
            handler: json!({"type": "command", "command": command, "timeout": timeout}),
        })
    }

    pub fn matching(self, matcher: &'static str) -> Self {
        let matcher = Some(matcher);
        Self { matcher, ..self }
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.handler[key] = value.into();
        self
    }

    /// For a second `Stop` hook, which only keeps the turn open.
    pub fn parked(self) -> Self {
        let command = self.handler["command"].as_str().unwrap_or_default();
        let command = format!("{command} --parked");
        self.with("command", command)
    }

    /// `status` is what the person sees meanwhile.
    pub fn waiting(self, status: &str) -> Self {
        self.with("timeout", A_YEAR_S).with("statusMessage", status)
    }

    fn group(&self) -> Value {
        match self.matcher {
            Some(matcher) => json!({"matcher": matcher, "hooks": [self.handler]}),
            None => json!({"hooks": [self.handler]}),
        }
    }
}

fn command(home: &Home, harness: Identity) -> Result<String> {
    let entry = home.bin().join("loop-pack");
    let [entry, root] = [&entry, home.root()].map(Path::to_string_lossy);
    Ok(shlex::try_join([
        &entry,
        "hook",
        harness.name,
        "--home",
        &root,
    ])?)
}

/// Even without the entry, the call is denied. It is written so that any login shell can run it.
pub fn guard_command(home: &Home, harness: Identity) -> Result<String> {
    let complaint = "loop-guard is missing, so this call did not run. \
                     Stop and tell the user to run loop-pack install.";
    let command = command(home, harness)?;
    Ok(format!("{command} || sh -c 'echo {complaint} >&2; exit 2'"))
}

pub fn is_ours(command: &Value) -> bool {
    let words = command.as_str().and_then(shlex::split).unwrap_or_default();
    matches!(&words[..], [entry, hook, ..] if entry.ends_with("/loop-pack/bin/loop-pack") && hook == "hook")
}

/// Makes these the pack's only hooks in a settings object.
pub fn merge(settings: &mut Value, definitions: &[Definition]) -> Result<()> {
    let events = object_at(settings, "hooks")?;
    for definition in definitions {
        events.entry(definition.event).or_insert(json!([]));
    }
    for (event, groups) in events {
        let wanted = definitions.iter().filter(|wanted| wanted.event == event);
        let Some(groups) = groups.as_array_mut() else {
            anyhow::ensure!(wanted.count() == 0, "`hooks.{event}` is not a list");
            continue;
        };
        let place = groups.iter().position(is_our_group).unwrap_or(groups.len());
        groups.retain(|group| !is_our_group(group));
        for handlers in groups
            .iter_mut()
            .filter_map(|g| g.get_mut("hooks")?.as_array_mut())
        {
            handlers.retain(|handler| !is_ours(&handler["command"]));
        }
        groups.splice(place..place, wanted.map(Definition::group));
    }
    Ok(())
}

/// One that the user has added a hook to is theirs.
pub fn is_our_group(group: &Value) -> bool {
    let ours = |handler: &Value| is_ours(&handler["command"]);
    let handlers = group["hooks"].as_array();
    handlers.is_some_and(|handlers| !handlers.is_empty() && handlers.iter().all(ours))
}

/// The object under a key, which is added if it is missing.
pub fn object_at<'a>(parent: &'a mut Value, key: &str) -> Result<&'a mut Map<String, Value>> {
    let parent = parent.as_object_mut().context("it is not a JSON object")?;
    let child = parent.entry(key).or_insert(json!({})).as_object_mut();
    child.with_context(|| format!("`{key}` is not an object"))
}
