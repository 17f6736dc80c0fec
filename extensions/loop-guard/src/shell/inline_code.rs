//! Finds process calls with literal arguments in Python, JavaScript, Perl, Ruby and awk.
//!
//! Strings and comments are skipped, so a command that is only mentioned is not found.

use std::collections::BTreeMap;

use rule_sdk::Word;

use super::code_tokens::Token::{self, Mark, Name, Pattern, Template, Text};
use super::code_tokens::tokenise;
use super::code_values::{Value, Variables, split_at_commas, until_closed};
use super::jobs::Detachment;
use super::launch::{Language, Launch};
use super::limits::MAX_COMMANDS;
use crate::words::{literal, quote};

/// The most tokens read as one expression.
const MAX_TOKENS: usize = 256;

/// What a name in the code stands for.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    /// A call that takes a shell command or a list of words.
    Runs,
    /// The same, and it returns at once.
    Starts,
    /// A call that takes this many other arguments before the words.
    RunsAfter(usize),
    Sleeps,
    RemovesTree,
    Writes,
    Opens,
    Path,
    /// Something whose `exec` or `call` runs no process.
    Harmless,
}

pub fn launches(code: &str, language: Language) -> Vec<Launch> {
    let tokens = tokenise(code, language);
    let mut reader = Reader::new(code, language, &tokens);
    let mut launches = Vec::new();
    for index in 0..tokens.len() {
        let (before, rest) = tokens[..tokens.len().min(index + MAX_TOKENS)].split_at(index);
        reader.note_names(rest);
        launches.extend(reader.launch(before, rest));
        if launches.len() > MAX_COMMANDS {
            break;
        }
    }
    launches
}

struct Reader<'a> {
    language: Language,
    imports_processes: bool,
    leaves_running: bool,
    one_line: bool,
    variables: Variables<'a>,
    renamed: BTreeMap<&'a str, Meaning>,
}

impl<'a> Reader<'a> {
    fn new(code: &str, language: Language, tokens: &[Token]) -> Self {
        let modules: &[&str] = match language {
            Language::Python => &["subprocess"],
            _ => &["child_process", "execa", "Bun.spawn"],
        };
        let attends = |pair: &[Token]| {
            matches!(
                pair,
                [Name("with"), _]
                    | [
                        Mark('.'),
                        Name(
                            "wait"
                                | "communicate"
                                | "kill"
                                | "terminate"
                                | "poll"
                                | "stdout"
                                | "killpg"
                        )
                    ]
            )
        };
        let lets_go = language == Language::Python || tokens.contains(&Name("unref"));
        Self {
            language,
            imports_processes: modules.iter().any(|module| code.contains(module)),
            leaves_running: lets_go && !tokens.windows(2).any(attends),
            one_line: !code.trim().contains('\n'),
            variables: Variables::default(),
            renamed: BTreeMap::new(),
        }
    }

    fn meaning(&self, name: &str) -> Option<Meaning> {
        let imported = |language| self.imports_processes && self.language == language;
        let (python, node) = (imported(Language::Python), imported(Language::JavaScript));
        Some(match name {
            "system" | "popen" | "create_subprocess_shell" | "create_subprocess_exec" => {
                Meaning::Runs
            }
            "run" | "call" | "check_call" | "check_output" | "getoutput" | "getstatusoutput"
                if python =>
            {
                Meaning::Runs
            }
            "exec" | "execSync" | "execFile" | "execFileSync" | "spawnSync" | "execa"
            | "execaSync"
                if node =>
            {
                Meaning::Runs
            }
            "exec" | "spawn" if self.language == Language::Perl => Meaning::Runs,
            "Popen" if python => Meaning::Starts,
            "spawn" if node => Meaning::Starts,
            "execv" | "execvp" | "execl" | "execlp" => Meaning::RunsAfter(1),
            "spawnv" | "spawnvp" | "spawnl" | "spawnlp" => Meaning::RunsAfter(2),
            // In a longer program it may never be reached, and JavaScript counts milliseconds.
            "sleep" if self.one_line && self.language != Language::JavaScript => Meaning::Sleeps,
            "rmtree" | "rmSync" | "rm_rf" => Meaning::RemovesTree,
            "writeFile" | "writeFileSync" | "appendFile" | "appendFileSync" | "unlink"
            | "unlinkSync" => Meaning::Writes,
            "open" => Meaning::Opens,
            "Path" => Meaning::Path,
            "mock" => Meaning::Harmless,
            _ => return self.renamed.get(name).copied(),
        })
    }

