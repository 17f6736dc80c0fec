//! Reads one transcript into its totals.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::Skipped;
use crate::cause::Cause;
use crate::classify::{Classifier, Request};
use crate::files::Transcript;
use crate::format::{Header, Row, Source};
use crate::ledger::Ledger;
use crate::totals::{Count, Totals};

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
}

impl Conversation {
    /// None if the transcript holds no request of its own.
    pub fn read(
        transcript: &Transcript,
        number: u32,
        ledger: &Ledger,
        skipped: &mut Skipped,
    ) -> Result<Option<Self>> {
        let mut format = (transcript.harness.reader)();
        let mut classifier = Classifier::default();
        let mut tally = Tally::default();
        let mut count = |classifier: &mut Classifier| -> Result<()> {
            for request in classifier.take_classed() {
                if ledger.enter(number, &request)? {
                    tally.add(request);
                } else {
                    skipped.repeated_requests += 1;
                }
            }
            Ok(())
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
        Ok(tally.span.map(|(first, last)| Self {
            number,
            header: format.header(&transcript.path),
            harness: transcript.harness,
            path: transcript.path.display().to_string(),
            title: tally.title,
            first_request_at: first,
            last_request_at: last,
            totals: tally.totals,
        }))
    }
}

#[derive(Default)]
struct Tally {
    totals: Totals,
    title: Option<String>,
    span: Option<(Timestamp, Timestamp)>,
    previous_at: Option<Timestamp>,
    /// The latest request, while a run of waste lasts.
    last_check: Option<Count>,
}

impl Tally {
    fn add(&mut self, request: Request) {
        let Request { usage, cause, .. } = request;
        let count = Count::one(usage.input_tokens);
        self.totals.by_cause[cause as usize] += count;
        self.totals.cached_input_tokens += usage.cached_input_tokens;
        self.totals.float_rejections += request.float_rejections;
        self.title = self.title.take().or(request.title);
        let (first, last) = self.span.unwrap_or((usage.at, usage.at));
        self.span = Some((first.min(usage.at), last.max(usage.at)));

        match cause {
            Cause::Upkeep => return,
            Cause::Wake => self.last_check = None,
            _ if cause.is_waste() => self.last_check = Some(count),
            _ => self.end_waste(),
        }
        if let Some(previous) = self.previous_at.replace(usage.at)
            && cause.follows_waiting()
        {
            // A clock that was set back counts as no time.
            let gap_ms = usage.at.as_millisecond() - previous.as_millisecond();
            let gap_ms = u64::try_from(gap_ms).unwrap_or(0);
            self.totals.waiting_ms = self.totals.waiting_ms.saturating_add(gap_ms);
        }
    }

    fn end_waste(&mut self) {
        self.totals.last_checks += self.last_check.take().unwrap_or_default();
    }
}
