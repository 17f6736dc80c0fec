//! What commands print, where the text spells that out.

use rule_sdk::{Certainty, Word};

use super::braces::MAX_WORDS;
use super::limits::MAX_BYTES;
use crate::words::{dynamic, is_dynamic, join, literal};

pub struct Output {
    /// The parts that are known.
    pub known: Word,
    /// Nothing else is printed.
    pub complete: bool,
}

impl Output {
    pub fn none() -> Self {
        Self::of(literal(""))
    }

    pub fn unknown() -> Self {
        Self::none().partial()
    }

    pub fn of(known: Word) -> Self {
        Self {
            known,
            complete: true,
        }
    }

    pub fn partial(self) -> Self {
        Self {
            complete: false,
            ..self
        }
    }

    pub fn append(&mut self, more: Self) {
        self.known.text.push_str(&more.known.text);
        self.known.certainty = self.known.certainty.max(more.known.certainty);
        self.complete &= more.complete;
    }

    /// What is printed instead goes on a line of its own, so that a shell in the pipe gets both.
    pub fn add_alternative(&mut self, other: Self) {
        if other.known != self.known {
            self.known.text.push('\n');
            self.append(other.partial());
        }
    }
}

pub fn echo(arguments: &[Word]) -> Output {
    let is_option = |word: &&Word| {
        let letters = word.text.strip_prefix('-').unwrap_or("");
        !letters.is_empty() && letters.chars().all(|c| "neE".contains(c))
    };
    let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.text.contains(letter));
    let mut printed = join(words);
    if has('e') {
        printed.text = unescape(&printed.text);
    }
    if !has('n') {
        printed.text.push('\n');
    }
    Output::of(printed)
}

pub fn printf(arguments: &[Word]) -> Output {
    let skip = usize::from(arguments.first().is_some_and(|word| word.text == "--"));
    let Some((format, values)) = arguments[skip..].split_first() else {
        return Output::none();
    };
    let format = unescape(&format.text);
    let mut printed = literal("");
    if arguments.iter().any(is_dynamic) {
        printed.certainty = Certainty::Dynamic;
    }
    let mut values = values.iter().map(|word| word.text.as_str());
    // The format repeats while it uses values up.
    while printed.text.len() < MAX_BYTES {
        let before = values.len();
        let mut letters = format.chars();
        while let Some(letter) = letters.next() {
            if letter != '%' {
                printed.text.push(letter);
                continue;
            }
            match letters.find(|c| c.is_ascii_alphabetic() || *c == '%') {
                Some('%') => printed.text.push('%'),
                Some('b') => printed
                    .text
                    .push_str(&unescape(values.next().unwrap_or(""))),
                _ => printed.text.push_str(values.next().unwrap_or("")),
            }
        }
        if values.len() == 0 || values.len() == before {
            return Output::of(printed);
        }
    }
    Output::of(printed).partial()
}

pub fn seq(arguments: &[Word]) -> Option<Output> {
    let numbers = arguments.iter().filter(|word| word.text != "-w");
    let numbers: Option<Vec<i32>> = numbers.map(|word| word.text.parse().ok()).collect();
    let (first, step, last) = match numbers?[..] {
        [last] => (1, 1, last),
        [first, last] => (first, 1, last),
        [first, step, last] if step != 0 => (first, step, last),
        _ => return None,
    };
    let first = i64::from(first);
    let step = i64::from(step);
    let last = i64::from(last);
    let steps = (last - first) / step;
    let lines = (0..=steps).map(|n| format!("{}\n", first + n * step));
    (steps < MAX_WORDS as i64).then(|| Output::of(literal(lines.collect::<String>())))
}

/// Backslash escapes, as in `$'...'`, `printf` and most languages' strings.
pub fn unescape(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, escape)) = rest.split_once('\\') {
        plain.push_str(before);
        let (radix, skip, most) = match escape.bytes().next() {
            Some(b'x') => (16, 1, 2),
            Some(b'u') => (16, 1, 4),
            _ => (8, 0, 3),
        };
        let digits = escape[skip..].chars().take(most);
        let end = skip + digits.take_while(|c| c.is_digit(radix)).count();
        if let Ok(code) = u32::from_str_radix(&escape[skip..end], radix) {
            plain.extend(char::from_u32(code));
            rest = &escape[end..];
            continue;
        }
        let mut letters = escape.chars();
        match letters.next() {
            Some('n') => plain.push('\n'),
            Some('t') => plain.push('\t'),
            Some(quoted @ ('\\' | '\'' | '"' | '`')) => plain.push(quoted),
            other => plain.extend(['\\'].into_iter().chain(other)),
        }
        rest = letters.as_str();
    }
    plain + rest
}

/// Input may hold the spelling of an unknown expansion, so it is only as certain as it looks.
pub fn passed_on(input: Option<&str>) -> Output {
    match input {
        Some(text) if text.contains('$') || text.contains("{}") => Output::of(dynamic(text)),
        Some(text) => Output::of(literal(text)),
        None => Output::unknown(),
    }
}