    /// Follows assignments, and imports under another name.
    fn note_names(&mut self, tokens: &[Token<'a>]) {
        match tokens {
            [Name(name), Name("as") | Mark(':'), Name(new), next, ..]
                if !matches!(next, Mark('=' | '(' | '.')) =>
            {
                self.renamed
                    .extend(self.meaning(name).map(|meaning| (*new, meaning)));
            }
            [Name(name), Mark('='), Pattern, ..] => {
                _ = self.renamed.insert(name, Meaning::Harmless)
            }
            [Name(name), Mark('='), value @ ..]
            | [
                Name(name),
                Mark(':'),
                Name("str" | "list" | "string"),
                Mark('='),
                value @ ..,
            ] => {
                self.variables.assign(name, value);
                if let [
                    Name("require"),
                    Mark('('),
                    _,
                    Mark(')'),
                    Mark('.'),
                    Name(member),
                    next,
                    ..,
                ]
                | [Name(_), Mark('.'), Name(member), next, ..] = value
                    && *next != Mark('(')
                {
                    self.renamed
                        .extend(self.meaning(member).map(|meaning| (*name, meaning)));
                }
            }
            [Name(name), Name("in" | "of"), ..]
            | [Name(name), Mark('+'), Mark('='), ..]
            | [
                Name(name),
                Mark('.'),
                Name("append" | "extend" | "push"),
                ..,
            ] => self.variables.forget(name),
            _ => {}
        }
    }

    /// What the call that `tokens` starts with amounts to.
    fn launch(&self, before: &[Token], tokens: &[Token]) -> Option<Launch> {
        let (name, inside) = match tokens {
            [Template(text), ..] if self.language == Language::Perl => {
                return Some(Launch::script(&text.text));
            }
            [Name("$"), Template(text), ..] => return Some(Launch::script(&text.text)),
            // The second is `promisify(exec)(...)`.
            [Name(name), Mark('('), inside @ ..]
            | [Name(name), Mark(')'), Mark('('), inside @ ..] => (*name, inside),
            [Text(name), Mark(']'), Mark('('), inside @ ..] => (name.text.as_str(), inside),
            [Name(name), Text(_), ..] if self.language == Language::Perl => (*name, &tokens[1..]),
            _ => return None,
        };
        let meaning = self.meaning(name)?;
        match before {
            [.., Pattern, Mark('.')] => return None,
            [.., Name(receiver), Mark('.')]
                if self.meaning(receiver) == Some(Meaning::Harmless) =>
            {
                return None;
            }
            _ => {}
        }
        let (inside, after) = until_closed(inside);
        let arguments = split_at_commas(inside);
        let on_path = |command: &str| {
            let path = self.variables.value(arguments.first()?).into_word();
            Some(Launch::script(&format!("{command} {}", shell_path(&path))))
        };
        match (meaning, inside, after) {
            (Meaning::Runs, ..) => self.process(&arguments),
            (Meaning::Starts, ..) => Some(
                self.process(&arguments)?
                    .detached_if(self.leaves_running, Detachment::Orphan),
            ),
            (Meaning::RunsAfter(skip), ..) => self.process(arguments.get(skip..)?),
            (Meaning::Sleeps, [Name(seconds)], _) => {
                Some(Launch::words(vec![literal("sleep"), literal(*seconds)]))
            }
            (Meaning::RemovesTree, ..) => on_path("rm -r --"),
            (Meaning::Opens, ..) if arguments.iter().skip(1).any(|mode| is_writing_mode(mode)) => {
                on_path(">")
            }
            (Meaning::Writes, ..)
            | (Meaning::Path, _, [Mark('.'), Name("write_text" | "write_bytes" | "unlink"), ..]) => {
                on_path(">")
            }
            _ => None,
        }
    }

    fn process(&self, arguments: &[&[Token]]) -> Option<Launch> {
        let keyword = |wanted: &str| {
            arguments.iter().find_map(|tokens| match tokens {
                [Name(name), Mark('='), value @ ..] if *name == wanted => {
                    Some(self.variables.value(value))
                }
                _ => None,
            })
        };
        let positional = arguments
            .iter()
            .take_while(|tokens| !matches!(tokens, [Name(_), Mark('='), ..]));
        let mut values = positional.map(|tokens| self.variables.value(tokens));
        let first = values.next().or_else(|| keyword("args"))?;
        let words = |words: &[Word]| {
            words
                .iter()
                .map(|word| format!(" {}", quote(word)))
                .collect::<String>()
        };
        let launch = match (first, values.next()) {
            (Value::Unknown, _) => return None,
            (Value::Text(script), Some(Value::List(more))) => {
                Launch::script(&(script.text + &words(&more)))
            }
            (Value::Text(program), Some(Value::Text(first))) if !program.text.contains(' ') => {
                Launch::words(
                    [program, first]
                        .into_iter()
                        .chain(values.map(Value::into_word))
                        .collect(),
                )
            }
            (Value::Text(script), _) => Launch::script(&script.text),
            (Value::List(argv), _) => match (keyword("input"), &argv[..]) {
                (Some(Value::Text(input)), _) => {
                    Launch::script(&format!("{} <<< {}", words(&argv), quote(&input)))
                }
                (_, [script]) => Launch::script(&script.text),
                _ => Launch::words(argv),
            },
        };
        Some(Launch {
            folders: keyword("cwd").map(Value::into_word).into_iter().collect(),
            ..launch
        })
    }
}

fn is_writing_mode(argument: &[Token]) -> bool {
    matches!(argument, [Text(mode)] | [Name("mode"), Mark('='), Text(mode)] if mode.text.contains(['w', 'a', '+']))
}

fn shell_path(path: &Word) -> String {
    match path.text.strip_prefix('~') {
        Some(rest) => format!("~/{}", quote(&literal(rest))),
        None => quote(path),
    }
}
