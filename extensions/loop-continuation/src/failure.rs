//! Reads a provider's error: whether waiting can cure it, and for how long.

use jiff::fmt::rfc2822::DateTimeParser;
use kit::observer::Failure;
use kit::text::shortened;
use kit::time::{Millis, instant};
use kit::types::Instant;
use regex_lite::{Captures, Regex};
use serde::{Deserialize, Serialize};

use crate::cause::Cause;
use crate::{reset, signs};

/// A rate limit that asks for a longer wait than this is a usage limit by another name.
const LONGEST_RATE_LIMIT: Millis = Millis::minutes(15);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "SavedDiagnosis")]
pub struct Diagnosis {
    pub cause: Cause,
    pub detail: String,
    /// The provider asked not to be called before this.
    pub retry_at: Option<Instant>,
    /// Nothing in it says what it is, so it is taken for a passing fault.
    pub is_unrecognised: bool,
}

/// A diagnosis as any release saved it. Release 0.2 marked a usage limit with `is_limit`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct SavedDiagnosis {
    cause: Cause,
    detail: String,
    retry_at: Option<Instant>,
    is_unrecognised: bool,
    is_limit: bool,
}

impl From<SavedDiagnosis> for Diagnosis {
    fn from(saved: SavedDiagnosis) -> Self {
        Self {
            cause: if saved.is_limit {
                Cause::UsageLimit
            } else {
                saved.cause
            },
            detail: saved.detail,
            retry_at: saved.retry_at,
            is_unrecognised: saved.is_unrecognised,
        }
    }
}

impl Diagnosis {
    pub fn of(cause: Cause) -> Self {
        Self {
            cause,
            ..Self::default()
        }
    }

    /// Whether no amount of waiting can cure it.
    pub fn needs_a_person(&self) -> bool {
        match self.cause {
            Cause::ProviderError | Cause::UsageLimit | Cause::RequestCeiling | Cause::Restart => {
                false
            }
            Cause::Quota => self.retry_at.is_none(),
            Cause::Authentication
            | Cause::Policy
            | Cause::EncryptedHistory
            | Cause::ContextLength
            | Cause::Configuration => true,
        }
    }
}

pub fn diagnose(failure: &Failure, now: Instant, zone: impl FnOnce() -> String) -> Diagnosis {
    let text = shortened(&failure.message, 2000).to_lowercase();
    // A stream that broke off has the status that it began with.
    let given = failure.http_status.filter(|status| *status >= 400);
    let status = given.or_else(|| status_in(&text));
    let reset = reset::time_in(&text, now, zone);
    let header = failure
        .retry_after
        .as_deref()
        .and_then(|value| header_delay(value.trim(), now));
    let worded = delay_in(&text);

    let is_long = reset.is_some() || worded.is_some_and(|delay| delay > LONGEST_RATE_LIMIT);
    let cause = if signs::of_a_usage_limit(&text, is_long) {
        Some(Cause::UsageLimit)
    } else {
        signs::cause(&text, status)
    };
    let until_reset = reset.map(|at| Millis(at.saturating_sub(now)));
    let delay = until_reset.or(header).or(worded);
    Diagnosis {
        cause: cause.unwrap_or_default(),
        detail: shortened(without_keys(&failure.message).trim(), 300),
        retry_at: delay.map(|delay| now.saturating_add(delay.0)),
        is_unrecognised: cause.is_none(),
    }
}

/// An error may quote the key, and incidents get sent around.
fn without_keys(message: &str) -> String {
    let named = r"((?i:key|token|bearer|provided)[:=] ?)[^\s,]*[0-9*-][^\s,]*";
    let shaped = r"\b(?:sk|pk|gsk|xai)[-_][\w*.-]+|\b[A-Za-z0-9_+=-]{32,}";
    let keys = Regex::new(&format!("{named}|{shaped}")).expect("the pattern is valid");
    let mask = |found: &Captures| match found.get(1) {
        Some(name) => format!("{}[hidden]", name.as_str()),
        // An error's code can be as long.
        None if found[0].chars().all(|c| c.is_ascii_lowercase() || c == '_') => found[0].into(),
        None => "[hidden]".into(),
    };
    keys.replace_all(&shortened(message, 2000), mask).into()
}

