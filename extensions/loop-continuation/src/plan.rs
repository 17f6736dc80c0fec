//! A Markdown file whose boxes must all be ticked before the loop is done.
//!
//! People do not type boxes as Markdown defines them, so it is read line by line.

use std::ops::Range;

use kit::text::one_line;
use seams::evidence::LineEdit;

use crate::files;

const MOST_BYTES: usize = 1 << 20;
const MOST_BOXES: usize = 5_000;
const NAMED_LINES: usize = 10;
const TICKS: &str = "xX✓✔√☑☒✅ｘ";
const OPEN_SYMBOLS: &str = "☐□⬜";

#[derive(Debug, Default)]
pub struct Plan {
    pub boxes: Vec<PlanBox>,
    /// The first lines that have something like a box and are not counted, each with its number.
    pub uncounted: Vec<String>,
    /// With one `\n` after each line.
    text: String,
}

#[derive(Debug)]
pub struct PlanBox {
    /// The rest of its line.
    pub title: String,
    pub is_ticked: bool,
    /// From zero.
    pub line: usize,
    /// The start of its line, and the box itself.
    margin: String,
    mark: String,
    /// It is not indented under another box.
    pub is_top: bool,
}

impl PlanBox {
    /// The edit that ticks or unticks it, unless it is so already.
    pub fn set(&self, is_ticked: bool) -> Option<LineEdit> {
        let mark = if is_ticked { "[x]" } else { "[ ]" };
        (self.is_ticked != is_ticked).then(|| LineEdit {
            line: self.line,
            old: format!("{}{}", self.margin, self.mark),
            new: format!("{}{mark}", self.margin),
        })
    }
}

impl Plan {
    pub fn read(path: &str) -> Result<Self, String> {
        let content = files::read(path)?;
        let too_large =
            || format!("{path} has over {MOST_BOXES} boxes or 1 MiB; split it between loops");
        if content.len() > MOST_BYTES {
            return Err(too_large());
        }
        let plan = Self::parse(&files::text(&content));
        match plan.boxes.len() {
            0 => Err(format!(
                "{path} has no boxes; write each step as `- [ ] step`, in UTF-8"
            )),
            1..=MOST_BOXES => Ok(plan),
            _ => Err(too_large()),
        }
    }

    pub fn parse(text: &str) -> Self {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines: Vec<&str> = text.split('\n').collect();
        let mut top_indent = usize::MAX;
        let mut plan = Self::default();
        let mut unclosed = Vec::new();
        let mut hidden_until = 0;
        for (index, line) in lines.iter().enumerate() {
            if index >= hidden_until {
                hidden_until = index + hidden_lines(&lines[index..], &mut unclosed);
            }
            if index >= hidden_until && line.starts_with('#') {
                top_indent = usize::MAX;
            }
            match box_in(line).filter(|_| index >= hidden_until) {
                Some((place, is_ticked)) => {
                    // A box under a heading's is a part of it, and one stray space nests nothing.
                    let indent = if line.starts_with('#') {
                        0
                    } else {
                        indent_of(line) + 2
                    };
                    let is_top = indent <= top_indent.saturating_add(1);
                    if is_top {
                        top_indent = indent;
                    }
                    plan.boxes.push(PlanBox {
                        title: line[place.end..].trim().into(),
                        is_ticked,
                        line: index,
                        margin: line[..place.start].into(),
                        mark: line[place].into(),
                        is_top,
                    });
                }
                None if plan.uncounted.len() < NAMED_LINES && looks_like_a_box(line) => {
                    let named = format!("line {}: {}", index + 1, one_line(line, 60));
                    plan.uncounted.push(named);
                }
                None => {}
            }
            if plan.boxes.len() > MOST_BOXES {
                break;
            }
        }
        plan.text = text;
        plan
    }

    pub fn lines(&self) -> Vec<&str> {
        self.text.split('\n').collect()
    }

    pub fn open(&self) -> impl Iterator<Item = &PlanBox> {
        self.boxes.iter().filter(|it| !it.is_ticked)
    }

    pub fn ticked(&self) -> usize {
        self.boxes.len() - self.open().count()
    }

    pub fn progress(&self) -> String {
        format!("{} of {}", self.ticked(), self.boxes.len())
    }
}

