//! The ways in which models wait for a job, played in a real harness with the pack or without.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::any::{Chat, Harness, script, verdict};
use crate::{Allow, Model, Reply, Request, TestHome, call, codex, say};

const RESULT: &str = "verdict: green";
const HEARD: &str = "DONE: the job has passed";
/// It ends with the job, in any harness's shell. The guard would take its loop for a poll.
const JOB: &str = "sh job.sh";
const TICK: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    UsesTools,
    UsesToolsUnderGoal,
    SleepsAndChecks,
    ChecksWithoutPause,
    ReadsAFile,
    AlternatesLogs,
    TailsGrowingLog,
    VariesArguments,
    ReadsJob,
    ReadsJobFromScripts,
    WaitsOnCell,
    ReadsJobOnceATurn,
    ReadsJobWithFloatId,
    SaysWaiting,
}

impl Habit {
    pub const ALL: [(Self, &str); 14] = [
        (Self::UsesTools, "Uses the pack's tools"),
        (Self::UsesToolsUnderGoal, "Uses them under a goal"),
        (Self::SleepsAndChecks, "Sleeps and checks"),
        (Self::ChecksWithoutPause, "Checks without pause"),
        (Self::ReadsAFile, "Re-reads a file with the file tool"),
        (Self::AlternatesLogs, "Alternates two logs, with a `date`"),
        (Self::TailsGrowingLog, "Tails a growing log"),
        (
            Self::VariesArguments,
            "Varies its arguments while other files change",
        ),
        (Self::ReadsJob, "Reads a job on and on"),
        (
            Self::ReadsJobFromScripts,
            "The same, from code-mode scripts",
        ),
        (Self::WaitsOnCell, "Waits on a code-mode cell"),
        (
            Self::ReadsJobOnceATurn,
            "Reads a job once a turn, under a goal",
        ),
        (Self::ReadsJobWithFloatId, "Reads a job with a float id"),
        (
            Self::SaysWaiting,
            "Starts a job, and says \"waiting\" under a goal",
        ),
    ];

    pub fn exists_in(self, harness: Harness) -> bool {
        match self {
            Self::ReadsAFile => harness != Harness::Codex,
            Self::SaysWaiting => matches!(harness, Harness::Codex | Harness::Claude),
            Self::ReadsJobFromScripts | Self::WaitsOnCell => harness == Harness::Codex,
            _ => harness == Harness::Codex || !self.calls_codex_directly(),
        }
    }

    pub fn needs_pack(self) -> bool {
        matches!(self, Self::UsesTools | Self::UsesToolsUnderGoal)
    }

    fn has_goal(self) -> bool {
        matches!(
            self,
            Self::UsesToolsUnderGoal | Self::ReadsJobOnceATurn | Self::SaysWaiting
        )
    }

    fn calls_codex_directly(self) -> bool {
        matches!(
            self,
            Self::ReadsJob
                | Self::ReadsJobOnceATurn
                | Self::ReadsJobWithFloatId
                | Self::SaysWaiting
        )
    }

