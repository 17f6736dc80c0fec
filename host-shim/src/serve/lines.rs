//! Reads requests in bounded memory, and says what is wrong with a line that is not one.

use std::io::{BufRead, Read};

use super::input::Input;
use super::output::Output;

const LIMIT_MIB: usize = 16;
const LIMIT_BYTES: usize = LIMIT_MIB << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The next request, or the answer that refuses its line. `None` when the input has ended.
pub fn read(reader: &mut impl BufRead) -> Option<Result<Input, Output>> {
    loop {
        let mut line = Vec::new();
        let mut bounded = reader.take(LIMIT_BYTES as u64 + 1);
        if bounded.read_until(b'\n', &mut line).ok()? == 0 {
            return None;
        }
        if line.len() > LIMIT_BYTES && !line.ends_with(b"\n") {
            reader.skip_until(b'\n').ok()?;
            let problem = format!("it is longer than {LIMIT_MIB} MiB. Send less at a time");
            return Some(Err(refuse(&line, problem)));
        }
        let text = line
            .strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(&line)
            .trim_ascii();
        if !text.is_empty() {
            let input = serde_json::from_slice(text);
            return Some(input.map_err(|error| refuse(text, diagnose(text, &error))));
        }
    }
}

fn diagnose(line: &[u8], error: &serde_json::Error) -> String {
    let message = error.to_string();
    if str::from_utf8(line).is_err() {
        "it is not UTF-8. Encode it as UTF-8".into()
    } else if message.contains("surrogate") || message.contains("end of hex escape") {
        format!(
            "it has a lone surrogate near column {}. Replace it with U+FFFD",
            error.column()
        )
    } else if error.is_data() {
        format!(
            "it is not a request of protocol {}: {message}. `loop-pack serve --schema` lists them",
            super::PROTOCOL
        )
    } else {
        format!("it is not JSON: {message}. Send one object on each line")
    }
}

fn refuse(line: &[u8], problem: String) -> Output {
    Output::Failed {
        id: find_id(line),
        error: format!("loop-pack ignored a request because {problem}."),
    }
}

/// Without its id, whoever sent the line would wait for ever.
fn find_id(line: &[u8]) -> Option<u64> {
    #[derive(serde::Deserialize)]
    struct Envelope {
        id: u64,
    }
    let leading = || {
        let mut rest = line;
        for token in [b"{".as_slice(), b"\"id\"", b":"] {
            rest = rest.strip_prefix(token)?.trim_ascii_start();
        }
        serde_json::Deserializer::from_slice(rest)
            .into_iter()
            .next()?
            .ok()
    };
    serde_json::from_slice(line)
        .map(|Envelope { id }| id)
        .ok()
        .or_else(leading)
}
