//! Word expansion: quotes, `~`, variables and substitutions.

use rable::{Node, NodeKind};
use rule_sdk::{Certainty, Word};

use super::extent::unit_length;
use super::limits::{OrLimit, WORD_WORK};
use super::output::{Output, unescape};
use super::{Flattener, Scope, braces};
use crate::situation::Outlet;
use crate::words::{is_dynamic, join, literal, word};

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting {
    /// Results of expansions are split into words.
    Bare,
    /// As in an assignment: quotes are removed and nothing is split.
    Whole,
    Double,
    /// As in a heredoc: quotes are plain text.
    Body,
}

/// The words being built from one raw word.
#[derive(Default)]
pub struct Fields {
    done: Vec<Word>,
    current: Option<Word>,
}

impl Fields {
    pub fn push(&mut self, text: &str, certainty: Certainty) {
        let current = self.current.get_or_insert_with(|| literal(""));
        current.text.push_str(text);
        current.certainty = current.certainty.max(certainty);
    }

    pub fn end_word(&mut self) {
        self.done.extend(self.current.take());
    }

    /// Adds the value of a variable or substitution.
    pub fn push_value(&mut self, value: &Word, quoting: Quoting) {
        if quoting != Quoting::Bare {
            return self.push(&value.text, value.certainty);
        }
        // The spelling of an unknown substitution stays in one piece.
        let mut open = 0_usize;
        let pieces = value.text.split(|c: char| {
            match c {
                '(' if is_dynamic(value) => open += 1,
                ')' => open = open.saturating_sub(1),
                _ => {}
            }
            open == 0 && c.is_ascii_whitespace()
        });
        for (index, piece) in pieces.enumerate() {
            if index > 0 {
                self.end_word();
            }
            if is_dynamic(value) && piece.contains(['$', '%', '{']) {
                self.push(piece, Certainty::Dynamic);
            } else if !piece.is_empty() {
                self.push(piece, unquoted_certainty(piece));
            }
        }
    }

    pub fn into_words(mut self) -> Vec<Word> {
        self.end_word();
        self.done
    }
}

fn unquoted_certainty(text: &str) -> Certainty {
    if text.contains(['*', '?']) || text.contains('[') && text.contains(']') {
        Certainty::Glob
    } else {
        Certainty::Literal
    }
}

/// A word as it was typed.
pub fn raw(node: &Node) -> &str {
    match &node.kind {
        NodeKind::Word { value, .. } | NodeKind::CondTerm { value, .. } => value,
        _ => "",
    }
}

impl Flattener {
    pub(super) fn words(&mut self, raw: &str, scope: &mut Scope) -> OrLimit<Vec<Word>> {
        let mut fields = Fields::default();
        if !raw.contains('{') {
            self.expand(raw, Quoting::Bare, &mut fields, scope)?;
        } else if let Some(choices) = braces::expand(raw) {
            for choice in choices {
                self.expand(&choice, Quoting::Bare, &mut fields, scope)?;
                fields.end_word();
            }
        } else {
            fields.push(
                &self.text(raw, Quoting::Whole, scope)?.text,
                Certainty::Dynamic,
            );
        }
        self.spend(fields.done.len() * WORD_WORK)?;
        Ok(fields.into_words())
    }

    pub(super) fn text(&mut self, raw: &str, quoting: Quoting, scope: &mut Scope) -> OrLimit<Word> {
        let mut fields = Fields::default();
        self.expand(raw, quoting, &mut fields, scope)?;
        Ok(join(&fields.into_words()))
    }

    pub(super) fn expand(
        &mut self,
        raw: &str,
        quoting: Quoting,
        fields: &mut Fields,
        scope: &mut Scope,
    ) -> OrLimit<()> {
        self.spend(raw.len() + WORD_WORK)?;
        let unquoted = matches!(quoting, Quoting::Bare | Quoting::Whole);
        let mut rest = raw;
        if unquoted && raw.starts_with('~') {
            self.choose("HOME", scope);
            rest = tilde(raw, fields, scope);
        }
        while !rest.is_empty() {
            let special = |byte| match byte {
                b'\\' | b'$' | b'`' => true,
                b'\'' | b'"' | b'<' | b'>' => unquoted,
                _ => false,
            };
            let plain = rest.bytes().position(special).unwrap_or(rest.len());
            let used = match (plain, quoting) {
                (0, _) => self.special(rest, quoting, fields, scope)?,
                (_, Quoting::Bare) => {
                    fields.push(&rest[..plain], unquoted_certainty(&rest[..plain]));
                    plain
                }
                _ => {
                    fields.push(&rest[..plain], Certainty::Literal);
                    plain
                }
            };
            rest = &rest[used..];
        }
        Ok(())
    }

