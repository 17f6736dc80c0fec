//! Commands that run on after their call has returned, as Codex's and Claude Code's do: `exec`
//! starts one, `ask` waits for it a while, and `halt` ends it.

use host_shim::shell_observer::{Event, Job, JobEnd, Question};
use serde_json::Value;

use super::{Run, SECOND, Sim};

pub struct Background {
    id: String,
    run: Run,
    ends_ms: u64,
    is_reported: bool,
}

/// A call's text, when it returns, and what the pack is told after that.
pub type Answer = (String, u64, Vec<Event>);

impl Sim {
    pub(super) fn exec(&mut self, command: &str, arguments: &Value) -> Answer {
        let run = self.outcome_of(command);
        let patience_ms = patience_ms(arguments);
        if run.duration_ms <= patience_ms {
            return (run.output, self.elapsed_ms() + run.duration_ms, Vec::new());
        }
        let id = self.calls.len().to_string();
        let output = self.progress_at(self.elapsed_ms() + patience_ms);
        let job = Job {
            id: id.clone(),
            command: command.into(),
            output: output.clone(),
            ends_with_turn: false,
        };
        let question = Question {
            job: Some(id.clone()),
            patience_ms,
            output,
        };
        let text = format!("running as {id}");
        self.jobs.push(Background {
            id,
            ends_ms: self.elapsed_ms() + run.duration_ms,
            run,
            is_reported: false,
        });
        (
            text,
            self.elapsed_ms() + patience_ms,
            vec![Event::JobStarted(job), Event::Asked(question)],
        )
    }

    /// About the job or lane with this `id`, or else the latest job.
    pub(super) fn ask(&mut self, arguments: &Value) -> Answer {
        let now_ms = self.elapsed_ms();
        let patience_ms = patience_ms(arguments);
        let latest = self.jobs.last().map(|job| job.id.as_str());
        let id = arguments["id"]
            .as_str()
            .or(latest)
            .unwrap_or_default()
            .to_owned();
        let is_over = |job: &mut Background| job.id == id && job.ends_ms <= now_ms + patience_ms;
        if let Some(Background { run, ends_ms, .. }) = self.jobs.extract_if(.., is_over).next() {
            let text = format!("exited with {}\n{}", run.code, run.output);
            return (
                text,
                ends_ms.max(now_ms),
                vec![Event::JobCollected(id.clone())],
            );
        }
        let lane_ends_ms = self
            .lanes
            .iter()
            .find(|(lane, _)| *lane == id)
            .map(|(_, at_ms)| *at_ms);
        let is_gone = lane_ends_ms.is_none() && id.starts_with("call-");
        let lane_ends_ms = lane_ends_ms.or(is_gone.then_some(now_ms));
        if let Some(ends_ms) = lane_ends_ms.filter(|ends_ms| *ends_ms <= now_ms + patience_ms) {
            return ("it has returned".into(), ends_ms, Vec::new());
        }
        let output = self.progress_at(now_ms + patience_ms);
        let question = Question {
            job: Some(id),
            patience_ms,
            output: output.clone(),
        };
        (
            format!("still running\n{output}"),
            now_ms + patience_ms,
            vec![Event::Asked(question)],
        )
    }

    /// What every job prints, if a test has defined `progress`.
    fn progress_at(&self, at_ms: u64) -> String {
        self.world.prints("progress", at_ms).unwrap_or_default()
    }

    pub(super) fn halt(&mut self) -> Answer {
        let halted = self.jobs.pop().map(|job| Event::JobCollected(job.id));
        ("halted".into(), self.elapsed_ms(), Vec::from_iter(halted))
    }

    pub(super) fn next_job_end_ms(&self) -> Option<u64> {
        let live = self.jobs.iter().filter(|job| !job.is_reported);
        live.map(|job| job.ends_ms).min()
    }

    pub(super) fn end_jobs(&mut self) {
        let now_ms = self.elapsed_ms();
        while let Some(job) = self
            .jobs
            .iter_mut()
            .find(|job| !job.is_reported && job.ends_ms <= now_ms)
        {
            job.is_reported = true;
            let end = JobEnd {
                id: job.id.clone(),
                exit_code: Some(job.run.code),
                output: job.run.output.clone(),
            };
            self.observe_shell(Event::JobEnded(end));
        }
    }

    pub(super) fn observe_shell(&mut self, event: Event) {
        self.session().observe_shell(event).expect("a usable store");
    }
}

fn patience_ms(arguments: &Value) -> u64 {
    arguments["wait_s"].as_u64().expect("`wait_s`") * SECOND
}
