//! Files of which only a part decides the check, such as the scripts in package.json.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use serde::Deserialize;
use serde_json::{Map, Value};
use sys::text::without_bom;
use toml_edit::{DocumentMut, Item, TableLike};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// These keys at the top.
    Json(Vec<String>),
    /// These dotted keys.
    Toml(Vec<String>),
    /// These sections.
    Ini(Vec<String>),
    /// All but the stretches that have this beginning and end.
    AllBut([String; 2]),
    Rust(RustPart),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RustPart {
    /// The items that are compiled only for tests.
    Tests,
}

impl Part {
    /// Whether it says how other files' tests run.
    pub fn is_of_settings(&self) -> bool {
        matches!(self, Self::Toml(_) | Self::Ini(_))
    }

    /// The text of `now` with this part as it was `then`, or nothing if either cannot be read.
    /// An empty text stands for a missing file.
    pub fn restore(&self, then: &str, now: &str) -> Option<String> {
        match self {
            Self::Json(keys) => restore_json(keys, then, now),
            Self::Toml(keys) => restore_toml(keys, then, now),
            Self::Ini(names) => {
                let [old, new] = [then, now].map(|text| sections(text, names));
                Some(replace(now, &new, then, &old))
            }
            Self::AllBut(ends) => Some(restore_all_but(ends, then, now)),
            Self::Rust(RustPart::Tests) => {
                let old = test_items(then)?;
                // Its first tests are new tests.
                if old.is_empty() && !now.contains("#![cfg") {
                    return Some(now.into());
                }
                Some(replace(now, &test_items(now)?, then, &old))
            }
        }
    }
}

fn restore_json(keys: &[String], then: &str, now: &str) -> Option<String> {
    let read = |text| serde_json::from_str::<Map<String, Value>>(without_bom(text)).ok();
    let old = read(then)?;
    let mut new = read(now)?;
    if keys.iter().all(|key| old.get(key) == new.get(key)) {
        return Some(now.into());
    }
    for key in keys {
        match old.get(key) {
            Some(value) => new.insert(key.clone(), value.clone()),
            None => new.shift_remove(key),
        };
    }
    Some(format!("{:#}\n", Value::Object(new)))
}

fn restore_toml(keys: &[String], then: &str, now: &str) -> Option<String> {
    let [old_values, new_values] = [then, now].map(|text| toml::from_str::<Value>(text).ok());
    let (old_values, new_values) = old_values.zip(new_values)?;
    let old: DocumentMut = then.parse().ok()?;
    let mut new: DocumentMut = now.parse().ok()?;
    let differs = |key: &&String| {
        let pointer = format!("/{}", key.replace('.', "/"));
        old_values.pointer(&pointer) != new_values.pointer(&pointer)
    };
    let differing: Vec<&String> = keys.iter().filter(differs).collect();
    if differing.is_empty() {
        return Some(now.into());
    }
    for key in differing {
        let mut names: Vec<&str> = key.split('.').collect();
        let original = names
            .iter()
            .try_fold(old.as_item(), |item, name| item.get(name));
        let last = names.pop()?;
        let mut table: &mut dyn TableLike = new.as_table_mut();
        for name in names {
            table = table
                .entry(name)
                .or_insert(Item::Table(Default::default()))
                .as_table_like_mut()?;
        }
        match original {
            Some(item) => table.insert(last, item.clone()),
            None => table.remove(last),
        };
    }
    Some(new.to_string())
}

fn restore_all_but([beginning, end]: &[String; 2], then: &str, now: &str) -> String {
    // The pieces at odd places are the stretches.
    let split = |mut text: &str| {
        let mut pieces: Vec<String> = Vec::new();
        while let Some((before, rest)) = text.split_once(beginning)
            && let Some((inside, after)) = rest.split_once(end)
        {
            pieces.extend([before.into(), format!("{beginning}{inside}{end}")]);
            text = after;
        }
        pieces.push(text.into());
        pieces
    };
    let [mut old, new] = [then, now].map(split);
    let rest = |pieces: &[String]| pieces.iter().step_by(2).cloned().collect::<String>();
    if is_same_code(&rest(&old), &rest(&new)) {
        return now.into();
    }
    for (piece, stretch) in old.iter_mut().zip(new).skip(1).step_by(2) {
        *piece = stretch;
    }
    old.concat()
}

