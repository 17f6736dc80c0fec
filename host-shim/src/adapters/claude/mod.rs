//! Claude Code's hooks.
//!
//! It has no hook around a model request. One request ends at each `PostToolBatch` and `Stop`, and
//! the next starts when that hook, or `UserPromptSubmit`, lets it.

mod tools;
mod usage;

use std::env;

use anyhow::Result;

use super::hook::answer::Answer;
use super::hook::payload::{Payload, result_text};
use super::hook::process::Process;
use super::hook::waiter::{self, Lanes, Outcome, Waiter, persist};
use super::hook::{events, lanes, pack_tool};
use crate::observer::{Event, StopReason};
use crate::tools::Tool;
use crate::types::{Abilities, Ending};
use crate::{Harness, Pack, Session};

/// How a prompt begins when Claude Code sends it by itself.
const NOTIFICATION: &str = "<task-notification>";

pub(super) fn respond(pack: Pack, payload: &Payload) -> Result<Answer> {
    let session = &mut payload.agent.open(pack, Harness::Claude, abilities());
    let answer = match payload.event.as_str() {
        "PreToolUse" => return pre_tool_use(session, payload),
        "PostToolBatch" => post_tool_batch(session, payload)?,
        "SessionStart" => session_start(session, payload)?,
        "UserPromptSubmit" => user_prompt_submit(session, payload)?,
        "SubagentStart" => events::subagent_start(session, payload)?,
        "SubagentStop" => events::subagent_stop(session, payload)?,
        "Stop" => stop(session, payload, Ending::Completed)?,
        "StopFailure" if payload.is_root() => stop(session, payload, Ending::Failed)?,
        "SessionEnd" => return waiter::relieve(session).map(|()| Answer::nothing()),
        _ => Answer::nothing(),
    };
    Ok(answer.with_notices(events::notices(session)))
}

fn abilities() -> Abilities {
    match env::var("CLAUDE_CODE_SESSION_ATTENDED").as_deref() {
        Ok("1") => Abilities::DELAY | Abilities::ASK,
        _ => Abilities::DELAY,
    }
}

/// `claude -p` waits for a background hook, unless more input can come. A pipe implies `-p`.
fn is_one_shot() -> bool {
    let is_headless = env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|entry| entry == "sdk-cli");
    let id = env::var("CLAUDE_PID").ok().and_then(|id| id.parse().ok());
    let claude = Process::ancestors().find(|process| Some(process.id) == id);
    claude.is_some_and(|claude| {
        let arguments = claude.arguments.join(" ".as_ref());
        let arguments = arguments.to_string_lossy().replace('=', " ");
        let prints = is_headless || claude.has_argument(&["-p", "--print"]);
        prints && !arguments.contains("--input-format stream-json")
    })
}

/// Only the pack's tools that run a command are left to Claude Code's approval.
fn pre_tool_use(session: &mut Session, payload: &Payload) -> Result<Answer> {
    let is_harmless = pack_tool(payload.text("tool_name")).is_some_and(|name| {
        let runs_nothing = |tool: &Tool| tool.name == name && tool.shell_argument.is_none();
        session.toolset().tools.iter().any(runs_nothing)
    });
    let allowed = match is_harmless {
        true => Answer::allow("it runs no command"),
        false => Answer::nothing(),
    };
    events::pre_tool_use(session, payload, tools::classify, allowed)
}

fn session_start(session: &mut Session, payload: &Payload) -> Result<Answer> {
    events::session_start(session, payload)?;
    if payload.text("source") != "resume" {
        return events::advise(session, payload);
    }
    // This one runs in the background, to take up the wait that quitting cut short.
    if is_one_shot() {
        return Ok(Answer::nothing());
    }
    let waiter = Waiter::take_over(session)?;
    wait(session, &waiter, None)
}

fn user_prompt_submit(session: &mut Session, payload: &Payload) -> Result<Answer> {
    let prompt = payload.text("prompt");
    let is_notification = prompt.starts_with(NOTIFICATION);
    if !is_notification && let Some(refusal) = session.input(prompt)? {
        return Ok(Answer::block(&refusal));
    }
    waiter::relieve(session)?;
    if is_notification && prompt.contains(waiter::HEADING) {
        waiter::confirm(session)?;
    } else {
        session.observe(Event::RequestStarted)?;
    }
    events::advise(session, payload)
}

fn post_tool_batch(session: &mut Session, payload: &Payload) -> Result<Answer> {
    waiter::confirm(session)?;
    let tokens = usage::take(session, payload)?;
    events::request_ended(session, StopReason::ToolUse, tokens, None)?;
    let calls = payload.fields["tool_calls"].as_array();
    for fields in calls.into_iter().flatten() {
        let call = events::call_in(session, fields, tools::classify_ended)?;
        let text = result_text(&fields["tool_response"]);
        let failed = tools::is_failure(&text);
        events::tool_ended(session, call, text, failed)?;
    }
    events::admit_request(session)?;
    forget_returned_lanes(session)?;
    events::advise(session, payload)
}

fn stop(session: &mut Session, payload: &Payload, ending: Ending) -> Result<Answer> {
    let waiter = persist(|| Waiter::take_over(session))?;
    let nudge = persist(|| settle(session, payload, ending))?;
    wait(session, &waiter, nudge.as_deref())
}

fn settle(session: &mut Session, payload: &Payload, ending: Ending) -> Result<Option<String>> {
    waiter::confirm(session)?;
    let text = payload.text("last_assistant_message");
    let tokens = usage::take(session, payload)?;
    if ending == Ending::Failed {
        let error = [payload.text("error"), payload.text("error_details"), text].join(" ");
        events::request_ended(session, StopReason::Error, tokens, Some(error))?;
    } else {
        events::request_ended(session, StopReason::Finished, tokens, None)?;
        follow_background_work(session, payload)?;
    }
    events::settle(session, ending, text)
}

/// Claude Code wakes the agent for its own tasks and schedules, so to the pack they are lanes.
fn follow_background_work(session: &mut Session, payload: &Payload) -> Result<()> {
    let lists = ["background_tasks", "session_crons"].map(|list| payload.fields[list].as_array());
    let mut ids = Vec::new();
    for work in lists.into_iter().flatten().flatten() {
        if let Some(id) = work["id"].as_str() {
            lanes::add(session, id, work["type"].as_str().unwrap_or("schedule"))?;
            ids.push(id);
        }
    }
    lanes::keep_only(session, &ids)?;
    forget_returned_lanes(session)
}

/// Claude Code itself tells the model of each.
fn forget_returned_lanes(session: &mut Session) -> Result<()> {
    let returned = lanes::unreported(session)?;
    lanes::reported(session, &returned)
}

fn wait(session: &mut Session, waiter: &Waiter, nudge: Option<&str>) -> Result<Answer> {
    let lanes = if is_one_shot() {
        Lanes::NativeAfterHook
    } else {
        Lanes::Native
    };
    let Outcome::Wake(text) = waiter.wait(session, lanes, nudge)? else {
        return Ok(Answer::nothing());
    };
    persist(|| session.observe(Event::RequestStarted))?;
    Ok(Answer::Rewake(text))
}
