//! Reads the strings and lists that inline code spells out.

use std::cell::Cell;
use std::collections::BTreeMap;

use rule_sdk::{Certainty, Word};

use super::code_tokens::Token::{self, Mark, Name, Template, Text};
use super::limits::WORD_WORK;
use crate::words::{dynamic, join, listed, literal};

const MAX_VARIABLE_BYTES: usize = 4096;
/// What is nested deeper is unknown.
const MAX_DEPTH: usize = 4;
/// Calls that give back their argument or receiver, as far as a command or path goes.
const TRANSPARENT: &str = "split strip trim expanduser expand_path Path resolve abspath str dedent";

#[derive(Clone)]
pub enum Value {
    Text(Word),
    List(Vec<Word>),
    Unknown,
}

impl Value {
    pub fn into_word(self) -> Word {
        match self {
            Self::Text(text) => text,
            _ => dynamic("${unknown}"),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.text.len(),
            Self::List(words) => words.iter().map(|word| word.text.len() + 1).sum(),
            Self::Unknown => 0,
        }
    }

    fn plus(self, more: Self) -> Self {
        match (self, more) {
            (Self::Unknown, Self::Unknown | Self::List(_)) => Self::Unknown,
            (Self::List(mut words), more) => {
                match more {
                    Self::List(more) => words.extend(more),
                    one => words.push(one.into_word()),
                }
                Self::List(words)
            }
            (text, more) => {
                let mut text = text.into_word();
                let more = more.into_word();
                text.text.push_str(&more.text);
                text.certainty = text.certainty.max(more.certainty);
                Self::Text(text)
            }
        }
    }

    /// Each of `holes` in a template is filled at run time.
    fn formatted(self, holes: &[&str]) -> Self {
        let Self::Text(template) = self else {
            return Self::Unknown;
        };
        let fill = |text: String, hole: &&str| text.replace(hole, "${unknown}");
        Self::Text(dynamic(holes.iter().fold(template.text, fill)))
    }
}

/// The variables that hold a known value.
#[derive(Default)]
pub struct Variables<'a> {
    known: BTreeMap<&'a str, Value>,
    /// Tokens read and bytes copied in working out values.
    pub work: Cell<usize>,
}

impl<'a> Variables<'a> {
    pub fn set(&mut self, name: &'a str, value: Value) {
        match value {
            Value::Unknown => self.forget(name),
            value if value.bytes() > MAX_VARIABLE_BYTES => self.forget(name),
            value => _ = self.known.insert(name, value),
        }
    }

    /// As `+=`, `append` and `push` do.
    pub fn extend(&mut self, name: &'a str, tokens: &[Token]) {
        if let Some(value) = self.known.remove(name) {
            self.set(name, value.plus(self.value(tokens)));
        }
    }

    pub fn spend(&self, work: usize) {
        self.work.set(self.work.get() + work);
    }

    /// Each item of a list or of a call's arguments, with `*more` and `...more` spread out.
    pub fn list(&self, items: &[&[Token]]) -> Value {
        self.spread(items, 0)
    }

    fn spread(&self, items: &[&[Token]], depth: usize) -> Value {
        let add = |list: Value, item: &&[Token]| match without_spread(item) {
            Some(more) => list.plus(self.sum(more, depth)),
            None => list.plus(Value::Text(self.sum(item, depth).into_word())),
        };
        items.iter().fold(Value::List(Vec::new()), add)
    }

    pub fn forget(&mut self, name: &str) {
        self.known.remove(name);
    }

    /// The value of the expression that `tokens` starts with.
    pub fn value(&self, tokens: &[Token]) -> Value {
        self.sum(tokens, 0)
    }

    fn sum(&self, tokens: &[Token], depth: usize) -> Value {
        if depth > MAX_DEPTH {
            return Value::Unknown;
        }
        let (mut total, mut rest) = self.term(tokens, depth);
        while let [Mark(sign @ ('+' | '/')), after @ ..] = rest {
            let more;
            (more, rest) = self.term(after, depth);
            if *sign == '/' {
                total = below(total, more);
                continue;
            }
            total = total.plus(more);
        }
        match rest {
            [Mark('%'), ..] => total.formatted(&["%s", "%d"]),
            // A comparison or a choice.
            [Mark('=' | '?' | '*'), ..] => Value::Unknown,
            _ => total,
        }
    }

