//! Tools that let an agent wait without making model requests.

mod arguments;
mod blocking;
mod groups;
mod inventory;
mod lanes;
mod receipt;
mod schedule;
mod settings;
mod timer;
mod toolset;
mod watcher;

use kit::alarms::{MatchedOutput, ProcessEnd, ProcessInfo};
use kit::observer::Event;
use kit::outbox;
use kit::types::{Context, Ending, Role, Timer, ToolCall, ToolResult};

use arguments::Arguments;

struct LoopWait;

kit::export!(LoopWait: setup, tools, observer, alarms, status);

impl kit::setup::Guest for LoopWait {
    fn configure(table: String) -> Result<Vec<String>, String> {
        settings::SETTINGS.configure(&table)
    }
}

impl kit::tools::Guest for LoopWait {
    fn offer(role: Role) -> kit::tools::Toolset {
        toolset::for_role(role)
    }

    fn run(cx: Context, call: ToolCall) -> Option<ToolResult> {
        let outcome =
            Arguments::parse(&call.arguments).and_then(|arguments| match call.name.as_str() {
                toolset::WATCH_START => watcher::start(&cx, &arguments).map(Some),
                toolset::WATCH_STOP => watcher::stop(&arguments).map(Some),
                toolset::WAKE_AT => timer::arm(&cx, &arguments).map(Some),
                toolset::WAKE_CANCEL => timer::cancel(&arguments).map(Some),
                toolset::WATCH_PROCESS => blocking::start(&cx, &call.id, &arguments).map(|()| None),
                _ => unreachable!("the shim passes on only the tools that were offered"),
            });
        outcome.unwrap_or_else(|problem| {
            Some(ToolResult {
                text: format!("{}: {problem}", call.name),
                details: "{}".into(),
                failed: true,
            })
        })
    }

    fn abandon(_: Context, call_id: String) {
        blocking::abandon(&call_id);
    }
}

impl kit::alarms::Guest for LoopWait {
    fn timer_fired(cx: Context, fired: Timer) {
        timer::fired(&cx, fired);
    }

    fn output_matched(cx: Context, process: ProcessInfo, output: MatchedOutput) {
        watcher::matched(&cx, &process, &output);
    }

    fn process_ended(cx: Context, process: ProcessInfo, end: ProcessEnd) {
        if !blocking::ended(&process, &end) {
            watcher::ended(&cx, &process, &end);
        }
    }
}

impl kit::observer::Guest for LoopWait {
    fn observe(cx: Context, event: Event) {
        match event {
            // A person who pressed Esc wants the floor, and keeps it until their next turn ends.
            Event::Settled(Ending::Interrupted) if cx.role == Role::Root => outbox::hold(),
            Event::Settled(_) => {
                outbox::release();
                blocking::forget_calls();
            }
            Event::Opened => blocking::forget_calls(),
            Event::Compacted => inventory::remind(),
            Event::LaneStarted(lane) => lanes::started(&cx, &lane),
            Event::LaneEnded(id) => lanes::ended(&id),
            Event::Cleared => {
                groups::forget_all();
                blocking::resolve_all_as_stopped();
            }
            _ => {}
        }
    }
}

impl kit::status::Guest for LoopWait {
    fn describe(cx: Context) -> Option<String> {
        inventory::summary(&cx)
    }
}

fn success(text: String, details: serde_json::Value) -> ToolResult {
    ToolResult {
        text,
        details: details.to_string(),
        failed: false,
    }
}

/// Short, because models drop and garble long ids. Never reused in a conversation.
fn next_id(prefix: char) -> String {
    kit::saved::update(&format!("last id {prefix}"), |last: &mut u64| {
        *last += 1;
        format!("{prefix}{last}")
    })
}
