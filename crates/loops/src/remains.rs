//! Ends what a loop's harness has left running.

use anyhow::Result;
use harnesses::hooks::lanes;
use harnesses::{Harness, control};
use host_shim::observer::Event;
use host_shim::types::Role;
use host_shim::{Conversation, Session};
use sys::processes::{LOOP_MARK, Marked, SUPERVISED};

use crate::run::Run;

/// The harness is about to be started again. Watchers go on, and so do lanes that can.
pub fn end_commands(mark: &str, harness: &dyn Harness) {
    let spared = [SUPERVISED]
        .into_iter()
        .chain(harness.lasting_lane_variable());
    Marked::with(LOOP_MARK, mark).sparing(spared).end();
}

/// Nothing runs the loop now. Only watchers go on.
pub fn end_agents(mark: &str) {
    Marked::with(LOOP_MARK, mark).sparing([SUPERVISED]).end();
}

/// For a loop that a runner has had, once its harness has gone. If it is over, watchers end too.
pub fn end_remains(session: &mut Session, harness: &dyn Harness) -> Result<()> {
    let mark = Run::load(session)?.mark;
    if mark.is_empty() {
        return Ok(());
    }
    end_agents(&mark);
    let closed = close_lanes(session, harness);
    if control::view(session)?.is_none_or(|view| view.is_over()) {
        Marked::with(LOOP_MARK, &mark).end();
    }
    closed
}

/// Counts what was spent before the cut, and strikes the lanes off.
fn close_lanes(session: &mut Session, harness: &dyn Harness) -> Result<()> {
    let live = lanes::live(session)?;
    let Some(hooks) = harness.hooks() else {
        return live
            .into_iter()
            .try_for_each(|id| session.observe(Event::LaneEnded(id)));
    };
    let root = session.conversation().clone();
    for id in &live {
        session.switch_to(Conversation {
            id: format!("{}/{id}", root.id),
            role: Role::Lane,
            ..root.clone()
        });
        let tallied = hooks.tally_rest(session);
        session.switch_to(root.clone());
        tallied?;
    }
    hooks.tally_rest(session)?;
    lanes::keep_only(session, &[])
}
