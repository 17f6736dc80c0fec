//! Why a turn failed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    #[default]
    ProviderError,
    /// The account has no credit.
    Quota,
    /// A subscription's window is full, and lifts by itself.
    UsageLimit,
    RequestCeiling,
    Restart,
    Authentication,
    Policy,
    EncryptedHistory,
    ContextLength,
    /// Such as a model that does not exist.
    Configuration,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::ProviderError => "provider-error",
            Self::Quota => "quota",
            Self::UsageLimit => "usage-limit",
            Self::RequestCeiling => "request-ceiling",
            Self::Restart => "restart",
            Self::Authentication => "authentication",
            Self::Policy => "policy",
            Self::EncryptedHistory => "encrypted-history",
            Self::ContextLength => "context-length",
            Self::Configuration => "configuration",
        }
    }
}
