//! Options and operands, read the way the program itself would read them.

use crate::{Certainty, Word};

/// How a program reads its options.
///
/// Each constructor takes the options that have a value, separated by spaces: `"-m --message"`.
/// A trailing `?` marks a short option whose value is optional and must be attached: `"-S?"`.
#[derive(Clone, Copy)]
pub struct Syntax {
    valued: &'static str,
    long_switches: Option<&'static str>,
    abbreviations: bool,
    bundles: bool,
    stops_at_operand: bool,
}

impl Syntax {
    /// `-abc` is three options, and long options are spelled in full: gh, kubectl, cargo.
    pub const fn plain(valued: &'static str) -> Self {
        Self {
            valued,
            long_switches: None,
            abbreviations: false,
            bundles: true,
            stops_at_operand: false,
        }
    }

    /// Long options may be abbreviated too: git and the GNU tools.
    pub const fn gnu(valued: &'static str) -> Self {
        Self {
            abbreviations: true,
            ..Self::plain(valued)
        }
    }

    /// `-abc` is the same as `--abc`: terraform, vault. Name such options with two dashes.
    pub const fn go(valued: &'static str) -> Self {
        Self {
            bundles: false,
            ..Self::plain(valued)
        }
    }

    /// Options end at the first operand, as for a program that runs another.
    pub const fn until_operand(self) -> Self {
        Self {
            stops_at_operand: true,
            ..self
        }
    }

    /// Every long option has a value except these, for a program with few that do not.
    pub const fn all_long_valued_but(mut self, switches: &'static str) -> Self {
        self.long_switches = Some(switches);
        self
    }

    /// Splits words into options and operands. Leave out the program's own name.
    pub fn parse(self, words: &[Word]) -> Arguments<'_> {
        let mut parsed = Arguments {
            flags: Vec::new(),
            operands: Vec::new(),
            dashes: None,
        };
        let mut rest = words.iter();
        while let Some(word) = rest.next() {
            let text = word.text.as_str();
            if text == "--" {
                parsed.dashes = Some(parsed.operands.len());
                break;
            }
            match text.strip_prefix('-').filter(|body| !body.is_empty()) {
                Some(body) if body.starts_with('-') || !self.bundles => {
                    parsed.flags.push(self.long(word, &mut rest));
                }
                Some(_) => self.bundle(word, &mut rest, &mut parsed.flags),
                None => {
                    parsed.operands.push(word);
                    if self.stops_at_operand {
                        break;
                    }
                }
            }
        }
        parsed.operands.extend(rest);
        parsed
    }

    fn long<'a>(self, word: &'a Word, rest: &mut impl Iterator<Item = &'a Word>) -> Flag<'a> {
        let body = word.text.trim_start_matches('-');
        let (name, value) = body
            .split_once('=')
            .map_or((body, None), |(n, v)| (n, Some(v)));
        let mut flag = self.flag(name, true, word);
        flag.value = value;
        let is_unlisted = |switches| !flag.is(switches);
        if value.is_none() && (flag.is(self.valued) || self.long_switches.is_some_and(is_unlisted))
        {
            flag.take_value(rest.next());
        }
        flag
    }

    fn bundle<'a>(
        self,
        word: &'a Word,
        rest: &mut impl Iterator<Item = &'a Word>,
        flags: &mut Vec<Flag<'a>>,
    ) {
        let letters = &word.text[1..];
        for (at, letter) in letters.char_indices().take_while(|(_, c)| *c != '$') {
            let (name, attached) = letters[at..].split_at(letter.len_utf8());
            let mut flag = self.flag(name, false, word);
            let mut listed = self.valued.split_ascii_whitespace();
            let mark = listed.find_map(|option| option.strip_prefix('-')?.strip_prefix(name));
            match (mark, attached) {
                (Some(""), "") => flag.take_value(rest.next()),
                (Some(_), "") | (None, _) => {}
                (Some(_), _) => flag.value = Some(attached.strip_prefix('=').unwrap_or(attached)),
            }
            flags.push(flag);
            if mark.is_some() {
                break;
            }
        }
    }

    fn flag<'a>(self, name: &'a str, long: bool, word: &Word) -> Flag<'a> {
        Flag {
            name,
            long,
            abbreviated: self.abbreviations && !name.is_empty(),
            value: None,
            certainty: word.certainty,
        }
    }
}

