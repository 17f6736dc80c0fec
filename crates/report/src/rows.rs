//! Splits a file into rows, and shortens their long strings.
//!
//! Most of a transcript is the tail of some tool's output, and every mark that tells what a text is
//! lies near its start, or for a log its end. Finding where a string ends is several times faster than parsing it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

/// Far above any row a harness writes, inline images included.
const MAX_ROW_BYTES: u64 = 64 << 20;
/// How much of a long string is kept, at each end.
const HEAD_BYTES: usize = 768;
/// Stands before the checksum of the rest.
pub const CUT: char = '\u{e000}';

pub struct Rows {
    file: BufReader<File>,
    line: Vec<u8>,
    abridged: Vec<u8>,
}

impl Rows {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: BufReader::with_capacity(64 << 10, File::open(path)?),
            line: Vec::new(),
            abridged: Vec::new(),
        })
    }

    /// The next line that is not blank. The inner `None` is one that is too long or not UTF-8.
    pub fn next(&mut self) -> io::Result<Option<Option<&str>>> {
        self.line.clear();
        while self.line.trim_ascii().is_empty() {
            self.line.clear();
            let mut limited = self.file.by_ref().take(MAX_ROW_BYTES);
            if limited.read_until(b'\n', &mut self.line)? == 0 {
                return Ok(None);
            }
            if limited.limit() == 0 && !self.line.ends_with(b"\n") {
                self.file.skip_until(b'\n')?;
                return Ok(Some(None));
            }
        }
        let row = if self.line.len() > 3 * HEAD_BYTES {
            abridge(&self.line, &mut self.abridged)?;
            &self.abridged
        } else {
            &self.line
        };
        let row = str::from_utf8(row).ok();
        Ok(Some(row.map(sys::text::without_bom)))
    }
}

/// Replaces the middle of each long string with its checksum, so that different strings stay different.
fn abridge(row: &[u8], abridged: &mut Vec<u8>) -> io::Result<()> {
    abridged.clear();
    let backslashes_before =
        |at: usize| row[..at].iter().rev().take_while(|&&b| b == b'\\').count();
    let mut quotes = memchr::memchr_iter(b'"', row).filter(|&at| backslashes_before(at) % 2 == 0);
    let mut copied = 0;
    while let (Some(open), Some(close)) = (quotes.next(), quotes.next()) {
        let string = &row[open + 1..close];
        if string.len() > 2 * HEAD_BYTES {
            let [from, to] =
                [HEAD_BYTES, string.len() - HEAD_BYTES].map(|near| safe_cut(string, near));
            abridged.extend_from_slice(&row[copied..=open + from]);
            let to = if to > from { to } else { string.len() };
            write!(
                abridged,
                "{CUT}{:08x}\\n",
                crc32fast::hash(&string[from..to])
            )?;
            copied = open + 1 + to;
        }
    }
    abridged.extend_from_slice(&row[copied..]);
    Ok(())
}

/// Where to cut without splitting a character or an escape.
fn safe_cut(string: &[u8], near: usize) -> usize {
    const ESCAPE_BYTES: usize = r"\u0000".len();
    let is_safe = |&cut: &usize| {
        let continues_character = string[cut] & 0xc0 == 0x80;
        !continues_character && !string[cut.saturating_sub(ESCAPE_BYTES)..cut].contains(&b'\\')
    };
    (near.saturating_sub(HEAD_BYTES)..=near)
        .rfind(is_safe)
        .unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abridged_row_is_json_with_the_same_ends() {
        let pieces = [
            r"\\",
            r#"\""#,
            r"\n",
            r"\ud83d\ude00",
            "é",
            "😀",
            "plain words ",
        ];
        let mut rng = fastrand::Rng::with_seed(7);
        let mut abridged = Vec::new();
        for _ in 0..500 {
            let strings = [(); 3].map(|()| {
                let string = (0..rng.usize(..600)).map(|_| pieces[rng.usize(..pieces.len())]);
                format!("\"{}\"", string.collect::<String>())
            });
            let row = format!("[{}]", strings.join(","));
            abridge(row.as_bytes(), &mut abridged).unwrap();
            let before: [String; 3] = serde_json::from_str(&row).unwrap();
            let after: [String; 3] = serde_json::from_slice(&abridged).unwrap();
            for (whole, kept) in before.iter().zip(after) {
                assert!(kept.len() <= 3 * HEAD_BYTES + 12);
                let (head, rest) = kept.split_once(CUT).unwrap_or((&kept, "checksum\n"));
                assert!(whole.starts_with(head) && whole.ends_with(&rest[9..]));
            }
        }
    }
}
