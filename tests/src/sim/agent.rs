//! The harness's agent loop: request, reply, tools, settle.

use std::collections::VecDeque;

use host_shim::observer::{self, Event, Failure, StopReason};
use host_shim::turns::Stop;
use host_shim::types::Ending;

use super::tools::Running;
use super::{Asked, Sim};
use crate::Reply;
use crate::model::{Call, Stall, Usage};

/// What even an instant model takes.
const LATENCY_MS: u64 = 20;
const COMPACTION_MS: u64 = 20_000;
const USAGE: Usage = Usage {
    input: 990,
    cached: 0,
    output: 10,
};

pub enum Agent {
    Idle,
    /// `until` is on the wall clock.
    AboutToRequest {
        since_ms: u64,
        until: u64,
    },
    Requesting(Box<Flight>),
    Compacting {
        until_ms: u64,
    },
    RunningTools {
        running: Box<Running>,
        queued: VecDeque<Call>,
    },
}

pub struct Flight {
    reply: Reply,
    /// When it ends, or next reports progress if it never ends.
    next_ms: Option<u64>,
    /// Set for an endless stream of real output.
    progress_gap_ms: Option<u64>,
}

impl Sim {
    /// Returns whether the agent moved.
    pub(super) fn advance(&mut self) -> bool {
        let due = self
            .next_move_ms()
            .is_some_and(|at_ms| at_ms <= self.elapsed_ms());
        match std::mem::replace(&mut self.agent, Agent::Idle) {
            Agent::Idle => return self.wake(),
            Agent::AboutToRequest { since_ms, .. } => {
                match self.session().before_request().expect("a usable store") {
                    Some(until) => {
                        self.agent = Agent::AboutToRequest { since_ms, until };
                        return self.obey();
                    }
                    None => self.request(since_ms),
                }
            }
            Agent::Requesting(flight) if due => self.stream(flight),
            Agent::Compacting { .. } if due => self.end_compaction(),
            Agent::RunningTools { running, queued } => {
                if !self.finish_tool(&running) {
                    self.agent = Agent::RunningTools { running, queued };
                    return false;
                }
                self.run_tools(queued);
            }
            waiting => {
                self.agent = waiting;
                return false;
            }
        }
        true
    }

    pub(super) fn next_move_ms(&self) -> Option<u64> {
        match &self.agent {
            Agent::Idle => None,
            Agent::AboutToRequest { until, .. } => Some(self.world.elapsed_at(*until)),
            Agent::Requesting(flight) => flight.next_ms,
            Agent::Compacting { until_ms } => Some(*until_ms),
            Agent::RunningTools { running, .. } => running.ends_ms(),
        }
    }

    pub(super) fn want_request(&mut self) {
        self.agent = Agent::AboutToRequest {
            since_ms: self.elapsed_ms(),
            until: 0,
        };
    }

    pub(super) fn report_progress(&mut self, every_ms: u64) {
        if let Agent::Requesting(flight) = &mut self.agent {
            flight.progress_gap_ms = flight.progress_gap_ms.map(|gap_ms| gap_ms.max(every_ms));
        }
    }

    /// Returns whether there was a turn to abort.
    pub(super) fn abort(&mut self, ending: Ending) -> bool {
        match std::mem::replace(&mut self.agent, Agent::Idle) {
            Agent::Idle | Agent::Compacting { .. } => return false,
            Agent::AboutToRequest { .. } => {}
            Agent::Requesting(_) => self.end_request(StopReason::Aborted, &Reply::default()),
            Agent::RunningTools { running, .. } => self.abandon_tool(&running),
        }
        self.observe(Event::Settled(ending));
        true
    }

    fn end_compaction(&mut self) {
        if !self.do_compactions_fail {
            let began_ms = self.elapsed_ms() - COMPACTION_MS;
            let usage = self.meter().compact(began_ms);
            self.session().bill(&usage).expect("a usable store");
            self.observe(Event::Compacted);
        }
        if !self.unread.is_empty() {
            self.want_request();
        }
    }

