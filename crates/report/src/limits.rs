//! The stretches that ended at a usage limit, and how the allowance stood over time. Each harness is
//! taken to have one account.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::classify::Allowance;
use crate::format::Source;
use crate::ledger::Ledger;
use crate::scope::Scope;
use crate::totals::{Totals, as_spending};

const MINUTE_MS: i64 = 60_000;
/// Two records of one window can differ by this much about when it resets.
const RESET_SLACK_MS: i64 = 5 * MINUTE_MS;
/// Taken for a window that nothing names.
const LONGEST_WINDOW_MINUTES: u32 = 7 * 24 * 60;
const MOST_POINTS: usize = 600;

#[derive(Serialize)]
pub struct Stretch {
    pub harness: Source,
    /// Missing if no record and no error says.
    pub window_minutes: Option<u32>,
    /// The first request that drew on this allowance.
    pub began_at: Timestamp,
    pub spent_at: Timestamp,
    pub resets_at: Option<Timestamp>,
    pub lasted_s: f64,
    #[serde(flatten, serialize_with = "as_spending")]
    pub totals: Totals,
    /// Costliest first. A lane counts with its root.
    pub conversations: Vec<Spender>,
}

#[derive(Serialize)]
pub struct Spender {
    pub id: String,
    pub title: Option<String>,
    #[serde(flatten, serialize_with = "as_spending")]
    pub totals: Totals,
}

#[derive(Serialize)]
pub struct Series {
    harness: Source,
    window_minutes: u32,
    /// Seconds since the epoch, and the percentage used.
    points: Vec<(i64, f64)>,
    /// Of points that are closer than this, only the highest is kept.
    #[serde(skip)]
    step_s: i64,
}

impl Series {
    fn add(&mut self, point: (i64, f64)) {
        match self.points.last_mut() {
            Some(last) if last.0 / self.step_s == point.0 / self.step_s => {
                *last = if point.1 > last.1 { point } else { *last }
            }
            _ => self.points.push(point),
        }
        if self.points.len() > MOST_POINTS {
            self.step_s *= 2;
            std::mem::take(&mut self.points)
                .into_iter()
                .for_each(|point| self.add(point));
        }
    }
}

struct Hit {
    at_ms: i64,
    window_minutes: Option<u32>,
    resets_ms: Option<i64>,
}

#[derive(Default, Serialize)]
pub struct Limits {
    /// Oldest first.
    #[serde(rename = "limits")]
    pub stretches: Vec<Stretch>,
    allowance: Vec<Series>,
}

impl Limits {
    /// `roots` has the id and title of the root of each conversation in the ledger.
    pub fn find(
        ledger: &Ledger,
        sources: &[Source],
        scope: &Scope,
        roots: &HashMap<u32, (String, Option<String>)>,
    ) -> Result<Self> {
        let mut limits = Self::default();
        for &harness in sources {
            let mut earlier: Vec<Hit> = Vec::new();
            for hit in limits.hits(ledger, harness, scope)? {
                ledger.index_by_time()?;
                let Some(began_ms) = beginning(ledger, harness.name, &hit, &earlier)? else {
                    continue;
                };
                if scope.covers(Timestamp::from_millisecond(hit.at_ms)?) {
                    limits
                        .stretches
                        .push(stretch(ledger, harness, began_ms, &hit, roots)?);
                }
                earlier.push(hit);
            }
        }
        limits.stretches.sort_by_key(|stretch| stretch.spent_at);
        Ok(limits)
    }

