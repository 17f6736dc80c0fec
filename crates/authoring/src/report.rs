//! How a rule or an extension did in its cases.

use serde::Serialize;

/// How one case went.
pub trait Outcome: Serialize {
    /// Its line in the file, and what to call it.
    fn heading(&self) -> (usize, String);
    /// Why the case failed. `None` if it passed.
    fn failure(&self) -> Option<&str>;
}

/// What `rule test` and `extension test` print as JSON. It only grows.
#[derive(Serialize)]
pub struct Report<O> {
    /// The name of the rule or extension that was tested.
    pub name: String,
    passed: usize,
    /// How many cases failed.
    pub failed: usize,
    pub(super) cases: Vec<O>,
    #[serde(skip)]
    pub(super) file: String,
}

impl<O: Outcome> Report<O> {
    pub(super) fn new(name: &str, file: String, cases: Vec<O>) -> Self {
        let failed = cases.iter().filter_map(O::failure).count();
        Self {
            name: name.into(),
            passed: cases.len() - failed,
            failed,
            cases,
            file,
        }
    }

    /// Each failure, then the totals.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for case in &self.cases {
            if let Some(failure) = case.failure() {
                let (line, title) = case.heading();
                lines.push(format!("{}:{line}: {title}", self.file));
                lines.extend(failure.lines().map(|line| format!("  {line}")));
            }
        }
        let Self { passed, failed, .. } = self;
        lines.push(format!("{}: {passed} passed, {failed} failed", self.name));
        lines
    }
}
