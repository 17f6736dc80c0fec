//! The source of tests/fixtures/rule-1.0.0.wasm. That file is never rebuilt: it shows that a rule
//! built against loop:pack@1.0.0 still loads.

use std::hint::black_box;

use rule_sdk::{Rule, Subject};
use serde::Deserialize;

#[derive(Deserialize)]
struct Fixture {
    /// The word to block, in place of `forbidden`.
    word: Option<String>,
}

impl Rule for Fixture {
    const NAME: &'static str = "fixture-rule";

    fn judge(&self, subject: &Subject) -> Option<String> {
        let blocked = self.word.as_deref().unwrap_or("forbidden");
        let mut words = subject.commands.iter().flat_map(|command| &command.argv);
        words.find_map(|word| match word.text.as_str() {
            "please-trap" => panic!("on request"),
            "please-spin" => loop {
                black_box(());
            },
            "please-hoard" => Some(black_box(vec![0u8; 1 << 30]).len().to_string()),
            text => (text == blocked).then(|| format!("`{text}` is off limits.")),
        })
    }
}

rule_sdk::export!(Fixture);
