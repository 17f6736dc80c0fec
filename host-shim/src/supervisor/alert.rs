//! Finds the output lines that a component asked about, and spaces out the reports.

use regex::bytes::Regex;

use crate::alarms::MatchedOutput;
use crate::processes::OutputAlert;

/// The rest of a longer line is not searched.
const LINE_BYTES: usize = 8 << 10;
const KEPT_LINES: usize = 10;
/// How long a line may go without its line break, as a prompt does, before it is judged as it is.
const UNFINISHED_LINE_MS: u64 = 500;

const NO_MATCHES: MatchedOutput = MatchedOutput {
    lines: Vec::new(),
    count: 0,
};

/// The search of one process's output for a pattern.
pub struct Alert {
    pattern: Regex,
    /// Terminal escape codes, which are removed before a line is searched.
    colours: Regex,
    settings: OutputAlert,
    /// The line whose line break has not come yet.
    line: Vec<u8>,
    /// When the unfinished line was first seen to match, and whether it has been counted.
    unfinished: Unfinished,
    /// The matches that have not been reported.
    matched: MatchedOutput,
    /// The wait after the next report. It doubles while matches keep coming.
    gap_ms: u64,
    next_report_ms: u64,
}

/// The state of a line whose line break has not come yet.
#[derive(PartialEq)]
enum Unfinished {
    NoMatch,
    /// It is counted if its line break is still missing [`UNFINISHED_LINE_MS`] after this time.
    MatchesSince(u64),
    /// It must not be counted again when its line break comes.
    Counted,
}

impl Alert {
    pub fn new(settings: &OutputAlert) -> Result<Self, regex::Error> {
        Ok(Self {
            pattern: Regex::new(&settings.pattern)?,
            colours: Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]")?,
            settings: settings.clone(),
            line: Vec::new(),
            unfinished: Unfinished::NoMatch,
            matched: NO_MATCHES,
            gap_ms: settings.gap_ms,
            next_report_ms: 0,
        })
    }

    /// Takes the next output, which may begin or end within a line.
    pub fn scan(&mut self, bytes: &[u8], now_ms: u64) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let text = piece.strip_suffix(b"\n").or(piece.strip_suffix(b"\r"));
            let room = LINE_BYTES - self.line.len();
            self.line.extend(text.unwrap_or(piece).iter().take(room));
            if text.is_some() {
                self.finish_line();
            }
        }
        if self.unfinished == Unfinished::NoMatch && self.matching_line().is_some() {
            self.unfinished = Unfinished::MatchesSince(now_ms);
        }
    }

    /// Ends the current line, and counts it if it matches and was not counted before.
    pub fn finish_line(&mut self) {
        if self.unfinished != Unfinished::Counted {
            self.count_line();
        }
        self.unfinished = Unfinished::NoMatch;
        self.line.clear();
    }

    /// When [`Self::report`] next has something to do.
    pub fn due_ms(&self) -> Option<u64> {
        let unfinished_ms = match self.unfinished {
            Unfinished::MatchesSince(since_ms) => Some(since_ms + UNFINISHED_LINE_MS),
            Unfinished::NoMatch | Unfinished::Counted => None,
        };
        let report_ms = (self.matched.count > 0).then_some(self.next_report_ms);
        unfinished_ms.into_iter().chain(report_ms).min()
    }

    /// If a report is due, calls `send` with it. One that `send` fails to take is kept for later.
    pub fn report(&mut self, now_ms: u64, send: impl FnOnce(&MatchedOutput) -> bool) {
        if let Unfinished::MatchesSince(since_ms) = self.unfinished
            && since_ms + UNFINISHED_LINE_MS <= now_ms
        {
            self.unfinished = if self.count_line() {
                Unfinished::Counted
            } else {
                Unfinished::NoMatch
            };
        }
        if self.matched.count == 0 || now_ms < self.next_report_ms {
            return;
        }
        if send(&self.matched) {
            self.matched = NO_MATCHES;
        }
        let has_gone_quiet = now_ms > self.next_report_ms.saturating_add(self.gap_ms);
        if has_gone_quiet {
            self.gap_ms = self.settings.gap_ms;
        }
        self.next_report_ms = now_ms.saturating_add(self.gap_ms.max(1));
        self.gap_ms = self.gap_ms.saturating_mul(2).min(self.settings.max_gap_ms);
    }

    /// The current line without its escape codes, if it matches.
    fn matching_line(&self) -> Option<String> {
        let plain = self.colours.replace_all(&self.line, &b""[..]);
        (!plain.is_empty() && self.pattern.is_match(&plain))
            .then(|| String::from_utf8_lossy(&plain).into_owned())
    }

    /// Adds the current line to the matches if it is one, and returns whether it is.
    fn count_line(&mut self) -> bool {
        let Some(line) = self.matching_line() else {
            return false;
        };
        self.matched.extend(&MatchedOutput {
            lines: vec![line],
            count: 1,
        });
        true
    }
}

impl MatchedOutput {
    /// Adds later matches. All are counted, and only the last lines are kept.
    pub(super) fn extend(&mut self, later: &Self) {
        self.count += later.count;
        self.lines.extend_from_slice(&later.lines);
        self.lines
            .drain(..self.lines.len().saturating_sub(KEPT_LINES));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alert(pattern: &str) -> Alert {
        Alert::new(&OutputAlert {
            pattern: pattern.into(),
            gap_ms: 1_000,
            max_gap_ms: 4_000,
        })
        .unwrap()
    }

    fn reported(alert: &mut Alert, now_ms: u64) -> Option<Vec<String>> {
        let mut lines = None;
        alert.report(now_ms, |matched| {
            lines.replace(matched.lines.clone()).is_none()
        });
        lines
    }

    #[test]
    fn lines_match_across_chunks_colours_and_crlf() {
        let mut alert = alert("^ready$");
        alert.scan(b"not ready\r\n\x1b[32mrea", 0);
        alert.scan(b"dy\x1b[0m\r\n", 0);
        assert_eq!(reported(&mut alert, 0).unwrap(), ["ready"]);
    }

    #[test]
    fn a_prompt_without_a_line_break_is_reported_once() {
        let mut alert = alert("Continue");
        alert.scan(b"Continue? ", 0);
        assert_eq!(reported(&mut alert, 0), None);
        let due_ms = alert.due_ms().unwrap();
        assert_eq!(reported(&mut alert, due_ms).unwrap(), ["Continue? "]);
        alert.scan(b"y\n", due_ms);
        assert_eq!(alert.due_ms(), None);
    }

    #[test]
    fn constant_matches_are_reported_ever_less_often() {
        let mut alert = alert("x");
        let times = (100_000..116_000).step_by(100).filter(|now_ms| {
            alert.scan(b"x\n", *now_ms);
            reported(&mut alert, *now_ms).is_some()
        });
        assert_eq!(
            times.collect::<Vec<_>>(),
            [100_000, 101_000, 103_000, 107_000, 111_000, 115_000]
        );
    }
}
