//! The start of a loop: what must be seen before the person is told that it runs.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use harnesses::driver::Profile;
use seams::loops::{Start, Step, Trial, View};
use serde::{Deserialize, Serialize};
use sys::git::Repository;

use crate::order::{Access, Progress};
use crate::run::Run;

/// How long the first prompt waits for the check's first run. After that they go side by side, so
/// that a slow check does not hide a missing login.
const CHECK_HEAD_START: Duration = Duration::from_secs(20);
const DETACHED_PATIENCE: Duration = Duration::from_secs(60);
/// A harness retries a refused login for minutes. One refusal may only call for a new token.
const REFUSED_LOGINS: u32 = 2;

/// Whoever started the runner.
pub trait Audience {
    /// The loop can no longer be refused. This comes once.
    fn started(&self, report: &StartReport);

    /// Called for each thing that happens, which can be before `started`.
    fn show(&self, progress: Progress);
}

/// How a loop stands as it starts. It passes between two processes of one build.
#[derive(Default, Serialize, Deserialize)]
pub struct StartReport {
    /// The id of the loop's conversation.
    pub id: String,
    /// The model as the harness names it, if it has said.
    pub model: Option<String>,
    /// The model has begun a reply.
    pub has_answered: bool,
    /// What the agent may do without asking.
    pub access: Access,
    /// The paths that `--writable` opens in the write fence.
    pub writable: Vec<PathBuf>,
    /// What the harness's own settings keep the agent from doing.
    pub limits: Option<String>,
    /// Anything else that the person should know about the harness.
    pub remarks: Vec<String>,
    /// Where the agent works.
    pub folder: PathBuf,
    /// Missing outside a repository, and off a branch.
    pub branch: Option<String>,
    /// The commit that the loop began on. Missing outside a repository, and in an empty one.
    pub commit: Option<String>,
    /// It was resumed in the middle of a wait, so no request is due.
    pub is_waiting: bool,
    /// It has not stopped already.
    pub is_running: bool,
    /// It has stopped already, and is not done.
    pub needs_a_person: bool,
    /// Why the loop has no record, if it has none.
    pub record_fault: Option<String>,
    /// The steps of its backlog, if it has one.
    pub steps: Vec<Step>,
    /// The loop's own account of its name, check, plan and budgets.
    pub start: Start,
}

/// A loop that has not been announced yet, or one that is resumed and has had no answer yet.
pub(crate) struct Opening {
    /// Only a new loop can be refused.
    pub is_new: bool,
    began: Instant,
    is_detached: bool,
    report: StartReport,
    /// The first prompt, until it is sent, and since when it has waited.
    prompt: Option<(String, Instant)>,
    refused_logins: u32,
}

impl Opening {
    pub fn new(run: &Run, folder: &Path, is_detached: bool) -> Self {
        let repository = Repository::around(folder).ok().flatten();
        let branch = repository.and_then(|it| it.git(&["branch", "--show-current"]).ok());
        Self {
            is_new: true,
            began: Instant::now(),
            is_detached,
            report: StartReport {
                access: run.access,
                writable: run.writable.clone(),
                folder: folder.into(),
                branch: branch
                    .map(|name| name.trim().to_owned())
                    .filter(|name| !name.is_empty()),
                ..StartReport::default()
            },
            prompt: None,
            refused_logins: 0,
        }
    }

    pub fn begin(&mut self, id: &str, prompt: Option<String>) {
        self.report.id = id.into();
        self.prompt = prompt.map(|prompt| (prompt, Instant::now()));
    }

    pub fn resumed(mut self, id: &str) -> Self {
        self.report.id = id.into();
        self.is_new = false;
        self
    }

    pub fn has_prompt(&self) -> bool {
        self.prompt.is_some()
    }

    /// The first prompt, once it is due.
    pub fn take_prompt(&mut self, view: &View) -> Option<String> {
        let is_due = |(_, since): &mut (String, Instant)| {
            view.start.trial != Trial::Running || since.elapsed() > CHECK_HEAD_START
        };
        self.prompt.take_if(is_due).map(|(prompt, _)| prompt)
    }

    pub fn hear_answer(&mut self) {
        self.report.has_answered = true;
    }

    pub fn has_answer(&self) -> bool {
        self.report.has_answered
    }

    /// Returns whether the login has been refused often enough to be believed.
    pub fn hear_refused_login(&mut self) -> bool {
        self.refused_logins += 1;
        self.is_new && !self.has_answer() && self.refused_logins >= REFUSED_LOGINS
    }

    /// Whether all is known, or no more will be in good time.
    pub fn is_complete(&self, view: &View) -> bool {
        // A budget in dollars is known to hold only once a request has had a price.
        let is_budget_known =
            !self.is_new || view.start.cost_limit_micros == 0 || view.cost_usd.is_some();
        let is_model_known = (self.has_answer() && is_budget_known) || view.start.failure.is_some();
        let is_late = self.is_detached && self.began.elapsed() > DETACHED_PATIENCE;
        let is_check_known = !self.is_new || view.start.trial != Trial::Running;
        is_model_known && is_check_known || is_late && !self.has_prompt()
    }

    pub fn into_report(self, view: &View, profile: Profile) -> StartReport {
        StartReport {
            model: profile.model,
            limits: profile.limits,
            remarks: profile.remarks,
            commit: view.commit.clone(),
            is_running: view.is_running(),
            needs_a_person: !view.is_running() && !view.is_over(),
            record_fault: view.evidence.record_fault.clone(),
            steps: view.backlog.clone(),
            start: view.start.clone(),
            ..self.report
        }
    }
}
