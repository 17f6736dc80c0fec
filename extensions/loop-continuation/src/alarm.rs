//! The component's timers. Each shares its key with the wake it leads to, so both go together.

use kit::time::Millis;
use kit::types::{Instant, Message, Timer, Wake};
use kit::{outbox, timers};

#[derive(Clone, Copy, PartialEq)]
pub enum Alarm {
    /// The time that a `WAITING:` line named.
    Waiting,
    CheckIn,
    Budget,
    /// The end of the backoff after a failed turn.
    Resume,
    /// Starts the check's first run, in the process that knows the agent's shell.
    Trial,
    /// The reviewer has had its time.
    Review,
    /// A backlog's step has had its time.
    Step,
}

impl Alarm {
    pub const ALL: [Self; 7] = [
        Self::Waiting,
        Self::CheckIn,
        Self::Budget,
        Self::Resume,
        Self::Trial,
        Self::Review,
        Self::Step,
    ];

    pub fn of(timer: &Timer) -> Option<Self> {
        Self::ALL.into_iter().find(|alarm| alarm.key() == timer.key)
    }

    pub fn key(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::CheckIn => "check-in",
            Self::Budget => "budget",
            Self::Resume => "resume",
            Self::Trial => "trial",
            Self::Review => "review",
            Self::Step => "step time",
        }
    }

    pub fn set(self, due: Instant, label: &str, payload: String) {
        timers::set(&Timer {
            key: self.key().into(),
            due,
            label: label.into(),
            awaited: matches!(self, Self::Waiting | Self::Resume),
            payload,
        });
    }

    /// Never an outside event: the loop's own timers must not reset a chain.
    pub fn wake(self, message: Message, waited_ms: u64) {
        outbox::post(&Wake {
            key: self.key().into(),
            message,
            news: false,
            waited_ms,
        });
    }

    pub fn cancel(self) {
        timers::cancel(self.key());
        outbox::withdraw(self.key());
    }
}

/// `first`, doubled `times` times.
pub fn doubled(first: Millis, times: u32) -> u64 {
    first.0 << times.min(20)
}
