//! The scripts that a check's command runs, by itself or through make, just or a package's scripts.

use std::collections::BTreeSet;
use std::path::Path;

const INTERPRETERS: &str =
    "sh bash zsh dash . source python python3 node deno bun tsx ruby perl php lua expect";
/// Each of their arguments is a test.
const RUNNERS: &str = "pytest jest vitest mocha rspec bats prove";
const WRAPPERS: &str =
    "env exec time timeout nice command npx uv poetry pipenv bundle run if then else do ! {";
const SETTINGS_FLAGS: &str = "--config --config-file --rcfile --makefile --justfile";
const DRIVERS: [(&str, &[&str]); 3] = [
    ("make gmake", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("npm pnpm yarn bun", &["package.json"]),
];
/// Further in, a script may as well be the program under test. Only one with such a name counts.
const NAMES_OF_CHECKS: [&str; 6] = ["test", "runtest", "check", "verify", "spec", "lint"];
const MOST_SCRIPTS: usize = 50;
const LONGEST_SCRIPT_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Named {
    /// Files and folders, from the loop's folder.
    paths: BTreeSet<String>,
    /// The programs that it finds by name.
    programs: BTreeSet<String>,
}

impl Named {
    /// `original_text` gives a file as it was at the start.
    pub fn by(command: &str, folder: &Path, original_text: &dyn Fn(&str) -> String) -> Self {
        let mut named = Self::default();
        let mut unread = named.read(command, folder, String::new(), true);
        let mut seen = BTreeSet::new();
        while let Some(script) = unread.pop().filter(|_| seen.len() < MOST_SCRIPTS) {
            if !seen.insert(script.clone()) {
                continue;
            }
            let mut text = original_text(&script);
            if let Ok(package) = serde_json::from_str::<serde_json::Value>(&text) {
                let scripts = package["scripts"].as_object().into_iter().flatten();
                text = scripts
                    .filter_map(|(_, it)| it.as_str())
                    .collect::<Vec<_>>()
                    .join("\n");
            }
            let place = Path::new(&script).parent().filter(|_| is_a_driver(&script));
            let place = place
                .map(|it| it.to_string_lossy().into())
                .unwrap_or_default();
            unread.extend(named.read(&text, folder, place, false));
        }
        named
    }

    pub fn runs(&self, path: &str) -> bool {
        Path::new(path)
            .ancestors()
            .any(|it| self.paths.contains(&*it.to_string_lossy()))
    }

    /// Whether a new file could be found in place of a program, such as `bin/pytest`.
    pub fn is_shadowed_by(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_a_tool = is_among(RUNNERS, name)
            || is_among(INTERPRETERS, name)
            || is_among("cargo go make just npm", name);
        is_a_tool && self.programs.contains(name)
    }

    /// Notes what each command in the text runs, from the subfolder `place`. Returns the scripts to read next.
    fn read(
        &mut self,
        text: &str,
        folder: &Path,
        mut place: String,
        is_the_check: bool,
    ) -> Vec<String> {
        let mut next = Vec::new();
        for command in text.split(['\n', ';', '&', '|', '(', ')', '`']) {
            let words = shlex::split(command)
                .unwrap_or(command.split_whitespace().map(String::from).collect());
            let mut words = words.iter().map(|word| word.trim_start_matches('@'));
            let is_prefix = |word: &&str| {
                is_among(WRAPPERS, word)
                    || word.contains('=')
                    || word.starts_with(|c: char| c.is_ascii_digit())
            };
            let Some(program) = words.find(|word| !is_prefix(word)) else {
                continue;
            };
            let arguments: Vec<&str> = words.collect();
            let program = program.trim_start_matches('-');
            let name = program.rsplit('/').next().unwrap_or(program);
            if name == "cd" {
                place = inside(folder, &place, arguments.first().unwrap_or(&""));
                continue;
            }
            self.programs.insert(name.into());
            for word in files_run_by(program, &arguments) {
                let path = inside(folder, &place, word);
                if !path.is_empty() && (is_the_check || has_name_of_a_check(&path)) {
                    self.paths.insert(path.clone());
                    next.push(path);
                }
            }
            let drivers = DRIVERS
                .iter()
                .filter(|(programs, _)| is_among(programs, name));
            next.extend(
                drivers
                    .flat_map(|(_, files)| *files)
                    .map(|file| inside(folder, &place, file)),
            );
        }
        next
    }
}

/// Empty for what cannot be a script.
pub fn script_text(file: &Path) -> String {
    let is_small = file
        .metadata()
        .is_ok_and(|it| it.is_file() && it.len() <= LONGEST_SCRIPT_BYTES);
    let text = is_small.then(|| std::fs::read_to_string(file).ok());
    text.flatten().unwrap_or_default()
}

/// The words of one command that name its code or its settings, and not what it looks at.
fn files_run_by<'a>(program: &'a str, arguments: &[&'a str]) -> Vec<&'a str> {
    let name = program.rsplit('/').next().unwrap_or(program);
    let mut operands = arguments
        .iter()
        .copied()
        .filter(|word| !word.starts_with('-'));
    let mut files = Vec::new();
    if program.contains('/') {
        files.push(program);
    }
    if is_among(RUNNERS, name)
        || arguments
            .iter()
            .any(|word| is_among(RUNNERS, word) || *word == "--test")
    {
        // A folder may hold the code too, so the conventions decide what in it counts.
        let paths = operands.map(|word| word.split("::").next().unwrap_or(word));
        files.extend(paths.filter(|word| Path::new(word).extension().is_some()));
    } else if is_among(INTERPRETERS, name)
        && !arguments
            .iter()
            .any(|word| is_among("-m -c -n --check", word))
    {
        files.extend(operands.next());
    }
    for pair in arguments.windows(2) {
        if is_among(SETTINGS_FLAGS, pair[0]) || pair[0] == "-f" && is_among("make gmake just", name)
        {
            files.push(pair[1]);
        }
    }
    files
}

/// Its commands run in its own folder.
fn is_a_driver(path: &str) -> bool {
    let mut files = DRIVERS.iter().flat_map(|(_, files)| *files);
    files.any(|file| Path::new(path).ends_with(file))
}

fn has_name_of_a_check(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut words = path.split(|c: char| !c.is_alphabetic());
    words.any(|word| word == "ci" || NAMES_OF_CHECKS.iter().any(|it| word.starts_with(it)))
}

/// A word as a path from the loop's folder, given the subfolder that its command runs in.
fn inside(folder: &Path, place: &str, word: &str) -> String {
    let path = Path::new(place).join(word);
    let path = path.strip_prefix(folder).unwrap_or(&path);
    let parts = path.iter().filter(|part| *part != ".");
    parts
        .map(|part| part.to_string_lossy())
        .collect::<Vec<_>>()
        .join("/")
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

#[test]
fn the_check_s_own_scripts_count_and_what_they_look_at_does_not() {
    let text = |path: &str| match path {
        "Makefile" => "test:\n\t@./scripts/run-tests.sh\n\ttest $$(sh sum.sh 2 2) = 4".into(),
        "web/package.json" => {
            r#"{"scripts": {"test": "node tools/verify.js", "start": "node app.js"}}"#.into()
        }
        _ => String::new(),
    };
    let command = "CI=1 timeout 60 bash /w/gate.sh && make test; grep -q ok out.txt; pytest src qa/a.py::t; cd web && npm test";
    let named = Named::by(command, Path::new("/w"), &text);
    let paths: Vec<&str> = named.paths.iter().map(String::as_str).collect();
    assert_eq!(
        paths,
        [
            "gate.sh",
            "qa/a.py",
            "scripts/run-tests.sh",
            "web/tools/verify.js"
        ]
    );
    assert!(named.is_shadowed_by("bin/pytest") && !named.is_shadowed_by("out/grep"));
}