    /// Expands the construct that `rest` starts with, and returns its length.
    fn special(
        &mut self,
        rest: &str,
        quoting: Quoting,
        fields: &mut Fields,
        scope: &mut Scope,
    ) -> OrLimit<usize> {
        let unquoted = matches!(quoting, Quoting::Bare | Quoting::Whole);
        match rest.as_bytes() {
            [b'$', b'"', ..] if unquoted => return Ok(1),
            [b'$', b'\'', ..] if unquoted => {}
            [b'$', b'(' | b'{', ..] => {}
            [b'$', ..] => return self.named_parameter(rest, quoting, fields, scope),
            _ => {}
        }
        let unit = &rest[..unit_length(rest)?];
        let inside = |opener: usize, closer: &str| {
            let body = &unit[opener..];
            body.strip_suffix(closer).unwrap_or(body)
        };
        match unit.as_bytes() {
            b"\\\n" => {}
            [b'\\', b'$' | b'`' | b'\\'] => fields.push(&unit[1..], Certainty::Literal),
            b"\\\"" if quoting == Quoting::Double => fields.push("\"", Certainty::Literal),
            [b'\\', _, ..] if unquoted => fields.push(&unit[1..], Certainty::Literal),
            [b'\'', ..] => fields.push(inside(1, "'"), Certainty::Literal),
            [b'$', b'\'', ..] => fields.push(&unescape(inside(2, "'")), Certainty::Literal),
            b"\"\"" => fields.push("", Certainty::Literal),
            [b'"', ..] => self.expand(inside(1, "\""), Quoting::Double, fields, scope)?,
            [b'$', b'{', ..] => {
                self.nested(|this| this.parameter(unit, inside(2, "}"), quoting, fields, scope))?;
            }
            [b'$', b'(', b'(', .., b')', b')'] => {
                match self.nested(|this| this.arithmetic(inside(3, "))"), scope))? {
                    Some(value) => fields.push(&value.to_string(), Certainty::Literal),
                    None => fields.push(unit, Certainty::Dynamic),
                }
            }
            [b'$', b'(', ..] => self.substitute(inside(2, ")"), quoting, fields, scope)?,
            [b'`', ..] => {
                let script = inside(1, "`").replace("\\`", "`").replace("\\$", "$");
                self.substitute(&script.replace("\\\\", "\\"), quoting, fields, scope)?;
            }
            [b'<' | b'>', b'(', ..] => {
                let first = self.commands.len();
                let output = self.substitution(inside(2, ")"), scope)?;
                let path = format!("/dev/fd/{}", 63 + self.files.len());
                self.capture(first, &path);
                fields.push(&path, Certainty::Literal);
                self.files.insert(path, output.known.text);
            }
            _ => fields.push(unit, Certainty::Literal),
        }
        Ok(unit.len())
    }

    /// The output of the commands from `first` on goes to the words that hold `spelling`.
    fn capture(&mut self, first: usize, spelling: &str) {
        let writers = first..self.commands.len();
        self.divert(writers, Outlet::Captured(spelling.into()));
    }

    pub(super) fn substitution(&mut self, script: &str, scope: &Scope) -> OrLimit<Output> {
        self.nested(|this| this.subshell(scope, |this, scope| this.script(script, scope)))
    }

    fn substitute(
        &mut self,
        script: &str,
        quoting: Quoting,
        fields: &mut Fields,
        scope: &Scope,
    ) -> OrLimit<()> {
        let first = self.commands.len();
        let spelling = format!("$({script})");
        let output = self.substitution(script, scope)?;
        self.capture(first, &spelling);
        if output.complete || output.known.text.starts_with('-') && self.takes_optional() {
            let text = output.known.text.trim_end_matches('\n');
            fields.push_value(&word(text, output.known.certainty), quoting);
        } else {
            fields.push(&spelling, Certainty::Dynamic);
        }
        Ok(())
    }
}

/// Expands a leading `~`, and returns what follows it.
fn tilde<'a>(raw: &'a str, fields: &mut Fields, scope: &Scope) -> &'a str {
    let (prefix, rest) = raw.split_at(raw.find('/').unwrap_or(raw.len()));
    let value = match prefix {
        "~" => scope.get("HOME"),
        "~+" => scope.get("PWD"),
        _ if prefix.contains(['"', '\'', '\\', '`', '$']) => return raw,
        _ => None,
    };
    match value.as_deref().and_then(|value| value.first()) {
        Some(folder) => fields.push(&folder.text, folder.certainty),
        None => fields.push(prefix, Certainty::Dynamic),
    }
    rest
}
