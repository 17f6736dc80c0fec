//! Parsing that goes over each byte of a row about once: the type first, then one typed pass.

use std::fmt;

use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Result;
use serde_json::value::RawValue;

/// The `type` of an object, reading no further than that field.
pub fn type_of(object: &str) -> Option<&str> {
    let mut kind = None;
    // Stopping early is an error to serde_json, so the result says nothing.
    let _ = serde_json::Deserializer::from_str(object).deserialize_map(FindType(&mut kind));
    kind
}

struct FindType<'found, 'de>(&'found mut Option<&'de str>);

impl<'de> Visitor<'de> for FindType<'_, 'de> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> std::result::Result<(), A::Error> {
        while let Some(key) = fields.next_key::<&str>()? {
            if key == "type" {
                *self.0 = Some(fields.next_value()?);
                break;
            }
            fields.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

/// Fails unless a row that is of no use is at least whole.
pub fn check(row: &str) -> Result<()> {
    serde_json::from_str(row).map(|IgnoredAny| ())
}

/// Parses a part of a row that was set aside until its meaning was known.
pub fn part<'a, T: Deserialize<'a>>(raw: Option<&'a RawValue>) -> Result<T> {
    let raw = raw.ok_or_else(|| Error::custom("a part of the row is missing"))?;
    serde_json::from_str(raw.get())
}

/// A token count, which some providers leave null. 32 bits keep absurd values out of the sums.
#[derive(Clone, Copy, Default, Deserialize)]
pub struct Tokens(Option<u32>);

impl Tokens {
    /// The count, or zero if it was null.
    pub fn get(self) -> u64 {
        self.0.unwrap_or(0).into()
    }
}
