//! Makes a restore point whenever the folder changes hands: as a conversation opens, before each
//! call that may change files, and when the agent stops. `loop-pack undo` goes back to one.
//!
//! It uses nothing but the public SDK. `loop-pack take-point` does the copying.

mod order;
mod settings;

use kit::observer::Event;
use kit::settings::Configured;
use kit::time::Millis;
use kit::turns::Stop;
use kit::types::{Action, Context, Message, ShellMode, ToolCall};
use kit::{agent, journal, losses, pending, saved, shell_observer};
use order::Order;
use seams::undo::{Answer, Author, Making};
use serde::{Deserialize, Serialize};
use settings::{Settings, When};

const LONGEST_LABEL: usize = 200;
/// A probe has a minute.
const LONGEST_WAIT: Millis = Millis::seconds(50);
/// For a turn's end, and for calls that find a point still unfinished after the whole wait.
const SHORT_WAIT: Millis = Millis::seconds(3);
const ACTIVITY: &str = "activity";

static SETTINGS: Configured<Settings> = Configured::empty();

/// What of this conversation's can be changing files.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Activity {
    /// The ids of the calls that are under way, and of the harness's jobs.
    calls: Vec<String>,
    jobs: Vec<String>,
    has_watchers: bool,
    /// Where the calls were made. A harness can report their end from a folder that one entered.
    folder: Option<String>,
    /// If a request follows with no word of the call's end, it was interrupted.
    was_prompted_in_a_call: bool,
    /// Who the latest point was made for.
    author: Author,
    latest_call: String,
    is_behind: bool,
    /// The last warning, so that one that every call meets is shown once.
    warned: Option<String>,
}

struct Component;

impl kit::setup::Guest for Component {
    fn configure(settings: String) -> Result<Vec<String>, String> {
        SETTINGS.configure(&settings)
    }
}

impl kit::before_change::Guest for Component {
    fn prepare(cx: Context, call: ToolCall) {
        update(&cx, |activity| activity.begin(&cx, &call));
    }
}

impl kit::observer::Guest for Component {
    fn observe(cx: Context, event: Event) {
        match event {
            // The first call waits for this point, and says so if it fails.
            Event::Opened => update(&cx, |activity| {
                activity.jobs.clear();
                activity.start_afresh(&cx);
            }),
            Event::RequestStarted => update(&cx, |activity| {
                if activity.was_prompted_in_a_call {
                    activity.start_afresh(&cx);
                }
            }),
            Event::ToolEnded(finished) => update(&cx, |activity| {
                activity.was_prompted_in_a_call = false;
                activity.calls.retain(|id| *id != finished.call.id);
                activity.hand_over(&cx, Millis(0));
            }),
            // It may be a watcher's end.
            Event::WakePosted(_) | Event::Cleared => {
                update(&cx, |activity| activity.hand_over(&cx, Millis(0)))
            }
            Event::Settled(_) => update(&cx, |activity| {
                activity.calls.clear();
                activity.was_prompted_in_a_call = false;
                // The person is about to see the end, so the point comes before their next edit.
                if !activity.latest_call.is_empty() {
                    activity.author = Author::Agent;
                }
                activity.hand_over(&cx, SHORT_WAIT);
                activity.latest_call.clear();
            }),
            _ => {}
        }
    }
}

impl kit::turns::Guest for Component {
    fn input(cx: Context, _: String) -> Result<(), String> {
        update(&cx, |activity| {
            activity.was_prompted_in_a_call = !activity.calls.is_empty()
        });
        Ok(())
    }

    fn before_settle(_: Context, _: Stop) -> Option<Message> {
        None
    }
}

impl kit::shell_observer::Guest for Component {
    fn observe(cx: Context, event: shell_observer::Event) {
        use shell_observer::Event::{JobCollected, JobEnded, JobStarted};
        use shell_observer::JobEnd;
        match event {
            JobStarted(job) => update(&cx, |activity| {
                activity.jobs.push(job.id);
                activity.hand_over(&cx, Millis(0));
            }),
            JobEnded(JobEnd { id, .. }) | JobCollected(id) => update(&cx, |activity| {
                activity.jobs.retain(|job| *job != id);
                activity.hand_over(&cx, Millis(0));
            }),
            _ => {}
        }
    }

