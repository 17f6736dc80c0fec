//! What a command printed.

use std::fmt;
use std::ops::Deref;
use std::process::Command;

use serde_json::Value;

/// As text, it is stdout followed by stderr.
pub struct Said {
    pub stdout: String,
    pub stderr: String,
    both: String,
}

/// Runs a command that must end with this exit code.
#[track_caller]
pub fn exits(code: i32, command: &mut Command) -> Said {
    let output = command.output().expect("the command starts");
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    let both = format!("{stdout}{stderr}");
    assert_eq!(output.status.code(), Some(code), "{command:?}\n{both}");
    Said {
        stdout,
        stderr,
        both,
    }
}

#[track_caller]
pub fn assert_says(text: &str, expected: &[&str]) {
    for words in expected {
        assert!(text.contains(words), "no {words:?} in:\n{text}");
    }
}

impl Said {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).expect("JSON on stdout")
    }

    pub fn json_lines(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).expect("a line of JSON");
        self.stdout.lines().map(parse).collect()
    }

    #[track_caller]
    pub fn mentions(&self, expected: &[&str]) {
        assert_says(self, expected);
    }
}

impl Deref for Said {
    type Target = str;

    fn deref(&self) -> &str {
        &self.both
    }
}

impl fmt::Display for Said {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self)
    }
}
