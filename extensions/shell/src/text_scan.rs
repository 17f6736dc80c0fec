//! The reading of last resort, for text that does not parse.
//!
//! Bash runs the lines before a syntax error, and the parser may refuse what bash accepts. So
//! quotes are dropped, and whatever stands where a command could is taken for one.

use rule_sdk::{Access, Certainty, Redirection, Word};

use super::expand::Quoting;
use super::limits::OrLimit;
use super::output::Output;
use super::run::Call;
use super::{Flattener, Scope};
use crate::words::{is_name, join, listed};

impl Flattener {
    pub(super) fn scan(&mut self, text: &str, scope: &mut Scope) -> OrLimit<Output> {
        let mut plain = text.replace("\\\n", " ").replace(['\'', '"', '\\'], "");
        for (operator, simpler) in [
            ("&&", ";"),
            ("|&", ";"),
            (";&", ";"),
            ("&>", ">"),
            (">&", ">"),
            (">", " > "),
        ] {
            plain = plain.replace(operator, simpler);
        }
        for piece in plain.split_inclusive([';', '|', '&', '(', ')', '`', '\n']) {
            let first = self.commands.len();
            let call = self.scanned_call(
                piece.trim_end_matches([';', '|', '&', '(', ')', '`']),
                scope,
            )?;
            if !call.argv.is_empty() || !call.redirections.is_empty() {
                self.run(&call, scope)?;
            }
            // An `&` inside a word is more likely part of a URL.
            if piece.ends_with(" &") {
                self.send_to_background(first, scope);
            }
        }
        Ok(Output::unknown())
    }

    fn scanned_call(&mut self, piece: &str, scope: &mut Scope) -> OrLimit<Call> {
        let is_prefix = |word: &&str| {
            listed("if then elif else while until do ! { time", word)
                || word.split_once('=').is_some_and(|(name, _)| is_name(name))
        };
        let words = piece.split_whitespace().skip_while(is_prefix);
        let mut call = Call::default();
        let mut redirected = false;
        for raw in words.take_while(|word| !word.starts_with('#')) {
            let mut word = self.text(raw, Quoting::Bare, scope)?;
            if raw.contains('$') && word.text == raw {
                word.certainty = Certainty::Dynamic;
            }
            if raw != ">" && redirected {
                call.redirections.push(Redirection {
                    access: Access::Write,
                    target: word,
                });
            } else if raw != ">" {
                call.argv.push(word);
            }
            redirected = raw == ">";
        }
        regroup_script(&mut call.argv);
        Ok(call)
    }
}

/// Without its quotes, the text after `sh -c` has fallen apart into words.
fn regroup_script(argv: &mut Vec<Word>) {
    let starts = |pair: &[Word]| {
        pair[0].text.ends_with("sh") && pair[1].text.starts_with('-') && pair[1].text.ends_with('c')
    };
    if let Some(shell) = argv.windows(2).position(starts) {
        let script = join(&argv.split_off(shell + 2));
        argv.push(script);
    }
}