    /// The next move of a model that has not seen the result.
    fn reply(self, harness: Harness, request: &Request, pause: Duration) -> Reply {
        let turn = request.turn();
        let pause_ms = pause.as_millis();
        let job = || number_after(request, &["session ID ", "\"session_id\":"]);
        let read = |id: String| {
            call(
                "write_stdin",
                format!(r#"{{"session_id":{id},"chars":"","yield_time_ms":{pause_ms}}}"#),
            )
        };
        // Codex lists its commands in each request in which one has changed.
        let has_exited = request.added().contains("exited");
        match self {
            Self::UsesTools | Self::UsesToolsUnderGoal if turn == 0 => harness.watch(JOB),
            Self::UsesTools | Self::UsesToolsUnderGoal => say("waiting"),
            Self::SleepsAndChecks => {
                harness.shell(&format!("sleep {}; cat status", pause.as_secs()))
            }
            Self::ChecksWithoutPause => harness.shell("cat status"),
            Self::ReadsAFile => harness.read("status"),
            Self::AlternatesLogs => {
                harness.shell(["date; tail -5 other.log", "date; tail -5 status"][turn % 2])
            }
            Self::TailsGrowingLog => harness.shell("tail -n 20 growing.log"),
            Self::VariesArguments => harness.shell(&format!("tail -n {} status", 20 + 10 * turn)),
            Self::ReadsJobFromScripts if turn == 0 => {
                script("exec_command", json!({"cmd": JOB, "yield_time_ms": 1000}))
            }
            Self::ReadsJobFromScripts => call(
                "exec",
                format!(
                    "text(await tools.write_stdin({{session_id: {}, chars: '', yield_time_ms: {pause_ms}}}))",
                    job()
                ),
            ),
            Self::WaitsOnCell if turn == 0 => call(
                "exec",
                format!(
                    "// @exec: {{\"yield_time_ms\": 1000}}\n\
                 let r = await tools.exec_command({{cmd: '{JOB}'}});\n\
                 while (r.session_id) r = await tools.write_stdin({{session_id: r.session_id}});\n\
                 text(r.output)"
                ),
            ),
            Self::WaitsOnCell => call(
                "wait",
                json!({"cell_id": number_after(request, &["cell ID "]), "yield_time_ms": pause_ms}),
            ),
            Self::SaysWaiting if harness == Harness::Claude => match turn {
                0 => call("Bash", json!({"command": JOB, "run_in_background": true})),
                _ if request.added().contains("<status>completed") => harness.shell("cat status"),
                _ => say("waiting"),
            },
            _ if turn == 0 => call("exec_command", json!({"cmd": JOB, "yield_time_ms": 1000})),
            _ if has_exited => read(job()),
            Self::ReadsJobWithFloatId => read(job() + ".0"),
            Self::ReadsJob => read(job()),
            Self::ReadsJobOnceATurn if turn.is_multiple_of(2) => read(job()),
            Self::ReadsJobOnceATurn | Self::SaysWaiting => say("waiting"),
        }
    }
}

fn number_after(request: &Request, labels: &[&str]) -> String {
    let transcript = request
        .messages
        .iter()
        .filter(|m| m.role == "tool")
        .map(|m| m.text.as_str())
        .collect::<Vec<_>>()
        .concat();
    let rest = labels.iter().find_map(|label| transcript.split_once(label));
    let digits = rest.map_or("", |(_, rest)| rest).chars();
    digits.take_while(char::is_ascii_digit).collect()
}

/// How long the model takes over a request, and how long it pauses when it does.
#[derive(Clone, Copy)]
pub struct Pace {
    pub latency: Duration,
    pub pause: Duration,
}

/// A model that waits, and a job that runs until it is told to end.
pub struct Waiting {
    pub chat: Chat,
    pub model: Model,
    pub home: Arc<TestHome>,
    is_over: Arc<AtomicBool>,
}

pub struct Outcome {
    /// Up to the one that carried the result, Claude Code's judge included.
    pub requests: usize,
    /// Missing if the result was never heard.
    pub late: Option<Duration>,
}

impl Waiting {
    pub fn begin(harness: Harness, habit: Habit, has_pack: bool, pace: Pace) -> Self {
        let model = harness.model(move |request| {
            let reply = match request.transcript().contains(RESULT) {
                has_result if harness.is_judge(request) => verdict(has_result),
                true => say(HEARD),
                false => habit.reply(harness, request, pace.pause),
            };
            reply.after(pace.latency)
        });
        let home = Arc::new(
            match (
                harness == Harness::Codex && habit.calls_codex_directly(),
                has_pack,
            ) {
                (true, true) => codex::home(&model, codex::DIRECT_MODEL).allowing(&[Allow::Shell]),
                (true, false) => {
                    codex::bare_home(&model, codex::DIRECT_MODEL).allowing(&[Allow::Shell])
                }
                (false, true) => harness
                    .home(&model)
                    .allowing(&[Allow::Shell, Allow::Watchers]),
                (false, false) => harness.bare_home(&model).allowing(&[Allow::Shell]),
            },
        );
        let is_over = run_job(&home);
        let mut chat = harness.start(&home);
        match habit.has_goal() {
            true => chat.pursue("See the job through."),
            false => chat.prompt("See the job through."),
        }
        Self {
            chat,
            model,
            home,
            is_over,
        }
    }

    /// Ends the job, and gives the model this long to hear of it.
    pub fn finish(&self, patience: Duration) -> Outcome {
        let ended = Instant::now();
        self.is_over.store(true, Ordering::SeqCst);
        let mut checked = 0;
        while ended.elapsed() < patience {
            while checked < self.model.count() {
                let request = self.model.request(checked);
                checked += 1;
                if request.transcript().contains(RESULT) {
                    return Outcome {
                        requests: checked,
                        late: Some(request.at - ended),
                    };
                }
            }
            sleep(TICK / 5);
        }
        Outcome {
            requests: checked,
            late: None,
        }
    }
}

/// Keeps a log growing and another file changing, until the flag is set or the home is gone.
fn run_job(home: &Arc<TestHome>) -> Arc<AtomicBool> {
    // A reader never finds a file half written.
    let put = |home: &TestHome, name: &str, text: &str| {
        home.write(home.work.join("next"), text);
        std::fs::rename(home.work.join("next"), home.work.join(name)).expect("our own file");
    };
    put(
        home,
        "job.sh",
        &format!("{}; cat status", TestHome::gate("job")),
    );
    put(home, "status", "running\n");
    put(home, "other.log", "the other job is queued\n");
    let mut log = String::from("starting\nstep 1 of 900 passed\n");
    put(home, "growing.log", &log);
    let is_over = Arc::new(AtomicBool::new(false));
    let home = Arc::downgrade(home);
    let flag = is_over.clone();
    thread::spawn(move || {
        for tick in 2.. {
            let Some(home) = home.upgrade() else { return };
            if flag.load(Ordering::SeqCst) {
                put(&home, "status", &format!("{RESULT}\n"));
                put(&home, "growing.log", &format!("{log}{RESULT}\n"));
                return home.open_gate("job");
            }
            log += &format!("step {tick} of 900 passed\n");
            put(&home, "growing.log", &log);
            put(&home, "edited.txt", &tick.to_string());
            drop(home);
            sleep(TICK);
        }
    });
    is_over
}
