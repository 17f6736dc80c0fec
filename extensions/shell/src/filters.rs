//! What a filter prints, as far as that matters when it is piped to a shell or to `xargs`.

use rule_sdk::Word;

use super::code_tokens::Token::{Mark, Name, Text};
use super::code_tokens::tokenise;
use super::launch::{ITEM, Language};
use super::output::{Output, passed_on, unescape};
use crate::programs;
use crate::words::dynamic;

/// A longer program is not a one-line template, and longer input is not edited.
const MAX_TEXT_BYTES: usize = 512;

/// `None` for any other program, or if nothing is known. The output is never complete.
pub fn printed(program: &str, words: &[Word], input: Option<&str>) -> Option<Output> {
    let parse = || programs::syntax(program, "").parse(words);
    let short = |text: &&str| text.len() < MAX_TEXT_BYTES;
    let output = match program {
        "sort" | "uniq" | "tac" | "envsubst" if parse().operands.is_empty() => {
            passed_on(Some(input?))
        }
        "head" | "tail" => {
            let given = parse();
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
        "grep" => {
            let given = parse();
            let text = input.filter(short)?;
            let wanted = plain(given.operand(0)?)?;
            if given.operands.len() > 1 || given.flags.iter().any(|flag| !flag.is("-v -E -F")) {
                return None;
            }
            let lines = text.split_inclusive('\n');
            let kept: String = lines
                .filter(|line| line.contains(wanted) != given.has("-v"))
                .collect();
            passed_on(Some(&kept))
        }
        "tr" if parse().has("-d") => {
            let unwanted = unescape(parse().operand(0).filter(short)?);
            passed_on(Some(
                &input.filter(short)?.replace(|c| unwanted.contains(c), ""),
            ))
        }
        "sed" if !parse().has("-i --in-place") => {
            let script = parse()
                .all("-e")
                .find_map(|flag| flag.value)
                .or(parse().operand(0));
            sed(script.filter(short)?, input.filter(short))?
        }
        "awk" => line(awk_template(parse().operand(0).filter(short)?)?),
        _ => return None,
    };
    Some(output.partial())
}

fn line(text: String) -> Output {
    Output::of(dynamic(text + "\n"))
}

/// A pattern that matches only itself.
fn plain(pattern: &str) -> Option<&str> {
    (!pattern.contains(|c| r"\^$.*+?[({|".contains(c))).then_some(pattern)
}

/// What `s/^/text /` or `s/.*/text &/` makes of any line, or `s/old/new/` of known ones.
fn sed(script: &str, input: Option<&str>) -> Option<Output> {
    let mut letters = script.strip_prefix('s')?.chars();
    let delimiter = letters.next()?;
    match letters.as_str().split(delimiter).collect::<Vec<_>>()[..] {
        ["^", prefix, _] => Some(line(format!("{prefix}{ITEM}"))),
        [".*" | "^.*$", template, _] => Some(line(template.replace('&', ITEM))),
        [old, new, flag @ ("" | "g")] => {
            let old = plain(old)?;
            let most = if flag == "g" { usize::MAX } else { 1 };
            let edit = |line: &str| line.replacen(old, &new.replace('&', old), most);
            let edited: String = input?.split_inclusive('\n').map(edit).collect();
            Some(passed_on(Some(&edited)))
        }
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
