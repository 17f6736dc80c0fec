//! Finds where quotes and substitutions end, in one pass and without building a tree.
//!
//! The parser leaves backticks, heredoc bodies and deep substitutions as plain text, and has no
//! useful bound on its own recursion. This fills both gaps. Whatever is left open ends with the text.

use std::ops::Range;

use super::limits::{
    Limit, MAX_CHAINED, MAX_COMMANDS, MAX_DEPTH, MAX_OPERATORS, MAX_WORDS, OrLimit, WORD_WORK,
};

/// Once the parser may read the text differently, each further backtick can double its work.
const MAX_UNTRUSTED_BACKTICKS: usize = 8;

/// About how many bytes the parser will read. It reads a substitution again for each one around it.
/// `None` if its work could be exponential.
pub fn parsing_work(text: &str) -> OrLimit<Option<usize>> {
    let cursor = Cursor::through(text)?;
    let mut trusted = cursor.first_doubt.unwrap_or(text.len());
    for body in &cursor.backticks {
        if body.start < trusted && leaves_something_open(text.get(body.clone()).unwrap_or(""))? {
            trusted = body.start;
        }
    }
    let is_safe = text[trusted..].matches('`').count() <= MAX_UNTRUSTED_BACKTICKS;
    Ok(is_safe.then(|| cursor.read().saturating_add(cursor.reread)))
}

/// Bash ends a body at the next backtick. With a quote or bracket still open the parser reads on,
/// and comes back to read it all again if that fails. It also reads on after `<(command)`.
fn leaves_something_open(body: &str) -> OrLimit<bool> {
    let text = format!("{body} `");
    let cursor = Cursor::through(&text)?;
    let last_word = body.rsplit([' ', '\n']).next().unwrap_or(body);
    let ends_in_process = last_word.contains(')') && (body.contains("<(") || body.contains(">("));
    Ok(!cursor.ends_on_bare_backtick || !cursor.heredocs.is_empty() || ends_in_process)
}

/// The length of the quotation, expansion or escape that `text` starts with.
pub fn unit_length(text: &str) -> OrLimit<usize> {
    let mut cursor = Cursor::new(text);
    match text.as_bytes() {
        [b'<' | b'>', b'(', ..] => {
            cursor.at = 2;
            cursor.substitution(Cursor::list)?;
        }
        _ => cursor.unit()?,
    }
    Ok(text.ceil_char_boundary(cursor.at))
}

struct Heredoc {
    delimiter: String,
    strips_tabs: bool,
}

/// From each `{` in a word the parser searches for its `}`, and at every step it looks through
/// the word's expansions.
#[derive(Default)]
struct BraceSearch {
    open: usize,
    steps: usize,
    expansions: usize,
}

impl BraceSearch {
    fn pass(&mut self, byte: Option<u8>) {
        match byte {
            Some(b'{') => self.open += 1,
            Some(b'}') => self.open = self.open.saturating_sub(1),
            _ => {}
        }
        self.steps = self.steps.saturating_add(self.open);
    }

    /// A step is much cheaper than reading a byte.
    fn work(&self) -> usize {
        self.steps.saturating_mul(1 + self.expansions) / 4
    }
}

#[derive(Default)]
struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    substitutions: usize,
    commands: usize,
    chained: usize,
    words: usize,
    operators: usize,
    reread: usize,
    braces: BraceSearch,
    heredocs: Vec<Heredoc>,
    /// The bodies between them.
    backticks: Vec<Range<usize>>,
    /// The first `$[`, or `#` that the parser may not take for a comment.
    first_doubt: Option<usize>,
    open_brackets: usize,
    ends_on_bare_backtick: bool,
}