/// One option as it was given.
pub struct Flag<'a> {
    name: &'a str,
    long: bool,
    abbreviated: bool,
    /// Its value, whether attached or in the next word. `None` if it was given none.
    pub value: Option<&'a str>,
    certainty: Certainty,
}

impl<'a> Flag<'a> {
    /// Whether this is one of `names`, such as `"-f --force"`.
    pub fn is(&self, names: &str) -> bool {
        names
            .split_ascii_whitespace()
            .any(|name| match name.strip_prefix("--") {
                Some(full) if self.abbreviated => self.long && full.starts_with(self.name),
                Some(full) => self.long && full == self.name,
                None => !self.long && name.strip_prefix('-') == Some(self.name),
            })
    }

    /// The value with its certainty.
    pub fn word(&self) -> Option<Word> {
        Some(Word {
            text: self.value?.into(),
            certainty: self.certainty,
        })
    }

    fn negates(&self, names: &str) -> bool {
        let positive = self.name.strip_prefix("no-").filter(|_| self.long);
        positive.is_some_and(|name| Flag { name, ..*self }.is(names))
    }

    fn take_value(&mut self, word: Option<&'a Word>) {
        if let Some(word) = word {
            self.value = Some(&word.text);
            self.certainty = word.certainty;
        }
    }
}

/// A command's words, split into options and operands by [`Syntax::parse`].
pub struct Arguments<'a> {
    /// The options, in the order given. A bundle such as `-abc` gives one for each letter.
    pub flags: Vec<Flag<'a>>,
    /// The words that are neither an option nor an option's value, in order. Subcommands are among them.
    pub operands: Vec<&'a Word>,
    /// How many operands came before `--`, if it was given.
    pub dashes: Option<usize>,
}

impl<'a> Arguments<'a> {
    /// Whether one of `names` is on. A later `--no-name` or `--name=false` turns it off.
    pub fn has(&self, names: &str) -> bool {
        let last = self.flags.iter().rfind(|f| f.is(names) || f.negates(names));
        last.is_some_and(|flag| flag.is(names) && flag.value != Some("false"))
    }

    /// Every use of one of `names`, in order.
    pub fn all(&self, names: &'static str) -> impl DoubleEndedIterator<Item = &Flag<'a>> {
        self.flags.iter().filter(move |flag| flag.is(names))
    }

    /// The last value given to one of `names`.
    pub fn value(&self, names: &'static str) -> Option<&'a str> {
        self.all(names).next_back()?.value
    }

    /// The text of the operand at `index`, counting from 0. `None` if there are too few.
    pub fn operand(&self, index: usize) -> Option<&'a str> {
        self.operands.get(index).map(|word| word.text.as_str())
    }

    /// Whether the first operands are this path of subcommands. `|` separates alternatives and
    /// `*` is any one word: `"release create|delete"`.
    pub fn starts_with(&self, path: &str) -> bool {
        path.split_ascii_whitespace()
            .enumerate()
            .all(|(index, step)| {
                self.operand(index)
                    .is_some_and(|given| step == "*" || step.split(['|']).any(|name| name == given))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<Word> {
        let word = |text: &str| Word {
            text: text.into(),
            certainty: Certainty::Literal,
        };
        line.split(' ').map(word).collect()
    }

    #[test]
    fn a_value_is_never_read_as_an_option() {
        for line in ["-m -a x", "-qm-a x", "--mess -a x", "x --message=-a"] {
            let words = words(line);
            let parsed = Syntax::gnu("-m --message").parse(&words);
            assert!(!parsed.has("-a"), "{line}");
            assert_eq!(parsed.value("-m --message"), Some("-a"), "{line}");
            assert_eq!(parsed.operand(0), Some("x"), "{line}");
        }
    }

    #[test]
    fn the_last_spelling_of_a_switch_wins() {
        let forced = |line| Syntax::gnu("").parse(&words(line)).has("-f --force");
        assert!(forced("-uf") && forced("--forc") && forced("--no-force -f"));
        assert!(!forced("-f --no-force") && !forced("--force=false") && !forced("-- -f"));
    }

    #[test]
    fn each_syntax_reads_its_own_way() {
        let words = words("-chdir x apply --dest");
        assert!(
            Syntax::go("--chdir")
                .parse(&words)
                .starts_with("plan|apply")
        );
        assert!(!Syntax::plain("").parse(&words).has("--destroy"));
        assert!(Syntax::gnu("").parse(&words).has("--destroy"));
        assert!(
            !Syntax::gnu("")
                .until_operand()
                .parse(&words)
                .has("--destroy")
        );
    }
}
