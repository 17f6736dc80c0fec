//! Cuts off stalled model requests and slows down pointless ones.

mod brake;
mod follow_up;
mod limits;
mod novelty;
mod request;
mod settings;
mod spin;

use kit::alarms::{MatchedOutput, ProcessEnd, ProcessInfo};
use kit::observer::Event;
use kit::settings::Configured;
use kit::shell_observer;
use kit::turns::Stop;
use kit::types::{Context, Instant, Message, Timer};

static SETTINGS: Configured<settings::Settings> = Configured::empty();

struct Component;

impl kit::setup::Guest for Component {
    fn configure(settings: String) -> Result<Vec<String>, String> {
        let warnings = SETTINGS.configure(&settings)?;
        SETTINGS.validate()?;
        Ok(warnings)
    }
}

impl kit::turns::Guest for Component {
    fn input(_cx: Context, _text: String) -> Result<(), String> {
        follow_up::reset();
        brake::reset();
        Ok(())
    }

    fn before_settle(cx: Context, stop: Stop) -> Option<Message> {
        brake::turn_ending(&cx);
        follow_up::before_settle(&stop)
    }
}

impl kit::throttle::Guest for Component {
    fn before_request(cx: Context) -> Option<Instant> {
        brake::before_request(&cx)
    }
}

impl kit::observer::Guest for Component {
    fn observe(cx: Context, event: Event) {
        follow_up::observe(&cx, &event);
        limits::observe(&cx, &event);
        brake::observe(&cx, &event);
    }
}

impl shell_observer::Guest for Component {
    fn observe(cx: Context, event: shell_observer::Event) {
        use shell_observer::Event::{JobCollected, JobEnded, MessageQueued};
        if matches!(event, JobEnded(_) | JobCollected(_) | MessageQueued) {
            brake::note_outside_event(&cx);
        }
    }

    fn shorten(_cx: Context, _command: String) -> Option<String> {
        None
    }
}

impl kit::alarms::Guest for Component {
    fn timer_fired(cx: Context, timer: Timer) {
        limits::expire(&cx, &timer);
    }

    fn output_matched(_cx: Context, _process: ProcessInfo, _output: MatchedOutput) {}

    fn process_ended(_cx: Context, _process: ProcessInfo, _end: ProcessEnd) {}
}

impl kit::status::Guest for Component {
    fn describe(cx: Context) -> Option<String> {
        brake::describe(&cx)
    }
}

kit::export!(Component: setup, turns, throttle, observer, shell_observer, alarms, status);
