//! Waiting on conditions, so that tests are quick on an idle machine and pass on a loaded one.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);
const SHORTEST_GAP: Duration = Duration::from_millis(10);
const LONGEST_GAP: Duration = Duration::from_millis(250);

/// Many conditions start a process, so a long wait asks less often.
fn pause(started: Instant) {
    sleep((started.elapsed() / 10).clamp(SHORTEST_GAP, LONGEST_GAP));
}

/// The first value that `probe` yields within [`PATIENCE`].
pub fn poll<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || started.elapsed() > PATIENCE {
            return found;
        }
        pause(started);
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(probe) {
        Some(found) => found,
        None => panic!("gave up waiting for {what}"),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Shows that something does not happen, which no condition can wait for. It looks at least once.
#[track_caller]
pub fn holds_for(span: Duration, what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    loop {
        assert!(condition(), "no longer true: {what}");
        if started.elapsed() >= span {
            return;
        }
        pause(started);
    }
}
