//! Run by `install` and `doctor` with the binary under trial, which may be of another version.

use std::collections::HashSet;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use host_shim::gate::Decision;
use host_shim::types::{Abilities, Action, Role};
use host_shim::{Conversation, Home, Identity, Pack, Session, now_ms};
use serde_json::json;

use crate::builds::Offer;
use crate::judge::judge_shell;

const HARMLESS: &str = "git status";
/// Only judged. `Rehearsal` sees to it that the config leaves its rule on.
const HARMFUL: &str = "git push --force origin main";
const TIMER_TOOL: &str = "wake_at";

/// Loads the running build, and shows that its guard judges and a timer fires, if it has them.
pub fn exercise(home: &Home, harness: Identity) -> Result<Offer> {
    let mut pack = Pack::running(home)?;
    let warnings = pack.verify()?;
    let has_guard = pack.manifest.component("loop-guard").is_some();
    let mut root = open(pack, harness, Role::Root);
    let root_tools = tool_names(&mut root);
    let lane_tools = tool_names(&mut open(Pack::running(home)?, harness, Role::Lane));

    let commands: Vec<_> = root
        .commands()
        .into_iter()
        .map(|command| command.name)
        .collect();
    for (noun, names) in [
        ("tool", &root_tools),
        ("tool", &lane_tools),
        ("command", &commands),
    ] {
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            bail!("two components offer a {noun} named `{name}`: rename yours");
        }
    }

    if let Decision::Deny(objection) = judge_shell(&mut root, HARMLESS).decision {
        bail!("`{HARMLESS}` was blocked: {}", objection.reason);
    }
    let mut shown = vec![format!("`{HARMLESS}` is allowed")];
    // A build that leaves a component out is not held to its behaviour.
    if has_guard {
        ensure!(
            matches!(judge_shell(&mut root, HARMFUL).decision, Decision::Deny(_)),
            "loop-guard allowed `{HARMFUL}`"
        );
        shown.push("a force push is denied".into());
    }
    if root_tools.iter().any(|tool| tool == TIMER_TOOL) {
        await_timer(&mut root)?;
        shown.push("a timer fires".into());
    }
    Ok(Offer {
        root_tools,
        lane_tools,
        shown,
        warnings,
    })
}

fn open(pack: Pack, harness: Identity, role: Role) -> Session {
    let conversation = Conversation {
        id: "smoke".into(),
        harness,
        role,
        cwd: pack.home.root().into(),
        abilities: Abilities::empty(),
    };
    Session::scratch(pack, conversation)
}

fn tool_names(session: &mut Session) -> Vec<String> {
    session
        .toolset()
        .tools
        .into_iter()
        .map(|tool| tool.name)
        .collect::<Vec<_>>()
}

fn await_timer(session: &mut Session) -> Result<()> {
    let due = jiff::Timestamp::now() + Duration::from_millis(50);
    let arguments = json!({"at": due, "reason": "smoke"});
    let call = session.classify("smoke", TIMER_TOOL, &arguments, Action::Other);
    let result = session
        .run_tool(&call)
        .with_context(|| format!("{TIMER_TOOL} gave no result"))?;
    ensure!(!result.failed, "{TIMER_TOOL} failed: {}", result.text);
    let due_ms = u64::try_from(due.as_millisecond())?;
    sleep(Duration::from_millis((due_ms + 2).saturating_sub(now_ms())));
    session.tick()?;
    session
        .next_delivery()?
        .context("a timer fell due and woke nobody")?;
    Ok(())
}
