//! One model's prices, as the list and config.toml give them.

use toml::Value;

use crate::price::Price;

const PRICE_KEYS: [&str; 5] = [
    "input",
    "output",
    "cache_read",
    "cache_write",
    "cache_write_long",
];
const LARGE: &str = "large";
const ABOVE: &str = "above";

/// What one model charges.
#[derive(Clone, Debug)]
pub struct Entry {
    pub usual: Price,
    large: Option<Large>,
}

/// The price of a whole request that has more than `above` tokens of input.
#[derive(Clone, Debug)]
struct Large {
    above: u64,
    price: Price,
}

impl Entry {
    pub fn parse(value: &Value) -> Result<Self, String> {
        let usual = price(value, LARGE)?;
        let large = value.get(LARGE).map(Large::parse).transpose();
        let large = large.map_err(|problem| format!("in `{LARGE}`, {problem}"))?;
        Ok(Self { usual, large })
    }

    pub fn price_at(&self, input_tokens: u64) -> Price {
        match &self.large {
            Some(large) if input_tokens > large.above => large.price,
            _ => self.usual,
        }
    }
}

impl Large {
    fn parse(value: &Value) -> Result<Self, String> {
        let price = price(value, ABOVE)?;
        let above = value.get(ABOVE).and_then(Value::as_integer);
        let above = above.and_then(|tokens| u64::try_from(tokens).ok());
        let above = above.ok_or(format!("`{ABOVE}` must be a whole number of tokens"))?;
        Ok(Self { above, price })
    }
}

/// Reads a table that has prices, and perhaps `other_key`. A cache price that is left out assumes
/// no discount, and the longer lifetime then costs twice the input, as it does at Anthropic.
fn price(value: &Value, other_key: &str) -> Result<Price, String> {
    let table = value
        .as_table()
        .ok_or("the prices must be a table with `input` and `output`")?;
    // A misspelt key would leave a wrong price in force, and so a wrong budget.
    let is_known = |key: &str| key == other_key || PRICE_KEYS.contains(&key);
    if let Some(key) = table.keys().find(|key| !is_known(key)) {
        return Err(format!(
            "`{key}` is not one of {}, {other_key}. If it is part of the model's name, put the name in quotes",
            PRICE_KEYS.join(", ")
        ));
    }
    let optional = |key: &str| table.get(key).map(|value| dollars(key, value)).transpose();
    let required = |key: &str| {
        optional(key)?.ok_or(format!(
            "`{key}` is missing: give it in dollars per million tokens"
        ))
    };
    let input = required("input")?;
    let cache_write = optional("cache_write")?.unwrap_or(input);
    Ok(Price {
        input,
        output: required("output")?,
        cache_read: optional("cache_read")?.unwrap_or(input),
        cache_write,
        cache_write_long: optional("cache_write_long")?.unwrap_or(cache_write.max(2.0 * input)),
    })
}

fn dollars(key: &str, value: &Value) -> Result<f64, String> {
    let number = value
        .as_float()
        .or(value.as_integer().map(|whole| whole as f64));
    number
        .filter(|number| number.is_finite() && *number >= 0.0)
        .ok_or(format!(
            "`{key}` must be a number of dollars per million tokens, zero or more, not {value}"
        ))
}
