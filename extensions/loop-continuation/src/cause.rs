//! Why a turn failed.

use serde::{Deserialize, Serialize};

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
    /// Such as a model that does not exist.
    Configuration,
}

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
            Self::Configuration => "configuration",
        }
    }
}
