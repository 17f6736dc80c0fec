//! With `LOOP_PACK_LOG=debug`, a line in `logs/debug.log` for each event and what came of it.

use std::fmt::Debug;
use std::fs::File;
use std::io::Write;
use std::sync::LazyLock;

use super::Session;
use crate::home::create_private_dir;

const LONGEST_LINE: usize = 8 << 10;

static IS_ON: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("LOOP_PACK_LOG").is_some_and(|level| level == "debug"));

impl Session {
    /// Returns the outcome. A trace that cannot be written must not change it.
    pub fn traced<T: Debug>(&self, event: &str, about: impl Debug, outcome: T) -> T {
        if *IS_ON && !self.is_scratch {
            let at = jiff::Timestamp::now();
            let process = std::process::id();
            let id = &self.conversation.id;
            let line = format!("{at:.3} {process} {id:?} {event} {about:?} => {outcome:?}");
            let mut line = line.replace('\n', " ");
            line.truncate(line.floor_char_boundary(LONGEST_LINE));
            let logs = self.pack.home.logs();
            let mut options = File::options();
            let _ = create_private_dir(&logs)
                .and_then(|()| {
                    options
                        .create(true)
                        .append(true)
                        .open(logs.join("debug.log"))
                })
                .and_then(|mut file| file.write_all((line + "\n").as_bytes()));
        }
        outcome
    }
}
