//! Every value that each variable can have at one point of the text.

use std::collections::BTreeMap;
use std::rc::Rc;

use rule_sdk::Word;

use crate::limits::{MAX_VALUES, MAX_VARIABLES};
use crate::words::{is_dynamic, is_name};

/// Every value is an array. `None` if the text does not show it.
pub type Value = Option<Rc<Vec<Word>>>;

const UNKNOWN: &[Value] = &[None];

/// The value given last comes first, and is the one that counts a loop's passes.
#[derive(Clone, Default)]
pub struct Variables(Rc<BTreeMap<Rc<str>, Rc<[Value]>>>);

impl Variables {
    pub fn all(&self, name: &str) -> &[Value] {
        self.0.get(name).map_or(UNKNOWN, |values| values)
    }

    pub fn put(&mut self, name: &str, values: &[Value]) {
        if self.0.len() < MAX_VARIABLES || self.0.contains_key(name) {
            Rc::make_mut(&mut self.0).insert(name.into(), values.into());
        }
    }

    pub fn remove(&mut self, name: &str) {
        Rc::make_mut(&mut self.0).remove(name);
    }

    /// Saves what a variable holds in `from`, unless it is saved already.
    pub fn save(&mut self, name: &str, from: &Self) {
        if !self.0.contains_key(name) {
            self.put(name, from.all(name));
        }
    }

    pub fn restore(&mut self, saved: &Self) {
        saved
            .0
            .iter()
            .for_each(|(name, values)| self.put(name, values));
    }

    /// Adds the values that another way to this point leaves.
    pub fn join(&mut self, other: &Self) {
        self.join_since(other, other);
    }

    /// The same for two ways that parted at `fork`. What only the other one set comes first.
    pub fn join_since(&mut self, other: &Self, fork: &Self) {
        if Rc::ptr_eq(&self.0, &other.0) {
            return;
        }
        let ours = self.clone();
        for name in ours.0.keys().chain(other.0.keys()) {
            let mut first = ours.all(name);
            let mut second = other.all(name);
            if first == second {
                continue;
            } else if first == fork.all(name) {
                (first, second) = (second, first);
            }
            let mut values = first.to_vec();
            values.extend(
                second
                    .iter()
                    .filter(|value| !first.contains(value))
                    .cloned(),
            );
            if values.len() > MAX_VALUES {
                values.splice(MAX_VALUES.., [None]);
            }
            self.put(name, &values);
        }
    }

    /// Whether a pass of a loop left a value that the next pass could run differently with.
    /// Counters do not count, nor does one unknown value in place of another.
    pub fn has_news_since(&self, before: &Self) -> bool {
        let is_unknown = |value: &Value| value.as_ref().is_none_or(|v| v.iter().any(is_dynamic));
        let is_count = |value: &Value| matches!(value.as_deref().map(|v| &v[..]), Some([word]) if word.text.parse::<i64>().is_ok());
        self.0
            .iter()
            .filter(|(name, _)| is_name(name))
            .any(|(name, values)| {
                let earlier = before.all(name);
                let mut new = values
                    .iter()
                    .filter(|value| !earlier.contains(value) && !is_count(value));
                new.any(|value| !is_unknown(value) || !earlier.iter().any(is_unknown))
            })
    }
}
