//! Reads one transcript into its totals.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::Skipped;
use crate::cause::Cause;
use crate::classify::{Classifier, Request};
use crate::files::Transcript;
use crate::format::{Header, Row, Source};
use crate::ledger::Ledger;
use crate::scope::Scope;
use crate::totals::{Count, Totals};
use crate::turns::{self, Turn};

/// As loop-wait's defaults have them.
const FIRST_HOLD: SignedDuration = SignedDuration::from_mins(2);
const LONGEST_HOLD: SignedDuration = SignedDuration::from_mins(15);
/// A hold begins at the third result that is the same, which is the second repeat.
const HELD_FROM: u32 = 2;

#[derive(Serialize)]
pub struct Conversation {
    /// Its name in the ledger.
    #[serde(skip)]
    pub number: u32,
    #[serde(flatten)]
    pub header: Header,
    pub harness: Source,
    pub path: String,
    pub title: Option<String>,
    pub first_request_at: Timestamp,
    pub last_request_at: Timestamp,
    #[serde(flatten)]
    pub totals: Totals,
    /// What its lanes spent besides.
    pub lanes: Count,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<Vec<Turn>>,
}

impl Conversation {
    /// It has no totals if none of its own requests is in scope. The ledger gets them all.
    pub fn read(
        transcript: &Transcript,
        number: u32,
        ledger: &Ledger,
        scope: &Scope,
        skipped: &mut Skipped,
    ) -> Result<Self> {
        let harness = transcript.harness;
        let mut format = (harness.reader)();
        let root = format.root_by_path(&transcript.path);
        let mut classifier = Classifier::default();
        classifier.is_lane = root.is_some();
        let mut tally = Tally {
            turns: scope.conversation.as_ref().map(|_| Vec::new()),
            ..Tally::default()
        };
        let mut count = |classifier: &mut Classifier| -> Result<()> {
            for request in classifier.take_classed() {
                if !ledger.enter(number, harness.name, &request)? {
                    skipped.repeated_requests += 1;
                    continue;
                }
                tally.title = tally.title.take().or_else(|| request.title.clone());
                if scope.covers(request.usage.at) {
                    tally.add(&request);
                }
            }
            classifier
                .allowances
                .drain(..)
                .try_for_each(|(at, allowance)| ledger.note(harness.name, at, allowance))
        };
        transcript.each_row(|row| {
            match row.and_then(|row| format.read(row, &mut classifier).ok()) {
                Some(Row::Known) => count(&mut classifier)?,
                Some(Row::Unknown) => skipped.unknown_rows += 1,
                None => skipped.damaged_rows += 1,
            }
            Ok(())
        })?;
        classifier.end_reply();
        count(&mut classifier)?;
        skipped.repeated_requests += classifier.repeats;
        tally.end_waste();
        let mut header = format.header(&transcript.path);
        header.root = header.root.or(root);
        let (first_request_at, last_request_at) = tally.span.unwrap_or_default();
        let is_wanted = scope
            .conversation
            .as_ref()
            .is_some_and(|start| header.id.starts_with(start));
        Ok(Self {
            number,
            header,
            harness,
            path: transcript.path.display().to_string(),
            title: tally.title,
            first_request_at,
            last_request_at,
            totals: tally.totals,
            lanes: Count::default(),
            turns: tally.turns.filter(|_| is_wanted),
        })
    }
}

#[derive(Default)]
struct Tally {
    totals: Totals,
    turns: Option<Vec<Turn>>,
    title: Option<String>,
    span: Option<(Timestamp, Timestamp)>,
    previous_at: Option<Timestamp>,
    /// The latest request, while a run of waste lasts.
    last_check: Option<Count>,
    /// How many requests in a row have followed only repeats.
    repeats: u32,
    /// When the hold that would be on began, and how long it may last.
    hold: Option<(Timestamp, SignedDuration)>,
}

impl Tally {
    fn add(&mut self, request: &Request) {
        let Request { usage, cause, .. } = request;
        let count = Count::one(usage.input_tokens);
        self.totals.add(*cause, usage);
        self.totals.float_rejections += request.float_rejections;
        self.turns
            .iter_mut()
            .for_each(|all| turns::add(all, request));
        let (first, last) = self.span.unwrap_or((usage.at, usage.at));
        self.span = Some((first.min(usage.at), last.max(usage.at)));

        match cause {
            Cause::Upkeep => return,
            Cause::Wake => self.last_check = None,
            _ if cause.is_waste() => self.last_check = Some(count),
            _ => self.end_waste(),
        }
        self.imagine_hold(request);
        if let Some(previous) = self.previous_at.replace(usage.at)
            && cause.follows_waiting()
        {
            // A clock that was set back counts as no time.
            let gap_ms = usage.at.as_millisecond() - previous.as_millisecond();
            let gap_ms = u64::try_from(gap_ms).unwrap_or(0);
            self.totals.waiting_ms = self.totals.waiting_ms.saturating_add(gap_ms);
        }
    }

    /// The request that is held goes when its hold ends, so only those after it are saved.
    fn imagine_hold(
        &mut self,
        Request {
            usage, is_repeat, ..
        }: &Request,
    ) {
        self.repeats = if *is_repeat { self.repeats + 1 } else { 0 };
        self.hold = match self.hold {
            _ if self.repeats < HELD_FROM => None,
            None => Some((usage.at, FIRST_HOLD)),
            Some((began, cap)) if usage.at.duration_since(began) >= cap => {
                Some((usage.at, LONGEST_HOLD.min(cap * 2)))
            }
            hold => {
                self.totals.absorbable += Count::one(usage.input_tokens);
                hold
            }
        };
    }

    fn end_waste(&mut self) {
        self.totals.last_checks += self.last_check.take().unwrap_or_default();
    }
}