    /// Draws the allowance on the way.
    fn hits(&mut self, ledger: &Ledger, harness: Source, scope: &Scope) -> Result<Vec<Hit>> {
        let mut hits = Vec::<Hit>::new();
        let mut latest = BTreeMap::new();
        let mut series = BTreeMap::new();
        ledger.allowances(harness.name, |at_ms, allowance| {
            let (window_minutes, resets_ms) = match allowance {
                Allowance::Used {
                    window_minutes,
                    percent,
                    resets_s,
                } => {
                    let resets_ms = resets_s.map(|seconds| seconds.saturating_mul(1000));
                    latest.insert(window_minutes, (percent, resets_ms));
                    if scope.covers(Timestamp::from_millisecond(at_ms)?) {
                        let blank = || Series {
                            harness,
                            window_minutes,
                            points: Vec::new(),
                            step_s: 1,
                        };
                        series
                            .entry(window_minutes)
                            .or_insert_with(blank)
                            .add((at_ms / 1000, percent));
                    }
                    if percent < 100.0 {
                        return Ok(());
                    }
                    (Some(window_minutes), resets_ms)
                }
                // The last record comes before the request that fills a window, so the fullest is meant.
                Allowance::Spent { window_minutes } => latest
                    .iter()
                    .filter(|(window, (_, resets_ms))| {
                        window_minutes.is_none_or(|named| named == **window)
                            && resets_ms.is_some_and(|resets_ms| at_ms < resets_ms)
                    })
                    .max_by(|a, b| a.1.0.total_cmp(&b.1.0))
                    .map_or((window_minutes, None), |(window, (_, resets_ms))| {
                        (Some(*window), *resets_ms)
                    }),
            };
            let is_known = |hit: &Hit| {
                let resets = hit.resets_ms.zip(resets_ms);
                hit.window_minutes == window_minutes
                    && resets.is_some_and(|(then, now)| then.abs_diff(now) <= RESET_SLACK_MS as u64)
            };
            if !hits.iter().any(is_known) {
                hits.push(Hit {
                    at_ms,
                    window_minutes,
                    resets_ms,
                });
            }
            Ok(())
        })?;
        self.allowance.extend(series.into_values());
        Ok(hits)
    }
}

/// Nothing if no request was answered since the last such hit, so that this is the same one again.
fn beginning(ledger: &Ledger, harness: &str, hit: &Hit, earlier: &[Hit]) -> Result<Option<i64>> {
    let span_ms = i64::from(hit.window_minutes.unwrap_or(LONGEST_WINDOW_MINUTES)) * MINUTE_MS;
    let opened_ms = hit.resets_ms.unwrap_or(hit.at_ms).saturating_sub(span_ms);
    let is_alike = |other: &&Hit| {
        hit.window_minutes.is_none()
            || other.window_minutes.is_none()
            || other.window_minutes == hit.window_minutes
    };
    let after_last_ms = earlier.iter().rfind(is_alike).map(|last| last.at_ms + 1);
    let first_ms = ledger.first_from(harness, opened_ms.max(after_last_ms.unwrap_or(i64::MIN)))?;
    Ok(first_ms.filter(|first_ms| *first_ms <= hit.at_ms))
}

fn stretch(
    ledger: &Ledger,
    harness: Source,
    began_ms: i64,
    hit: &Hit,
    roots: &HashMap<u32, (String, Option<String>)>,
) -> Result<Stretch> {
    let mut totals = Totals::default();
    let mut spenders = BTreeMap::<_, Totals>::new();
    ledger.between(harness.name, [began_ms, hit.at_ms], |entry| {
        if entry.spent.input_tokens > 0 {
            totals.add(entry.cause, &entry.spent);
            spenders
                .entry(&roots[&entry.conversation])
                .or_default()
                .add(entry.cause, &entry.spent);
        }
    })?;
    let spender = |((id, title), totals): (&(String, Option<String>), _)| Spender {
        id: id.clone(),
        title: title.clone(),
        totals,
    };
    let mut conversations: Vec<_> = spenders.into_iter().map(spender).collect();
    conversations.sort_by_key(|spender| Reverse(spender.totals.all().input_tokens));
    Ok(Stretch {
        harness,
        window_minutes: hit.window_minutes,
        began_at: Timestamp::from_millisecond(began_ms)?,
        spent_at: Timestamp::from_millisecond(hit.at_ms)?,
        resets_at: hit
            .resets_ms
            .and_then(|ms| Timestamp::from_millisecond(ms).ok()),
        lasted_s: (hit.at_ms - began_ms) as f64 / 1000.0,
        totals,
        conversations,
    })
}
