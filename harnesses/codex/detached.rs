//! Waits for a Codex that is truly idle, in a detached process, and queues the wake as a prompt.
//!
//! It stays when Codex quits, because a resumed conversation runs no hook until its first turn.

use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Result;
use host_shim::store::fresh_id;
use host_shim::types::Ending;
use host_shim::{Home, Pack, Session, spawn_detached};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::app_server::AppServer;
use super::{ABILITIES, IDENTITY, ONE_SHOT, goal, host, rollout, still_there, wake};
use crate::hooks::events;
use crate::hooks::payload::{Agent, Payload};
use crate::hooks::waiter::{self, Waiter};

const TURN_CHECK: Duration = Duration::from_secs(1);
/// Longer than Codex waits before it retries a request.
const TURN_CHECKS: u32 = 900;
const QUEUE_RETRY_GAPS_S: [u64; 5] = [1, 5, 30, 120, 600];

/// It passes between two processes of one build.
#[derive(Serialize, Deserialize)]
struct Parameters {
    agent: Agent,
    codex: PathBuf,
    waiter: Waiter,
    /// The rollout of a turn whose latest request failed, and which may yet retry it.
    failing: Option<String>,
}

pub fn start(session: &Session, agent: Agent, codex: PathBuf, waiter: Waiter) -> Result<()> {
    let parameters = Parameters {
        agent,
        codex,
        waiter,
        failing: None,
    };
    send(session, &parameters)
}

/// No hook runs when a turn ends in an error, and its wakes would wait for a person.
pub fn start_after_failure(session: &mut Session, payload: &Payload) -> Result<()> {
    let codex = host()?;
    if codex.has_argument(&ONE_SHOT) {
        return Ok(());
    }
    let parameters = Parameters {
        agent: payload.agent.clone(),
        codex: codex.program,
        waiter: Waiter::take_over(session)?,
        failing: Some(payload.text("transcript_path").into()),
    };
    send(session, &parameters)
}

fn send(session: &Session, parameters: &Parameters) -> Result<()> {
    let pack = session.pack();
    let mut command = Command::new(pack.build_dir.join("bin/loop-pack"));
    command.args(["hook", IDENTITY.name, "--detached"]);
    command.arg(serde_json::to_string(parameters)?);
    command.arg("--home").arg(pack.home.root());
    Ok(spawn_detached(command.current_dir("/"))?)
}

/// The detached process. It ends after one wake, or when the agent is no longer idle.
pub fn run(home: &Home, parameters: &str) -> Result<()> {
    let parameters: Parameters = serde_json::from_str(parameters)?;
    let pack = Pack::running(home)?;
    let session = &mut parameters.agent.open(pack, IDENTITY, ABILITIES);
    let mut nudge = None;
    if let Some(rollout) = &parameters.failing {
        if !turn_fails(session, &parameters.waiter, rollout)? {
            return Ok(());
        }
        goal::suspended(session)?;
        nudge = events::settle(session, Ending::Failed, &rollout::failure(rollout))?;
    }
    let mut gaps = QUEUE_RETRY_GAPS_S.into_iter();
    while let Some(text) = wake::wake(session, &parameters.waiter, nudge.as_deref())? {
        // A turn that a person starts now does not show that the wake was queued.
        let ids = waiter::take_back(session)?;
        let Err(error) = queue(home, &parameters, &text) else {
            return session.acknowledge(&ids);
        };
        let Some(gap) = gaps.next() else {
            let summary = format!("a wake waits for the next turn, because {error:#}");
            return session.incident("loop-pack-wake-undelivered", &summary);
        };
        sleep(Duration::from_secs(gap));
    }
    Ok(())
}

/// A retry relieves the waiter.
fn turn_fails(session: &mut Session, waiter: &Waiter, rollout: &str) -> Result<bool> {
    for _ in 0..TURN_CHECKS {
        sleep(TURN_CHECK);
        let ended = rollout::turn_end(rollout).is_some();
        if !waiter.is_on_duty(session)? {
            break;
        }
        if ended {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Codex stores its queue, so the wake is safe there even if Codex has quit.
fn queue(home: &Home, parameters: &Parameters, text: &str) -> Result<()> {
    let message = json!({
        "threadId": parameters.agent.session_id,
        "clientUserMessageId": fresh_id(),
        "input": [{"type": "text", "text": text}],
    });
    let mut server = AppServer::start(&still_there([parameters.codex.clone()]), home)?;
    server.request("thread/queue/add", message).map(drop)
}
