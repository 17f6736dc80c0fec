//! Tools that let an agent wait without making model requests.

mod arguments;
mod blocking;
mod cache;
mod compaction;
mod groups;
mod hold;
mod inventory;
mod jobs;
mod lanes;
mod locks;
mod receipt;
mod schedule;
mod settings;
mod timer;
mod toolset;
mod watcher;

use arguments::Arguments;
use hold::End;
use kit::alarms::{MatchedOutput, ProcessEnd, ProcessInfo};
use kit::before_run::Amendment;
use kit::observer::Event;
use kit::turns::Stop;
use kit::types::{Action, Context, Ending, Instant, Message, Role, Timer, ToolCall, ToolResult};
use kit::{outbox, shell_observer};

const WAKE_KIND: &str = "loop-watch";
const LABEL_CHARS: usize = 60;
/// Starts the key of the timer that stands for the wait for a job.
const JOB_TIMER: &str = "job-";

struct LoopWait;

kit::export!(LoopWait: setup, tools, turns, throttle, observer, shell_observer, before_run, alarms, status);

impl kit::setup::Guest for LoopWait {
    fn configure(table: String) -> Result<Vec<String>, String> {
        let mut warnings = settings::SETTINGS.configure(&table)?;
        warnings.extend(locks::naming_problem());
        Ok(warnings)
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
        match fired.key.as_str() {
            lanes::STOP => lanes::abort(&cx, &fired),
            kit::HOLD | kit::PACE => hold::end(&cx, End::Cap),
            compaction::KEY => compaction::timer_fired(&cx),
            key if key.starts_with(JOB_TIMER) => jobs::timer_fired(&cx, &fired),
            _ => timer::fired(&cx, fired),
        }
    }

    fn output_matched(cx: Context, process: ProcessInfo, output: MatchedOutput) {
        watcher::matched(&cx, &process, &output);
    }

    fn process_ended(cx: Context, process: ProcessInfo, end: ProcessEnd) {
        match blocking::ended(&process, &end) {
            true => hold::end(&cx, End::Event),
            false => watcher::ended(&cx, &process, &end),
        }
    }
}

impl kit::turns::Guest for LoopWait {
    fn input(cx: Context, text: String) -> Result<(), String> {
        lanes::given(&cx, &text);
        hold::hear_person(&cx);
        Ok(())
    }

    fn before_settle(cx: Context, stop: Stop) -> Option<Message> {
        if cx.role == Role::Root {
            jobs::turn_ending(&cx, &stop.text);
        }
        None
    }
}

impl kit::throttle::Guest for LoopWait {
    fn before_request(cx: Context) -> Option<Instant> {
        compaction::before_request(&cx)
            .or_else(|| hold::before_request(&cx))
            // A hold that has just run out may have called for a compaction.
            .or_else(|| compaction::before_request(&cx))
    }
}

impl kit::observer::Guest for LoopWait {
    fn observe(cx: Context, event: Event) {
        match event {
            Event::RequestStarted => {
                hold::request_started(&cx);
                jobs::request_started();
                cache::request_started(&cx);
                compaction::call_off();
            }
            Event::RequestEnded(reply) => {
                cache::review_warming();
                compaction::request_ended(&reply);
            }
            Event::ToolEnded(finished) => {
                hold::tool_ended(&cx, &finished);
                jobs::tool_ended(&finished);
            }
            Event::WakePosted(_) => hold::wake_posted(&cx),
            Event::Settled(ending) => {
                lanes::settled(&cx, ending);
                hold::end(&cx, End::Person);
                compaction::settled(&cx, ending);
                // A person who pressed Esc wants the floor, and keeps it until their next turn ends.
                if ending == Ending::Interrupted && cx.role == Role::Root {
                    return outbox::hold();
                }
                outbox::release();
                blocking::forget_calls();
            }
            Event::Opened => {
                hold::end(&cx, End::Restart);
                jobs::forget_all();
                compaction::call_off();
                blocking::forget_calls();
            }
            Event::Compacted => {
                // The model has lost what it saw.
                hold::end(&cx, End::Event);
                inventory::remind(jobs::listed());
            }
            Event::LaneStarted(lane) => lanes::started(&cx, &lane),
            Event::LaneEnded(id) => {
                hold::end(&cx, End::Event);
                lanes::ended(&id);
            }
            Event::Cleared => {
                groups::forget_all();
                jobs::dismiss_all();
                blocking::resolve_all_as_stopped();
                lanes::stop(&cx);
            }
            _ => {}
        }
    }
}

impl shell_observer::Guest for LoopWait {
    fn observe(cx: Context, event: shell_observer::Event) {
        use shell_observer::Event;
        match event {
            Event::Ran(run) => hold::ran(&cx, &run, jobs::any_runs()),
            Event::JobStarted(job) => jobs::started(&cx, job),
            Event::Asked(question) => jobs::asked(question),
            Event::JobEnded(end) => jobs::ended(&cx, &end),
            Event::JobCollected(id) => jobs::collected(&cx, &id),
            Event::MessageQueued => hold::end(&cx, End::Event),
        }
    }

    fn shorten(cx: Context, command: String) -> Option<String> {
        hold::shorten(&cx, &command)
    }
}

impl kit::before_run::Guest for LoopWait {
    fn amend(cx: Context, call: ToolCall) -> Option<Amendment> {
        let Action::Shell(shell) = call.action else {
            return None;
        };
        locks::queued(&cx, &shell.command).map(Amendment::Command)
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