/// It comes early: `429 ...`, `OpenAI API error (429): ...` or `last status: 429`.
fn status_in(text: &str) -> Option<u16> {
    let pattern = r"^(?:[a-z_ -]+[(:] ?)?([45]\d\d)\b|status(?:code)?\W{1,3}([45]\d\d)\b";
    let found = Regex::new(pattern).expect("the pattern is valid");
    let found = found.captures(text)?;
    found.get(1).or(found.get(2))?.as_str().parse().ok()
}

/// A number of seconds, or an HTTP date.
fn header_delay(value: &str, now: Instant) -> Option<Millis> {
    match DateTimeParser::new().parse_timestamp(value) {
        Ok(at) => Some(Millis(instant(at).saturating_sub(now))),
        Err(_) => Millis::from_json(&value.into()).ok(),
    }
}

/// Harnesses often drop the header and word the delay instead.
fn delay_in(text: &str) -> Option<Millis> {
    let lead = "try again in|retry (?:after|in)|server requested|resets? (?:in|after)|please wait";
    let pattern = &format!(r"(?:{lead}) ~?((?:\d+(?:\.\d+)? ?[dhms][a-z]* ?)+)");
    let found = Regex::new(pattern)
        .expect("the pattern is valid")
        .captures(text)?;
    Millis::from_json(&found[1].trim().into()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2027-01-05T14:30:00Z
    const NOW: Instant = 1_799_159_400_000;

    fn read(message: &str, retry_after: Option<&str>) -> Diagnosis {
        let failure = Failure {
            message: message.into(),
            http_status: None,
            retry_after: retry_after.map(Into::into),
        };
        diagnose(&failure, NOW, || "UTC".into())
    }

    #[test]
    fn a_usage_limit_that_release_0_2_saved_is_still_one() {
        let saved = r#"{"cause": "Quota", "detail": "d", "retry_at": 7, "is_limit": true}"#;
        let read: Diagnosis = serde_json::from_str(saved).unwrap();
        assert_eq!(read.cause, Cause::UsageLimit);
        assert_eq!(read.retry_at, Some(7));
    }

    #[test]
    fn errors_are_told_apart_by_status_and_words() {
        for (message, cause) in [
            ("Connection error.", Cause::ProviderError),
            ("500 authentication backend is down", Cause::ProviderError),
            (
                "429 Rate limit reached for context window tier",
                Cause::ProviderError,
            ),
            ("request 401 of the batch was dropped", Cause::ProviderError),
            ("429 insufficient_quota", Cause::Quota),
            ("You have hit your ChatGPT usage limit.", Cause::UsageLimit),
            ("401 Incorrect key", Cause::Authentication),
            ("OpenAI API error (403): no", Cause::ProviderError),
            ("403 permission_error", Cause::Authentication),
            (
                "Missing environment variable: `KEY`.",
                Cause::Authentication,
            ),
            ("No API key for provider: openai", Cause::Authentication),
            ("500 {\"code\":\"cyber_policy\"}", Cause::Policy),
            (
                r#"{"codex_error_info":"context_window_exceeded"}"#,
                Cause::ContextLength,
            ),
            ("cyberPolicy: no", Cause::Policy),
            ("400 invalid_encrypted_content", Cause::EncryptedHistory),
            (
                "400 prompt is too long: 201000 tokens",
                Cause::ContextLength,
            ),
        ] {
            assert_eq!(read(message, None).cause, cause, "{message}");
        }
    }

    #[test]
    fn a_refused_key_is_not_repeated() {
        for key in ["sk-abc", "AIzaSyA1234567890abcdefghijklmnopqrstuv"] {
            for words in ["401 Incorrect API key: ", "401 Nobody has "] {
                let detail = read(&format!("{words}{key}"), None).detail;
                assert_eq!(detail, format!("{words}[hidden]"));
            }
        }
    }

    #[test]
    fn every_way_of_asking_for_two_minutes_is_honoured() {
        for (message, header) in [
            ("429", Some("120")),
            ("429", Some("Tue, 05 Jan 2027 14:32:00 GMT")),
            ("Usage limit. Try again in ~2 min.", None),
            ("Please try again in 1m60s.", Some("soon")),
            ("Server requested 120s retry delay (max: 60s)", None),
        ] {
            assert_eq!(
                read(message, header).retry_at,
                Some(NOW + 120_000),
                "{message}"
            );
        }
        assert_eq!(read("429", Some("-5")).retry_at, None);
    }
}
