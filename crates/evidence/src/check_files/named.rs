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
const NAMES_OF_CHECKS: [&str; 7] = [
    "test", "runtest", "check", "verify", "validate", "spec", "lint",
];
const MOST_SCRIPTS: usize = 500;
const LONGEST_SCRIPT_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct Named {
    /// From the loop's folder.
    paths: BTreeSet<String>,
    /// The programs that it finds by name.
    programs: BTreeSet<String>,
}

/// Shell text, and the subfolder that it runs in.
struct Script {
    text: String,
    place: String,
    /// Its exit code is the check's own, as the command's is, and that of the recipe which it names.
    is_the_check: bool,
}

impl Named {
    /// `original_text` gives a file as it was at the start.
    pub fn by(command: &str, folder: &Path, original_text: &dyn Fn(&str) -> String) -> Self {
        let mut named = Self::default();
        let mut unread = vec![Script {
            text: command.into(),
            place: String::new(),
            is_the_check: true,
        }];
        let mut seen = BTreeSet::new();
        while let Some(script) = unread.pop().filter(|_| seen.len() < MOST_SCRIPTS) {
            if seen.insert((
                script.text.clone(),
                script.place.clone(),
                script.is_the_check,
            )) {
                unread.extend(named.read(script, folder, original_text));
            }
        }
        named
    }

    pub fn runs(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// Whether a new file could be found in place of a program, such as `bin/pytest`.
    pub fn is_shadowed_by(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let is_a_tool = [RUNNERS, INTERPRETERS, "cargo go make just npm"]
            .iter()
            .any(|list| is_among(list, name));
        is_a_tool && self.programs.contains(name)
    }

    /// Notes what each command in it runs. Returns the scripts to read next.
    fn read(
        &mut self,
        script: Script,
        folder: &Path,
        original_text: &dyn Fn(&str) -> String,
    ) -> Vec<Script> {
        let Script {
            text,
            mut place,
            is_the_check,
        } = script;
        let mut next = Vec::new();
        for (words, is_read_by_another) in commands(&text) {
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
            let mut follow = |text, is_the_check| {
                next.push(Script {
                    text,
                    place: place.clone(),
                    is_the_check,
                })
            };
            if let ("sh" | "bash" | "zsh", [flags, text, ..]) = (name, &arguments[..])
                && flags.starts_with('-')
                && flags.ends_with('c')
            {
                follow((*text).into(), is_the_check);
                continue;
            }
            for word in files_run_by(program, &arguments) {
                let path = inside(folder, &place, word);
                if is_the_check && !is_read_by_another || has_name_of_a_check(&path) {
                    follow(original_text(&path), false);
                    self.paths.insert(path);
                }
            }
            let drivers = DRIVERS
                .iter()
                .filter(|(programs, _)| is_among(programs, name));
            for file in drivers.flat_map(|(_, files)| *files) {
                for (target, recipe) in recipes(&original_text(&inside(folder, &place, file))) {
                    follow(recipe, is_the_check && arguments.contains(&&*target));
                }
            }
        }
        next
    }
}

/// Each command's words, and whether another one reads its output. Such a one may be the program under test.
fn commands(text: &str) -> Vec<(Vec<String>, bool)> {
    let mut commands = Vec::new();
    let mut start = 0;
    for (end, separator) in text
        .match_indices(['\n', ';', '&', '|', '(', ')', '`'])
        .chain([(text.len(), "")])
    {
        let command = &text[start..end];
        let rest = &text[end..];
        let is_substituted = text[..start].ends_with("$(") || separator == "`";
        let reader = rest
            .strip_prefix('|')
            .filter(|it| !it.starts_with('|'))
            .and_then(|it| it.split_whitespace().next());
        let is_piped = reader.is_some_and(|it| !is_among("tee tail cat", it));
        let words = shlex::split(command);
        let words = words.unwrap_or(
            command
                .split_whitespace()
                .map(|it| it.trim_matches(['"', '\'']).into())
                .collect(),
        );
        commands.push((words, is_substituted || is_piped));
        start = end + separator.len();
    }
    commands
}

/// Each target of a Makefile or a justfile, or each script of a package, with its commands.
fn recipes(text: &str) -> Vec<(String, String)> {
    if let Ok(package) = serde_json::from_str::<serde_json::Value>(text) {
        let scripts = package["scripts"].as_object().into_iter().flatten();
        return scripts
            .filter_map(|(name, it)| Some((name.clone(), it.as_str()?.into())))
            .collect();
    }
    let mut recipes: Vec<(String, String)> = Vec::new();
    for line in text.lines() {
        match (line.starts_with([' ', '\t']), recipes.last_mut()) {
            (true, Some((_, recipe))) => *recipe += &format!("{line}\n"),
            _ => recipes.extend(
                line.split_once(':')
                    .map(|(target, _)| (target.trim().into(), String::new())),
            ),
        }
    }
    recipes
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
        files.extend(operands.find(|word| !is_among("pipefail errexit nounset", word)));
    }
    for pair in arguments.windows(2) {
        if is_among(SETTINGS_FLAGS, pair[0]) || pair[0] == "-f" && is_among("make gmake just", name)
        {
            files.push(pair[1]);
        }
    }
    files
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
    let mut parts = Vec::new();
    for part in path.iter().filter(|part| *part != ".") {
        match part == ".." && !parts.is_empty() {
            true => drop(parts.pop()),
            false => parts.push(part.to_string_lossy()),
        }
    }
    parts.join("/")
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

#[test]
fn the_check_s_own_scripts_count_and_what_they_look_at_does_not() {
    let text = |path: &str| {
        match path {
        "Makefile" => "test:\n\t@./scripts/run-tests.sh\n\ttest $$(sh sum.sh 2 2) = 4".into(),
        "web/package.json" => {
            r#"{"scripts": {"test": "node tools/verify.js", "start": "node app.js", "all": "sh ../go.sh"}}"#.into()
        }
        _ => String::new(),
    }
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
    for (command, runs) in [
        ("sh -c ./go.sh", true),
        ("bash -o pipefail go.sh", true),
        ("cd web && ../go.sh | tee log", true),
        ("cd web; npm run all", true),
        ("sh go.sh 2 2 | grep -qx 4", false),
    ] {
        assert_eq!(
            Named::by(command, Path::new("/w"), &text).runs("go.sh"),
            runs,
            "{command}"
        );
    }
    assert!(named.is_shadowed_by("bin/pytest") && !named.is_shadowed_by("out/grep"));
}
