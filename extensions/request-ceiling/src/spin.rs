//! Counts the requests that changed nothing, and decides what the next one must wait.
//!
//! Two counts run side by side. `strikes` catches plain repetition quickly, and any new call clears
//! it. `stale` catches the model that varies its calls but learns nothing, and allows far more.

use kit::time::Millis;
use kit::types::{Instant, Wake};
use serde::{Deserialize, Serialize};

use crate::novelty::Worth;
use crate::settings::BrakeSettings;

/// What an idle request adds to `strikes`. A new failure adds one.
const STRIKE: u32 = 4;
/// How many times more stale requests than idle ones are allowed.
const STALE_FACTOR: u32 = 25;

/// A request and what followed it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Round {
    /// When the request ended. The model's own slowness is no excuse, so time counts from here.
    pub ended: Option<Instant>,
    /// What its best call achieved.
    pub worth: Worth,
    /// The request failed or was aborted, so the model is not to blame.
    pub lost: bool,
}

/// How long the model has been getting nowhere, and what has been done about it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spin {
    /// Points for repeats and failures since the last new call or outside event.
    strikes: u32,
    /// Requests since the last progress.
    stale: u32,
    /// Requests that only armed something, and have not been counted as idle.
    armed: u32,
    /// A wait ended at once since the previous request was judged.
    instant_wake: bool,
    /// A slow wait ended during this turn.
    pub slow_wake: bool,
    /// The model has been told that it spins, so delays come next.
    pub advised: bool,
    /// How many requests of this spin have been delayed. Each doubles the next delay.
    pub delays: u32,
    /// The end of the delay that is under way.
    #[serde(rename = "held_until")]
    pub delayed_until: Option<Instant>,
}

/// What the brake does about the next request.
pub enum Step {
    /// Lets it go.
    Go,
    /// Lets it go, with advice on what to do instead.
    Advise,
    /// Makes it wait this long.
    Delay(Millis),
}

impl Spin {
    /// Counts the request that is over, and decides on the next.
    pub fn judge(&mut self, round: &Round, settings: &BrakeSettings) -> Step {
        let wasted_wait = self.count(round);
        let is_repeating = self.strikes >= settings.after.saturating_mul(STRIKE);
        let is_stale = self.stale >= settings.after.saturating_mul(STALE_FACTOR);
        if !is_repeating && !is_stale {
            self.advised = false;
            self.delays = 0;
            return Step::Go;
        }
        // A model that takes the advice needs one more request to end its turn.
        let blameless = round.lost || (round.worth == Worth::Armed && !wasted_wait);
        if blameless && !is_stale {
            return Step::Go;
        }
        if !self.advised {
            self.advised = true;
            return Step::Advise;
        }
        let doubled = settings
            .first_delay
            .0
            .saturating_mul(1 << self.delays.min(32));
        self.delays += 1;
        Step::Delay(Millis(doubled).min(settings.max_delay))
    }

    /// Adds the round to the counts. Returns whether something the model armed has just ended at once.
    fn count(&mut self, round: &Round) -> bool {
        self.stale += 1;
        match round.worth {
            _ if round.lost => {}
            Worth::Nothing => self.strikes += STRIKE,
            Worth::NewFailure => self.strikes += 1,
            Worth::Armed => self.armed += 1,
            Worth::NewCall => {
                self.strikes = 0;
                self.armed = 0;
            }
            Worth::Progress => *self = Self::default(),
        }
        let wasted_wait = self.instant_wake && self.armed > 0;
        self.instant_wake = false;
        if wasted_wait {
            self.armed -= 1;
            self.strikes += STRIKE;
        }
        wasted_wait
    }

    /// A wait that ended at once counts against the model. A slow one, or a new result, counts for it.
    pub fn note_wake(&mut self, wake: &Wake, settings: &BrakeSettings) {
        let waited = Millis(wake.waited_ms);
        if waited < settings.instant {
            self.instant_wake = true;
        } else if waited >= settings.slow && wake.news {
            *self = Self::default();
        } else if waited >= settings.slow {
            self.slow_wake = true;
        } else if wake.news {
            self.note_outside_event();
        }
    }

    /// Something happened outside. `stale` stays, since the model can cause such events itself.
    pub fn note_outside_event(&mut self) {
        self.strikes = 0;
        self.armed = 0;
        self.delayed_until = None;
    }
}
