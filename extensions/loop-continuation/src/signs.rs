//! The codes and words by which an error is known. All are in lower case.
//!
//! Only a sign that is beyond doubt may stop a night. An error with none is retried.

use crate::cause::Cause;

/// Causes, each with the pieces of text that show it.
type Signs = [(Cause, &'static [&'static str])];

/// Their authors say that waiting cures these, whatever code they come under.
const TRANSIENT: [&str; 2] = ["usually transient", "<!doctype html"];

/// The typed codes of providers and harnesses. They outrank a status and any wording.
const CODES: &Signs = &[
    (
        Cause::Policy,
        &[
            "cyber_policy",
            "cyberpolicy",
            "bio_policy",
            "biopolicy",
            "content_policy",
            "policy_error",
            "policy_violation",
            "policyviolation",
        ],
    ),
    (Cause::EncryptedHistory, &["invalid_encrypted_content"]),
    (
        Cause::Quota,
        &[
            "insufficient_quota",
            "billing_error",
            "spend_limit_exceeded",
            "spendlimitexceeded",
        ],
    ),
    (
        Cause::Authentication,
        &[
            "authentication_failed",
            "authentication_error",
            "cloud_credential_error",
            "invalid_api_key",
            "invalid_grant",
            "oauth_org_not_allowed",
            "permission_error",
            "\"unauthorized\"",
        ],
    ),
    (Cause::Configuration, &["model_not_found", "modelnotfound"]),
    (
        Cause::ContextLength,
        &[
            "context_length_exceeded",
            "context_window_exceeded",
            "contextwindowexceeded",
            "request_too_large",
        ],
    ),
];

/// Money has run out. Harnesses give these the code of a rate limit or of a usage limit.
const NO_CREDIT: [&str; 7] = [
    "credit balance",
    "out of credits",
    "out of usage credits",
    "insufficient credit",
    "insufficient balance",
    "spend cap",
    "plan and billing details",
];

/// For an error with no code, and no status that settles it. The first match wins.
const WORDS: &Signs = &[
    (Cause::Policy, &["usage policy"]),
    // Rate limits speak of tokens too.
    (
        Cause::ProviderError,
        &[
            "rate limit",
            "rate_limit",
            "ratelimit",
            "too many requests",
            "throttl",
        ],
    ),
    (
        Cause::Authentication,
        &[
            "api key",
            "authentication",
            "unauthorized",
            "not logged in",
            "sign in again",
            "missing environment variable",
        ],
    ),
    (
        Cause::Configuration,
        &[
            "model is not supported",
            "model not found",
            "unknown model",
            "not a valid model",
        ],
    ),
    (
        Cause::ContextLength,
        &[
            "context length",
            "context window",
            "context size",
            "prompt is too long",
            "autocompact is thrashing",
        ],
    ),
    (
        Cause::ProviderError,
        &[
            "overloaded",
            "server_error",
            "servererror",
            "high demand",
            "connection",
            "disconnected",
            "timed out",
        ],
    ),
];

/// A plan's allowance, which comes back by itself.
const ALLOWANCE: [&str; 12] = [
    "usage limit",
    "usage_limit",
    "usagelimit",
    "usage quota",
    "hit your limit",
    "hour limit",
    "session limit",
    "weekly limit",
    "daily limit",
    "limit for this",
    "allowance",
    "使用上限",
];

/// Whether the error says that a plan's allowance is used up for now.
/// `is_long` says that it names a reset, or a wait far longer than a rate limit's.
pub fn of_a_usage_limit(text: &str, is_long: bool) -> bool {
    let comes_back = is_long && has_any(text, &["limit", "quota"]);
    let names_allowance = has_any(text, &ALLOWANCE) && !has_any(text, &NO_CREDIT);
    comes_back || names_allowance
}

/// The cause of an error, by its code, then its HTTP status, then its words.
/// Nothing if it is not recognised. A bare 403 is not: a proxy or a CDN gives those in passing.
pub fn cause(text: &str, status: Option<u16>) -> Option<Cause> {
    if has_any(text, &TRANSIENT) {
        return Some(Cause::ProviderError);
    }
    if let Some(cause) = first_match(text, CODES) {
        return Some(cause);
    }
    if has_any(text, &NO_CREDIT) {
        return Some(Cause::Quota);
    }
    match status {
        Some(401) => Some(Cause::Authentication),
        Some(402) => Some(Cause::Quota),
        Some(404) if text.contains("model") => Some(Cause::Configuration),
        Some(413) => Some(Cause::ContextLength),
        Some(408 | 429 | 500..) => Some(Cause::ProviderError),
        _ => first_match(text, WORDS),
    }
}

/// The first cause with a sign that is in the text.
fn first_match(text: &str, signs: &Signs) -> Option<Cause> {
    let found = signs.iter().find(|(_, words)| has_any(text, words));
    found.map(|(cause, _)| *cause)
}

fn has_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}
