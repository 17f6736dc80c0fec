//! Requests whose answer may have to wait.

use anyhow::Result;
use serde_json::{Value, json};

use super::output::{Done, MaybeResult, MaybeWake};
use crate::Session;

pub enum Parked {
    Tool { call_id: String },
    Request { until_ms: Option<u64> },
    Wake { wait: bool },
}

impl Parked {
    /// The result, if the wait is over.
    pub fn poll(&mut self, session: &mut Session) -> Result<Option<Value>> {
        Ok(match self {
            Self::Tool { call_id } => {
                let result = session.take_result(call_id)?;
                result.is_some().then(|| json!(MaybeResult::from(result)))
            }
            Self::Request { until_ms } => {
                *until_ms = session.before_request()?;
                until_ms.is_none().then(|| json!(Done {}))
            }
            Self::Wake { .. } if session.take_compaction()? => Some(json!(MaybeWake {
                wake: None,
                compact: true
            })),
            Self::Wake { wait } => {
                let delivery = session.next_delivery()?;
                let over = delivery.is_some()
                    || !*wait
                    || session.are_wakes_deferred()?
                    || !session.is_waiting()?;
                over.then(|| json!(MaybeWake::from(delivery)))
            }
        })
    }

    /// When the wait ends by the clock alone.
    pub fn due(&self) -> Option<u64> {
        match self {
            Self::Request { until_ms } => *until_ms,
            Self::Tool { .. } | Self::Wake { .. } => None,
        }
    }

    pub fn abandon(self, session: &mut Session) -> Result<()> {
        match self {
            Self::Tool { call_id } => session.abandon(&call_id),
            Self::Request { .. } | Self::Wake { .. } => Ok(()),
        }
    }
}
