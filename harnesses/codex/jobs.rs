//! Codex's running commands and code-mode cells. No hook shows them, so the transcript is read.

use anyhow::Result;
use host_shim::Session;
use host_shim::shell_observer::{Event, Job, JobEnd, Question};
use regex::Regex;
use rustix::process::{Pid, test_kill_process};
use serde_json::Value;

use super::rollout::{self, Call};
use super::{ONE_SHOT, host};
use crate::hooks::notes::Json;
use crate::hooks::{jobs, transcript};

/// The id of the process whose jobs they are.
const OWNER: Json<u32> = Json::new("owner of jobs");
const CELL: &str = "cell-";
const CELL_RUNS: &str = "Script running with cell ID ";
/// Codex waits at least this long for a command that is sent nothing.
const USUAL_PATIENCE_MS: u64 = 5_000;

/// `rows` are what is new in the request that is about to start, and `calls` those among them.
pub fn report(session: &mut Session, rows: &[Value], calls: &[Call]) -> Result<()> {
    let states = rows
        .iter()
        .filter_map(|row| row.pointer("/payload/state/command_sessions/sessions"));
    for (id, state) in states.filter_map(Value::as_object).flatten() {
        if state.is_null() {
            jobs::collect(session, id)?;
        } else if let Some(call) = starter(calls, id) {
            start(session, id.clone(), command_of(call), call)?;
        }
    }
    for call in calls {
        report_cell(session, rows, call)?;
    }
    follow(session)?;
    let live = jobs::live(session)?;
    for mut question in calls.iter().filter_map(question) {
        // A cell that runs no command may be in a call to the pack.
        question
            .job
            .take_if(|id| id.starts_with(CELL) && !live.contains(id));
        session.observe_shell(Event::Asked(question))?;
    }
    Ok(())
}

/// Only the end of a command can be seen. So a cell is a job if it does nothing but run commands,
/// and only while one of them must be running.
fn report_cell(session: &mut Session, rows: &[Value], call: &Call) -> Result<()> {
    let running = call
        .heading
        .strip_prefix(CELL_RUNS)
        .and_then(|rest| rest.lines().next());
    let Some(number) = running else {
        if call.name == "wait" && !call.failed {
            let id = awaited_cell(call);
            session.set_note(&id, None)?;
            jobs::collect(session, &id)?;
        }
        return Ok(());
    };
    let id = format!("{CELL}{number}");
    if call.name == "exec" {
        let command = only_runs_commands(call).then(|| command_of(call));
        session.set_note(&id, command.as_deref())?;
    }
    let command = session
        .note(&id)?
        .filter(|_| rollout::commands(rows).next().is_none());
    if let Some(command) = command
        && !jobs::live(session)?.contains(&id)
    {
        // An earlier command of the cell may have been reported as its end.
        jobs::collect(session, &id)?;
        start(session, id, command, call)?;
    }
    Ok(())
}

/// Reports the jobs that have ended.
pub fn follow(session: &mut Session) -> Result<()> {
    transcript::handle_followed(session, |session, rows| {
        for ended in rollout::commands(&rows) {
            for id in jobs::live(session)? {
                if id == ended.id {
                    jobs::end(session, ended.clone())?;
                } else if id.starts_with(CELL) {
                    // Nothing says which cell a command belongs to.
                    let output = "A command has ended. `wait` on the cell to see if it is over.";
                    end_without_code(session, id, output)?;
                }
            }
        }
        Ok(())
    })?;
    let owner = OWNER
        .read(session)?
        .and_then(|id| Pid::from_raw(id.cast_signed()));
    if owner.is_some_and(|owner| test_kill_process(owner).is_err()) {
        for id in jobs::live(session)? {
            end_without_code(session, id, "Codex exited, and took it along.")?;
        }
    }
    Ok(())
}

fn end_without_code(session: &mut Session, id: String, output: &str) -> Result<()> {
    let end = JobEnd {
        id,
        exit_code: None,
        output: output.into(),
    };
    jobs::end(session, end)
}

