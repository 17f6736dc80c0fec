//! What a recorded call did and what came of it, in the terms in which the pack would have been told.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::calls::{self, Purpose};
use crate::rows::CUT;

/// How long a harness waits for a job if the model does not say, at the least.
const USUAL_PATIENCE_MS: u64 = 5_000;

static JOB_STARTED: LazyLock<Regex> = LazyLock::new(|| {
    let signs = r#"^Script running with cell ID |\nProcess running with session ID |"wall_time_seconds":[0-9.e-]+,"session_id":|^Command running in background with ID: "#;
    Regex::new(&format!("(?:{signs})([A-Za-z0-9_]+)")).expect("a valid pattern")
});

pub enum Act {
    /// Runs a command, which becomes a job if it outlasts `patience_ms`. That is zero if the model gave none.
    Run {
        command: String,
        folder: Option<String>,
        patience_ms: u64,
    },
    /// Waits a while for a job, or with an empty id for any lane.
    Ask {
        job: String,
        patience_ms: u64,
    },
    Read,
    Write,
    Other,
}

impl Act {
    pub fn of(tool: &str, arguments: &str, purpose: Purpose) -> Self {
        let text = |names: &[&str]| text_of(field(arguments, names)?);
        let patience_ms = |names: &[&str]| Some(field(arguments, names)?.as_f64()? as u64);
        match tool {
            _ if calls::is_script(tool) => {
                let mut inner = calls::in_script(arguments);
                match (inner.next(), inner.next()) {
                    (Some((tool, arguments)), other)
                        if other.is_none() || purpose == Purpose::Block =>
                    {
                        Self::of(tool, arguments, purpose)
                    }
                    _ => Self::Other,
                }
            }
            _ if calls::is_shell(tool) => match text(&["cmd", "command"]) {
                Some(command) if !command.contains(CUT) => Self::Run {
                    command,
                    folder: text(&["workdir"]),
                    patience_ms: patience_ms(&["yield_time_ms"]).unwrap_or(0),
                },
                _ => Self::Other,
            },
            _ if purpose == Purpose::Block && !tool.ends_with("watch_process") => Self::Ask {
                job: text(&["session_id", "cell_id", "task_id", "bash_id"]).unwrap_or_default(),
                patience_ms: match field(arguments, &["block"]) {
                    Some(Value::Bool(false)) => 0,
                    _ => patience_ms(&["yield_time_ms", "timeout_ms", "timeout"])
                        .unwrap_or(USUAL_PATIENCE_MS),
                },
            },
            "read" | "Read" => Self::Read,
            "write" | "Write" | "edit" | "Edit" | "MultiEdit" | "apply_patch" => Self::Write,
            _ => Self::Other,
        }
    }
}

/// The id of the job that a command's result says is running.
pub fn started_job(result: &str) -> Option<&str> {
    JOB_STARTED
        .is_match(result)
        .then(|| Some(JOB_STARTED.captures(result)?.get(1)?.as_str()))?
}