impl<'a> Cursor<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    fn through(text: &'a str) -> OrLimit<Self> {
        let mut cursor = Self::new(text);
        while cursor.peek().is_some() {
            cursor.list()?;
        }
        Ok(cursor)
    }

    /// The work of one reading, so far.
    fn read(&self) -> usize {
        self.at + self.words * WORD_WORK
    }

    /// Passes a byte of a word that is not part of an expansion.
    fn plain(&mut self) {
        self.braces.pass(self.peek());
        self.at += 1;
    }

    fn count_command(&mut self) -> OrLimit<()> {
        self.commands += 1;
        self.chained += 1;
        self.operators = 0;
        within(self.chained, MAX_CHAINED, Limit::Chained)?;
        within(self.commands, MAX_COMMANDS, Limit::Commands)
    }

    fn count_operator(&mut self) -> OrLimit<()> {
        self.operators += 1;
        within(self.operators, MAX_OPERATORS, Limit::Operators)
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn rest_of_line(&mut self) -> &'a str {
        let line = self.text[self.at..].split('\n').next().unwrap_or("");
        self.at += line.len();
        line
    }

    fn deeper(&mut self, body: fn(&mut Self) -> OrLimit<()>) -> OrLimit<()> {
        let outer = self.depth;
        self.open_block()?;
        body(self)?;
        self.depth = outer;
        Ok(())
    }

    fn open_block(&mut self) -> OrLimit<()> {
        self.depth += 1;
        within(self.depth, MAX_DEPTH, Limit::Depth)
    }

    /// Skips commands, up to and including the `)` that closes them.
    fn list(&mut self) -> OrLimit<()> {
        let floor = self.depth;
        let mut open_cases = 0_usize;
        let mut command_start = true;
        // After an operator, a list goes on in the next line.
        let mut continues = false;
        while let Some(byte) = self.peek() {
            continues = b"&|".contains(&byte) || continues && b" \t\n#".contains(&byte);
            match byte {
                b'#' => {
                    if self.open_brackets > 0
                        || self.text[..self.at].ends_with(|c| !matches!(c, ' ' | '\t' | '\n'))
                    {
                        self.first_doubt.get_or_insert(self.at);
                    }
                    self.rest_of_line();
                }
                b'<' | b'>' if self.text.as_bytes().get(self.at + 1) == Some(&b'(') => {
                    self.at += 2;
                    self.substitution(Self::list)?;
                }
                b'<' => self.redirection()?,
                b' ' | b'\t' | b'>' => self.at += 1,
                b'\n' | b';' | b'&' | b'|' | b'(' | b')' => {
                    self.at += 1;
                    command_start = true;
                    match byte {
                        b'\n' => {
                            if self.depth == 0 && !continues {
                                self.chained = 0;
                            }
                            self.heredoc_bodies();
                        }
                        b'(' => self.parentheses()?,
                        b')' if open_cases == 0 => break,
                        _ => {}
                    }
                }
                _ if command_start => {
                    let word = self.word()?;
                    match word {
                        "case" => open_cases += 1,
                        "esac" => open_cases = open_cases.saturating_sub(1),
                        _ => {}
                    }
                    command_start = self.first_word(word, floor)?;
                }
                _ if self.word()? == "!" => self.count_operator()?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Counts the block or command that `word` starts. Returns whether a command can follow it.
    fn first_word(&mut self, word: &str, floor: usize) -> OrLimit<bool> {
        match word {
            "if" | "while" | "until" | "for" | "select" | "{" | "case" => self.open_block()?,
            "fi" | "done" | "}" | "esac" => self.depth = floor.max(self.depth.saturating_sub(1)),
            "then" | "else" | "elif" | "do" | "!" | "time" => {}
            _ => return self.count_command().map(|()| false),
        }
        Ok(!matches!(word, "case" | "for" | "select"))
    }

    fn parentheses(&mut self) -> OrLimit<()> {
        match self.peek() {
            Some(b'(') => {
                self.operators = 0;
                self.deeper(Self::arithmetic)
            }
            _ => self.deeper(Self::list),
        }
    }

    fn substitution(&mut self, body: fn(&mut Self) -> OrLimit<()>) -> OrLimit<()> {
        let start = self.read();
        self.substitutions += 1;
        self.deeper(body)?;
        let again = (self.read() - start).saturating_mul(self.substitutions);
        self.reread = self.reread.saturating_add(again);
        self.substitutions -= 1;
        Ok(())
    }

    /// Here `<<` is a shift.
    fn arithmetic(&mut self) -> OrLimit<()> {
        while self.peek().is_some() && !self.eat(b')') {
            if self.eat(b'(') {
                self.deeper(Self::arithmetic)?;
                continue;
            }
            if self
                .peek()
                .is_some_and(|byte| b"+-*/%<>=!~&|^?,".contains(&byte))
            {
                self.count_operator()?;
            }
            self.unit()?;
        }
        Ok(())
    }

    fn word(&mut self) -> OrLimit<&'a str> {
        self.words += 1;
        within(self.words, MAX_WORDS, Limit::Words)?;
        let start = self.at;
        let outer = std::mem::take(&mut self.braces);
        while let Some(byte) = self.peek() {
            match byte {
                b'[' => self.open_brackets += 1,
                b']' => self.open_brackets = self.open_brackets.saturating_sub(1),
                b'`' if self.at + 1 == self.text.len() => {
                    self.ends_on_bare_backtick = self.depth + self.open_brackets == 0;
                }
                _ => {}
            }
            match byte {
                b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>' => break,
                b'\\' | b'\'' | b'"' | b'`' | b'$' => self.unit()?,
                _ => self.plain(),
            }
        }
        let braces = std::mem::replace(&mut self.braces, outer);
        self.reread = self.reread.saturating_add(braces.work());
        Ok(self.text.get(start..self.at).unwrap_or(""))
    }

    fn unit(&mut self) -> OrLimit<()> {
        let byte = self.peek();
        self.at += 1;
        self.braces.expansions += usize::from(matches!(byte, Some(b'$' | b'`')));
        match byte {
            Some(b'\\') => self.at += 1,
            Some(b'\'') => {
                while self.peek().is_some() && !self.eat(b'\'') {
                    self.plain();
                }
            }
            Some(b'`') => {
                self.commands += 1;
                within(self.commands, MAX_COMMANDS, Limit::Commands)?;
                let start = self.at;
                self.escaped_until(b'`');
                self.backticks.push(start..self.at - 1);
            }
            Some(b'"') => {
                while self.peek().is_some() && !self.eat(b'"') {
                    match self.text.as_bytes()[self.at..] {
                        [b'\\' | b'`', ..] | [b'$', b'(' | b'{', ..] => self.unit()?,
                        [byte, ..] => {
                            self.braces.expansions += usize::from(byte == b'$');
                            self.plain();
                        }
                        [] => {}
                    }
                }
            }
            Some(b'$') if self.peek() == Some(b'[') => _ = self.first_doubt.get_or_insert(self.at),
            Some(b'$') if self.eat(b'\'') => self.escaped_until(b'\''),
            Some(b'$') if self.eat(b'{') => self.deeper(Self::parameter)?,
            Some(b'$') if self.eat(b'(') => match self.peek() {
                Some(b'(') => self.parentheses()?,
                _ => self.substitution(Self::list)?,
            },
            _ => {}
        }
        Ok(())
    }

    fn parameter(&mut self) -> OrLimit<()> {
        while self.peek().is_some() && !self.eat(b'}') {
            self.unit()?;
        }
        Ok(())
    }

    fn escaped_until(&mut self, end: u8) {
        while self.peek().is_some() && !self.eat(end) {
            self.eat(b'\\');
            self.at += 1;
        }
    }

    fn redirection(&mut self) -> OrLimit<()> {
        self.at += 1;
        if self.eat(b'<') && !self.eat(b'<') {
            within(self.heredocs.len(), MAX_COMMANDS, Limit::Commands)?;
            let strips_tabs = self.eat(b'-');
            while self.eat(b' ') || self.eat(b'\t') {}
            let delimiter = self.word()?.replace(['\'', '"', '\\'], "");
            self.heredocs.push(Heredoc {
                delimiter,
                strips_tabs,
            });
        }
        Ok(())
    }

    fn heredoc_bodies(&mut self) {
        for heredoc in std::mem::take(&mut self.heredocs) {
            while self.peek().is_some() {
                let mut line = self.rest_of_line();
                if heredoc.strips_tabs {
                    line = line.trim_start_matches('\t');
                }
                let after = line.strip_prefix(&heredoc.delimiter);
                let closes = |c| c == ' ' || c == ')' && self.substitutions > 0;
                if let Some(after) = after.filter(|after| after.chars().all(closes)) {
                    self.at -= after.len();
                    self.eat(b'\n');
                    break;
                }
                self.eat(b'\n');
            }
        }
    }
}

fn within(count: usize, most: usize, limit: Limit) -> OrLimit<()> {
    if count > most { Err(limit) } else { Ok(()) }
}
