//! opencode's database. An assistant's message is one request, and its parts are what came of it.

use std::env;
use std::path::PathBuf;

use jiff::Timestamp;
use report::format::content::Content;
use report::format::json::Tokens;
use report::format::{Cause, Classifier, Database, Format, Header, Row, Source, Usage};
use serde::Deserialize;
use serde::de::Error;
use serde_json::value::RawValue;

pub const SOURCE: Source = Source {
    name: super::IDENTITY.name,
    title: super::TITLE,
    folders: &[],
    database: Some(Database {
        usual,
        conversations: "SELECT id, time_created FROM session",
        rows: r#"
            SELECT json_object('session', json_object('id', id, 'cwd', directory, 'root', parent_id)), -1, '', '' FROM session WHERE id = ?1
            UNION ALL SELECT '{"message":' || data || '}', time_created, id, '' FROM message WHERE session_id = ?1
            UNION ALL SELECT '{"part":' || part.data || '}', message.time_created, message.id, part.id
                FROM message JOIN part ON part.message_id = message.id WHERE message.session_id = ?1
            ORDER BY 2, 3, 4"#,
    }),
    wrote: |_| false,
    reader: || Box::<Reader>::default(),
};

fn usual() -> Option<PathBuf> {
    let data = env::var_os("XDG_DATA_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    let folder = data
        .or_else(|| Some(env::home_dir()?.join(".local/share")))?
        .join("opencode");
    Some(folder.join(env::var_os("OPENCODE_DB").unwrap_or("opencode.db".into())))
}

#[derive(Default)]
struct Reader {
    header: Option<Header>,
    is_prompt: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Entry<'a> {
    Session(Header),
    #[serde(borrow)]
    Message(Message<'a>),
    Part(Part<'a>),
}

#[derive(Deserialize)]
struct Message<'a> {
    role: &'a str,
    #[serde(default)]
    agent: String,
    #[serde(default, rename = "modelID")]
    model: String,
    time: Time,
    tokens: Option<Counts>,
    cost: Option<f64>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Time {
    created: i64,
    completed: Option<i64>,
}

#[derive(Deserialize)]
struct Counts {
    /// Cached tokens excluded.
    input: Tokens,
    #[serde(default)]
    output: Tokens,
    #[serde(default)]
    reasoning: Tokens,
    cache: Cache,
}

#[derive(Deserialize)]
struct Cache {
    read: Tokens,
    write: Tokens,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part<'a> {
    #[serde(rename = "type")]
    kind: &'a str,
    #[serde(borrow)]
    text: Content<'a>,
    synthetic: bool,
    metadata: Marks,
    tool: String,
    #[serde(rename = "callID")]
    call: String,
    state: State<'a>,
}

#[derive(Default, Deserialize)]
struct Marks {
    #[serde(rename = "loopPack")]
    kind: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State<'a> {
    #[serde(borrow)]
    input: Option<&'a RawValue>,
    output: Option<Content<'a>>,
    error: Option<Content<'a>>,
}

impl Format for Reader {
    fn read(&mut self, row: &str, classifier: &mut Classifier) -> serde_json::Result<Row> {
        match serde_json::from_str(row)? {
            Entry::Session(header) => {
                classifier.is_lane = header.root.is_some();
                self.header = Some(header);
            }
            Entry::Message(message) => {
                self.is_prompt = message.role == "user";
                if let Some(error) = message.error {
                    classifier.error(message.at()?, error.get());
                }
                match message.usage()? {
                    Some(usage) if message.agent == "compaction" => {
                        classifier.aside(Cause::Upkeep, usage);
                        classifier.compacted();
                    }
                    Some(usage) => classifier.request(usage),
                    None => {}
                }
            }
            Entry::Part(part) if part.kind == "text" && self.is_prompt => {
                let cause = match part.metadata.kind.as_deref() {
                    None if part.text.text.starts_with("<task id=") => Cause::Wake,
                    None | Some("command") if !part.synthetic => Cause::Person,
                    _ => Cause::EmptyContinuation,
                };
                classifier.prompt(cause, &part.text.text);
            }
            Entry::Part(part) if part.kind == "tool" => {
                let call = part.call;
                let state = part.state;
                classifier.call(&call, &part.tool, state.input.map_or("", RawValue::get));
                if let Some(result) = state.output.as_ref().or(state.error.as_ref()) {
                    classifier.result(&call, &result.text, state.error.is_some());
                }
            }
            Entry::Part(_) => {}
        }
        Ok(Row::Known)
    }

    fn stated_header(&mut self) -> Option<Header> {
        self.header.take()
    }
}

impl Message<'_> {
    fn at(&self) -> serde_json::Result<Timestamp> {
        Timestamp::from_millisecond(self.time.completed.unwrap_or(self.time.created))
            .map_err(Error::custom)
    }

    /// Nothing if it was never answered. A held request is a message already.
    fn usage(&self) -> serde_json::Result<Option<Usage>> {
        let Some(tokens) = &self.tokens else {
            return Ok(None);
        };
        let tokens = prices::Tokens {
            fresh: tokens.input.get(),
            cache_read: tokens.cache.read.get(),
            cache_write: tokens.cache.write.get(),
            cache_write_long: 0,
            output: tokens.output.get() + tokens.reasoning.get(),
        };
        let input_tokens = tokens.input();
        let created = self.time.created;
        let at = self.at()?;
        Ok((input_tokens > 0).then(|| Usage {
            // A fork gives its copies new ids.
            key: format!("{created}.{input_tokens}"),
            at,
            model: self.model.clone(),
            tokens,
            cost_usd: self.cost.filter(|cost| *cost > 0.0),
            ..Usage::default()
        }))
    }
}