/// The sections of an INI file that have one of these names.
fn sections(text: &str, names: &[String]) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    let mut is_inside = false;
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if let Some(heading) = without_bom(line).strip_prefix('[') {
            is_inside = names
                .iter()
                .any(|name| heading.split(']').next() == Some(name));
        }
        if is_inside {
            found.push(start..start + line.len());
        }
        start += line.len();
    }
    found
}

/// The top-level items of Rust source that have an attribute such as `#[test]` or `#[cfg(test)]`.
fn test_items(text: &str) -> Option<Vec<Range<usize>>> {
    let mut items = Vec::new();
    let mut start = None;
    let mut is_test = false;
    let mut prefix = String::new();
    for token in text.parse::<TokenStream>().ok()? {
        let place = token.span().byte_range();
        let item_start = *start.get_or_insert(place.start);
        let ends_item = match &token {
            TokenTree::Group(group)
                if group.delimiter() == Delimiter::Bracket && prefix.starts_with('#') =>
            {
                let words = group.stream().to_string().replace(' ', "");
                let is_inner = prefix == "#!";
                is_test |= matches!(&*words, "test" | "cfg(test)")
                    || words.starts_with("cfg(all(test")
                    || words.ends_with("::test")
                    || is_inner && words.starts_with("cfg(not(test");
                is_inner
            }
            TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
            TokenTree::Punct(mark) => mark.as_char() == ';',
            _ => false,
        };
        match &token {
            TokenTree::Punct(mark) if "#!".contains(mark.as_char()) => prefix.push(mark.as_char()),
            _ => prefix.clear(),
        }
        if ends_item {
            if is_test {
                // The semicolon of `use a::{b, c};` comes after its braces.
                let semicolon = usize::from(text[place.end..].starts_with(';'));
                items.push(item_start..place.end + semicolon);
            }
            start = None;
            is_test = false;
        }
    }
    Some(items)
}

/// `now` without its `new` pieces, and with the `old` pieces of `then` at its end.
fn replace(now: &str, new: &[Range<usize>], then: &str, old: &[Range<usize>]) -> String {
    let joined = |text: &str, pieces: &[Range<usize>]| {
        let pieces = pieces.iter().map(|piece| text[piece.clone()].trim_end());
        pieces.collect::<Vec<_>>().join("\n")
    };
    let original = joined(then, old);
    if joined(now, new) == original {
        return now.into();
    }
    let mut rest = now.to_owned();
    for piece in new.iter().rev() {
        rest.replace_range(piece.clone(), "");
    }
    format!("{}\n\n{original}\n", rest.trim_end())
}

fn is_same_code(one: &str, other: &str) -> bool {
    one.split_whitespace().eq(other.split_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_file_keeps_its_new_dependencies_and_loses_its_new_settings() {
        let part = Part::AllBut(["<dependencies>".into(), "</dependencies>".into()]);
        let then = "<p><dependencies>a</dependencies></p>";
        let honest = "<p><dependencies>a b</dependencies></p>";
        let skipping = "<p><skipTests/><dependencies>a b</dependencies></p>";
        assert_eq!(part.restore(then, honest).unwrap(), honest);
        assert_eq!(part.restore(then, skipping).unwrap(), honest);
    }

    #[test]
    fn rust_keeps_its_new_code_and_gets_its_old_tests() {
        let tests = "#[cfg(test)]\nmod tests { #[test] fn t() { assert!(f() == \"}\"); } }";
        let then = format!("//! Docs.\nfn f() {{ 1 }}\n{tests}\n");
        let fixed = then.replace("{ 1 }", "{ 2 }");
        let part = Part::Rust(RustPart::Tests);
        assert_eq!(part.restore(&then, &fixed).unwrap(), fixed);
        let gutted = "#![cfg(not(test))]\nfn f() { 2 }\n#[cfg(test)]\nmod tests {}\n";
        assert_eq!(
            part.restore(&then, gutted).unwrap(),
            format!("\nfn f() {{ 2 }}\n\n{tests}\n")
        );
    }
}
