//! An account of the wakes that the model is owed, kept from its calls alone.

use std::collections::{BTreeMap, BTreeSet};

use host_shim::observer::FinishedCall;
use loop_pack_tests::sim::{Run, SECOND, Sim};
use serde_json::Value;

enum Debt {
    /// Due on the wall clock.
    Timer { due: u64 },
    /// Ends after so much time has passed, whatever the clock says.
    Watcher { ends_ms: u64, code: i32 },
}

#[derive(Default)]
pub struct Ledger {
    owed: BTreeMap<String, Debt>,
    /// Delivered or cancelled.
    settled: BTreeSet<String>,
    /// Timers that the clock has reached, though it may have been set back since.
    reached: BTreeSet<String>,
    /// Waits that last long enough to be real.
    real: BTreeSet<String>,
    pub delivered: usize,
}

impl Ledger {
    /// Returns the tool that would cancel what the call armed, and its id.
    pub fn note_call(
        &mut self,
        sim: &Sim,
        finished: &FinishedCall,
    ) -> Option<(&'static str, String)> {
        let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        let arguments = json(&finished.call.arguments);
        let details = json(&finished.outcome.details);
        let (debt, cancel, span_ms) = match finished.call.name.as_str() {
            _ if finished.outcome.failed => return None,
            "wake_at" => {
                let span_ms = arguments["after_s"].as_u64()? * SECOND;
                (
                    Debt::Timer {
                        due: sim.wall_ms() + span_ms,
                    },
                    "wake_cancel",
                    span_ms,
                )
            }
            "watch_start" => {
                let Run {
                    duration_ms, code, ..
                } = sim.outcome_of(arguments["command"].as_str()?);
                (
                    Debt::Watcher {
                        ends_ms: sim.elapsed_ms() + duration_ms,
                        code,
                    },
                    "watch_stop",
                    duration_ms,
                )
            }
            "wake_cancel" | "watch_stop" => {
                self.settle(arguments["id"].as_str()?);
                return None;
            }
            _ => return None,
        };
        let id = details["id"].as_str().expect("an id").to_owned();
        assert!(!self.settled.contains(&id), "the id {id} is used twice");
        if span_ms > 2 * SECOND {
            self.real.insert(id.clone());
        }
        self.owed.insert(id.clone(), debt);
        Some((cancel, id))
    }

    pub fn note_delivery(&mut self, text: &str) {
        for line in text.lines() {
            let mut words = line.split([' ', ':']);
            let (Some("WAKE" | "WATCH"), Some(id)) = (words.next(), words.next()) else {
                continue;
            };
            assert!(
                !self.settled.contains(id),
                "doubled, or sent though cancelled: {line}"
            );
            // The pack also has timers of its own, for lanes and `WAITING:`.
            let Some(debt) = self.owed.get(id) else {
                continue;
            };
            assert!(self.reached.contains(id), "too early: {line}");
            if let Debt::Watcher { code, .. } = debt {
                assert!(
                    line.contains(&format!("exit_code={code} ")),
                    "not exit code {code}: {line}"
                );
            }
            self.delivered += 1;
            self.settle(id);
        }
    }

    /// Returns whether a real wait has just ended.
    pub fn note_time(&mut self, sim: &Sim) -> bool {
        let mut real = false;
        for (id, debt) in &self.owed {
            let due = match debt {
                Debt::Timer { due } => *due <= sim.wall_ms(),
                Debt::Watcher { ends_ms, .. } => *ends_ms <= sim.elapsed_ms(),
            };
            real |= due && self.reached.insert(id.clone()) && self.real.contains(id);
        }
        real
    }

    pub fn cancel_all(&mut self) {
        self.settled
            .extend(std::mem::take(&mut self.owed).into_keys());
    }

    pub fn overdue(&self, sim: &Sim) -> Option<&str> {
        let is_due = |id: &String, debt: &Debt| match debt {
            Debt::Timer { due } => *due <= sim.wall_ms(),
            Debt::Watcher { .. } => self.reached.contains(id),
        };
        self.owed
            .iter()
            .find(|(id, debt)| is_due(id, debt))
            .map(|(id, _)| id.as_str())
    }

    pub fn is_clear(&self) -> bool {
        self.owed.is_empty()
    }

    fn settle(&mut self, id: &str) {
        self.owed.remove(id);
        self.settled.insert(id.into());
    }
}
