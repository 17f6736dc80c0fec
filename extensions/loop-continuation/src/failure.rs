//! Reads a provider's error: whether waiting can cure it, and for how long.

use jiff::fmt::rfc2822::DateTimeParser;
use kit::observer::Failure;
use kit::text::shortened;
use kit::time::{Millis, instant};
use kit::types::Instant;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::reset;

/// A provider's mistake must not put the loop to sleep for ever.
const LONGEST_RETRY_AFTER: Millis = Millis::hours(24);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    #[default]
    ProviderError,
    Quota,
    RequestCeiling,
    Restart,
    Authentication,
    Policy,
    EncryptedHistory,
    ContextLength,
}

/// Lower-case words in an error, and what they mean. The first match wins.
const SIGNS: [(Cause, &[&str]); 6] = [
    (
        Cause::Policy,
        &[
            "cyber_policy",
            "content_policy",
            "policy_error",
            "usage policy",
            "cyberpolicy",
            "biopolicy",
            "bio_policy",
            "policyviolation",
            "policy_violation",
        ],
    ),
    (Cause::EncryptedHistory, &["invalid_encrypted_content"]),
    (
        Cause::Quota,
        &[
            "insufficient_quota",
            "spendlimitexceeded",
            "spend_limit_exceeded",
            "credit balance",
            "billing",
        ],
    ),
    (
        Cause::Authentication,
        &[
            "invalid_api_key",
            "invalid api key",
            "no api key",
            "authentication",
            "permission_error",
            "unauthorized",
        ],
    ),
    // Rate limits speak of tokens too.
    (
        Cause::ProviderError,
        &["rate limit", "rate_limit", "too many requests", "throttl"],
    ),
    (
        Cause::ContextLength,
        &[
            "context length",
            "context_length",
            "context window",
            "context_window",
            "contextwindow",
            "context size",
            "prompt is too long",
            "request_too_large",
        ],
    ),
];

/// A plan's allowance, which comes back by itself.
const LIMIT_SIGNS: [&str; 8] = [
    "usage limit",
    "usage_limit",
    "usagelimit",
    "hit your limit",
    "hour limit",
    "session limit",
    "weekly limit",
    "daily limit",
];

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::ProviderError => "provider-error",
            Self::Quota => "quota",
            Self::RequestCeiling => "request-ceiling",
            Self::Restart => "restart",
            Self::Authentication => "authentication",
            Self::Policy => "policy",
            Self::EncryptedHistory => "encrypted-history",
            Self::ContextLength => "context-length",
        }
    }

    pub fn needs_a_person(self) -> bool {
        matches!(
            self,
            Self::Authentication | Self::Policy | Self::EncryptedHistory | Self::ContextLength
        )
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnosis {
    pub cause: Cause,
    pub detail: String,
    /// The provider asked not to be called before this.
    pub retry_at: Option<Instant>,
    /// A usage limit. It is no `Cause`, since a rolled-back build could not read a new one.
    pub is_limit: bool,
}

pub fn diagnose(failure: &Failure, now: Instant, zone: impl FnOnce() -> String) -> Diagnosis {
    let text = shortened(&failure.message, 2000).to_lowercase();
    let status = failure.http_status.or_else(|| status_in(&text));
    let sign = SIGNS
        .iter()
        .find(|(_, words)| words.iter().any(|word| text.contains(word)));
    let reset = reset::time_in(&text, now, zone);
    let is_limit = LIMIT_SIGNS.iter().any(|sign| text.contains(sign))
        || reset.is_some() && text.contains("limit");
    let cause = match (sign.map(|(cause, _)| *cause), status) {
        _ if is_limit => Cause::Quota,
        (Some(cause @ (Cause::Policy | Cause::EncryptedHistory | Cause::Quota)), _) => cause,
        (_, Some(401 | 403)) => Cause::Authentication,
        (_, Some(402)) => Cause::Quota,
        (_, Some(413)) => Cause::ContextLength,
        (_, Some(429 | 500..)) => Cause::ProviderError,
        (cause, _) => cause.unwrap_or_default(),
    };
    // An authentication error may quote the key, and incidents get sent around.
    let detail = match (cause, status) {
        (Cause::Authentication, Some(status)) => format!("HTTP {status}"),
        (Cause::Authentication, None) => "the provider refused the credentials".into(),
        _ => shortened(&failure.message, 300),
    };
    let header = failure
        .retry_after
        .as_deref()
        .and_then(|value| header_delay(value.trim(), now));
    let delay = reset
        .map(|at| Millis(at.saturating_sub(now)))
        .or(header)
        .or_else(|| delay_in(&text));
    Diagnosis {
        cause,
        detail,
        is_limit,
        retry_at: delay.map(|delay| now + delay.min(LONGEST_RETRY_AFTER).0),
    }
}

/// Provider libraries put the status first: `429 ...` or `OpenAI API error (429): ...`.
fn status_in(text: &str) -> Option<u16> {
    let pattern = Regex::new(r"^(?:[a-z -]+[(:] ?)?([45]\d\d)\b").expect("the pattern is valid");
    pattern.captures(text)?[1].parse().ok()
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
    let pattern =
        r"(?:try again in|retry after|server requested) ~?((?:\d+(?:\.\d+)? ?[hms][a-z]*)+)";
    let found = Regex::new(pattern)
        .expect("the pattern is valid")
        .captures(text)?;
    Millis::from_json(&found[1].into()).ok()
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
            ("You have hit your ChatGPT usage limit.", Cause::Quota),
            ("401 Incorrect key", Cause::Authentication),
            ("OpenAI API error (403): no", Cause::Authentication),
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
        assert_eq!(
            read("401 Incorrect API key: sk-abc", None).detail,
            "HTTP 401"
        );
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
        assert_eq!(
            read("429", Some("9999999")).retry_at,
            Some(NOW + LONGEST_RETRY_AFTER.0)
        );
    }
}
