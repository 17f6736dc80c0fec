//! Transcript text made fit to show.

use sys::text::is_unprintable;

const TITLE_CHARS: usize = 100;

pub fn printable(text: &str) -> String {
    text.replace(is_unprintable, "\u{fffd}")
}

/// The start of a prompt, on one line.
pub fn title(prompt: &str) -> String {
    let line = prompt.split_whitespace().collect::<Vec<_>>().join(" ");
    printable(&shorten(&sys::secrets::masked(&line), TITLE_CHARS))
}

pub fn shorten(text: &str, max_chars: usize) -> String {
    if text.chars().count() <= max_chars {
        return text.to_owned();
    }
    text.chars().take(max_chars - 1).chain(['…']).collect()
}