    fn wake(&mut self) -> bool {
        if self.session().take_compaction().expect("a usable store") {
            self.compactions.push(self.elapsed_ms());
            let until_ms = self.elapsed_ms() + COMPACTION_MS;
            self.agent = Agent::Compacting { until_ms };
            return true;
        }
        let mut news = std::mem::take(&mut self.lane_results);
        if let Some(delivery) = self.session().next_delivery().expect("a usable store") {
            self.session()
                .acknowledge(&delivery.ids)
                .expect("a usable store");
            self.deliveries.push(delivery.message.text.clone());
            news.push(delivery.message.text);
        }
        news.into_iter().for_each(|text| self.tell(text));
        !self.is_idle()
    }

    fn request(&mut self, wanted_ms: u64) {
        let advice = self.session().take_advice().expect("a usable store");
        self.unread.extend(advice.map(|message| message.text));
        let now_ms = self.elapsed_ms();
        let asked = Asked {
            index: self.requests.len(),
            at_ms: now_ms,
            wall_ms: self.wall_ms(),
            held_ms: now_ms - wanted_ms,
            pause_ms: wanted_ms - self.last_reply_ms,
            news: std::mem::take(&mut self.unread).join("\n"),
        };
        let reply = (self.script)(&asked);
        self.requests.push(asked);
        let progress_gap_ms = match reply.stall {
            Some(Stall::Reasoning(gap) | Stall::Text(gap)) => Some(gap.as_millis() as u64),
            _ => None,
        };
        let wait_ms = match reply.stall {
            Some(_) => progress_gap_ms,
            None => Some(LATENCY_MS + reply.delay.as_millis() as u64),
        };
        let next_ms = wait_ms.map(|wait_ms| now_ms + wait_ms);
        self.agent = Agent::Requesting(Box::new(Flight {
            reply,
            next_ms,
            progress_gap_ms,
        }));
        self.observe(Event::RequestStarted);
    }

    fn stream(&mut self, mut flight: Box<Flight>) {
        if let Some(gap_ms) = flight.progress_gap_ms {
            flight.next_ms = Some(self.elapsed_ms() + gap_ms);
            self.agent = Agent::Requesting(flight);
            return self.observe(Event::RequestProgressed(self.wall_ms()));
        }
        let reply = flight.reply;
        let (stop_reason, ending) = match &reply {
            Reply { error: Some(_), .. } => (StopReason::Error, Some(Ending::Failed)),
            Reply {
                length_stop: true, ..
            } => (StopReason::Length, Some(Ending::Completed)),
            _ if reply.calls.is_empty() => (StopReason::Finished, Some(Ending::Completed)),
            _ => (StopReason::ToolUse, None),
        };
        self.end_request(stop_reason, &reply);
        match ending {
            Some(ending) => self.settle(ending, reply.text),
            None => self.run_tools(reply.calls.into()),
        }
    }

    fn end_request(&mut self, stop_reason: StopReason, reply: &Reply) {
        self.last_reply_ms = self.elapsed_ms();
        let mut usage = reply.usage.unwrap_or(USAGE);
        if let Some(meter) = &mut self.meter {
            let billed = meter.request(self.requests.last().expect("a request").at_ms);
            usage.input = billed.tokens.input();
            usage.output = billed.tokens.output;
            self.session().bill(&billed).expect("a usable store");
        }
        let failure = reply.error.as_ref().map(|error| Failure {
            message: error.message.clone(),
            http_status: Some(error.status),
            retry_after: error
                .headers
                .iter()
                .find(|(name, _)| name == "retry-after")
                .map(|(_, value)| value.clone()),
        });
        self.observe(Event::RequestEnded(observer::Reply {
            stop_reason,
            empty: reply.calls.is_empty() && reply.text.trim().is_empty(),
            input_tokens: usage.input,
            output_tokens: usage.output,
            failure,
        }));
    }

    fn run_tools(&mut self, mut queued: VecDeque<Call>) {
        match queued.pop_front() {
            Some(call) => {
                self.agent = Agent::RunningTools {
                    running: Box::new(self.start_tool(&call)),
                    queued,
                }
            }
            None => self.want_request(),
        }
    }

    fn settle(&mut self, ending: Ending, text: String) {
        // A prompt that came during the last request goes on in the same turn.
        if !self.unread.is_empty() {
            return self.want_request();
        }
        let stop = Stop {
            ending,
            text,
            continued: !self.lane_results.is_empty(),
        };
        match self.session().before_settle(&stop).expect("a usable store") {
            Some(message) => self.tell(message.text),
            None => self.observe(Event::Settled(ending)),
        }
    }
}
