//! Reading and setting shell variables.

use rule_sdk::{Assignment, Certainty, Word};

use super::expand::{Fields, Quoting};
use super::extent::unit_length;
use super::limits::{OrLimit, WORD_WORK};
use super::{Flattener, Scope};
use crate::words::{assignment, dynamic, is_name, listed, literal};

fn name_length(text: &str) -> usize {
    let in_name = |b: &u8| b.is_ascii_alphanumeric() || *b == b'_';
    match text.bytes().next() {
        Some(b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'!' | b'$' | b'-') => 1,
        _ => text.bytes().take_while(in_name).count(),
    }
}

impl Flattener {
    /// The value of `name[subscript]`, if the text has set it.
    fn lookup(&mut self, name: &str, subscript: &str, scope: &mut Scope) -> Option<Vec<Word>> {
        let (name, index) = match (name, name.parse::<usize>()) {
            ("@" | "*", _) => ("@", None),
            (_, Ok(position @ 1..)) => ("@", Some(position - 1)),
            _ if subscript == "@" || subscript == "*" => (name, None),
            _ => (name, Some(subscript.parse().ok()?)),
        };
        self.choose(name, scope);
        let values = scope.get(name)?;
        Some(match index {
            Some(index) => vec![values.get(index)?.clone()],
            None => values.to_vec(),
        })
    }

    /// Expands the `$name` that `rest` starts with, and returns its length.
    pub(super) fn named_parameter(
        &mut self,
        rest: &str,
        quoting: Quoting,
        fields: &mut Fields,
        scope: &mut Scope,
    ) -> OrLimit<usize> {
        let spelling = &rest[..1 + name_length(&rest[1..])];
        match spelling {
            "$" => fields.push("$", Certainty::Literal),
            _ => self.parameter(spelling, &spelling[1..], quoting, fields, scope)?,
        }
        Ok(spelling.len())
    }

    /// Expands `${body}`.
    pub(super) fn parameter(
        &mut self,
        spelling: &str,
        body: &str,
        quoting: Quoting,
        fields: &mut Fields,
        scope: &mut Scope,
    ) -> OrLimit<()> {
        let (name, rest) = body.split_at(name_length(body));
        let subscripted = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        let (subscript, operation) = subscripted.unwrap_or(("0", rest));
        let values = self.lookup(name, subscript, scope);
        let is_set = values.iter().flatten().any(|value| !value.text.is_empty());
        let mut operator = operation.strip_prefix(':').unwrap_or(operation).chars();
        let values = match operator.next() {
            None => values,
            Some('?') => {
                self.assured.checked.insert(name.into());
                values
            }
            Some('-' | '=') if is_set => values,
            // Either the environment or the default supplies it, and only the default can be seen.
            Some('-' | '=') => {
                self.defaulted.extend(values.is_none().then(|| name.into()));
                return self.expand(operator.as_str(), quoting, fields, scope);
            }
            Some('+') if is_set || scope.get(name).is_none() && self.takes_optional() => {
                return self.expand(operator.as_str(), quoting, fields, scope);
            }
            // Left as an unknown word, an absent option would pass for a named path.
            Some('+')
                if operator
                    .as_str()
                    .trim_start_matches(['"', '\''])
                    .starts_with('-') =>
            {
                Some(Vec::new())
            }
            Some('%') if operator.as_str() == "/" => values,
            Some('%') if operator.as_str() == "/*" => {
                values.and_then(|values| values.into_iter().map(without_last_component).collect())
            }
            _ => None,
        };
        let Some(values) = values else {
            // Whatever the operator makes of them, the substitutions in it run.
            self.text(rest, Quoting::Whole, scope)?;
            fields.push(spelling, Certainty::Dynamic);
            return Ok(());
        };
        for (index, value) in values.iter().enumerate() {
            self.spend(value.text.len() + WORD_WORK)?;
            match index {
                0 => {}
                _ if quoting != Quoting::Bare && (name == "*" || subscript == "*") => {
                    fields.push(" ", Certainty::Literal);
                }
                _ => fields.end_word(),
            }
            fields.push_value(value, quoting);
        }
        Ok(())
    }

    /// Carries out `name=value`, `name+=value` or `name=(values)`, if `raw` is one.
    pub(super) fn assign(&mut self, raw: &str, scope: &mut Scope) -> OrLimit<Option<Assignment>> {
        let Some((target, value)) = raw.split_once('=') else {
            return Ok(None);
        };
        let name = target.trim_end_matches('+');
        let name = name.split('[').next().unwrap_or(name);
        if !is_name(name) {
            return Ok(None);
        }
        let items = value.strip_prefix('(').and_then(|v| v.strip_suffix(')'));
        let mut values = Vec::new();
        match items {
            Some(items) => {
                for item in array_items(items)? {
                    values.extend(self.words(item, scope)?);
                }
            }
            None => values.push(self.text(value, Quoting::Whole, scope)?),
        }
        if target.ends_with('+') {
            let earlier = self.lookup(name, "@", scope);
            let earlier = earlier.unwrap_or_else(|| vec![dynamic(format!("${name}"))]);
            self.spend(
                earlier
                    .iter()
                    .skip(1)
                    .map(|word| word.text.len() + WORD_WORK)
                    .sum(),
            )?;
            let added = std::mem::replace(&mut values, earlier);
            match (values.first_mut(), &added[..]) {
                (Some(first), [more]) if items.is_none() => {
                    first.text.push_str(&more.text);
                    first.certainty = first.certainty.max(more.certainty);
                }
                _ => values.extend(added),
            }
        }
        self.spend(values.first().map_or(0, |first| first.text.len()))?;
        let value = values.first().cloned().unwrap_or_else(|| literal(""));
        if target.contains('[') {
            scope.forget(name);
        } else {
            scope.set(name, values);
        }
        let given = assignment(name, value);
        // These are always in the environment, so a new value reaches programs without `export`.
        if listed("PATH HOME", name) {
            scope.export(given.clone());
        }
        Ok(Some(given))
    }
}

fn without_last_component(mut path: Word) -> Option<Word> {
    path.text.truncate(
        path.text
            .rfind('/')
            .filter(|_| path.certainty != Certainty::Dynamic)?,
    );
    Some(path)
}

fn array_items(text: &str) -> OrLimit<Vec<&str>> {
    let mut items = Vec::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let mut end = 0;
        if rest.starts_with('#') {
            end = rest.find('\n').unwrap_or(rest.len());
        } else {
            while end < rest.len() && !rest[end..].starts_with(char::is_whitespace) {
                end += unit_length(&rest[end..])?;
            }
            items.push(&rest[..end]);
        }
        rest = rest[end..].trim_start();
    }
    Ok(items)
}
