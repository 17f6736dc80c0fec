//! The plan's boxes that were open when the person last had a say, and have not been seen ticked.

use std::collections::HashMap;

use kit::saved;
use serde::{Deserialize, Serialize};

use crate::plan::{Plan, PlanBox};

const KEY: &str = "boxes";
const TITLE_CHARS: usize = 80;
/// Looking for a title within others takes time for each pair.
const MOST_SOUGHT: usize = 300;
const NAMED: usize = 5;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Owed {
    /// Their titles.
    open: Vec<String>,
    /// Those that the plan lacked when the agent last stopped.
    vanished: Vec<String>,
    /// The titles of boxes that are ticked, and so cannot stand for one that is owed.
    settled: Vec<String>,
}

/// Takes the plan as the person has left it. Unless they `forgive` them, the boxes that the agent removed stay owed.
pub fn adopt(plan: &Plan, forgive: bool) {
    let owed: Owed = saved::load(KEY).filter(|_| !forgive).unwrap_or_default();
    let titles = |is_ticked| {
        let boxes = plan.boxes.iter().filter(|it| it.is_ticked == is_ticked);
        boxes.map(|it| kept(&it.title)).collect::<Vec<_>>()
    };
    let mut unclaimed = plan.boxes.iter().collect();
    let (_, vanished) = pair(&owed.vanished, &mut unclaimed);
    let adopted = Owed {
        open: titles(false),
        settled: titles(true),
        vanished,
    };
    saved::save(KEY, &adopted);
}

/// Notes which of them the plan has ticked, and which it has lost.
pub fn compare(plan: &Plan) {
    saved::update(KEY, |owed: &mut Owed| {
        let (mut ticked, open): (Vec<_>, Vec<_>) = plan.boxes.iter().partition(|it| it.is_ticked);
        pair(&owed.settled, &mut ticked);
        ticked.extend(open);
        let (found, vanished) = pair(&[&owed.open[..], &owed.vanished].concat(), &mut ticked);
        owed.vanished = vanished;
        owed.open.clear();
        for (title, is_ticked) in found {
            match is_ticked {
                true => owed.settled.push(title),
                false => owed.open.push(title),
            }
        }
    });
}

/// The titles of those that have gone unticked, if any has.
pub fn vanished() -> Option<String> {
    let all = saved::load::<Owed>(KEY)?.vanished;
    let mut named: Vec<String> = all
        .iter()
        .take(NAMED)
        .map(|it| format!("\"{it}\""))
        .collect();
    if all.len() > NAMED {
        named.push(format!("and {} more", all.len() - NAMED));
    }
    (!all.is_empty()).then(|| named.join(", "))
}

/// The start of a title, cut between words.
fn kept(title: &str) -> String {
    match title.char_indices().nth(TITLE_CHARS) {
        Some((end, _)) => title[..title[..end].rfind(' ').unwrap_or(end)].into(),
        None => title.into(),
    }
}

/// Only a title's words count, each between spaces, so that decoration changes nothing.
pub fn words_of(title: &str) -> String {
    let words = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|it| !it.is_empty());
    let words: Vec<&str> = words.collect();
    format!(" {} ", words.join(" ").to_lowercase())
}

/// Returns the titles that have a box, with whether that is ticked, and the titles that have none.
fn pair(titles: &[String], boxes: &mut Vec<&PlanBox>) -> (Vec<(String, bool)>, Vec<String>) {
    let mut found = Vec::new();
    let mut missing = Vec::new();
    for (title, its_box) in titles.iter().zip(take_for(titles, boxes)) {
        match its_box {
            Some(it) => found.push((title.clone(), it.is_ticked)),
            None => missing.push(title.clone()),
        }
    }
    (found, missing)
}

/// Takes from `boxes` one for each title: one with its words, or else one that adds a remark to them.
pub fn take_for<'a>(titles: &[String], boxes: &mut Vec<&'a PlanBox>) -> Vec<Option<&'a PlanBox>> {
    let mut by_words = HashMap::<String, Vec<&PlanBox>>::new();
    for it in boxes.drain(..).rev() {
        by_words
            .entry(words_of(&kept(&it.title)))
            .or_default()
            .push(it);
    }
    let take = |title: &String| by_words.get_mut(&words_of(&kept(title)))?.pop();
    let mut taken: Vec<_> = titles.iter().map(take).collect();

    let mut rest: Vec<_> = by_words
        .into_values()
        .flatten()
        .map(|it| (words_of(&it.title), it))
        .collect();
    rest.sort_by_key(|(_, it)| it.line);
    let lacking = titles.iter().zip(&mut taken).filter(|(_, it)| it.is_none());
    for (title, slot) in lacking.take(MOST_SOUGHT) {
        let words = words_of(title);
        let index = rest.iter().position(|(own, _)| own.contains(&words));
        *slot = index.map(|index| rest.remove(index).1);
    }
    boxes.extend(rest.into_iter().map(|(_, it)| it));
    taken
}
