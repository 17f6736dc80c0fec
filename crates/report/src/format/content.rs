//! Message content, which in every harness is a string or a list of blocks.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::classify::Classifier;

/// Text blocks are joined until there is this much.
const JOINED_BYTES: usize = 2048;

/// A message's content, split into its text and its other blocks.
#[derive(Default)]
pub struct Content<'a> {
    /// The string, or the first text blocks joined by newlines.
    pub text: String,
    /// The blocks that are not text.
    pub blocks: Vec<Block<'a>>,
}

/// The union of the fields that matter in text, tool call and tool result blocks.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block<'a> {
    /// The block's `type`, in the harness's own spelling.
    #[serde(rename = "type")]
    pub kind: &'a str,
    #[serde(borrow)]
    text: Option<Content<'a>>,
    /// Its shape depends on the block's type.
    #[serde(borrow)]
    pub content: Option<&'a RawValue>,
    /// The id of the tool call that the block makes or answers. Empty if it has none.
    #[serde(borrow, alias = "tool_use_id")]
    pub id: Cow<'a, str>,
    #[serde(borrow)]
    name: Cow<'a, str>,
    #[serde(borrow, alias = "input")]
    arguments: Option<&'a RawValue>,
    /// Whether a tool's result is marked as an error. `None` if the block does not say.
    pub is_error: Option<bool>,
}

impl Content<'_> {
    /// Tells the classifier of each block of type `kind`, as a tool call.
    pub fn report_calls(&self, kind: &str, classifier: &mut Classifier) {
        for call in self.blocks.iter().filter(|block| block.kind == kind) {
            let arguments = call.arguments.map_or("", RawValue::get);
            classifier.call(&call.id, &call.name, arguments);
        }
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // As bytes, because JavaScript harnesses write lone surrogates where they cut a string,
        // and serde_json refuses those in a `str`. It hands a list to `visit_seq` all the same.
        deserializer.deserialize_bytes(ContentVisitor)
    }
}

struct ContentVisitor;

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a list of blocks")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        // Strict validation is several times faster, and nearly always passes.
        let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::from);
        Ok(Content {
            text: text.into_owned(),
            blocks: Vec::new(),
        })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut blocks: A) -> Result<Self::Value, A::Error> {
        let mut content = Content::default();
        while let Some(block) = blocks.next_element::<Block>()? {
            if !block.kind.ends_with("text") {
                content.blocks.push(block);
            } else if content.text.is_empty() {
                content.text = block.text.unwrap_or_default().text;
            } else if content.text.len() < JOINED_BYTES {
                content.text.push('\n');
                content.text += &block.text.unwrap_or_default().text;
            }
        }
        Ok(content)
    }
}
