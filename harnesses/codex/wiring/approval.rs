//! Codex runs a hook only once its digest is approved in `config.toml`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use host_shim::Home;
use installer::builds::Builds;
use serde_json::{Value, json};
use sys::files;
use toml_edit::{DocumentMut, Item, value};

use super::{config_file, hooks, hooks_file, remove, table_at};
use crate::codex::app_server::AppServer;
use crate::hooks::wiring::definitions::{is_our_group, is_ours};

pub const REMEDY: &str = "type /hooks in Codex, or run `loop-pack install --trust-hooks`";

pub fn program() -> Result<PathBuf> {
    which::which("codex").context("only Codex can say which hooks it approves: put codex on PATH")
}

pub fn check(home: &Home) -> Result<String> {
    judge(home, &list(home, &program()?)?)
}

/// An approval is tied to a hook's place in its list, so deleting an earlier hook ends it. Codex is
/// asked only when the hooks or the approvals have changed since it last ran them all.
pub fn loss(home: &Home, codex: &Path) -> Option<String> {
    if fs::read_to_string(last_approved(home)).ok() == Some(fingerprint(home)) {
        return None;
    }
    let loss = judge(home, &list(home, codex).ok()?).err()?;
    Some(format!(
        "loop-pack: {loss}, so tool calls may run unguarded. To approve them, {REMEDY}."
    ))
}

fn last_approved(home: &Home) -> PathBuf {
    Builds::of(home).marks().join("approved")
}

fn fingerprint(home: &Home) -> String {
    let config = fs::read_to_string(config_file(home).path)
        .ok()
        .and_then(|text| text.parse::<toml::Table>().ok());
    let approvals = config.and_then(|mut config| config.remove("hooks"));
    let hooks = fs::read_to_string(hooks_file(home).path).unwrap_or_default();
    sys::sha256_hex(format!("{hooks}{approvals:?}").as_bytes())
}

fn judge(home: &Home, listed: &[Value]) -> Result<String> {
    let runs = |hook: &&Value| hook["trustStatus"] == "trusted" && hook["enabled"] == true;
    let running = listed.iter().filter(runs).count();
    let all = listed.len();
    ensure!(
        running == all,
        "Codex skips {} of the pack's {all} hooks, which are unapproved or disabled",
        all - running
    );
    // Without it, Codex is only asked again.
    let _ = fs::write(last_approved(home), fingerprint(home));
    Ok(format!("Codex runs all {all} hooks"))
}

/// Writes what approving the pack's hooks in `/hooks` would.
pub fn record(home: &Home) -> Result<()> {
    let listed = list(home, &program()?)?;
    config_file(home).edit(|config: &mut DocumentMut, _| {
        for hook in &listed {
            let text = |field: &str| {
                hook[field]
                    .as_str()
                    .context("Codex listed a hook with no digest")
            };
            let state = table_at(config.as_table_mut(), &["hooks", "state", text("key")?])?;
            state.insert("trusted_hash", value(text("currentHash")?));
            state.remove("enabled");
        }
        Ok(())
    })?;
    files::write(
        &last_approved(home),
        fingerprint(home).as_bytes(),
        files::DATA,
    )
}

/// The pack's hooks, as Codex sees them.
fn list(home: &Home, codex: &Path) -> Result<Vec<Value>> {
    let mut server = AppServer::start(codex, home)?;
    let mut listing = server.request("hooks/list", json!({"cwds": [home.root()]}))?;
    let mut listed: Vec<Value> = serde_json::from_value(listing["data"][0]["hooks"].take())?;
    listed.retain(|hook| hook["source"] == "user" && is_ours(&hook["command"]));
    let expected = hooks(home)?.len();
    ensure!(
        listed.len() == expected,
        "Codex loads {} of the pack's {expected} hooks. It may be older than 0.177, \
         or have hooks turned off in config.toml. It says: {}",
        listed.len(),
        listing["data"][0]["warnings"]
    );
    Ok(listed)
}

/// Removes the approvals of the pack's hooks. The user's later hooks are about to move up their
/// lists, and their approvals move with them, or Codex would stop running them.
pub fn forget(home: &Home, config: &mut DocumentMut, hooks: &Value) {
    let states = config
        .get("hooks")
        .and_then(|hooks| hooks.get("state")?.as_table_like());
    let keys = states.into_iter().flat_map(|states| states.iter());
    let mut places: Vec<_> = keys.filter_map(|(key, _)| Place::read(home, key)).collect();
    places.sort_by_key(|place| place.group);
    for place in places {
        let groups = place.list_in(hooks);
        let ours_before = groups
            .iter()
            .take(place.group)
            .filter(|g| is_our_group(g))
            .count();
        let is_ours = groups.get(place.group).is_some_and(is_our_group);
        if !is_ours && ours_before == 0 {
            continue;
        }
        let path = ["hooks", "state", &place.key(place.group)];
        let state = remove(config.as_table_mut(), &Item::None, &path).filter(|_| !is_ours);
        if let Some(state) = state
            && let Ok(states) = table_at(config.as_table_mut(), &path[..2])
        {
            states.insert(&place.key(place.group - ours_before), state);
        }
    }
}

/// An approval's key, such as `/home/a/.codex/hooks.json:pre_tool_use:1:0`.
struct Place {
    file: String,
    event: String,
    group: usize,
    handler: String,
}

impl Place {
    /// Nothing if it is about another file.
    fn read(home: &Home, key: &str) -> Option<Self> {
        let [handler, group, event, file] = *key.rsplitn(4, ':').collect::<Vec<_>>() else {
            return None;
        };
        let real = |path: &Path| path.canonicalize().ok();
        (real(Path::new(file))? == real(&hooks_file(home).path)?).then_some(Self {
            file: file.into(),
            event: event.into(),
            group: group.parse().ok()?,
            handler: handler.into(),
        })
    }

    fn key(&self, group: usize) -> String {
        format!("{}:{}:{group}:{}", self.file, self.event, self.handler)
    }

    fn list_in<'a>(&self, hooks: &'a Value) -> &'a [Value] {
        let name = self.event.replace('_', "");
        let mut events = hooks["hooks"].as_object().into_iter().flatten();
        let found = events.find(|(event, _)| event.eq_ignore_ascii_case(&name));
        let groups = found.and_then(|(_, groups)| groups.as_array());
        groups.map_or(&[], Vec::as_slice)
    }
}
