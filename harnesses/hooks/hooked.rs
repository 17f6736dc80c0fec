use anyhow::{Result, bail};
use host_shim::types::ToolCall;
use host_shim::{Home, Pack, Session};
use installer::Integration;
use rmcp::model::JsonObject;

use super::answer::Answer;
use super::payload::{Agent, Payload};
use super::process::Process;
use super::waiter::Waiter;

/// Where harnesses with hooks differ.
pub trait Hooked: Integration {
    /// Handles one hook event, and returns what to tell the harness. It can block for a whole wait.
    fn respond(&self, pack: Pack, payload: Payload) -> Result<Answer>;

    /// Answers for a second `Stop` hook, which only keeps the turn open while the first one waits.
    fn park(&self, _home: &Home, _session_id: &str) -> Result<Answer> {
        Ok(Answer::nothing())
    }

    /// A line for the person, if the harness has stopped running some of the pack's hooks.
    fn skipped_hooks(&self, _home: &Home) -> Option<String> {
        None
    }

    /// The agent stops while the build is broken. Returns a line for the person.
    fn stop_unaided(&self, _home: &Home, _session_id: &str) -> Option<String> {
        None
    }

    /// A process that a hook left behind to wait for an idle agent.
    fn wait_detached(&self, _home: &Home, _parameters: &str) -> Result<()> {
        bail!("this harness's hooks wait by themselves")
    }

    /// For a runner whose agent is idle: the text that wakes it, if that is due.
    fn due_wake(&self, session: &mut Session, waiter: &Waiter) -> Result<Option<String>>;

    /// For a runner that has cut a turn off: tallies the tokens that no hook will now report.
    fn tally_rest(&self, _session: &mut Session) -> Result<()> {
        Ok(())
    }

    /// A wake has come from outside for an idle agent that nothing was waiting for.
    fn rouse(&self, _session: &mut Session, _harness: Process) -> Result<()> {
        Ok(())
    }

    /// The experimental capabilities that the MCP server declares.
    fn server_capabilities(&self) -> &'static [&'static str] {
        &[]
    }

    /// The keys in an MCP call's `_meta` of its thread, if it names one, and of its id.
    fn call_keys(&self) -> (Option<&'static str>, &'static str);

    /// Gives the watchers of an MCP call the environment of the shell tool, and its rights unless
    /// they are `unconfined`.
    fn prepare_watchers(
        &self,
        session: &mut Session,
        agent: &Agent,
        call: &ToolCall,
        meta: &JsonObject,
        unconfined: bool,
    ) -> Result<()>;
}