/// A command's exit code and output, without the ids and durations that a harness puts around them.
/// The code is zero where it is a part of the output, and so is compared with that.
pub fn unframed(result: &str) -> (i32, String) {
    if let Some((_, output)) = result
        .split_once("<output>")
        .filter(|_| result.starts_with('<'))
    {
        return (
            0,
            output
                .trim_end()
                .trim_end_matches("</output>")
                .trim()
                .into(),
        );
    }
    let is_framed = ["Chunk ID", "Wall time", "Exit code:", "Script "]
        .iter()
        .any(|start| result.starts_with(start));
    let Some((heading, body)) = result.split_once("\nOutput:\n").filter(|_| is_framed) else {
        return (0, result.into());
    };
    // A script usually prints the whole result of its call, as JSON that may have been cut.
    if let Some((fields, output)) = body
        .split_once(r#","output":""#)
        .filter(|_| heading.starts_with("Script "))
    {
        let code = field(fields, &["exit_code"]).and_then(|code| code.as_i64());
        let output = output.trim_end().trim_end_matches("\"}");
        return (code.unwrap_or(0) as i32, output.replace(r"\n", "\n"));
    }
    let code = heading.lines().find_map(|line| {
        let code = line
            .strip_prefix("Process exited with code ")
            .or(line.strip_prefix("Exit code: "));
        code?.parse().ok()
    });
    (code.unwrap_or(0), body.into())
}

/// The first value under one of these names, in JSON or in a script's object.
fn field(arguments: &str, names: &[&str]) -> Option<Value> {
    let mut places = names.iter().flat_map(|name| arguments.match_indices(name));
    let value = places.find_map(|(at, name)| {
        let is_whole = !arguments[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_');
        let after = arguments[at + name.len()..].trim_start_matches(['"', '\'']);
        after.trim_start().strip_prefix(':').filter(|_| is_whole)
    });
    let value = value?.trim_start();
    match value.chars().next()? {
        quote @ ('\'' | '`') => Some(value[1..].split(quote).next()?.into()),
        _ => serde_json::Deserializer::from_str(value)
            .into_iter()
            .next()?
            .ok(),
    }
}

/// Models write an id as `7`, `7.0` or `"7"`, and a command as text or as the words of `bash -lc`.
fn text_of(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.as_f64()?.to_string()),
        Value::Array(mut words) if words.len() == 3 && (words[1] == "-lc" || words[1] == "-c") => {
            text_of(words.pop()?)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(tool: &str, arguments: &str) -> String {
        match Act::of(tool, arguments, Purpose::of(tool, arguments)) {
            Act::Run {
                command,
                patience_ms,
                ..
            } => format!("run {command} {patience_ms}"),
            Act::Ask { job, patience_ms } => format!("ask {job} {patience_ms}"),
            Act::Read | Act::Write | Act::Other => "other".into(),
        }
    }

    #[test]
    fn arguments_are_found_in_json_and_in_scripts() {
        #[rustfmt::skip]
        let cases = [
            ("Bash", r#"{"description":"a command","command":"echo \"a\""}"#, r#"run echo "a" 0"#),
            ("shell", r#"{"command":["bash","-lc","ls"]}"#, "run ls 0"),
            ("exec", "text(await tools.exec_command({cmd: 'make', yield_time_ms: 30000}))", "run make 30000"),
            ("exec", "await tools.exec_command({cmd: 'a'}); await tools.exec_command({cmd: 'b'})", "other"),
            ("exec", "tools.exec({cmd: 'a'})", "other"),
            ("exec", "text(await tools.write_stdin({session_id: 4, chars: ``}))", "ask 4 5000"),
            ("write_stdin", r#"{"session_id":4.0,"yield_time_ms":1000.0}"#, "ask 4 1000"),
            ("write_stdin", r#"{"session_id":4,"chars":"y\n"}"#, "other"),
            ("TaskOutput", r#"{"task_id":"b7","block":false,"timeout":9000}"#, "ask b7 0"),
        ];
        for (tool, arguments, wanted) in cases {
            assert_eq!(described(tool, arguments), wanted, "{arguments}");
        }
    }

    #[test]
    fn a_result_loses_its_frame() {
        for (result, code, output) in [
            (
                "Chunk ID: 7d\nWall time: 0.1 seconds\nProcess exited with code 3\nOutput:\nno\n",
                3,
                "no\n",
            ),
            (
                "Script completed\nOutput:\n\n{\"chunk_id\":\"9b\",\"exit_code\":1,\"output\":\"a\\nb\"}",
                1,
                "a\nb",
            ),
            (
                "<status>running</status>\n<output>\nstep 1\n</output>",
                0,
                "step 1",
            ),
            ("Input:\nOutput:\n", 0, "Input:\nOutput:\n"),
        ] {
            assert_eq!(unframed(result), (code, output.into()));
        }
    }
}
