use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use authoring::Lines;
use harnesses::judging;
use host_shim::Home;
use installer::judge::{Judge, Role, Verdict};
use installer::name::BAD_INPUT;
use serde::Deserialize;
use sys::progress;

use crate::activity::{print_json, print_line};

const EXAMPLE: &str = r#"{"command": "ls", "role": "root"}"#;

#[derive(clap::Args)]
pub struct Args {
    /// Shell text, quoted as one argument
    #[arg(required_unless_present = "jsonl", conflicts_with = "jsonl")]
    command: Option<String>,
    /// Who would run it. With --jsonl, for the lines that name no role
    #[arg(long, value_enum, default_value_t)]
    role: Role,
    /// Judge as in a loop that was started with --publish
    #[arg(long)]
    publish: bool,
    /// Print {verdict, rule, reason, parsed}
    #[arg(long)]
    json: bool,
    /// Read {command, role?} lines, and print one JSON verdict for each. `-` is stdin
    #[arg(long, value_name = "FILE")]
    jsonl: Option<PathBuf>,
}

#[derive(Deserialize)]
struct Request {
    command: String,
    role: Option<Role>,
}

pub fn run(home: &Home, args: Args) -> Result<ExitCode> {
    let folder = env::current_dir().context("no working folder")?;
    if !judging::has_own_guard(home)? {
        progress::warn(format!(
            "the pack is not installed in {home}, so this program's own guard answers"
        ));
    }
    judging::with_judge(home, folder, |judge| {
        if args.publish {
            judge.let_publish()?;
        }
        match (args.command, args.jsonl) {
            (Some(command), _) => check_one(judge, &command, args.role, args.json),
            (None, Some(path)) => check_lines(judge, &path, args.role),
            (None, None) => unreachable!("clap requires one of them"),
        }
    })
}

fn check_one(judge: &mut Judge, command: &str, role: Role, as_json: bool) -> Result<ExitCode> {
    let given = judge.judge(command, role);
    judge.take_warnings().iter().for_each(progress::warn);
    if as_json {
        print_json(&given)?;
    } else {
        let rule = given.rule.as_deref().unwrap_or_default();
        print_line(format!("{} {rule}", given.verdict).trim_end())?;
        for line in given.reason.iter().flat_map(|reason| reason.lines()) {
            print_line(line)?;
        }
        if !given.parsed && given.allows() {
            progress::warn("this does not parse as shell, so its text was only scanned");
        }
    }
    Ok(match given {
        _ if given.is_unavailable() => ExitCode::from(2),
        _ if given.allows() => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}

/// A bad line gets a denial in its place, so that the nth verdict is always the nth command's.
fn check_lines(judge: &mut Judge, path: &Path, role: Role) -> Result<ExitCode> {
    let mut lines = Lines::open(path, EXAMPLE)?;
    let mut code = ExitCode::SUCCESS;
    while let Some(request) = lines.read::<Request>()? {
        let is_bad = request.is_err();
        let given = match request {
            Ok(request) => judge.judge(&request.command, request.role.unwrap_or(role)),
            Err(problem) => {
                progress::say(format!("error: {problem}"));
                Verdict {
                    verdict: "deny",
                    rule: Some(BAD_INPUT.into()),
                    reason: Some(problem),
                    parsed: false,
                }
            }
        };
        if is_bad || given.is_unavailable() {
            code = ExitCode::from(2);
        }
        judge.take_warnings().iter().for_each(progress::warn);
        print_json(&given)?;
    }
    Ok(code)
}
