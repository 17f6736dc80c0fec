//! What a person has said to the loop. It is restated in each new context, as the goal is.

use kit::text::shortened;
use kit::{saved, state};

const KEY: &str = "said";
/// A pasted log must not fill every later context.
const CHARACTERS_EACH: usize = 4_000;
const BYTES_IN_ALL: usize = 32_000;

pub fn keep(text: &str) {
    saved::update(KEY, |all: &mut Vec<String>| {
        let text = shortened(text.trim(), CHARACTERS_EACH);
        all.retain(|earlier| *earlier != text);
        all.push(text);
        // An instruction is short, so the longest goes first.
        while all.iter().map(String::len).sum::<usize>() > BYTES_IN_ALL {
            let longest = (0..all.len() - 1).max_by_key(|index| all[*index].len());
            all.remove(longest.unwrap_or(0));
        }
    });
}

/// Oldest first.
pub fn all() -> Vec<String> {
    saved::load(KEY).unwrap_or_default()
}

pub fn forget() {
    state::remove(KEY);
}
