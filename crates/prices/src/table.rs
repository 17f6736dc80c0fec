//! Prices by the name of a model.

use std::collections::BTreeMap;

use crate::entry::Entry;
use crate::names;
use crate::price::{Price, Tokens};

const LIST: &str = include_str!("../list.toml");

/// The prices of the models that are known.
#[derive(Clone, Debug)]
pub struct Table {
    entries: BTreeMap<String, Entry>,
}

impl Table {
    /// The list prices that come with the pack.
    pub fn built_in() -> Self {
        let list = LIST.parse().expect("the list is TOML");
        let empty = Self {
            entries: BTreeMap::new(),
        };
        empty.with(&list).expect("the list's prices are valid")
    }

    /// Adds a table for each model, in place of any that it had. The error is for the user.
    pub fn with(mut self, models: &toml::Table) -> Result<Self, String> {
        for (name, value) in models {
            let entry = Entry::parse(value).map_err(|problem| format!("\"{name}\": {problem}"))?;
            self.entries.insert(names::key(name), entry);
        }
        Ok(self)
    }

    /// The model's usual price. Its name may have a provider before it, and a date or `[1m]` after
    /// it. Any other difference makes it a model that is not known.
    pub fn price(&self, model: &str) -> Option<Price> {
        Some(self.entry(model)?.usual)
    }

    /// The price of a request with this much input. Some models charge more for a large one.
    pub fn price_at(&self, model: &str, input_tokens: u64) -> Option<Price> {
        Some(self.entry(model)?.price_at(input_tokens))
    }

    /// The dollars for one request.
    pub fn cost(&self, model: &str, tokens: &Tokens) -> Option<f64> {
        Some(self.price_at(model, tokens.input())?.cost(tokens))
    }

    fn entry(&self, model: &str) -> Option<&Entry> {
        names::keys(model)
            .iter()
            .find_map(|key| self.entries.get(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(text: &str) -> Result<Table, String> {
        Table::built_in().with(&text.parse().unwrap())
    }

    #[test]
    fn each_kind_of_token_has_its_price() {
        let table = with("m = { input = 4, output = 20, cache_read = 0.25, cache_write = 5 }");
        let tokens = Tokens {
            fresh: 1_000_000,
            cache_read: 2_000_000,
            cache_write: 3_000_000,
            cache_write_long: 4_000_000,
            output: 5_000_000,
        };
        let wanted = 4.0 + 0.5 + 15.0 + 32.0 + 100.0;
        assert_eq!(table.unwrap().cost("m", &tokens), Some(wanted));
    }

    #[test]
    fn a_cache_with_no_price_gives_no_discount() {
        let price = with("m = { input = 3, output = 9 }")
            .unwrap()
            .price("m")
            .unwrap();
        assert_eq!([price.cache_read, price.cache_write], [3.0, 3.0]);
    }

    #[test]
    fn a_large_request_costs_more_where_the_list_says_so() {
        let input_at = |tokens| Table::built_in().price_at("gpt-5.5", tokens).unwrap().input;
        assert_eq!([input_at(272_000), input_at(272_001)], [5.0, 10.0]);
    }

    #[test]
    fn a_name_may_have_a_provider_and_a_release_but_nothing_else() {
        let table = with("big-4-5 = { input = 7, output = 9 }").unwrap();
        for name in [
            "big-4-5[1m]",
            "Big-4.5",
            "gateway/maker/big-4.5",
            "big-4-5-20251101[1m]",
            "big-4-5-2025-11-01",
            "big-4-5@20251101",
            "us.maker.big-4-5-20251101-v1:0",
        ] {
            assert_eq!(table.price(name).map(|it| it.input), Some(7.0), "{name}");
        }
        for name in [
            "",
            "big",
            "big-4",
            "big-4-5-1",
            "big-4-5-fast",
            "big-4-5:free",
            "my-big-4-5",
            "ééééééé",
        ] {
            assert_eq!(table.price(name), None, "{name}");
        }
    }

    #[test]
    fn the_users_most_exact_name_wins() {
        let text =
            "'gpt-5.5' = { input = 1, output = 1 }\n'local/gpt-5.5' = { input = 0, output = 0 }";
        let table = with(text).unwrap();
        assert_eq!(
            table.price_at("openai/gpt-5.5", 500_000).unwrap().input,
            1.0
        );
        assert_eq!(table.price("local/gpt-5.5").unwrap().input, 0.0);
    }

    #[test]
    fn a_bad_price_names_its_model_and_key() {
        for (text, wanted) in [
            ("m = 3", "must be a table"),
            ("m = { input = 3 }", "`output` is missing"),
            ("m = { input = -1, output = 1 }", "`input` must be a number"),
            (
                "m = { input = nan, output = 1 }",
                "`input` must be a number",
            ),
            (
                "m = { input = 1, output = '$2' }",
                "`output` must be a number",
            ),
            (
                "m = { input = 1, output = 1, cached = 1 }",
                "`cached` is not one of",
            ),
            ("[m.5]\ninput = 1\noutput = 1", "put the name in quotes"),
            (
                "m = { input = 1, output = 1, large = { input = 2, output = 2 } }",
                "`above`",
            ),
        ] {
            let problem = with(text).unwrap_err();
            assert!(
                problem.starts_with("\"m\": ") && problem.contains(wanted),
                "{problem}"
            );
        }
    }
}
