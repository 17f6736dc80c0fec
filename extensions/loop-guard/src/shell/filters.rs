//! What a filter prints, as far as that matters when it is piped to a shell or to `xargs`.

use rule_sdk::{Syntax, Word};

use super::code_tokens::Token::{Mark, Name, Text};
use super::code_tokens::tokenise;
use super::launch::{ITEM, Language};
use super::output::{Output, passed_on};
use crate::words::dynamic;

/// A longer program is not a one-line template.
const MAX_PROGRAM_BYTES: usize = 512;

/// `None` for any other program, or if nothing is known. The output is never complete.
pub fn printed(program: &str, words: &[Word], input: Option<&str>) -> Option<Output> {
    let parse = |valued| Syntax::plain(valued).parse(words);
    let short = |text: &&str| text.len() < MAX_PROGRAM_BYTES;
    let line = |text: String| Output::of(dynamic(text + "\n"));
    let output = match program {
        "sort" | "uniq" | "tac" | "envsubst" if parse("-k -t").operands.is_empty() => {
            passed_on(Some(input?))
        }
        "head" | "tail" => {
            let given = parse("-n");
            let count = given
                .value("-n")
                .filter(|count| given.operands.is_empty() && !count.starts_with('+'));
            let (count, lines): (usize, Vec<_>) =
                (count?.parse().ok()?, input?.split_inclusive('\n').collect());
            let skip = if program == "tail" {
                lines.len().saturating_sub(count)
            } else {
                0
            };
            passed_on(Some(
                &lines.into_iter().skip(skip).take(count).collect::<String>(),
            ))
        }
        "sed" if !parse("-i?").has("-i --in-place") => {
            line(sed_template(parse("").operand(0).filter(short)?)?)
        }
        "awk" => line(awk_template(parse("-F -v").operand(0).filter(short)?)?),
        _ => return None,
    };
    Some(output.partial())
}

/// The line that `s/^/text /` or `s/.*/text &/` makes of any line.
fn sed_template(script: &str) -> Option<String> {
    let mut letters = script.strip_prefix('s')?.chars();
    let delimiter = letters.next()?;
    match letters.as_str().split(delimiter).collect::<Vec<_>>()[..] {
        ["^", prefix, _] => Some(format!("{prefix}{ITEM}")),
        [".*" | "^.*$", template, _] => Some(template.replace('&', ITEM)),
        _ => None,
    }
}

/// The line that `print "text " $1` makes of any line.
fn awk_template(script: &str) -> Option<String> {
    let tokens = tokenise(script, Language::Awk);
    let print = tokens.iter().position(|token| *token == Name("print"))?;
    let pieces = tokens[print + 1..].iter().map_while(|token| match token {
        Text(text) => Some(text.text.as_str()),
        Name(_) => Some(ITEM),
        Mark(',') => Some(" "),
        _ => None,
    });
    Some(pieces.collect::<String>()).filter(|line| !line.is_empty() && !line.starts_with(ITEM))
}
