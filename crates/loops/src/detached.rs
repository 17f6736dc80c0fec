//! A runner in the background. Its order goes to it on stdin, and it answers with one line.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, anyhow};
use host_shim::Home;
use serde_json::json;

use crate::{Audience, Order, Progress, StartReport};

/// Returns once the loop is under way.
pub fn start(home: &Home, order: &Order) -> Result<StartReport> {
    let mut command = Command::new(home.current().join("bin/loop-pack"));
    command.arg("drive").arg("--home").arg(home.root());
    let mut runner = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    // It is in a session of its own, and Ctrl-C must not leave it working unannounced.
    let id = rustix::process::Pid::from_child(&runner);
    let pass_on = move || {
        let _ = rustix::process::kill_process(id, rustix::process::Signal::INT);
    };
    // SAFETY: `kill` is async-signal-safe.
    unsafe { signal_hook::low_level::register(signal_hook::consts::SIGINT, pass_on)? };
    serde_json::to_writer(runner.stdin.take().expect("piped stdin"), order)?;
    let mut line = String::new();
    BufReader::new(runner.stdout.take().expect("piped stdout")).read_line(&mut line)?;
    let answer = serde_json::from_str::<Result<StartReport, String>>(&line).ok();
    let answer = answer.context(
        "the loop is not running: its runner died, or the home has another version of loop-pack, \
         which `loop-pack install` mends",
    )?;
    answer.map_err(|complaint| {
        let _ = runner.wait();
        anyhow!(complaint)
    })
}

/// The runner's own process.
pub fn drive(home: &Home) -> Result<ExitCode> {
    rustix::process::setsid()?;
    let starter = Starter::default();
    let order = serde_json::from_reader(io::stdin())?;
    match harnesses::of(home).and_then(|harness| crate::run(home, harness, order, &starter)) {
        // Another runner may have had it already.
        Ok(session) => starter.started(&StartReport {
            id: session.conversation().id.clone(),
            ..StartReport::default()
        }),
        Err(error) => starter.answer(Err(format!("{error:#}"))),
    }
    Ok(ExitCode::SUCCESS)
}

#[derive(Default)]
struct Starter {
    has_answer: Cell<bool>,
}

impl Starter {
    fn answer(&self, answer: Result<&StartReport, String>) {
        if !self.has_answer.replace(true) {
            // It may have stopped waiting.
            let _ = writeln!(io::stdout(), "{}", json!(answer));
        }
    }
}

impl Audience for Starter {
    fn started(&self, report: &StartReport) {
        self.answer(Ok(report));
    }

    fn show(&self, _: Progress) {}
}
