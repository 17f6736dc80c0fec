//! Codex's goal mode. No event shows a goal, so it is read and paused through the app-server.

use anyhow::Result;
use host_shim::observer::Event;
use host_shim::{Home, Session};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::app_server::{AppServer, TIME_LIMIT};
use super::host;
use crate::hooks::busy;
use crate::hooks::notes::Json;

const NOTE: Json<Known> = Json::new("goal");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Goal {
    objective: String,
    status: String,
    created_at: i64,
    token_budget: Option<u64>,
    tokens_used: u64,
}

/// What the components have been told, and what Codex does not keep track of.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Known {
    created_at: i64,
    /// Codex counts tokens only after a tool call or a turn, and a continued turn does not end.
    tokens_used: u64,
    /// It has stopped driving the agent, so a turn that it starts is a person's doing.
    halted: bool,
    /// The pack or an error stopped it. The person did not, so to the components it stands.
    suspended: bool,
}

/// A turn began with no prompt, which is how a goal shows.
pub fn started_turn(session: &mut Session) -> Result<()> {
    let was_halted = known(session)?.is_some_and(|known| known.halted);
    // `Stop` asks again, and can tell the person if that fails too.
    let Ok(is_active) = follow(session) else {
        return save(session, Some(Known::default()));
    };
    if is_active && was_halted {
        session.input("/goal resume")?;
    }
    Ok(())
}

/// Ordinary chat does not pay for reading the goal.
pub fn follow_if_known(session: &mut Session) -> Result<bool> {
    Ok(known(session)?.is_some() && follow(session)?)
}

/// Tells the components how the goal stands. Returns whether it would restart an idle model.
pub fn follow(session: &mut Session) -> Result<bool> {
    busy::busy_for(2 * TIME_LIMIT);
    let mut server = AppServer::start(&host()?.program, &session.pack().home)?;
    let goal = read(&mut server, &session.conversation().id)?;
    let goal = goal.filter(|goal| goal.status != "complete");
    let same = |known: &Known| Some(known.created_at) == goal.as_ref().map(|g| g.created_at);
    let known = known(session)?.filter(same).unwrap_or_default();
    match goal {
        Some(goal) if goal.status == "active" => {
            let tokens_used = known.tokens_used.max(goal.tokens_used);
            let spent = goal.token_budget.is_some_and(|most| tokens_used >= most);
            let known = Known {
                created_at: goal.created_at,
                tokens_used,
                ..Known::default()
            };
            save(session, Some(known))?;
            // Once the turn ends, Codex sees for itself that the budget is spent.
            session.observe(Event::GoalChanged((!spent).then_some(goal.objective)))?;
            Ok(!spent)
        }
        Some(_) if known.suspended => Ok(false),
        _ => {
            session.observe(Event::GoalChanged(None))?;
            save(session, None).map(|()| false)
        }
    }
}

/// Stops an active goal from restarting the model. Returns a line for the person.
pub fn pause(home: &Home, thread: &str) -> Option<String> {
    let paused = "loop-pack paused the goal, since the agent has stopped and nothing will wake \
                  it. `/goal resume` continues.";
    match set_if_active(home, thread, "paused") {
        Ok(was_active) => was_active.then(|| paused.into()),
        Err(error) => Some(format!("loop-pack could not pause the goal: {error:#}")),
    }
}

/// The loop is done. Returns a line for the person if Codex could not be told.
pub fn complete(home: &Home, thread: &str) -> Option<String> {
    let fault = set_if_active(home, thread, "complete").err()?;
    Some(format!(
        "loop-pack could not mark the goal complete: {fault:#}"
    ))
}

/// Returns whether it was active.
fn set_if_active(home: &Home, thread: &str, status: &str) -> Result<bool> {
    let mut server = AppServer::start(&host()?.program, home)?;
    let is_active = read(&mut server, thread)?.is_some_and(|goal| goal.status == "active");
    if is_active {
        let change = json!({"threadId": thread, "status": status, "origin": "automatic"});
        server.request("thread/goal/set", change)?;
    }
    Ok(is_active)
}

pub fn spend(session: &mut Session, tokens: u64) -> Result<()> {
    update(session, |known| {
        known.tokens_used += if known.suspended { 0 } else { tokens };
    })
}

pub fn halted(session: &mut Session) -> Result<()> {
    update(session, |known| known.halted = true)
}

pub fn suspended(session: &mut Session) -> Result<()> {
    update(session, |known| {
        known.halted = true;
        known.suspended = true;
    })
}

fn read(server: &mut AppServer, thread: &str) -> Result<Option<Goal>> {
    let result = server.request("thread/goal/get", json!({"threadId": thread}))?;
    Ok(Option::deserialize(&result["goal"])?)
}

fn known(session: &mut Session) -> Result<Option<Known>> {
    NOTE.read(session)
}

fn save(session: &mut Session, known: Option<Known>) -> Result<()> {
    NOTE.write(session, known.as_ref())
}

fn update(session: &mut Session, change: impl FnOnce(&mut Known)) -> Result<()> {
    let Some(mut known) = known(session)? else {
        return Ok(());
    };
    change(&mut known);
    save(session, Some(known))
}
