//! Keeps the list of commands that the harness runs on for an agent.

use anyhow::Result;
use host_shim::Session;
use host_shim::shell_observer::{Event, Job, JobEnd};

use super::exclusively;
use super::notes::Ids;

/// The ids of those that have not been seen to end.
const LIVE: Ids = Ids("jobs");

/// Reports what the transcript has gained, where no hook would.
pub type Follow = fn(&mut Session) -> Result<()>;
/// How often a wait does that, while it matters.
pub const FOLLOW_GAP_MS: u64 = 400;

pub fn live(session: &mut Session) -> Result<Vec<String>> {
    LIVE.read(session)
}

pub fn start(session: &mut Session, job: Job) -> Result<()> {
    if set_live(session, &job.id, true)? {
        session.observe_shell(Event::JobStarted(job))?;
    }
    Ok(())
}

pub fn end(session: &mut Session, end: JobEnd) -> Result<()> {
    // Told first, so that a crash in between only has it told again.
    let id = end.id.clone();
    session.observe_shell(Event::JobEnded(end))?;
    set_live(session, &id, false).map(drop)
}

pub fn collect(session: &mut Session, id: &str) -> Result<()> {
    session.observe_shell(Event::JobCollected(id.into()))?;
    set_live(session, id, false).map(drop)
}

pub fn forget_all(session: &mut Session) -> Result<()> {
    LIVE.write(session, &[])
}

/// Returns whether that is a change.
fn set_live(session: &mut Session, id: &str, is_live: bool) -> Result<bool> {
    let _alone = exclusively(&session.pack().home)?;
    let mut ids = live(session)?;
    let was_live = ids.extract_if(.., |other| other == id).count() > 0;
    ids.extend(is_live.then(|| id.into()));
    if was_live != is_live {
        LIVE.write(session, &ids)?;
    }
    Ok(was_live != is_live)
}
