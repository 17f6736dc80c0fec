//! What goes on in Claude Code between hooks: background tasks, queued prompts and `/goal`.

use anyhow::Result;
use host_shim::shell_observer::{Event, Job, Question};
use host_shim::types::Role;
use host_shim::{Session, observer};
use serde_json::Value;

use super::{NOTIFICATION, is_one_shot};
use crate::hooks::notes::{Flag, Json};
use crate::hooks::payload::{Payload, result_text};
use crate::hooks::{jobs, lanes, transcript};

/// Set while a goal stands.
const GOAL: Flag = Flag("goal");
/// How many messages wait for the next tool call or turn.
const QUEUED: Json<u32> = Json::new("queued messages");
/// The prompts of its schedules, as a JSON array.
const SCHEDULED: Json<Vec<String>> = Json::new("scheduled prompts");
const USUAL_PATIENCE_MS: u64 = 30_000;

pub fn has_goal(session: &mut Session) -> Result<bool> {
    GOAL.is_set(session)
}

/// A schedule's tick comes as a prompt like a person's.
pub fn is_scheduled(session: &mut Session, prompt: &str) -> bool {
    let scheduled = SCHEDULED.read(session).unwrap_or_default();
    scheduled.is_some_and(|all| all.iter().any(|one| one.trim() == prompt.trim()))
}

/// For a hook, whose event names the transcript.
pub fn follow_from(session: &mut Session, payload: &Payload) -> Result<()> {
    transcript::follow(session, payload)?;
    follow(session)
}

/// A turn takes up all that was queued.
pub fn forget_queue(session: &mut Session) -> Result<()> {
    QUEUED.write(session, None)
}

pub fn queued(session: &mut Session) -> Result<u32> {
    Ok(QUEUED.read(session)?.unwrap_or(0))
}

/// A subagent follows the root's transcript too, for its tasks alone.
pub fn follow(session: &mut Session) -> Result<()> {
    let earlier = queued(session)?;
    let mut queued = earlier;
    let is_root = session.conversation().role == Role::Root;
    for row in transcript::take_followed(session)? {
        let content = row["content"].as_str().unwrap_or_default();
        match row["operation"].as_str() {
            Some("enqueue") => {
                queued += u32::from(is_root);
                report_end(session, content)?;
            }
            Some(_) => queued = queued.saturating_sub(1),
            None if is_root => follow_goal(session, &row)?,
            None => {}
        }
    }
    if queued != earlier {
        QUEUED.write(session, Some(&queued))?;
    }
    if queued > earlier {
        session.observe_shell(Event::MessageQueued)?;
    }
    Ok(())
}

/// Claude Code itself tells the model of a task that ends.
fn report_end(session: &mut Session, message: &str) -> Result<()> {
    for id in jobs::live(session)? {
        if message.starts_with(NOTIFICATION) && message.contains(&format!("<task-id>{id}<")) {
            jobs::collect(session, &id)?;
        }
    }
    Ok(())
}

fn follow_goal(session: &mut Session, row: &Value) -> Result<()> {
    let status = &row["attachment"];
    let is_cleared = row["subtype"] == "local_command"
        && row["content"]
            .as_str()
            .is_some_and(|said| said.contains("Goal cleared"));
    if status["type"] != "goal_status" && !is_cleared {
        return Ok(());
    }
    let stands = status["met"] == false && status["failed"] != true;
    let goal = status["condition"].as_str().filter(|_| stands);
    GOAL.set(session, goal.is_some())?;
    session.observe(observer::Event::GoalChanged(goal.map(String::from)))
}

/// For a call in a batch that has ended.
pub fn report_call(session: &mut Session, call: &Value) -> Result<()> {
    let input = &call["tool_input"];
    let result = result_text(&call["tool_response"]);
    if let Some(question) = question(call) {
        return session.observe_shell(Event::Asked(question));
    }
    let started = result.strip_prefix("Command running in background with ID: ");
    match (
        started.and_then(|rest| rest.split('.').next()),
        input["command"].as_str(),
    ) {
        (Some(id), Some(command)) => start(session, id, command),
        _ => Ok(()),
    }
}

pub fn question(call: &Value) -> Option<Question> {
    let input = &call["tool_input"];
    let result = result_text(&call["tool_response"]);
    let patience_ms = input["timeout"]
        .as_f64()
        .map_or(USUAL_PATIENCE_MS, |ms| ms as u64);
    let output = result
        .split_once("<output>")
        .map_or("", |(_, output)| output);
    (call["tool_name"] == "TaskOutput" && result.contains("<status>running")).then(|| Question {
        job: Some(input["task_id"].as_str().unwrap_or_default().into()),
        patience_ms: if input["block"] == false {
            0
        } else {
            patience_ms
        },
        output: output.trim_end().trim_end_matches("</output>").into(),
    })
}

/// A stop lists all that runs.
pub fn listed(payload: &Payload) -> impl Iterator<Item = &Value> {
    let lists = ["background_tasks", "session_crons"].map(|list| payload.fields[list].as_array());
    lists.into_iter().flatten().flatten()
}

/// Claude Code wakes the agent for its subagents and schedules, so to the pack they are lanes.
pub fn report_list(session: &mut Session, payload: &Payload) -> Result<()> {
    let schedules = payload.fields["session_crons"].as_array().into_iter();
    let prompts = schedules.flatten().map(|schedule| &schedule["prompt"]);
    let scheduled: Vec<_> = prompts
        .filter_map(Value::as_str)
        .map(String::from)
        .collect();
    let scheduled = (!scheduled.is_empty()).then_some(&scheduled);
    SCHEDULED.write(session, scheduled)?;
    let mut ids = Vec::new();
    for work in listed(payload) {
        let Some(id) = work["id"].as_str() else {
            continue;
        };
        match (work["type"].as_str(), work["command"].as_str()) {
            (Some("shell"), Some(command)) => start(session, id, command)?,
            (kind, _) => lanes::add(session, id, kind.unwrap_or("schedule"))?,
        }
        ids.push(id);
    }
    for id in jobs::live(session)? {
        if !ids.contains(&id.as_str()) {
            jobs::collect(session, &id)?;
        }
    }
    lanes::keep_only(session, &ids)?;
    forget_returned_lanes(session)
}

/// Claude Code itself tells the model of each.
pub fn forget_returned_lanes(session: &mut Session) -> Result<()> {
    let returned = lanes::unreported(session)?;
    lanes::reported(session, &returned)
}

fn start(session: &mut Session, id: &str, command: &str) -> Result<()> {
    let job = Job {
        id: id.into(),
        command: command.into(),
        output: String::new(),
        ends_with_turn: is_one_shot(),
    };
    jobs::start(session, job)
}
