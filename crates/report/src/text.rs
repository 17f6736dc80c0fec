//! Transcript text made fit to show.

const TITLE_CHARS: usize = 100;

/// Whether a terminal would act on it, or it would reorder the text around it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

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

/// `a, b or c`.
pub fn any_of<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    match &Vec::from_iter(words)[..] {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        few => few.concat(),
    }
}

/// As a terminal would leave a line: without colours, and from its last carriage return.
pub fn as_displayed(line: &str) -> String {
    let last = line
        .trim_end_matches('\r')
        .rsplit('\r')
        .next()
        .unwrap_or_default();
    anstream::adapter::strip_str(last).to_string()
}
