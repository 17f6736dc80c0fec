//! loop-pi's launch message: a closeout path, the charter beside it, and a `Standing:` line.

use std::collections::BTreeSet;

use kit::types::Context;
use regex_lite::Regex;
use serde_json::Value;

use crate::brief::{Brief, require_digest, require_host, require_repository};
use crate::closeout::Closeout;
use crate::{SETTINGS, files};

const PHRASES: [&str; 2] = ["You are the root", "campaign root"];
const HEADINGS: [&str; 4] = ["## Landed", "## Parked", "## For ratification", "## Notes"];

#[derive(Debug, PartialEq)]
pub struct Pin {
    pub path: String,
    pub digest: String,
}

impl Pin {
    fn parse(text: &str) -> Result<Self, String> {
        let parts = text
            .trim()
            .rsplit_once(" sha256=")
            .filter(|(path, digest)| {
                path.starts_with('/')
                    && digest.len() == 64
                    && digest.bytes().all(|c| c.is_ascii_hexdigit())
            });
        let (path, digest) = parts.ok_or(format!(
            "`{}` must read `<absolute path> sha256=<64 hex digits>`",
            text.trim()
        ))?;
        Ok(Self {
            path: path.trim_end().into(),
            digest: digest.to_lowercase(),
        })
    }
}

pub fn is_launch(brief: &Brief) -> bool {
    SETTINGS.launch.charters
        && PHRASES.iter().any(|phrase| brief.text.contains(phrase))
        && !paths_in(&brief.text, "closeout").is_empty()
}

pub fn standing_line(text: &str) -> Result<Option<Pin>, String> {
    let mut lines = text
        .lines()
        .filter_map(|line| line.strip_prefix("Standing:"));
    match (lines.next(), lines.next()) {
        (line, None) => line.map(Pin::parse).transpose(),
        _ => Err("it has more than one `Standing:` line; keep one".into()),
    }
}

/// Checks the launch against its charter, and returns the closeout that will end it.
pub fn verify(cx: &Context, brief: &Brief, standing: Option<Pin>) -> Result<Closeout, String> {
    let closeout = only_path(cx, brief, "closeout")?.expect("a launch names a closeout");
    let (repository, name) = closeout
        .rsplit_once("/codex/closeout-")
        .expect("the path matched");
    let name = name.trim_end_matches(".md");
    let path =
        only_path(cx, brief, "charter")?.unwrap_or(format!("{repository}/codex/charter-{name}.md"));

    let content = files::read(&path)?;
    let charter = files::text(&content);
    require_repository(cx, path.rsplit_once("/codex/").expect("the path matched").0)?;
    if let Some(host) = key(&charter, "host") {
        require_host(host)?;
    }
    if let Some(digest) = logged_digest(&format!("{repository}/codex/state-{name}.jsonl")) {
        require_digest(&path, &digest)?;
    }
    let wanted = key(&charter, "standing").filter(|value| *value != "none");
    if wanted.map(Pin::parse).transpose()? != standing {
        return Err(format!(
            "its `Standing:` line must agree with `standing: {}` in {path}",
            wanted.unwrap_or("none")
        ));
    }

    let number = name.rsplit_once("-loop").expect("the path matched").1;
    Ok(Closeout {
        header: Some(format!(
            "^# Closeout: .+ loop{number} · Charter: {}$",
            files::sha256(&content)
        )),
        headings: HEADINGS.map(Into::into).into(),
        not_before: cx.now,
        path: closeout,
    })
}

fn only_path(cx: &Context, brief: &Brief, kind: &str) -> Result<Option<String>, String> {
    let mut paths: BTreeSet<String> = paths_in(&brief.text, kind)
        .into_iter()
        .map(|path| files::resolve(cx, &brief.base, path))
        .collect();
    match paths.len() {
        0 | 1 => Ok(paths.pop_first()),
        count => Err(format!("it names {count} different {kind} files; name one")),
    }
}

/// The words of the form `codex/<kind>-<name>-loop<N>.md`: bare, after `./`, or absolute.
fn paths_in<'a>(text: &'a str, kind: &str) -> Vec<&'a str> {
    let pattern = format!(r"^(\./|/.*/)?codex/{kind}-[\w.-]+-loop\d+\.md$");
    let pattern = Regex::new(&pattern).expect("the pattern is valid");
    text.split(|c: char| c.is_whitespace() || "\"'`()".contains(c))
        .map(|word| word.trim_end_matches(['.', ',', ';', ':', '!', '?']))
        .filter(|word| word.ends_with(".md") && pattern.is_match(word))
        .collect()
}

/// Keys are the unindented `key: value` lines above the first section.
fn key<'a>(charter: &'a str, wanted: &str) -> Option<&'a str> {
    charter
        .lines()
        .take_while(|line| !line.starts_with("## "))
        .filter_map(|line| line.split_once(':'))
        .find(|(key, _)| key.eq_ignore_ascii_case(wanted))
        .map(|(_, value)| value.trim())
        .filter(|value| !value.is_empty())
}

/// The charter's digest in the state log of a loop that loop-pi opened.
fn logged_digest(path: &str) -> Option<String> {
    let log = files::text(&files::read(path).ok()?);
    log.lines()
        .filter(|line| line.contains("_sha256"))
        .find_map(|line| {
            let event: Value = serde_json::from_str(line).ok()?;
            let digest = event.get("charter_sha256").or(event.get("goal_sha256"))?;
            digest.as_str().map(Into::into)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_inside_prose() {
        let text = "Write `codex/closeout-a.b-loop3.md`, (./codex/closeout-c-loop4.md) or \
            /srv/r/codex/closeout-d-loop5.md. Not x/codex/closeout-e-loop6.md, codex/closeout-f.md \
            or codex/closeout-g-loop7.md.bak";
        let expected = [
            "codex/closeout-a.b-loop3.md",
            "./codex/closeout-c-loop4.md",
            "/srv/r/codex/closeout-d-loop5.md",
        ];
        assert_eq!(paths_in(text, "closeout"), expected);
    }

    #[test]
    fn only_the_first_unindented_key_above_the_sections_counts() {
        let charter = "# Charter\r\n  host: a\r\nHost: b\r\nhost: c\r\n## Work\r\nstanding: d\r\n";
        assert_eq!(key(charter, "host"), Some("b"));
        assert_eq!(key(charter, "standing"), None);
    }

    #[test]
    fn a_standing_line_is_single_and_well_formed() {
        let line = format!("Standing: /my notes.md sha256={}\r\n", "A".repeat(64));
        assert_eq!(standing_line(&line).unwrap().unwrap().path, "/my notes.md");
        assert!(standing_line(&line.repeat(2)).is_err());
        assert!(standing_line(&line.replace("/my", "my")).is_err());
        assert!(standing_line("Standing: /notes.md sha256=abc").is_err());
    }
}