    /// An operand with the calls and subscripts after it, and the tokens that are left.
    fn term<'t>(&self, tokens: &'t [Token<'t>], depth: usize) -> (Value, &'t [Token<'t>]) {
        let (mut value, mut rest) = self.operand(tokens, depth);
        loop {
            (value, rest) = match rest {
                [Text(more), after @ ..] if matches!(value, Value::Text(_)) => {
                    (value.plus(Value::Text(more.clone())), after)
                }
                [Mark('.'), Name(method), Mark('('), inside @ ..] => {
                    let (arguments, after) = until_closed(inside);
                    (self.call(value, method, arguments, depth), after)
                }
                [Mark('.'), Name(_), after @ ..] => (Value::Unknown, after),
                [Mark('(' | '['), inside @ ..] => (Value::Unknown, until_closed(inside).1),
                _ => {
                    self.spend(tokens.len() - rest.len() + value.bytes() + WORD_WORK / 2);
                    return (value, rest);
                }
            };
        }
    }

    fn operand<'t>(&self, tokens: &'t [Token<'t>], depth: usize) -> (Value, &'t [Token<'t>]) {
        match tokens {
            [Text(text) | Template(text), rest @ ..] => (Value::Text(text.clone()), rest),
            [
                Name("process" | "os"),
                Mark('.'),
                Name("env" | "environ"),
                rest @ ..,
            ] => match rest {
                [Mark('.'), Name("HOME"), rest @ ..] => (home(), rest),
                [Mark('['), Text(name), Mark(']'), rest @ ..] if name.text == "HOME" => {
                    (home(), rest)
                }
                _ => (Value::Unknown, rest),
            },
            [Name(function), Mark('('), inside @ ..] => {
                let (arguments, rest) = until_closed(inside);
                (self.call(Value::Unknown, function, arguments, depth), rest)
            }
            [Name(name), rest @ ..] => (
                self.known.get(name).cloned().unwrap_or(Value::Unknown),
                rest,
            ),
            [Mark(bracket @ ('[' | '(')), inside @ ..] => {
                let (inside, rest) = until_closed(inside);
                let value = match (&split_at_commas(inside)[..], bracket, rest) {
                    (_, _, [Mark('='), ..]) => Value::Unknown,
                    ([only], '(', _) => self.sum(only, depth + 1),
                    (items, ..) => self.spread(items, depth + 1),
                };
                (value, rest)
            }
            _ => (Value::Unknown, tokens),
        }
    }

    fn call(&self, receiver: Value, name: &str, arguments: &[Token], depth: usize) -> Value {
        let argument = || match split_at_commas(arguments)[..] {
            [only] => self.sum(only, depth + 1),
            _ => Value::Unknown,
        };
        let is_space = |word: &Word| word.text == " " && word.certainty == Certainty::Literal;
        match (name, receiver) {
            ("home" | "homedir", Value::Unknown) => home(),
            ("format", template) => template.formatted(&["{}"]),
            ("join", Value::Unknown) if split_at_commas(arguments).len() > 1 => {
                let parts = split_at_commas(arguments)
                    .into_iter()
                    .map(|part| self.sum(part, depth + 1));
                parts.reduce(below).unwrap_or(Value::Unknown)
            }
            ("join", receiver) => match (receiver, argument()) {
                (Value::Text(gap), Value::List(words)) | (Value::List(words), Value::Text(gap))
                    if is_space(&gap) =>
                {
                    Value::Text(join(&words))
                }
                _ => Value::Unknown,
            },
            (_, Value::Unknown) if listed(TRANSPARENT, name) => argument(),
            (_, receiver) if listed(TRANSPARENT, name) => receiver,
            _ => Value::Unknown,
        }
    }
}

/// What follows the `*` or `...` of a spread item.
pub fn without_spread<'t, 'a>(item: &'t [Token<'a>]) -> Option<&'t [Token<'a>]> {
    match item {
        [Mark('*'), rest @ ..] | [Mark('.'), Mark('.'), Mark('.'), rest @ ..] => Some(rest),
        _ => None,
    }
}

/// A path inside a folder, if both are spelled out.
fn below(folder: Value, name: Value) -> Value {
    match (&folder, &name) {
        (Value::Text(_), Value::Text(part)) if part.text.starts_with('/') => Value::Unknown,
        (Value::Text(_), Value::Text(_)) => folder.plus(Value::Text(literal("/"))).plus(name),
        _ => Value::Unknown,
    }
}

fn home() -> Value {
    Value::Text(literal("~"))
}

/// The tokens up to the bracket that closes them, and those after it.
pub fn until_closed<'t>(tokens: &'t [Token<'t>]) -> (&'t [Token<'t>], &'t [Token<'t>]) {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += nesting(token);
        depth < 0 || depth == 0 && matches!(token, Mark(';'))
    });
    end.map_or((tokens, &[]), |end| (&tokens[..end], &tokens[end + 1..]))
}

pub fn split_at_commas<'t>(tokens: &'t [Token<'t>]) -> Vec<&'t [Token<'t>]> {
    let mut depth = 0;
    let items = tokens.split(|token| {
        depth += nesting(token);
        depth == 0 && matches!(token, Mark(','))
    });
    items.filter(|item| !item.is_empty()).collect()
}

fn nesting(token: &Token) -> i32 {
    match token {
        Mark('(' | '[' | '{') => 1,
        Mark(')' | ']' | '}') => -1,
        _ => 0,
    }
}
