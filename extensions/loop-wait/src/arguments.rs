//! Tool arguments as models really send them. Each error says how to fix the call.

use kit::time::Millis;
use serde_json::{Map, Value};

/// Linux refuses to pass a single argument of 128 KiB.
const COMMAND_BYTES: usize = 100_000;

/// A deadline's margin is one part in this many of it.
const MARGIN_SHARE: u64 = 4;
/// But at least this, or as long as the deadline if that is shorter.
const USUAL_MARGIN: Millis = Millis::minutes(1);

pub struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn parse(json: &str) -> Result<Self, String> {
        serde_json::from_str(json)
            .map(Self)
            .map_err(|_| "the arguments must be a JSON object.".into())
    }

    /// Some models fill every optional field, with null or an empty string.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).filter(|value| {
            !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty())
        })
    }

    pub fn text(&self, name: &str) -> Result<Option<String>, String> {
        match self.get(name) {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.trim().into())),
            Some(Value::Number(number)) => Ok(Some(number.to_string())),
            Some(_) => Err(format!("`{name}` must be a string.")),
        }
    }

    pub fn id(&self) -> Result<String, String> {
        self.text("id")?.ok_or_else(|| "`id` is required.".into())
    }

    /// Exactly the text that the guard judged.
    pub fn command(&self) -> Result<String, String> {
        match self.get("command") {
            Some(Value::String(command)) if command.len() > COMMAND_BYTES => Err(format!(
                "`command` is over {COMMAND_BYTES} bytes. Write it to a script and run that."
            )),
            Some(Value::String(command)) => Ok(command.clone()),
            _ => Err("`command` is required: one shell command line, as a string.".into()),
        }
    }

    pub fn duration(&self, name: &str) -> Result<Option<Millis>, String> {
        self.get(name)
            .map(Millis::from_json)
            .transpose()
            .map_err(|problem| format!("`{name}`: {problem}."))
    }

    /// A limit or interval, where zero can only be a model's way of leaving it out.
    pub fn duration_or(&self, name: &str, default: Millis) -> Result<Millis, String> {
        Ok(self
            .duration(name)?
            .filter(|duration| duration.0 > 0)
            .unwrap_or(default))
    }

    /// How long a command may run. Models give their estimate as `deadline_s`, so that gets a margin.
    pub fn deadline_or(&self, default: Millis) -> Result<Millis, String> {
        Ok(match self.duration_or("deadline_s", Millis(0))?.0 {
            0 => default,
            ms => Millis(ms + (ms / MARGIN_SHARE).max(USUAL_MARGIN.0.min(ms))),
        })
    }

    pub fn count_or(&self, name: &str, default: usize) -> Result<usize, String> {
        let Some(value) = self.get(name) else {
            return Ok(default);
        };
        match value
            .as_f64()
            .or_else(|| value.as_str()?.trim().parse().ok())
        {
            Some(0.0) => Ok(default),
            Some(count) if count > 0.0 => Ok(count.ceil() as usize),
            _ => Err(format!("`{name}` must be a positive number, not {value}.")),
        }
    }

    pub fn flag(&self, name: &str) -> Result<bool, String> {
        let Some(value) = self.get(name) else {
            return Ok(false);
        };
        let flag = value
            .as_bool()
            .or_else(|| value.as_str()?.trim().to_lowercase().parse().ok());
        flag.ok_or_else(|| format!("`{name}` must be true or false, not {value}."))
    }
}
