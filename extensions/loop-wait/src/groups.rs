//! Watchers that share one wake: when all of them have ended, or one fails.

use std::collections::BTreeMap;

use kit::pending::{self, Kind};
use kit::types::{Context, Instant, Message, Wake};
use kit::{outbox, saved, state};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::WAKE_KIND;

const STATE_KEY: &str = "groups";

type Groups = BTreeMap<String, Group>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Group {
    running: Vec<String>,
    /// The members that succeeded, each with its report. Once none is running, these are the
    /// contents of the wake that was posted.
    done: Vec<(String, String)>,
    news: bool,
    since: Instant,
}

pub fn join(cx: &Context, name: &str, id: &str) {
    saved::update(STATE_KEY, |groups: &mut Groups| {
        // A quick member can end before the agent has started the rest. Its wake is then taken back.
        if groups
            .get(name)
            .is_some_and(|group| group.running.is_empty())
            && !outbox::withdraw(&wake_key(name))
        {
            groups.remove(name);
        }
        let queued = pending::items(Kind::Wake, u32::MAX);
        let is_queued = |key: String| queued.iter().any(|wake| wake.key == key);
        groups.retain(|other, group| {
            other == name || !group.running.is_empty() || is_queued(wake_key(other))
        });
        let group = groups.entry(name.into()).or_insert_with(|| Group {
            since: cx.now,
            ..Group::default()
        });
        group.running.push(id.into());
    });
}

pub fn has_member(id: &str) -> bool {
    let groups: Groups = saved::load(STATE_KEY).unwrap_or_default();
    groups
        .values()
        .any(|group| group.running.iter().any(|member| member == id))
}

/// Takes in a watcher's wake. Returns what to post now, which is that wake if it is in no group.
pub fn collect(cx: &Context, wake: Wake, succeeded: bool) -> Option<Wake> {
    let merged = without_member(&wake.key, |name, group| {
        group.news |= wake.news;
        let report = (wake.key.clone(), wake.message.text.clone());
        if succeeded {
            group.done.push(report);
            return group
                .running
                .is_empty()
                .then(|| group.wake(cx, name, wake_key(name)));
        }
        // Its own key, so that the group's later wake cannot replace it.
        group.done.insert(0, report);
        let failure = group.wake(cx, name, format!("{} {}", wake_key(name), wake.key));
        group.done = Vec::new();
        group.news = false;
        Some(failure)
    });
    merged.unwrap_or(Some(wake))
}

/// The agent stopped a member. If it was the last, returns the reports that were waiting for it.
pub fn leave(id: &str) -> Option<Vec<String>> {
    without_member(id, |_, group| match group.running.is_empty() {
        true => group.done.drain(..).map(|(_, report)| report).collect(),
        false => Vec::new(),
    })
}

/// A person stopped a member. The others' results are still owed.
pub fn lose(cx: &Context, id: &str) {
    without_member(id, |name, group| {
        if group.running.is_empty() && !group.done.is_empty() {
            outbox::post(&group.wake(cx, name, wake_key(name)));
        }
    });
}

pub fn forget_all() {
    state::remove(STATE_KEY);
}

/// Takes `id` off its group's running list, and then calls `change`.
fn without_member<T>(id: &str, change: impl FnOnce(&str, &mut Group) -> T) -> Option<T> {
    saved::update(STATE_KEY, |groups: &mut Groups| {
        let (name, group) = groups
            .iter_mut()
            .find(|(_, group)| group.running.iter().any(|member| member == id))?;
        group.running.retain(|member| member != id);
        Some(change(name, group))
    })
}

fn wake_key(name: &str) -> String {
    format!("group {name}")
}

impl Group {
    fn wake(&self, cx: &Context, name: &str, key: String) -> Wake {
        let (ids, mut parts): (Vec<_>, Vec<_>) = self.done.iter().cloned().unzip();
        parts.push(match self.running.is_empty() {
            true => format!("Group {name}: all have ended."),
            false => format!("Group {name}: still running: {}.", self.running.join(", ")),
        });
        let details =
            json!({ "id": ids.first(), "group": name, "ended": ids, "running": self.running });
        Wake {
            key,
            message: Message::new(WAKE_KIND, parts.join("\n\n"), details),
            news: self.news,
            waited_ms: cx.now.saturating_sub(self.since),
        }
    }
}
