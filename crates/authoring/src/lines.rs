//! JSON Lines input, one object at a time and in bounded memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use serde::de::DeserializeOwned;

/// Well above the longest command that the guard reads, however it is escaped.
const LIMIT_MIB: usize = 16;
const LIMIT_BYTES: usize = LIMIT_MIB << 20;

/// A reader of JSON Lines, from a file or stdin, whose errors name the line.
pub struct Lines {
    reader: Box<dyn BufRead>,
    /// What messages call the input: its path, or `stdin`.
    pub name: String,
    /// The number of the line last read.
    pub number: usize,
    example: &'static str,
}

impl Lines {
    /// `-` is stdin. `example` is a good line, to show beside a bad one.
    pub fn open(path: &Path, example: &'static str) -> Result<Self> {
        let (name, reader): (String, Box<dyn BufRead>) = if path == "-" {
            ("stdin".into(), Box::new(io::stdin().lock()))
        } else {
            let name = path.display().to_string();
            let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
            (name, Box::new(BufReader::new(file)))
        };
        Ok(Self {
            reader,
            name,
            number: 0,
            example,
        })
    }

    /// Its name, and every case by its line.
    pub fn cases<T: DeserializeOwned>(mut self) -> Result<(String, BTreeMap<usize, T>)> {
        let mut by_line = BTreeMap::new();
        while let Some(case) = self.read()? {
            by_line.insert(self.number, case.map_err(Error::msg)?);
        }
        let name = self.name;
        let example = self.example;
        ensure!(
            !by_line.is_empty(),
            "{name} has no cases: add lines like {example}"
        );
        Ok((name, by_line))
    }

    /// The next line that is not blank, or what is wrong with it. `None` when the input has ended.
    pub fn read<T: DeserializeOwned>(&mut self) -> Result<Option<Result<T, String>>> {
        while let Some(line) = self
            .read_line()
            .with_context(|| format!("cannot read {}", self.name))?
        {
            self.number += 1;
            if let Some(parsed) = self.parse(&line).transpose() {
                let place = |problem| format!("{}, line {}: {problem}", self.name, self.number);
                return Ok(Some(parsed.map_err(place)));
            }
        }
        Ok(None)
    }

    /// Of a line past the limit, only enough is kept to show that.
    fn read_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let mut bounded = self.reader.by_ref().take(LIMIT_BYTES as u64 + 1);
        if bounded.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        if line.pop_if(|last| *last == b'\n').is_none() && line.len() > LIMIT_BYTES {
            self.reader.skip_until(b'\n')?;
        }
        Ok(Some(line))
    }

    fn parse<T: DeserializeOwned>(&self, line: &[u8]) -> Result<Option<T>, String> {
        if line.len() > LIMIT_BYTES {
            return Err(format!("it is longer than {LIMIT_MIB} MiB"));
        }
        // UTF-16 with no byte-order mark is valid UTF-8, full of NULs.
        let text = str::from_utf8(line)
            .ok()
            .filter(|text| !text.contains('\0'));
        let text = text.ok_or("it is not UTF-8 text; save the file as UTF-8")?;
        let text = sys::text::without_bom(text).trim();
        let parsed = match text.chars().next() {
            None => return Ok(None),
            Some('{') => serde_json::from_str(text).map_err(|error| {
                let message = error.to_string();
                message.replace(" at line 1 column ", " at column ")
            }),
            // serde would take an array for the fields in order.
            Some(_) => Err("it is not a JSON object".into()),
        };
        let advise = |problem| format!("{problem}; each line must be like {}", self.example);
        parsed.map(Some).map_err(advise)
    }
}
