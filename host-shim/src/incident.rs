//! Incident files, and the user's command for being told about them.

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::home::create_private_dir;
use crate::machine::spawn_detached;
use crate::store::{JournalEntry, fresh_id};
use crate::{Conversation, Home};

const FORMAT: u32 = 1;

pub fn raise(
    home: &Home,
    conversation: &Conversation,
    entry: &JournalEntry,
    on_incident: &[String],
) -> Result<()> {
    let at = jiff::Timestamp::from_millisecond(entry.at_ms as i64)?;
    let mut record = json!({
        "v": FORMAT,
        "session": conversation.id,
        "class": entry.kind,
        "at": at,
        "home": home.root().to_string_lossy(),
        "cwd": conversation.cwd.to_string_lossy(),
        "component": entry.component,
        "summary": entry.summary,
    });
    if let (Value::Object(record), Value::Object(details)) = (&mut record, entry.details.clone()) {
        for (key, value) in details {
            record.entry(key).or_insert(value);
        }
    }

    let path = home.incidents().join(format!(
        "{}-{}.json",
        at.strftime("%Y%m%dT%H%M%S%3fZ"),
        fresh_id()
    ));
    create_private_dir(&home.incidents())?;
    // Whoever watches the folder sees only whole files.
    let mut file = tempfile::NamedTempFile::new_in(home.pack_dir())?;
    writeln!(file, "{record:#}")?;
    file.persist(&path)?;

    let Some((program, arguments)) = on_incident.split_first() else {
        return Ok(());
    };
    // The summary can hold the model's words, so it never becomes part of a command line.
    let mut command = Command::new(program);
    command
        .args(
            arguments
                .iter()
                .map(|argument| argument.replace("{file}", &path.to_string_lossy())),
        )
        .env("LOOP_PACK_INCIDENT_FILE", &path)
        .env(
            "LOOP_PACK_INCIDENT_SUMMARY",
            entry.summary.replace('\0', ""),
        );
    spawn_detached(&mut command).with_context(|| format!("cannot run on_incident's `{program}`"))
}
