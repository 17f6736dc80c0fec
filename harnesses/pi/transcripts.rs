//! pi's session files: `docs/session-format.md` in its npm package.

use std::path::Path;

use report::format::content::Content;
use report::format::json::{Tokens, check, type_of};
use report::format::{Cause, Classifier, Format, Header, Row, Source, Usage};
use serde::Deserialize;
use serde::de::Error;

pub const SOURCE: Source = Source {
    name: super::IDENTITY.name,
    title: super::TITLE,
    folders: &["sessions"],
    database: None,
    wrote: |row| row.kind == "session" || (row.kind == "message" && row.has("parentId")),
    reader: || Box::<Reader>::default(),
};

/// Custom messages that report an event, besides those in the pack's own wording.
const WAKE_TYPES: [&str; 5] = [
    "loop-watch",
    "loop-wake",
    "subagent-notify",
    "loop-pi-child-result",
    "loop-closeout-audit",
];

const BOOKKEEPING: [&str; 7] = [
    "context_edit",
    "custom",
    "label",
    "model_change",
    "session",
    "session_info",
    "thinking_level_change",
];

#[derive(Default)]
struct Reader {
    header: Option<Header>,
    after_aborted_tool: bool,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(default)]
    id: &'a str,
    timestamp: &'a str,
    #[serde(default)]
    message: Message<'a>,
    usage: Option<PiUsage>,
}

/// Any message. A `custom_message` entry has the same fields at its top level.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message<'a> {
    role: &'a str,
    #[serde(borrow)]
    content: Option<Content<'a>>,
    usage: Option<PiUsage>,
    stop_reason: Option<&'a str>,
    #[serde(borrow)]
    error_message: Option<Content<'a>>,
    custom_type: String,
    tool_call_id: String,
    tool_name: String,
    is_error: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PiUsage {
    /// Cached tokens excluded.
    input: Tokens,
    cache_read: Tokens,
    cache_write: Tokens,
    output: Tokens,
    cost: Option<Cost>,
}

#[derive(Deserialize)]
struct Cost {
    total: Option<f64>,
}

impl Format for Reader {
    fn read(&mut self, row: &str, classifier: &mut Classifier) -> serde_json::Result<Row> {
        match type_of(row).unwrap_or_default() {
            "message" => return self.message(serde_json::from_str(row)?, classifier),
            "custom_message" => custom(serde_json::from_str(row)?, classifier),
            "session" if self.header.is_none() => self.header = Some(serde_json::from_str(row)?),
            "usage" | "compaction" | "branch_summary" => {
                let entry: Entry = serde_json::from_str(row)?;
                if let Some(usage) = &entry.usage {
                    classifier.upkeep(entry.usage(usage)?);
                }
            }
            kind if BOOKKEEPING.contains(&kind) => check(row)?,
            _ => return check(row).map(|()| Row::Unknown),
        }
        Ok(Row::Known)
    }

    /// pi-subagents keeps a lane's file below a folder that is named like its root's file.
    fn root_by_path(&self, path: &Path) -> Option<String> {
        let beside = path
            .ancestors()
            .skip(1)
            .filter(|folder| folder.with_added_extension("jsonl").is_file());
        let (_, id) = beside.last()?.file_name()?.to_str()?.split_once('_')?;
        Some(id.into())
    }

    fn stated_header(&mut self) -> Option<Header> {
        self.header.take()
    }
}

impl Reader {
    fn message(
        &mut self,
        mut entry: Entry,
        classifier: &mut Classifier,
    ) -> serde_json::Result<Row> {
        let mut message = std::mem::take(&mut entry.message);
        let after_aborted_tool = std::mem::take(&mut self.after_aborted_tool);
        if matches!(message.role, "custom" | "hookMessage") {
            custom(message, classifier);
            return Ok(Row::Known);
        }
        let content = message.content.take().unwrap_or_default();
        match message.role {
            "user" => classifier.prompt(Cause::Person, &content.text),
            "assistant" => {
                let usage = message.usage.ok_or_else(|| Error::missing_field("usage"))?;
                let usage = entry.usage(&usage)?;
                if let Some(error) = &message.error_message {
                    classifier.error(usage.at, &error.text);
                }
                // Interrupting a tool leaves an aborted reply for a request that was never sent.
                let aborted = message.stop_reason == Some("aborted") && usage.input_tokens == 0;
                if !(aborted && after_aborted_tool) {
                    classifier.request(usage);
                    content.report_calls("toolCall", classifier);
                }
            }
            // Its `usage` is not counted: it restates that of a lane, which has a file of its own.
            "toolResult" => {
                let output = &content.text;
                self.after_aborted_tool = message.is_error && output.ends_with(" aborted");
                // The shell also flags a command that ran and failed.
                let ran = message.tool_name == "bash"
                    && !output.starts_with("loop-guard")
                    && !output.starts_with("Validation failed");
                classifier.result(&message.tool_call_id, output, message.is_error && !ran);
            }
            "system" | "bashExecution" => {}
            _ => return Ok(Row::Unknown),
        }
        Ok(Row::Known)
    }
}

fn custom(message: Message, classifier: &mut Classifier) {
    let cause = if WAKE_TYPES.contains(&message.custom_type.as_str()) {
        Cause::Wake
    } else {
        Cause::EmptyContinuation
    };
    classifier.prompt(cause, &message.content.unwrap_or_default().text);
}

impl Entry<'_> {
    fn usage(&self, usage: &PiUsage) -> serde_json::Result<Usage> {
        // Entry ids are short and unique only within a session; a fork keeps both id and time.
        Ok(Usage {
            key: [self.timestamp, self.id].concat(),
            at: self.timestamp.parse().map_err(Error::custom)?,
            input_tokens: usage.input.get() + usage.cache_read.get() + usage.cache_write.get(),
            cached_input_tokens: usage.cache_read.get(),
            output_tokens: usage.output.get(),
            // A model with no price has a cost of zero.
            cost_usd: usage
                .cost
                .as_ref()
                .and_then(|cost| cost.total)
                .filter(|total| *total > 0.0),
        })
    }
}
