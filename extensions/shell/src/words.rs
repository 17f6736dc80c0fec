//! Making, quoting and reading words.

use rule_sdk::{Assignment, Certainty, Word};

/// A word of which `certainty` says how far its text can be trusted.
pub fn word(text: impl Into<String>, certainty: Certainty) -> Word {
    Word {
        text: text.into(),
        certainty,
    }
}

/// A word that the program gets exactly as it is.
pub fn literal(text: impl Into<String>) -> Word {
    word(text, Certainty::Literal)
}

/// A word that is known only at run time. `text` is its spelling, such as `$branch`.
pub fn dynamic(text: impl Into<String>) -> Word {
    word(text, Certainty::Dynamic)
}

/// The setting of a variable, as in `name=value`.
pub fn assignment(name: impl Into<String>, value: Word) -> Assignment {
    let name = name.into();
    Assignment { name, value }
}

/// Whether any part of the word is known only at run time. That is not so for a glob.
pub fn is_dynamic(word: &Word) -> bool {
    word.certainty == Certainty::Dynamic
}

/// The words with spaces between them, as certain as the least certain.
pub fn join<'a>(words: impl IntoIterator<Item = &'a Word>) -> Word {
    let mut joined = literal("");
    for (index, word) in words.into_iter().enumerate() {
        if index > 0 {
            joined.text.push(' ');
        }
        joined.text.push_str(&word.text);
        joined.certainty = joined.certainty.max(word.certainty);
    }
    joined
}

/// Shell text that gives back the word. What was dynamic stays dynamic.
pub fn quote(word: &Word) -> String {
    if is_dynamic(word) {
        "\"$unknown\"".into()
    } else {
        format!("'{}'", word.text.replace('\'', r"'\''"))
    }
}

/// Whether `name` is in a list separated by white space.
pub fn listed(list: &str, name: &str) -> bool {
    let list = list.as_bytes();
    let name = name.as_bytes();
    // A verdict asks hundreds of times, and nearly every place fails on its first byte.
    let is_at = |at: usize| {
        (at == 0 || list[at - 1] == b' ')
            && list[at..]
                .strip_prefix(name)
                .is_some_and(|rest| matches!(rest, [] | [b' ', ..]))
    };
    name.first()
        .is_some_and(|first| memchr::memchr_iter(*first, list).any(is_at))
        && !name.contains(&b' ')
}

/// Whether one of the words is in such a list.
pub fn any_listed(list: &str, words: &[Word]) -> bool {
    words.iter().any(|word| listed(list, &word.text))
}

/// `python3.12` is `python`.
pub fn unversioned(program: &str) -> &str {
    program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

/// Whether the text can be the name of a shell variable.
pub fn is_name(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with(|c: char| c.is_ascii_digit())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// A variable whose value is part of a dynamic word.
pub struct Variable<'a> {
    /// Without the `$` and braces.
    pub name: &'a str,
    /// What follows the name between braces, such as `:?` or `%/`.
    pub operation: &'a str,
    /// All of it as it is written, such as `${dir:?}`.
    pub spelling: &'a str,
}

/// Those in a command substitution are that command's own.
pub fn variables(text: &str) -> impl Iterator<Item = Variable<'_>> {
    let mut depth = 0_usize;
    text.char_indices().filter_map(move |(at, letter)| {
        match letter {
            '(' if depth > 0 || text[..at].ends_with('$') => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let rest = text[at..].strip_prefix('$').filter(|_| depth == 0)?;
        let body = rest.strip_prefix('{').unwrap_or(rest);
        let in_name = |b: &u8| b.is_ascii_alphanumeric() || *b == b'_';
        let (name, after) = body.split_at(body.bytes().take_while(in_name).count());
        let (operation, marks) = match rest.starts_with('{') {
            true => (&after[..after.find(['}', '$'])?], 3),
            false => ("", 1),
        };
        (!name.is_empty()).then(|| Variable {
            name,
            operation,
            spelling: &text[at..at + name.len() + operation.len() + marks],
        })
    })
}

/// A duration as `sleep` and `timeout` read it.
pub fn seconds(text: &str) -> Option<f64> {
    let unit = match text.bytes().last()? {
        b'm' => 60.0,
        b'h' => 3600.0,
        b'd' => 86400.0,
        _ => 1.0,
    };
    let count: f64 = text.trim_end_matches(['s', 'm', 'h', 'd']).parse().ok()?;
    (count >= 0.0).then_some(count * unit)
}

/// How long `sleep` waits. An interval known only at run time counts as a second, which matters
/// in a loop.
pub fn sleep_s(arguments: &[Word]) -> f64 {
    let intervals = arguments.iter().filter(|word| !word.text.starts_with('-'));
    let total: f64 = intervals
        .map(|word| seconds(&word.text).unwrap_or(1.0))
        .sum();
    total.min(f64::MAX)
}

/// Text from a command, cut short for a message.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}