/// How many of these lines are in the code fence or comment that the first one opens. One that is
/// never closed hides nothing, and `unclosed` keeps its mark from being sought again.
fn hidden_lines(lines: &[&str], unclosed: &mut Vec<char>) -> usize {
    let first = lines[0].trim_start();
    let Some(mark @ ('`' | '~' | '<')) = first.chars().next().filter(|it| !unclosed.contains(it))
    else {
        return 0;
    };
    let fence = &first[..first.len() - first.trim_start_matches(mark).len()];
    let last = if first.starts_with("<!--") {
        lines.iter().position(|line| line.contains("-->"))
    } else if mark != '<' && fence.len() >= 3 && !first[fence.len()..].contains(mark) {
        let closes = |line: &&str| {
            line.trim().starts_with(fence) && line.trim().trim_matches(mark).is_empty()
        };
        lines[1..].iter().position(closes).map(|index| index + 1)
    } else {
        return 0;
    };
    if last.is_none() {
        unclosed.push(mark);
    }
    last.map_or(0, |index| index + 1)
}

/// Where a line's box is, and whether it is ticked. Before it come only bullets, numbers and decoration.
fn box_in(line: &str) -> Option<(Range<usize>, bool)> {
    let is_margin =
        |c: char| c.is_whitespace() || c.is_ascii_digit() || "-*+.)>#_\\•·–—－\u{200b}".contains(c);
    let rest = line.trim_start_matches(is_margin);
    let start = line.len() - rest.len();
    let first = rest.chars().next()?;
    if OPEN_SYMBOLS.contains(first) || "☑☒".contains(first) {
        return Some((start..start + first.len_utf8(), TICKS.contains(first)));
    }
    let (inside, after) = rest.strip_prefix(['[', '［'])?.split_once([']', '］'])?;
    let mark = inside.trim_matches(|c: char| c.is_whitespace() || "\\\u{fe0f}".contains(c));
    let is_link =
        !mark.is_empty() && (after.starts_with(['(', '[']) || after.starts_with(": http"));
    let mut marks = mark.chars();
    let is_ticked = match (marks.next(), marks.next()) {
        _ if is_link => return None,
        (Some(tick), None) if TICKS.contains(tick) => true,
        // Such as `[-]` and `[~]`, which do not say that it is done.
        (Some(other), None) if !other.is_alphanumeric() => false,
        (None, _) => false,
        _ => return None,
    };
    Some((start..line.len() - after.len(), is_ticked))
}

fn indent_of(line: &str) -> usize {
    let spaces = line.chars().take_while(|c| c.is_whitespace());
    spaces.map(|c| if c == '\t' { 4 } else { 1 }).sum()
}

fn looks_like_a_box(line: &str) -> bool {
    let is_an_item = line.trim_start().starts_with(['-', '*', '+']);
    line.contains("[ ]")
        || line.contains("type=\"checkbox\"")
        || line.contains(|c| OPEN_SYMBOLS.contains(c))
        || is_an_item
            && ["[]", "( )", "{ }", "[TODO]", "[o]"]
                .iter()
                .any(|it| line.contains(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<(String, bool)> {
        let boxes = Plan::parse(text).boxes.into_iter();
        boxes.map(|it| (it.title, it.is_ticked)).collect()
    }

    #[test]
    fn boxes_are_counted_as_people_type_them() {
        let open = [
            "- [ ] a",
            "- [] a",
            "-[ ] a",
            "- [ ]a",
            "- [-] a",
            "- [~] a",
            "- [\u{a0}] a",
            "-\u{a0}[ ] a",
            "- [  ] a",
            "[ ] a",
            "1. [ ] a",
            "2)[ ] a",
            "> - [ ] a",
            "## [ ] a",
            "• [ ] a",
            "☐ a",
            "－［ ］ a",
            "- \\[ \\] a",
            "# Plan\n        - [ ] a",
            "<details>\n- [ ] a",
            "```\n- [ ] a",
            "<!--\n- [ ] a",
            "Text\r- [ ] a\r",
            "```sh```\n- [ ] a\n```",
        ];
        for text in open {
            assert_eq!(read(text), [("a".into(), false)], "{text:?}");
        }
        for text in [
            "* [X] a\r\n",
            "\t+ [x]a",
            "- [ x] a",
            "- [✓] a",
            "- [✔️] a",
            "☑ a",
        ] {
            assert_eq!(read(text), [("a".into(), true)], "{text:?}");
        }
    }

    #[test]
    fn what_only_looks_like_a_box_is_named() {
        let text = "```md\n- [ ] fenced\n```\n<!--\n- [ ] hidden\n-->\n| [ ] | cell |\n- ( ) round\n\
            - [x](link)\n- [1] a source\n- plain\n- [ ] last";
        assert_eq!(read(text), [("last".into(), false)]);
        let named = [
            "line 2: - [ ] fenced",
            "line 5: - [ ] hidden",
            "line 7: | [ ] | cell |",
            "line 8: - ( ) round",
        ];
        assert_eq!(Plan::parse(text).uncounted, named);
    }
}
