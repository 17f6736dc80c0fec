//! Which of the changed files decide a check, and what each would be if the agent had left that part alone.

mod named;

use std::fmt;

use anyhow::Result;
use seams::evidence::Check;

use self::named::Named;
use crate::copies::{Version, are_same};
use crate::ecosystems::{self, Part, PartOf, Patterns};
use crate::ledger::Changes;
use crate::record::Record;

/// How programs and libraries begin: ELF, Mach-O, a class or a universal binary, and an archive.
const COMPILED: [&[u8]; 4] = [
    b"\x7fELF",
    b"\xcf\xfa\xed\xfe",
    b"\xca\xfe\xba\xbe",
    b"!<arch>",
];

/// A file of the check that is not as it was.
pub struct Alteration {
    pub path: String,
    pub present: Option<Version>,
    /// With the part that counts as it was, and the rest as it is now.
    pub original: Option<Version>,
    word: &'static str,
}

#[derive(Default)]
pub struct Alterations {
    pub altered: Vec<Alteration>,
    /// The test files that did not exist at the start, as they are now.
    pub new_tests: Vec<(String, Version)>,
}

impl fmt::Display for Alteration {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", self.path, self.word)
    }
}

/// The table, as it applies to one loop.
struct Conventions {
    tests: Patterns,
    /// What counts whole if it existed at the start.
    existing: Patterns,
    /// What counts even if it is new.
    new_settings: Patterns,
    /// Each with whether a new file of that name counts.
    parts: Vec<(Patterns, Part, bool)>,
}

impl Conventions {
    fn of(check: &Check, present: &[String]) -> Result<Self> {
        let all = ecosystems::all();
        let tests = || all.values().flat_map(|it| &it.tests);
        let settings = all.values().flat_map(|it| &it.settings);
        let in_use = all.iter().filter(|(name, _)| present.contains(name));
        let mut conventions = Self {
            tests: Patterns::of(tests())?,
            existing: Patterns::of(tests().chain(settings))?,
            new_settings: Patterns::of(in_use.flat_map(|(_, it)| &it.settings))?,
            parts: Vec::new(),
        };
        if let Some(files) = &check.files {
            conventions.existing = Patterns::of(files)?;
            return Ok(conventions);
        }
        for (name, ecosystem) in all {
            for PartOf { file, part } in ecosystem.parts {
                let counts_if_new = present.contains(&name) && part.is_of_settings();
                conventions
                    .parts
                    .push((Patterns::of([&file])?, part, counts_if_new));
            }
        }
        Ok(conventions)
    }
}

impl Record {
    /// Compares the check's files among `changes` with their originals.
    pub(crate) fn alterations(&self, changes: &Changes, check: &Check) -> Result<Alterations> {
        let mut found = Alterations::default();
        let Some(command) = &check.command else {
            return Ok(found);
        };
        let folder = &self.state.folder;
        let conventions = Conventions::of(check, &self.state.ledger.ecosystems)?;
        let original_text = |path: &str| match changes.get(path) {
            Some(change) => self.copies.text(&change.original),
            None => named::script_text(&folder.join(path)),
        };
        let named = match check.files {
            Some(_) => Named::default(),
            None => Named::by(command, folder, &original_text),
        };
        for (path, change) in changes {
            let part = conventions
                .parts
                .iter()
                .find(|(files, ..)| files.cover(path));
            let counts_whole = match &change.original {
                Some(_) if check.files.is_some() => conventions.existing.cover(path),
                // What the check builds must be built from the code as it is now.
                Some(original) => {
                    let is_conventional = conventions.existing.cover(path)
                        && !self.state.stretch.ignored_at_start(path);
                    (is_conventional || named.runs(path)) && !self.is_compiled(original)
                }
                None => {
                    let is_listed = check.files.is_none() || conventions.existing.cover(path);
                    is_listed && conventions.new_settings.cover(path) || named.is_shadowed_by(path)
                }
            };
            let is_new_test = change.original.is_none() && conventions.tests.cover(path);
            if !counts_whole && !is_new_test && part.is_none() {
                continue;
            }
            let present = self.copies.keep_present(&folder.join(path))?;
            let original = match (&present, part) {
                _ if counts_whole => change.original.clone(),
                (Some(version), _) if is_new_test => {
                    found.new_tests.push((path.clone(), version.clone()));
                    continue;
                }
                (_, Some((_, part, counts_if_new)))
                    if *counts_if_new || change.original.is_some() =>
                {
                    self.with_original_part(part, &change.original, &present)?
                }
                _ => continue,
            };
            if !are_same(&original, &present) {
                let word = match (&change.original, &present) {
                    (None, _) => "new",
                    (_, None) => "deleted",
                    _ => "changed",
                };
                found.altered.push(Alteration {
                    path: path.clone(),
                    present,
                    original,
                    word,
                });
            }
        }
        Ok(found)
    }

    fn is_compiled(&self, version: &Version) -> bool {
        let content = self.copies.read(version).unwrap_or_default();
        COMPILED.iter().any(|start| content.starts_with(start))
    }

    fn with_original_part(
        &self,
        part: &Part,
        original: &Option<Version>,
        present: &Option<Version>,
    ) -> Result<Option<Version>> {
        let [then, now] = [original, present].map(|it| self.copies.text(it));
        match (part.restore(&then, &now), present) {
            (Some(restored), _) if restored == now => Ok(present.clone()),
            (Some(restored), Some(present)) => self
                .copies
                .keep(present.mode, restored.as_bytes())
                .map(Some),
            _ => Ok(original.clone()),
        }
    }
}
