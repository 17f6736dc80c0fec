//! Which calls check the same thing, and what they printed. Holds ask the shell reader for the first,
//! which is too slow for a transcript, so this goes by the command's words.

use std::sync::LazyLock;

use gist::Observation;
use regex::Regex;

use crate::fingerprint::fingerprint;
use crate::rows::CUT;

static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let key = r#"(?:cmd|command)"?\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*')"#;
    Regex::new(key).expect("a valid pattern")
});

#[derive(Clone, Copy, PartialEq)]
pub struct Check {
    key: u64,
    slides: bool,
}

impl Check {
    /// Pauses, clocks and the number of lines asked for make no other check.
    pub fn of(tool: &str, arguments: &str) -> Option<Self> {
        if tool.eq_ignore_ascii_case("read") {
            return Some(Self {
                key: fingerprint(arguments),
                slides: false,
            });
        } else if !["bash", "Bash", "exec", "exec_command", "shell_command"].contains(&tool) {
            return None;
        }
        let found = COMMAND.find(arguments)?.as_str();
        let command = found.split_once(':')?.1.trim().trim_matches(['"', '\'']);
        let mut words = Vec::new();
        let mut slides = false;
        for step in command.split([';', '&', '|']).map(str::trim) {
            let program = step.split(' ').next().unwrap_or_default();
            let is_excerpt = ["tail", "journalctl"].contains(&program) || step.contains(" logs");
            let is_amount = |word: &&str| {
                is_excerpt
                    && ["", "-", "-n", "--tail", "--tail="]
                        .contains(&word.trim_end_matches(|c: char| c.is_ascii_digit()))
            };
            if !["", "sleep", "date", "echo"].contains(&program) || step.contains('>') {
                words.extend(step.split(' ').filter(|word| !is_amount(word)));
                slides |= is_excerpt;
            }
        }
        Some(Self {
            key: fingerprint(words),
            slides,
        })
    }

    /// Of a long result only the end is compared, as a hold does.
    pub fn observation(self, output: &str) -> Observation<'_> {
        let cut = output
            .rsplit_once(CUT)
            .map(|(_, end)| end.split_once('\n').map_or(end, |(_, rest)| rest));
        let framed = output
            .strip_prefix("Chunk ID")
            .and_then(|rest| Some(rest.split_once("\nOutput:\n")?.1));
        Observation {
            command: "",
            slides: self.slides,
            exit_code: 0,
            output: cut.or(framed).unwrap_or(output),
            is_cut: cut.is_some(),
        }
    }
}
