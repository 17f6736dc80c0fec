//! A lane that hangs never reports, so its deadline gets a timer.

use kit::text::one_line;
use kit::types::{Context, Instant, Lane};
use kit::{outbox, saved, state, timers};

use crate::LABEL_CHARS;
use crate::timer;

pub fn started(cx: &Context, lane: &Lane) {
    let key = timer_id(&lane.id);
    // A lane is announced again after a restart, when its timer may have fired already.
    let Some(deadline) = lane
        .deadline
        .filter(|deadline| saved::load::<Instant>(&key) != Some(*deadline))
    else {
        return;
    };
    saved::save(&key, &deadline);
    let agent = one_line(&lane.agent, LABEL_CHARS);
    let reason = format!(
        "the deadline of lane run={} agent={agent}. If it has not returned by then, check it, then stop it or wait again.",
        lane.id
    );
    timer::set(cx, &key, deadline, &reason, None);
}

pub fn ended(lane_id: &str) {
    let key = timer_id(lane_id);
    timers::cancel(&key);
    outbox::withdraw(&key);
    state::remove(&key);
}

fn timer_id(lane_id: &str) -> String {
    format!("lane-{lane_id}")
}
