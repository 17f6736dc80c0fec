//! A fifth extension, for tests. It uses every hook and capability, and misbehaves on request.
//!
//! The tests load tests/fixtures/extension-1.0.0.wasm, which was built from this once and is never
//! rebuilt: it is what shows that a host still loads components made for WIT 1.0.0.

use std::hint::black_box;

use kit::alarms::{MatchedOutput, ProcessEnd, ProcessInfo};
use kit::gate::{Answer, Decision, Verdict};
use kit::types::{Context, Instant, Message, Role, Timer, ToolCall, ToolResult, Wake};
use kit::{agent, journal, machine, outbox, pending, probes, processes, rules, state, timers};

struct Fixture;

kit::export!(Fixture: setup, tools, commands, gate, turns, throttle, observer, alarms, status);

/// Does what a word in the text says.
fn misbehave(text: &str) {
    assert!(!text.contains("TRAP"));
    while black_box(text.contains("SPIN")) {}
    while black_box(text.contains("EAT")) {
        std::mem::forget(black_box(Vec::<u8>::with_capacity(16 << 20)));
    }
    while black_box(text.contains("FLOOD")) {
        state::set("flood", &"x".repeat(4096));
    }
}

fn message(text: &str) -> Message {
    Message {
        kind: "fixture".into(),
        text: text.into(),
        details: "{}".into(),
    }
}

fn post(key: &str, text: &str) {
    outbox::post(&Wake {
        key: key.into(),
        message: message(text),
        news: false,
        waited_ms: 0,
    });
}

/// One effect of every kind.
fn act(cx: &Context) {
    state::set("acted", "yes");
    post("acted", "the fixture acted");
    timers::set(&Timer {
        key: "later".into(),
        due: cx.now + 3_600_000,
        label: "later".into(),
        awaited: true,
        payload: String::new(),
    });
    let process = processes::Process {
        key: "touch".into(),
        command: "touch acted".into(),
        label: "touch".into(),
        deadline: cx.now + 60_000,
        retry_after_ms: None,
        alert: None,
        payload: String::new(),
    };
    processes::start(&process).expect("it starts");
    journal::incident("fixture-acted", "the fixture acted", "{}");
    agent::abort();
}

fn echo(cx: &Context) -> String {
    let probe = probes::Probe {
        argv: vec!["cat".into()],
        folder: cx.folders.work.clone(),
        environment: Vec::new(),
        stdin: machine::host_name(),
        timeout_ms: 30_000,
    };
    probes::run(&probe).map_or_else(|problem| problem, |output| output.stdout)
}

impl kit::setup::Guest for Fixture {
    fn configure(_: String) -> Result<Vec<String>, String> {
        Ok(Vec::new())
    }
}

impl kit::tools::Guest for Fixture {
    fn offer(_: Role) -> kit::tools::Toolset {
        let tool = |name: &str| kit::tools::Tool {
            name: name.into(),
            description: String::new(),
            parameters: r#"{"type":"object"}"#.into(),
            shell_argument: None,
        };
        kit::tools::Toolset {
            tools: ["act", "echo", "alarm"].map(tool).into(),
            instructions: String::new(),
        }
    }

    fn run(cx: Context, call: ToolCall) -> Option<ToolResult> {
        let mut text = String::new();
        match call.name.as_str() {
            "act" => {
                act(&cx);
                misbehave(&call.arguments);
            }
            "echo" => text = echo(&cx),
            _ => timers::set(&Timer {
                key: "now".into(),
                due: cx.now,
                label: "the alarm".into(),
                awaited: true,
                payload: call.arguments,
            }),
        }
        Some(ToolResult {
            text,
            details: "{}".into(),
            failed: false,
        })
    }

    fn abandon(_: Context, _: String) {}
}

impl kit::commands::Guest for Fixture {
    fn offer() -> Vec<kit::commands::Command> {
        vec![kit::commands::Command {
            name: "fixture".into(),
            description: String::new(),
        }]
    }

    fn run(_: Context, _: String, arguments: String) -> Result<kit::commands::Response, String> {
        Ok(kit::commands::Response {
            notice: arguments + &rules::names().concat(),
            prompt: None,
        })
    }
}

impl kit::gate::Guest for Fixture {
    fn judge(_: Context, call: ToolCall) -> Verdict {
        misbehave(&call.name);
        Verdict {
            decision: Decision::Allow,
            parsed: true,
        }
    }

    fn answered(_: Context, _: ToolCall, _: Answer) {}
}

impl kit::turns::Guest for Fixture {
    fn input(_: Context, text: String) -> Result<(), String> {
        misbehave(&text);
        Ok(())
    }

    fn before_settle(_: Context, stop: kit::turns::Stop) -> Option<Message> {
        (stop.text == "fixture?").then(|| message("fixture!"))
    }
}

impl kit::throttle::Guest for Fixture {
    fn before_request(_: Context) -> Option<Instant> {
        timers::get("later").map(|timer| timer.due)
    }
}

impl kit::observer::Guest for Fixture {
    fn observe(_: Context, event: kit::observer::Event) {
        if matches!(event, kit::observer::Event::Compacted) {
            pending::clear();
        }
    }
}

impl kit::alarms::Guest for Fixture {
    fn timer_fired(_: Context, timer: Timer) {
        post("alarm", "the fixture's alarm");
        misbehave(&timer.payload);
    }

    fn output_matched(_: Context, _: ProcessInfo, _: MatchedOutput) {}

    fn process_ended(_: Context, _: ProcessInfo, _: ProcessEnd) {
        post("ended", "the fixture's process ended");
    }
}

impl kit::status::Guest for Fixture {
    fn describe(_: Context) -> Option<String> {
        state::get("acted").map(|_| "acted".into())
    }
}
