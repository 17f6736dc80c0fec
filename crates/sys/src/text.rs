//! Text that is fit to show a person.

/// Whether a terminal would act on it, or it would reorder the text around it.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a file or another program, with nothing left that a terminal would act on.
pub fn printable(text: &str) -> String {
    let is_replaced = |c: char| is_unprintable(c) && c != '\n' && c != '\t';
    text.replace(is_replaced, "\u{fffd}")
}

/// `a, b, c`, or `none`. It is for the end of a sentence, such as "the builds are:".
pub fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.collect();
    if names.is_empty() {
        "none".into()
    } else {
        names.join(", ")
    }
}

/// `a, b or c`.
pub fn any_of<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words: Vec<&str> = words.into_iter().collect();
    match &words[..] {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        few => few.concat(),
    }
}

/// Some editors begin a file with a byte-order mark.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// The first `most` names, and then one entry that counts the rest.
pub fn first_few(names: impl IntoIterator<Item = String>, most: usize) -> Vec<String> {
    let mut names = names.into_iter();
    let mut kept: Vec<String> = names.by_ref().take(most).collect();
    let others = names.count();
    if others > 0 {
        kept.push(format!("and {others} more"));
    }
    kept
}
