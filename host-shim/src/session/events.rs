//! Turns, requests and lanes. A component that fails here is skipped, with an incident.

use std::rc::Rc;

use anyhow::Result;

use super::transaction::{self, Discard, hook};
use super::{Session, tally};
use crate::Store;
use crate::observer::Event;
use crate::runtime::Effect;
use crate::turns::Stop;
use crate::types::{Action, Message};
use crate::wit::tally::Entry;

const KEPT_RESULT_BYTES: usize = 4 << 10;

impl Session {
    /// A person sent a prompt. Returns why it is refused, if it is.
    pub fn input(&mut self, text: &str) -> Result<Option<String>> {
        let outcome = self
            .transact(|event| first_refusal(event, text))
            .or_else(|error| self.input_without_store(text, error));
        self.traced("input", text, outcome)
    }

    /// Tries a prompt on an empty store, after the real one has failed with `error`. A prompt that
    /// would leave the agent unattended must not pass for chat, so it is refused.
    fn input_without_store(&mut self, text: &str, error: anyhow::Error) -> Result<Option<String>> {
        let stand_in = Rc::new(Store::in_memory()?);
        let was_scratch = std::mem::replace(&mut self.is_scratch, true);
        let refusal = self.transact_quietly(&stand_in, |event| first_refusal(event, text));
        self.is_scratch = was_scratch;
        if stand_in.is_unattended(&self.conversation.id)? {
            return Ok(Some(format!(
                "loop-pack: the loop was not started: {error:#}. `loop-pack doctor` names the remedy."
            )));
        }
        match refusal? {
            Some(refusal) => Ok(Some(refusal)),
            None => Err(error),
        }
    }

    /// The agent is about to go idle. A message continues the turn.
    pub fn before_settle(&mut self, stop: &Stop) -> Result<Option<Message>> {
        let outcome = self.transact(|event| {
            let mut stop = stop.clone();
            let mut first = None;
            for index in event.extensions() {
                let called = event.call(
                    index,
                    stop.text.len(),
                    hook!(turns.call_before_settle(&stop)),
                )?;
                // The first message counts. Later components are told that the turn goes on.
                if first.is_none()
                    && let Some(message) = called.returned().flatten()
                {
                    first = Some(message);
                    stop.continued = true;
                }
            }
            Ok(first)
        });
        self.traced("before-settle", stop, outcome)
    }

    /// When the next model request may go, if not now. Ask again after every event and ring.
    pub fn before_request(&mut self) -> Result<Option<u64>> {
        if let Some(until_ms) = self.root_delays_until()? {
            return Ok(Some(until_ms));
        }
        let store = self.store()?;
        let outcome = self.transact_quietly(&store, |event| {
            let untils = event.answers(0, hook!(throttle.call_before_request()));
            let untils = untils.collect::<Result<_, _>>()?;
            Ok(event.latest_to_come(untils))
        });
        self.traced("before-request", (), outcome)
    }

    /// Tells the components what has happened in the harness, and records lanes that start or end.
    pub fn observe(&mut self, mut happened: Event) -> Result<()> {
        if let Event::ToolEnded(finished) = &mut happened {
            let text = &mut finished.outcome.text;
            text.drain(..text.ceil_char_boundary(text.len().saturating_sub(KEPT_RESULT_BYTES)));
            if let Action::Shell(shell) = &finished.call.action
                && !finished.call.from_pack
            {
                let folder = shell.folder.as_deref().unwrap_or_default();
                let folder = self.conversation.cwd.join(folder);
                let ended_on_refusal =
                    self.explain_refusals(text, finished.outcome.failed, &folder)?;
                if ended_on_refusal {
                    finished.outcome.failed = true;
                }
            }
        }
        let entries = self.entries_for(&happened);
        let is_root = self.spends_for_itself()?;
        self.traced("observe", &happened, ());
        self.transact(|event| {
            let store = event.store();
            let conversation = event.conversation();
            match &happened {
                Event::LaneStarted(lane) => {
                    store.add_lane(conversation, lane, event.scope.now_ms)?;
                }
                Event::LaneEnded(id) => {
                    // One that was killed leaves what it waited for.
                    for process in store.clear_pending(&format!("{conversation}/{id}"))? {
                        event.scope.push(Effect::Dismiss(process));
                    }
                    store.remove_lane(conversation, id)?;
                }
                Event::RequestStarted => {
                    store.change_context(conversation, |it| it.is_compaction_due = false)?;
                }
                Event::Compacted => store.change_context(conversation, |it| it.tokens = 0)?,
                _ => {}
            }
            if is_root {
                match &happened {
                    Event::LaneEnded(id) => tally::note_all(event, Some(id), &[Entry::Idle])?,
                    _ => tally::note_all(event, None, &entries)?,
                }
            }
            event.announce(&happened)
        })?;
        if !is_root {
            self.tally(&entries)?;
        }
        if matches!(happened, Event::RequestEnded(_)) {
            self.tallied_early = 0;
        }
        if happened == Event::Opened {
            self.keep_house()?;
        }
        Ok(())
    }

    /// What each component has to say, in one line. Empty if none has anything.
    pub fn status_line(&mut self) -> Result<String> {
        let store = self.store()?;
        self.transact_quietly(&store, |event| {
            let mut parts: Vec<String> = Vec::new();
            for answer in event.answers(0, hook!(status.call_describe())) {
                if let Some(part) = answer? {
                    parts.push(part);
                }
            }
            Ok(parts.join(" · "))
        })
    }
}

/// Offers a prompt to each component in turn, until one refuses it.
fn first_refusal(event: &mut transaction::Event, text: &str) -> Result<Option<String>, Discard> {
    for answer in event.answers(text.len(), hook!(turns.call_input(text))) {
        if let Err(refusal) = answer? {
            return Ok(Some(refusal));
        }
    }
    Ok(None)
}
