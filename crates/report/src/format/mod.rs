//! What a reader of one harness's transcripts is made of. It turns rows into calls on the
//! [`Classifier`], and decides nothing else.

pub mod content;
pub mod json;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use crate::cause::Cause;
pub use crate::classify::{Allowance, Classifier};
pub use crate::usage::Usage;

/// The transcripts of one harness. Serialises to its name.
#[derive(Clone, Copy, Serialize)]
#[serde(into = "&str")]
pub struct Source {
    /// The harness's name in JSON and on the command line.
    pub name: &'static str,
    /// The harness's name as it is shown to people.
    pub title: &'static str,
    /// Where its home keeps them.
    pub folders: &'static [&'static str],
    /// In place of files.
    pub database: Option<Database>,
    /// Whether only this harness writes such a row.
    pub wrote: fn(&Signature) -> bool,
    /// Makes a fresh reader, for one transcript.
    pub reader: fn() -> Box<dyn Format>,
}

/// One SQLite file with all of a harness's conversations.
#[derive(Clone, Copy)]
pub struct Database {
    /// Finds where the harness keeps the file by default, if that can be told.
    pub usual: fn() -> Option<PathBuf>,
    /// Selects each one's id, and when it began in milliseconds.
    pub conversations: &'static str,
    /// Selects the rows of the one with the id `?1`, as JSON text in the first column.
    pub rows: &'static str,
}

impl From<Source> for &str {
    fn from(source: Source) -> Self {
        source.name
    }
}

/// A reader of one transcript, in one harness's format.
pub trait Format {
    /// An error means that the row is damaged.
    fn read(&mut self, row: &str, classifier: &mut Classifier) -> serde_json::Result<Row>;

    /// The root of the lane whose transcript this is, if only its place shows that.
    fn root_by_path(&self, _path: &Path) -> Option<String> {
        None
    }

    /// What the rows said about the conversation, if they did. It is asked once, after the last row.
    fn stated_header(&mut self) -> Option<Header>;

    /// What the rows said about the conversation, or else the name of its file.
    fn header(&mut self, path: &Path) -> Header {
        self.stated_header().unwrap_or_else(|| Header {
            id: path.file_stem().unwrap_or_default().display().to_string(),
            cwd: None,
            root: None,
        })
    }
}

/// Whether a reader recognised a row that was not damaged.
pub enum Row {
    /// Its type is one that the reader uses, or knows to be of no use.
    Known,
    /// Its type is new to the reader. The report counts it as skipped.
    Unknown,
}

/// Which conversation a transcript is of, and where that ran.
#[derive(Deserialize, Serialize)]
pub struct Header {
    /// The harness's id for the conversation, or else the transcript's file name without its extension.
    pub id: String,
    /// The folder that the agent worked in, if the transcript says.
    pub cwd: Option<String>,
    /// The conversation that it is a lane of.
    #[serde(default)]
    pub root: Option<String>,
}

/// A row's top level, which shows who wrote it.
pub struct Signature<'a> {
    /// The row's `type` field.
    pub kind: &'a str,
    fields: HashMap<&'a str, &'a RawValue>,
}

impl<'a> Signature<'a> {
    pub(crate) fn of(row: &'a str) -> Option<Self> {
        Some(Self {
            kind: json::type_of(row)?,
            fields: serde_json::from_str(row).ok()?,
        })
    }

    /// Whether the row has this top-level field, with a value other than null.
    pub fn has(&self, field: &str) -> bool {
        self.fields
            .get(field)
            .is_some_and(|value| value.get() != "null")
    }

    pub(crate) fn timestamp(&self) -> Option<Timestamp> {
        json::part(self.fields.get("timestamp").copied()).ok()
    }
}