/// What a call asks about a job, if that is all it does.
pub fn question(call: &Call) -> Option<Question> {
    let given_ms = call.arguments["yield_time_ms"].as_f64();
    let (job, patience_ms) = match call.name.as_str() {
        "wait" => (awaited_cell(call), given_ms),
        "write_stdin" if call.arguments["chars"].as_str().is_none_or(str::is_empty) => {
            (id_in(&call.arguments["session_id"]), given_ms)
        }
        "exec" => {
            let script = call.arguments.as_str()?;
            let only_reads = script.matches("tools.").count()
                == script.matches("tools.write_stdin").count()
                && field(script, "chars").is_none_or(|chars| chars.is_empty());
            let id =
                field(script, "session_id").filter(|_| only_reads && script.contains("tools."))?;
            (
                id_in(&id.into()),
                field(script, "yield_time_ms").and_then(|ms| ms.parse().ok()),
            )
        }
        _ => return None,
    };
    let patience_ms = patience_ms.map_or(USUAL_PATIENCE_MS, |ms| ms as u64);
    (call.arguments["terminate"] != true).then(|| Question {
        job: Some(job),
        patience_ms: if call.failed { 0 } else { patience_ms },
        output: printed(&call.output),
    })
}

fn start(session: &mut Session, id: String, command: String, call: &Call) -> Result<()> {
    let codex = host().ok();
    OWNER.write(session, codex.as_ref().map(|codex| &codex.id))?;
    let job = Job {
        id,
        command,
        output: printed(&call.output),
        ends_with_turn: codex.is_none_or(|codex| codex.has_argument(&ONE_SHOT)),
    };
    let question = Question {
        job: Some(job.id.clone()),
        patience_ms: first_patience_ms(call),
        output: job.output.clone(),
    };
    jobs::start(session, job)?;
    // A `wait` is reported as a question anyway.
    match call.name.as_str() {
        "wait" => Ok(()),
        _ => session.observe_shell(Event::Asked(question)),
    }
}

/// How long the model said that it would wait for a command that it starts. Zero if it did not say.
fn first_patience_ms(call: &Call) -> u64 {
    let given = match &call.arguments {
        Value::String(script) => field(script, "yield_time_ms").and_then(|ms| ms.parse().ok()),
        arguments => arguments["yield_time_ms"].as_f64(),
    };
    given.unwrap_or(0.0) as u64
}

fn command_of(call: &Call) -> String {
    let command = match &call.arguments {
        Value::String(script) => field(script, "cmd"),
        arguments => arguments["cmd"].as_str().map(String::from),
    };
    command.unwrap_or("a command".into())
}

/// A script need not print the id of what it starts.
fn starter<'a>(calls: &'a [Call], id: &str) -> Option<&'a Call> {
    let mut candidates = calls.iter().filter(|call| {
        call.name != "write_stdin" && (call.name == "wait" || question(call).is_none())
    });
    let names_it = |call: &&Call| call.heading.contains(id) || call.output.contains(id);
    candidates.clone().find(names_it).or(candidates.next_back())
}

fn only_runs_commands(call: &Call) -> bool {
    let script = call.arguments.as_str().unwrap_or_default();
    let runs =
        script.matches("tools.exec_command").count() + script.matches("tools.write_stdin").count();
    runs > 0 && runs == script.matches("tools.").count() && !script.contains("setTimeout")
}

fn awaited_cell(call: &Call) -> String {
    format!("{CELL}{}", id_in(&call.arguments["cell_id"]))
}

/// Models write `7`, `7.0` and `"7"`.
fn id_in(value: &Value) -> String {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), String::from);
    text.strip_suffix(".0").unwrap_or(&text).into()
}

/// The number or string that a script first gives to a field of this name.
fn field(script: &str, name: &str) -> Option<String> {
    let pattern = format!(
        r#"\b{name}["']?\s*:\s*(?:([0-9.]+)|("(?:[^"\\]|\\.)*")|'([^']*)'|`([^`]*)`|(\w+))"#
    );
    let found = Regex::new(&pattern)
        .expect("a valid pattern")
        .captures(script)?;
    let text = found.iter().skip(1).flatten().next()?.as_str();
    Some(serde_json::from_str(text).unwrap_or_else(|_| text.into()))
}

/// A script usually prints the whole result of its call.
fn printed(output: &str) -> String {
    let result: Value = serde_json::from_str(output).unwrap_or_default();
    result["output"].as_str().unwrap_or(output).into()
}
