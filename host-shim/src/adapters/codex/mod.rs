//! Codex CLI's hooks.

pub mod app_server;
mod goal;
mod jobs;
mod rollout;
pub(super) mod shell;
mod stop;
mod subagents;
mod tools;
pub mod waker;

use std::path::PathBuf;

use anyhow::{Context, Result};

pub(super) use goal::pause as pause_goal;

use super::hook::answer::Answer;
use super::hook::payload::{Payload, result_text};
use super::hook::process::Process;
use super::hook::{events, lanes, transcript, waiter};
use crate::observer::{Event, StopReason};
use crate::types::{Abilities, Ending};
use crate::{Harness, Pack, Session};

/// Codex does not honour a hook's `ask`.
const ABILITIES: Abilities = Abilities::DELAY;
/// The latest turn that the root has begun.
const TURN: &str = "turn";
/// Set when a tool hook has reported a call since the latest request.
const CALL_SEEN: &str = "call seen";

pub(super) fn respond(pack: Pack, payload: &Payload) -> Result<Answer> {
    let session = &mut payload.agent.open(pack, Harness::Codex, ABILITIES);
    let answer = match payload.event.as_str() {
        "PreToolUse" => {
            let home = session.pack().home.clone();
            session.set_watcher_reach(move || shell::watcher_reach(&home));
            // Codex ignores a changed command that comes with no decision.
            let rewritten = Answer::allow("its pause has been served");
            return events::pre_tool_use(
                session,
                payload,
                tools::classify,
                Answer::nothing(),
                rewritten,
            );
        }
        "PostToolUse" => return post_tool_use(session, payload),
        "PreModelRequest" => return pre_model_request(session, payload),
        "PostModelRequest" => return post_model_request(session, payload),
        "SessionStart" => {
            events::session_start(session, payload)?;
            events::advise(session, payload)?
        }
        "UserPromptSubmit" => user_prompt_submit(session, payload)?,
        "SubagentStart" => {
            transcript::skip(session, payload)?;
            events::subagent_start(session, payload)?
        }
        "SubagentStop" => events::subagent_stop(session, payload)?,
        "Stop" => return stop::respond(session, payload),
        "Interrupt" => {
            waiter::recall(session)?;
            session.observe(Event::Settled(Ending::Interrupted))?;
            goal::halted(session)?;
            Answer::nothing()
        }
        _ => Answer::nothing(),
    };
    Ok(answer.with_notices(events::notices(session)))
}

/// For a shell call, Codex gives the command's own folder as `cwd`. The hook runs in the turn's.
pub(super) fn in_turns_folder(mut payload: Payload) -> Result<Payload> {
    if payload.text("tool_name") == "Bash" && payload.fields["tool_input"].is_object() {
        payload.fields["tool_input"]["workdir"] = payload.fields["cwd"].take();
        payload.agent.cwd = std::env::current_dir()?;
    }
    Ok(payload)
}

/// The Codex that started this process.
fn host() -> Result<Process> {
    let is_codex = |program: &PathBuf| {
        let name = program.file_name().unwrap_or_default();
        name.to_string_lossy().starts_with("codex")
    };
    let found = Process::ancestors().find(|process| is_codex(&process.program));
    found.context("cannot find the Codex that started loop-pack")
}

fn user_prompt_submit(session: &mut Session, payload: &Payload) -> Result<Answer> {
    let prompt = payload.text("prompt");
    if !prompt.starts_with(waiter::HEADING)
        && let Some(refusal) = session.input(prompt)?
    {
        return Ok(Answer::block(&refusal));
    }
    // The waiter stays until a request starts, since another hook may yet refuse the prompt.
    session.set_note(TURN, Some(payload.text("turn_id")))?;
    events::advise(session, payload)
}

fn post_tool_use(session: &mut Session, payload: &Payload) -> Result<Answer> {
    let call = events::call_in(session, &payload.fields, tools::classify)?;
    if call.name == "create_goal" && payload.is_root() {
        goal::follow(session)?;
    }
    shell::report_run(session, payload, &call)?;
    // Codex does not say here how a command exited.
    let response = &payload.fields["tool_response"];
    let failed = response["isError"] == true;
    events::tool_ended(session, call, result_text(response), failed)?;
    session.set_note(CALL_SEEN, Some(""))?;
    Ok(events::advise(session, payload)?.with_notices(events::notices(session)))
}

fn pre_model_request(session: &mut Session, payload: &Payload) -> Result<Answer> {
    if payload.text("kind") != "sampling" {
        return Ok(Answer::nothing());
    }
    let rows = transcript::take_new(session, payload.text("transcript_path"))?;
    let calls = rollout::calls(&rows);
    report_unseen_calls(session, &calls)?;
    transcript::follow(session, payload)?;
    jobs::report(session, &rows, &calls)?;
    if payload.is_root() {
        waiter::relieve(session)?;
        waiter::confirm(session)?;
        subagents::end_dead(session)?;
        subagents::note_reported(session, &rows)?;
        let turn = payload.text("turn_id");
        if session.note(TURN)?.as_deref() != Some(turn) {
            session.set_note(TURN, Some(turn))?;
            goal::started_turn(session)?;
        }
    } else {
        lanes::running(session, payload)?;
    }
    shell::prepare_reruns(session, payload)?;
    events::hold_request(session, jobs::follow)?;
    session.observe(Event::RequestStarted)?;
    Ok(Answer::nothing())
}

/// No tool hook sees `wait`, `write_stdin`, an invalid call or the end of a blocked one.
fn report_unseen_calls(session: &mut Session, calls: &[rollout::Call]) -> Result<()> {
    if session.note(CALL_SEEN)?.is_some() {
        return session.set_note(CALL_SEEN, None);
    }
    for found in calls {
        let action = tools::classify_unhooked(found);
        let call = events::call(session, &found.id, &found.name, &found.arguments, action);
        events::tool_ended(session, call, found.output.clone(), found.failed)?;
    }
    Ok(())
}

fn post_model_request(session: &mut Session, payload: &Payload) -> Result<Answer> {
    let usage = &payload.fields["token_usage"];
    let count = |field: &str| usage[field].as_u64().unwrap_or(0);
    let (input, output) = (count("input_tokens"), count("output_tokens"));
    let stop_reason = match payload.text("status") {
        "completed" => StopReason::Finished,
        "failed" => StopReason::Error,
        _ => StopReason::Aborted,
    };
    let failed = stop_reason == StopReason::Error;
    let error = failed.then(|| result_text(&payload.fields["error"]));
    events::request_ended(session, stop_reason, (input, output), error)?;
    if payload.is_root() {
        let fresh_input = input.saturating_sub(count("cached_input_tokens"));
        goal::spend(session, fresh_input + output)?;
        if failed {
            waker::start_after_failure(session, payload)?;
        }
    }
    Ok(Answer::nothing())
}
