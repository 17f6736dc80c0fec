//! Splits inline code into names, strings and marks. Comments are dropped.

use rule_sdk::{Certainty, Word};

use super::launch::Language;
use super::output::unescape;
use crate::words::{dynamic, listed, word};

/// Looking further for the end of a regular expression would cost too much on a long line.
const MAX_PATTERN_BYTES: usize = 512;

#[derive(Clone, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    Text(Word),
    /// Text in backticks.
    Template(Word),
    Pattern,
    Mark(char),
}

pub fn tokenise(code: &str, language: Language) -> Vec<Token<'_>> {
    let in_name = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
    let comment = if language == Language::JavaScript {
        "//"
    } else {
        "#"
    };
    let mut tokens = Vec::new();
    let mut rest = code.trim_start();
    while let Some(first) = rest.chars().next() {
        if !rest.starts_with("//")
            && !rest.starts_with("/*")
            && let Some(after) = after_pattern(rest, tokens.last(), language)
        {
            tokens.push(Token::Pattern);
            rest = after;
        } else if rest.starts_with(comment) {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
        } else if language == Language::JavaScript && rest.starts_with("/*") {
            rest = rest.split_once("*/").map_or("", |(_, after)| after);
        } else if matches!(first, '"' | '\'' | '`') {
            let prefix = tokens
                .pop_if(|token| matches!(token, Token::Name("f" | "r" | "b" | "u" | "rf" | "fr")));
            let (body, after) = string(rest, language);
            let formatted = first == '`' && body.contains("${")
                || matches!(prefix, Some(Token::Name(p)) if p.contains('f') && body.contains('{'));
            let text = match formatted {
                true => dynamic(unescape(body).replace("${", "{").replace('{', "${_")),
                false => word(unescape(body), Certainty::Literal),
            };
            tokens.push(if first == '`' {
                Token::Template(text)
            } else {
                Token::Text(text)
            });
            rest = after;
        } else if in_name(first) {
            let (name, after) = rest.split_at(rest.find(|c| !in_name(c)).unwrap_or(rest.len()));
            tokens.push(Token::Name(name));
            rest = after;
        } else {
            tokens.push(Token::Mark(first));
            rest = &rest[first.len_utf8()..];
        }
        rest = rest.trim_start();
    }
    tokens
}

/// The body of the string that `text` starts with, and what follows it.
fn string(text: &str, language: Language) -> (&str, &str) {
    let triple =
        language == Language::Python && (text.starts_with("\"\"\"") || text.starts_with("'''"));
    let (quote, body) = text.split_at(if triple { 3 } else { 1 });
    // A stray quote, as in a regular expression, must not swallow the lines after it.
    let ends_with_line = !triple && quote != "`";
    let mut letters = body.char_indices();
    while let Some((at, letter)) = letters.next() {
        match letter {
            '\\' => _ = letters.next(),
            '\n' if ends_with_line => return body.split_at(at),
            '"' | '\'' | '`' if body[at..].starts_with(quote) => {
                return (&body[..at], &body[at + quote.len()..]);
            }
            _ => {}
        }
    }
    (body, "")
}

/// What follows the regular expression or Perl substitution that `text` starts with.
fn after_pattern<'a>(
    text: &'a str,
    previous: Option<&Token>,
    language: Language,
) -> Option<&'a str> {
    let delimiter = *text.as_bytes().first()?;
    let parts = match (delimiter, previous) {
        _ if language == Language::Python => return None,
        (b'/' | b'|' | b'#' | b'!' | b'~', Some(Token::Name(operator @ ("s" | "m" | "tr"))))
            if language == Language::Perl =>
        {
            if *operator == "m" {
                1
            } else {
                2
            }
        }
        (b'/', Some(Token::Name(name))) if listed("if unless and or not split return", name) => 1,
        (b'/', Some(Token::Mark(mark))) if !")]".contains(*mark) => 1,
        (b'/', None) => 1,
        _ => return None,
    };
    let mut bytes = text.bytes().enumerate().take(MAX_PATTERN_BYTES).skip(1);
    let mut closed = 0;
    loop {
        match bytes.next()? {
            (_, b'\n') => return None,
            (_, b'\\') => _ = bytes.next(),
            (at, byte) if byte == delimiter && closed + 1 == parts => return Some(&text[at + 1..]),
            (_, byte) => closed += usize::from(byte == delimiter),
        }
    }
}
