//! Brace expansion: `{a,b}` and `{1..3}`.

use super::extent::unit_length;

/// A longer expansion is left as it is spelled.
pub const MAX_WORDS: usize = 1024;
const MAX_WORD_BYTES: usize = 1024;

/// The raw words that `raw` expands to, or `None` if there would be too many.
pub fn expand(raw: &str) -> Option<Vec<String>> {
    let mut done = Vec::new();
    let mut pending = vec![raw.to_string()];
    while let Some(word) = pending.pop() {
        let Some((start, end, choices)) = first_group(&word) else {
            done.push(word);
            continue;
        };
        if word.len() > MAX_WORD_BYTES || done.len() + pending.len() + choices.len() > MAX_WORDS {
            return None;
        }
        let spliced = |choice: &String| format!("{}{choice}{}", &word[..start], &word[end..]);
        pending.extend(choices.iter().rev().map(spliced));
    }
    Some(done)
}

/// The first group to close: where it starts and ends, and its choices.
fn first_group(word: &str) -> Option<(usize, usize, Vec<String>)> {
    // For each open brace, its position and those of its commas.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut at = 0;
    while let Some(byte) = word.as_bytes().get(at) {
        match byte {
            b'\\' | b'\'' | b'"' | b'`' | b'$' => at += unit_length(&word[at..]).ok()? - 1,
            b'{' => open.push(vec![at]),
            b',' => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            b'}' => {
                if let Some(mut marks) = open.pop() {
                    marks.push(at);
                    let between = |pair: &[usize]| word[pair[0] + 1..pair[1]].to_string();
                    let choices = match marks[..] {
                        [start, _] => range(&word[start + 1..at]),
                        _ => Some(marks.windows(2).map(between).collect()),
                    };
                    if let Some(choices) = choices {
                        return Some((marks[0], at + 1, choices));
                    }
                }
            }
            _ => {}
        }
        at += 1;
    }
    None
}

fn range(body: &str) -> Option<Vec<String>> {
    let (first, rest) = body.get(..body.len().min(40))?.split_once("..")?;
    let (last, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let (first, last): (i64, i64) = (first.parse().ok()?, last.parse().ok()?);
    let step = usize::try_from(step.parse::<i64>().ok()?.unsigned_abs())
        .ok()?
        .max(1);
    let numbers = (first..=last)
        .step_by(step)
        .chain((last..=first).rev().step_by(step));
    let count = if first == last { 1 } else { MAX_WORDS + 1 };
    Some(numbers.take(count).map(|n| n.to_string()).collect())
}
