//! What starts a loop, and the checks that can refuse one before any model request.

use kit::journal;
use kit::types::Context;
use seams::loops::{Limits, Terms};
use serde_json::json;

use crate::brief::{Brief, require_digest, require_host, require_repository};
use crate::closeout::Closeout;
use crate::{SETTINGS, charter, files};

const PREFIX: &str = "loop:";

#[derive(Default)]
pub struct Launch {
    pub goal: String,
    pub from_harness: bool,
    pub closeout: Option<Closeout>,
    pub terms: Terms,
    pub limits: Limits,
}

impl Launch {
    pub fn from_command(cx: &Context, goal: &str) -> Result<Self, String> {
        checked(cx, goal, &Brief::read(cx, goal)).map_err(refuse)
    }

    pub fn from_prompt(cx: &Context, text: &str) -> Result<Option<Self>, String> {
        let text = kit::text::without_bom(text).trim();
        let (goal, prefixed) = match text.split_at_checked(PREFIX.len()) {
            Some((start, goal)) if start.eq_ignore_ascii_case(PREFIX) => (goal.trim(), true),
            _ => (text, false),
        };
        if prefixed && goal.is_empty() {
            return Err("Put the goal after `loop:`, as in `loop: make the tests pass`.".into());
        }
        let brief = Brief::read(cx, goal);
        let pattern = SETTINGS.launch.pattern.as_ref();
        let matched = pattern.is_some_and(|pattern| pattern.0.is_match(&brief.text));
        if !prefixed && !matched && !charter::is_launch(&brief) {
            return Ok(None);
        }
        checked(cx, goal, &brief).map(Some).map_err(refuse)
    }

    /// The harness has already set its goal going, so there is nothing to refuse.
    pub fn from_harness(cx: &Context, goal: &str) -> Self {
        Self {
            goal: goal.into(),
            from_harness: true,
            closeout: closeout(cx, &cx.folders.work, SETTINGS.closeout.path.as_deref()),
            ..Self::default()
        }
    }
}

fn checked(cx: &Context, goal: &str, brief: &Brief) -> Result<Launch, String> {
    if let Some(fault) = SETTINGS.project_fault() {
        return Err(format!(
            "it would run without its project's settings: {fault}"
        ));
    }
    if let Some(problem) = SETTINGS.rejection() {
        return Err(format!(
            "it would run without your checks and budgets, so correct [loop-continuation] in config.toml first: {problem}"
        ));
    }
    if SETTINGS
        .check
        .command
        .as_ref()
        .is_some_and(|it| it.trim().is_empty())
    {
        return Err(
            "`check.command` is empty, so it would always pass; give a command, or remove the key"
                .into(),
        );
    }
    let settings = &SETTINGS.launch;
    if let Some(host) = &settings.host {
        require_host(host)?;
    }
    if let Some(repository) = &settings.repository {
        require_repository(cx, &files::resolve(cx, &cx.folders.user, repository))?;
    }
    for (path, digest) in &settings.pins {
        require_digest(&files::resolve(cx, &cx.folders.work, path), digest)?;
    }
    let standing = charter::standing_line(&brief.text)?;
    if let Some(pin) = &standing {
        require_digest(&pin.path, &pin.digest)?;
    }
    let closeout = if charter::is_launch(brief) {
        Some(charter::verify(cx, brief, standing)?)
    } else {
        let found = settings
            .pattern
            .as_ref()
            .and_then(|pattern| pattern.0.captures(&brief.text));
        let named = found
            .and_then(|found| found.name("closeout"))
            .map(|path| path.as_str());
        closeout(cx, &brief.base, named.or(SETTINGS.closeout.path.as_deref()))
    };
    Ok(Launch {
        goal: goal.into(),
        closeout,
        terms: Terms {
            // The root of a charter is meant to land its lanes' work.
            publish: charter::is_launch(brief),
            ..Terms::default()
        },
        ..Launch::default()
    })
}

fn closeout(cx: &Context, base: &str, path: Option<&str>) -> Option<Closeout> {
    let settings = &SETTINGS.closeout;
    Some(Closeout {
        path: files::resolve(cx, base, path?),
        header: settings.header.as_ref().map(|header| header.0.to_string()),
        headings: settings.headings.clone(),
        not_before: cx.now,
    })
}

fn refuse(reason: String) -> String {
    let summary = format!("the loop was not started: {reason}");
    journal::incident(
        "loop-arm-refused",
        &summary,
        &json!({ "reason": reason }).to_string(),
    );
    format!("loop-continuation: {summary}")
}
