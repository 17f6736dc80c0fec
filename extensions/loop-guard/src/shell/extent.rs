//! Finds where quotes and substitutions end, in one pass and without building a tree.
//!
//! The parser leaves backticks, heredoc bodies and deep substitutions as plain text, and has no
//! useful bound on its own recursion. This fills both gaps. Whatever is left open ends with the text.

use super::limits::{Limit, MAX_COMMANDS, MAX_DEPTH, Within};

/// About how many bytes the parser will read. It reads a substitution again for each one around it.
pub fn parsing_work(text: &str) -> Within<usize> {
    let mut cursor = Cursor::new(text);
    while cursor.peek().is_some() {
        cursor.list()?;
    }
    Ok(text.len() + cursor.reread)
}

/// The length of the quotation, expansion or escape that `text` starts with.
pub fn unit_length(text: &str) -> Within<usize> {
    let mut cursor = Cursor::new(text);
    match text.as_bytes() {
        [b'<' | b'>', b'(', ..] => {
            cursor.at = 2;
            cursor.deeper(Cursor::list)?;
        }
        _ => cursor.unit()?,
    }
    Ok(text.ceil_char_boundary(cursor.at))
}

struct Heredoc {
    delimiter: String,
    strips_tabs: bool,
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
    substitutions: usize,
    commands: usize,
    reread: usize,
    heredocs: Vec<Heredoc>,
}

impl<'a> Cursor<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            depth: 0,
            substitutions: 0,
            commands: 0,
            reread: 0,
            heredocs: Vec::new(),
        }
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

    fn deeper(&mut self, body: fn(&mut Self) -> Within<()>) -> Within<()> {
        let outer = self.depth;
        self.open_block()?;
        body(self)?;
        self.depth = outer;
        Ok(())
    }

    fn open_block(&mut self) -> Within<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Limit::Depth);
        }
        Ok(())
    }

    /// Skips commands, up to and including the `)` that closes them.
    fn list(&mut self) -> Within<()> {
        let floor = self.depth;
        let mut open_cases = 0_usize;
        let mut command_start = true;
        while let Some(byte) = self.peek() {
            match byte {
                b'#' => _ = self.rest_of_line(),
                b'<' => self.redirection()?,
                b' ' | b'\t' | b'>' => self.at += 1,
                b'\n' | b';' | b'&' | b'|' | b'(' | b')' => {
                    self.at += 1;
                    command_start = true;
                    match byte {
                        b'\n' => self.heredoc_bodies(),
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
                _ => _ = self.word()?,
            }
        }
        Ok(())
    }

    /// Counts the block or command that `word` starts. Returns whether a command can follow it.
    fn first_word(&mut self, word: &str, floor: usize) -> Within<bool> {
        match word {
            "if" | "do" | "{" | "case" => self.open_block()?,
            "fi" | "done" | "}" | "esac" => self.depth = floor.max(self.depth.saturating_sub(1)),
            "then" | "else" | "elif" | "while" | "until" | "!" | "time" => {}
            _ if self.commands == MAX_COMMANDS => return Err(Limit::Commands),
            _ => {
                self.commands += 1;
                return Ok(false);
            }
        }
        Ok(word != "case")
    }

    fn parentheses(&mut self) -> Within<()> {
        match self.peek() {
            Some(b'(') => self.deeper(Self::arithmetic),
            _ => self.deeper(Self::list),
        }
    }

    /// Here `<<` is a shift.
    fn arithmetic(&mut self) -> Within<()> {
        while self.peek().is_some() && !self.eat(b')') {
            if self.eat(b'(') {
                self.deeper(Self::arithmetic)?;
            } else {
                self.unit()?;
            }
        }
        Ok(())
    }

    fn word(&mut self) -> Within<&'a str> {
        let start = self.at;
        while let Some(byte) = self.peek() {
            match byte {
                b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>' => break,
                b'\\' | b'\'' | b'"' | b'`' | b'$' => self.unit()?,
                _ => self.at += 1,
            }
        }
        Ok(self.text.get(start..self.at).unwrap_or(""))
    }

    fn unit(&mut self) -> Within<()> {
        let byte = self.peek();
        self.at += 1;
        match byte {
            Some(b'\\') => self.at += 1,
            Some(b'\'') => {
                while self.peek().is_some() && !self.eat(b'\'') {
                    self.at += 1;
                }
            }
            Some(b'`') => self.escaped_until(b'`'),
            Some(b'"') => {
                while self.peek().is_some() && !self.eat(b'"') {
                    match self.text.as_bytes()[self.at..] {
                        [b'\\' | b'`', ..] | [b'$', b'(' | b'{', ..] => self.unit()?,
                        _ => self.at += 1,
                    }
                }
            }
            Some(b'$') if self.eat(b'\'') => self.escaped_until(b'\''),
            Some(b'$') if self.eat(b'{') => self.deeper(Self::braces)?,
            Some(b'$') if self.eat(b'(') => {
                let start = self.at;
                self.substitutions += 1;
                self.parentheses()?;
                self.reread += (self.at - start) * self.substitutions;
                self.substitutions -= 1;
            }
            _ => {}
        }
        Ok(())
    }

    fn braces(&mut self) -> Within<()> {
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

    fn redirection(&mut self) -> Within<()> {
        self.at += 1;
        if self.eat(b'<') && !self.eat(b'<') {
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