    fn shorten(_: Context, _: String) -> Option<String> {
        None
    }
}

fn update(cx: &Context, change: impl FnOnce(&mut Activity)) {
    match SETTINGS.when {
        When::Never => {}
        When::Loop if !cx.unattended => {}
        When::Loop | When::Always => saved::update(ACTIVITY, change),
    }
}

impl Activity {
    fn begin(&mut self, cx: &Context, call: &ToolCall) {
        self.calls.push(call.id.clone());
        self.has_watchers |=
            matches!(&call.action, Action::Shell(shell) if shell.mode == ShellMode::Watched);
        self.author = Author::Agent;
        self.latest_call = label(call);

        let foreseen = losses::foreseen();
        let removes = foreseen.iter().any(|loss| loss.how == losses::How::Removed);
        let wait = match (removes, self.is_behind) {
            (true, _) => LONGEST_WAIT,
            (false, true) => SETTINGS.wait.min(SHORT_WAIT),
            (false, false) => SETTINGS.wait.min(LONGEST_WAIT),
        };
        self.folder = Some(cx.folders.work.clone());
        let order = Order {
            call: &self.latest_call,
            losses: &foreseen,
            ..self.order(cx)
        };
        let Answer {
            making,
            unheld: lost,
        } = order::send(cx, order, wait);
        self.is_behind = making == Making::Slow;
        let (warning, remark) = match making {
            Making::Done => (None, ""),
            Making::Slow => (
                Some("the restore point is slow, so the call went ahead of it. It is listed as incomplete.".into()),
                ", since the point is not finished yet",
            ),
            Making::Failed(cause) => (
                Some(format!("calls go ahead with no restore point: {cause}.")),
                ", since no point can be made here",
            ),
        };
        if !lost.is_empty() {
            losses::cannot_restore(&format!("{}{remark}", lost.join(", ")));
        }
        if let Some(warning) = warning.as_ref().filter(|_| warning != self.warned) {
            journal::write("no-point", warning, "{}");
            agent::notify(&format!("loop-undo: {warning}"));
        }
        self.warned = warning;
    }

    fn order<'a>(&'a self, cx: &'a Context) -> Order<'a> {
        Order {
            folder: self.folder.as_ref().unwrap_or(&cx.folders.work),
            author: self.author,
            call: "",
            losses: &[],
            is_late: false,
        }
    }

    /// No call is under way, whatever was last heard.
    fn start_afresh(&mut self, cx: &Context) {
        let is_late = !std::mem::take(&mut self.calls).is_empty();
        self.was_prompted_in_a_call = false;
        self.folder.take_if(|_| !is_late);
        self.author = self.author_now();
        order::send(
            cx,
            Order {
                is_late,
                ..self.order(cx)
            },
            Millis(0),
        );
    }

    fn author_now(&mut self) -> Author {
        self.has_watchers &= !self.calls.is_empty() || pending::count(pending::Kind::Process) > 0;
        match (
            self.calls.is_empty(),
            self.has_watchers || !self.jobs.is_empty(),
        ) {
            (false, _) => Author::Agent,
            (true, true) => Author::Background,
            (true, false) => Author::Person,
        }
    }

    /// Makes a point if the next changes will be another's.
    fn hand_over(&mut self, cx: &Context, wait: Millis) {
        let author = self.author_now();
        if author != std::mem::replace(&mut self.author, author) {
            order::send(cx, self.order(cx), wait);
        }
    }
}

fn label(call: &ToolCall) -> String {
    let text = match &call.action {
        Action::Shell(shell) => shell.command.clone(),
        Action::Write(paths) => format!("{} {}", call.name, paths.join(" ")),
        _ => call.name.clone(),
    };
    text.chars().take(LONGEST_LABEL).collect()
}

kit::export!(Component: setup, before_change, observer, turns, shell_observer);
