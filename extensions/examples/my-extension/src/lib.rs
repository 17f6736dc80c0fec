//! Gives the model a `remind` tool, whose timer wakes it with its own words.

use kit::alarms::{MatchedOutput, ProcessEnd, ProcessInfo};
use kit::settings::Configured;
use kit::time::Millis;
use kit::tools::{Tool, Toolset};
use kit::types::{Context, Message, Role, Timer, ToolCall, ToolResult, Wake};
use kit::{outbox, saved, timers};
use serde::Deserialize;
use serde_json::json;

/// `[my-extension]` in config.toml.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    /// Put after every reminder.
    postscript: String,
}

static SETTINGS: Configured<Settings> = Configured::empty();

#[derive(Deserialize)]
struct Arguments {
    text: String,
    after: Millis,
}

struct Extension;

impl kit::setup::Guest for Extension {
    fn configure(settings: String) -> Result<Vec<String>, String> {
        SETTINGS.configure(&settings)
    }
}

impl kit::tools::Guest for Extension {
    fn offer(_role: Role) -> Toolset {
        let parameters = json!({
            "type": "object",
            "properties": {
                "text": {"type": "string"},
                "after": {"type": "string", "description": "Such as 90s or 2h"},
            },
            "required": ["text", "after"],
        });
        let remind = Tool {
            name: "remind".into(),
            description: "Wakes you later with this text. End your turn meanwhile.".into(),
            parameters: parameters.to_string(),
            shell_argument: None,
        };
        Toolset {
            tools: vec![remind],
            instructions: String::new(),
        }
    }

    fn run(cx: Context, call: ToolCall) -> Option<ToolResult> {
        let (text, failed) = match serde_json::from_str(&call.arguments) {
            Ok(arguments) => (remind(&cx, arguments), false),
            Err(error) => (format!("Give `text` and `after`: {error}"), true),
        };
        Some(ToolResult {
            text,
            details: "{}".into(),
            failed,
        })
    }

    fn abandon(_cx: Context, _call_id: String) {}
}

fn remind(cx: &Context, Arguments { text, after }: Arguments) -> String {
    // An instance can be dropped between any two calls, so the count is saved.
    let key = saved::update("count", |count: &mut u32| {
        *count += 1;
        format!("reminder-{count}")
    });
    timers::set(&Timer {
        key: key.clone(),
        due: cx.now + after.0,
        label: text,
        awaited: true,
        payload: after.0.to_string(),
    });
    format!("{key} comes in {after}.")
}

impl kit::alarms::Guest for Extension {
    fn timer_fired(_cx: Context, timer: Timer) {
        let text = format!("Reminder: {} {}", timer.label, SETTINGS.postscript);
        outbox::post(&Wake {
            key: timer.key,
            message: Message::new("reminder", text.trim_end(), json!({})),
            news: false,
            waited_ms: timer.payload.parse().unwrap_or(0),
        });
    }

    fn output_matched(_cx: Context, _process: ProcessInfo, _output: MatchedOutput) {}

    fn process_ended(_cx: Context, _process: ProcessInfo, _end: ProcessEnd) {}
}

kit::export!(Extension: setup, tools, alarms);
