//! The lengths of time by which a model's wait is judged, and by which it is held.

pub use kit::time::Millis;
use kit::types::Instant;

/// A model that waits no longer than this only wants a glance.
pub const GLANCE: Millis = Millis::seconds(1);
/// A model that gives a new job this long means to wait for its end.
pub const MEANS_TO_WAIT: Millis = Millis::seconds(30);
/// The default length of a wait's first hold.
pub const FIRST_HOLD: Millis = Millis::minutes(2);
/// The length up to which later ones double, by default.
pub const USUAL_MAX_HOLD: Millis = Millis::minutes(15);
/// A paced request waits one part in this many of the wait so far.
const PACED_SHARE: u64 = 5;
const SHORTEST_PACE: Millis = Millis::seconds(1);
/// A command that is run no more often than this may well be work, and is not paced.
const SLOW_POLL: Millis = Millis::minutes(2);
/// A model that waits long by itself is left to judge the silence this many times.
pub const FREE_OWN_WAITS: u32 = 2;
/// The cache is renewed with an eighth of its lifetime left, but no more than this.
const LONGEST_MARGIN: Millis = Millis::minutes(2);

/// How long a hold may last, after this many on the same wait have run out.
pub fn doubled(first: Millis, earlier: u32, max: Millis) -> Millis {
    Millis(first.0 << earlier.min(20)).min(max)
}

/// The delay for a poll whose result has been the same since then. `None` while that would be too
/// short, beside the model's own pace, to save anything.
pub fn paced_ms(now: Instant, since: Instant, pace_ms: u64) -> Option<u64> {
    let share_ms = now.saturating_sub(since) / PACED_SHARE;
    (pace_ms < SLOW_POLL.0 && share_ms >= SHORTEST_PACE.0.max(pace_ms / 2)).then_some(share_ms)
}

/// The longest that it is safe to leave between two requests, if the cache is to last.
pub fn renewal_gap_ms(lifetime_ms: u64) -> u64 {
    lifetime_ms - (lifetime_ms / 8).min(LONGEST_MARGIN.0)
}

/// How long a model's prompt cache lasts. OpenAI keeps a cache for at least 30 minutes
/// from GPT-5.6 on. Others promise 5.
pub fn usual_lifetime(model: &str) -> Millis {
    let version = model.split_once("gpt-").map_or("", |(_, rest)| rest);
    let version = version.split('-').next().unwrap_or_default();
    let (major, minor) = version.split_once('.').unwrap_or((version, "0"));
    let number = |text: &str| text.parse::<u32>().unwrap_or(0);
    match (number(major), number(minor)) >= (5, 6) {
        true => Millis::minutes(30),
        false => Millis::minutes(5),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_newer_gpt_models_are_taken_to_keep_a_cache_long() {
        let minutes = |model| usual_lifetime(model).0 / Millis::minutes(1).0;
        let models = ["gpt-5.5", "openai/gpt-5.6-sol", "gpt-6", "gpt-oss", "opus"];
        assert_eq!(models.map(minutes), [5, 30, 30, 5, 5]);
    }
}
