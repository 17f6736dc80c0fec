//! Makes a restore point before each call that may change files. `loop-pack undo` goes back to one.
//!
//! It uses nothing but the public SDK. `loop-pack take-point` does the copying.

use kit::probes::{self, Probe};
use kit::settings::Configured;
use kit::time::Millis;
use kit::types::{Action, Context, ToolCall};
use kit::{agent, journal, state};
use serde::Deserialize;
use serde_json::json;

const LONGEST_LABEL: usize = 200;
/// The last warning, so that one that every call meets is shown once.
const WARNED: &str = "warned";

#[derive(Deserialize)]
#[serde(default)]
struct Settings {
    when: When,
    /// How long a call waits for its point.
    wait: Millis,
    keep_days: u32,
    max_file_mb: u32,
    max_total_mb: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum When {
    Always,
    Loop,
    Never,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            when: When::Loop,
            wait: Millis::seconds(3),
            keep_days: 7,
            max_file_mb: 64,
            max_total_mb: 2048,
        }
    }
}

static SETTINGS: Configured<Settings> = Configured::empty();

struct Component;

impl kit::setup::Guest for Component {
    fn configure(settings: String) -> Result<Vec<String>, String> {
        SETTINGS.configure(&settings)
    }
}

impl kit::before_change::Guest for Component {
    fn prepare(cx: Context, call: ToolCall) {
        match SETTINGS.when {
            When::Never => return,
            When::Loop if !cx.unattended => return,
            When::Loop | When::Always => {}
        }
        let Err(warning) = take_point(&cx, &call) else {
            return state::remove(WARNED);
        };
        if state::get(WARNED).as_ref() != Some(&warning) {
            state::set(WARNED, &warning);
            journal::write("no-point", &warning, "{}");
            agent::notify(&format!("loop-undo: {warning}"));
        }
    }
}

fn take_point(cx: &Context, call: &ToolCall) -> Result<(), String> {
    let folders = &cx.folders;
    let order = json!({
        "folder": folders.work,
        "call": label(call),
        "wait_ms": SETTINGS.wait.0,
        "limits": {"keep_days": SETTINGS.keep_days, "file_mb": SETTINGS.max_file_mb, "total_mb": SETTINGS.max_total_mb},
    });
    let program = format!("{}/current/bin/loop-pack", folders.pack);
    let probe = Probe {
        argv: vec![
            program,
            "take-point".into(),
            "--home".into(),
            folders.harness.clone(),
        ],
        folder: "/".into(),
        environment: Vec::new(),
        stdin: order.to_string(),
        timeout_ms: SETTINGS.wait.0,
    };
    let cause = match probes::run(&probe) {
        Ok(output) if output.stdout.trim() == "done" => return Ok(()),
        Ok(output) if output.stderr.is_empty() => "making it was cut short".into(),
        Ok(output) => output.stderr.trim().trim_start_matches("error: ").into(),
        Err(failure) if failure.contains("did not finish") => {
            return Err("the restore point is slow, so the call went ahead of it. It is listed as incomplete.".into());
        }
        Err(failure) => failure,
    };
    Err(format!("calls go ahead with no restore point: {cause}."))
}

fn label(call: &ToolCall) -> String {
    let text = match &call.action {
        Action::Shell(shell) => shell.command.clone(),
        Action::Write(paths) => format!("{} {}", call.name, paths.join(" ")),
        _ => call.name.clone(),
    };
    text.chars().take(LONGEST_LABEL).collect()
}

kit::export!(Component: setup, before_change);
