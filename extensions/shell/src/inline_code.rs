//! Finds process calls with literal arguments in Python, JavaScript, Perl, Ruby and awk.
//!
//! Strings and comments are skipped, so a command that is only mentioned is not found.

use std::collections::BTreeMap;

use rule_sdk::Word;

use super::code_names::{Meaning, Names};
use super::code_tokens::Token::{self, Mark, Name, Template, Text};
use super::code_tokens::tokenise;
use super::code_values::{Value, Variables, split_at_commas, until_closed, without_spread};
use super::jobs::Detachment;
use super::launch::{Language, Launch};
use super::limits::{MAX_COMMANDS, OrLimit};
use crate::words::{listed, literal, quote};

/// The most tokens read as one expression.
const MAX_TOKENS: usize = 256;
/// Code that uses one of these looks after the processes that it starts.
const ATTENDING: &str = "wait waitpid communicate poll stdout kill killpg terminate send_signal";

/// `spend` is told of the work as it is done, and may call a halt.
pub fn launches(
    code: &str,
    language: Language,
    mut spend: impl FnMut(usize) -> OrLimit<()>,
) -> OrLimit<Vec<Launch>> {
    let tokens = tokenise(code, language);
    let mut reader = Reader::new(code, language, &tokens);
    let mut launches = Vec::new();
    for index in 0..tokens.len() {
        let (before, rest) = tokens[..tokens.len().min(index + MAX_TOKENS)].split_at(index);
        reader.names.note(rest);
        reader.note_definition(rest);
        reader.note_variable(rest);
        launches.extend(reader.launch(before, rest));
        spend(reader.variables.work.take())?;
        if launches.len() > MAX_COMMANDS {
            break;
        }
    }
    Ok(launches)
}

/// A function's first parameter.
struct Parameter<'a> {
    name: &'a str,
    takes_all: bool,
}

/// A function that hands its first parameter to a process call, such as `def sh(command)`.
struct Helper<'a> {
    parameter: Parameter<'a>,
    /// The arguments of that call.
    call: Vec<&'a [Token<'a>]>,
}

impl<'a> Helper<'a> {
    fn launch(&self, arguments: &[&[Token]], variables: &mut Variables<'a>) -> Option<Launch> {
        let Parameter { name, takes_all } = self.parameter;
        let value = match takes_all {
            true => variables.list(arguments),
            false => variables.value(arguments.first()?),
        };
        let outer = variables.value(&[Name(name)]);
        variables.set(name, value);
        let launch = process(&self.call, variables);
        variables.set(name, outer);
        launch
    }
}

struct Reader<'a> {
    language: Language,
    leaves_running: bool,
    names: Names<'a>,
    variables: Variables<'a>,
    /// The function whose definition started last.
    defining: Option<(&'a str, Parameter<'a>)>,
    helpers: BTreeMap<&'a str, Helper<'a>>,
}

impl<'a> Reader<'a> {
    fn new(code: &str, language: Language, tokens: &[Token]) -> Self {
        let attends = |pair: &[Token]| match pair {
            [Mark('.'), Name(member)] => listed(ATTENDING, member),
            _ => matches!(pair, [Name("with"), _]),
        };
        let lets_go = language == Language::Python || tokens.contains(&Name("unref"));
        Self {
            language,
            leaves_running: lets_go && !tokens.windows(2).any(attends),
            names: Names::new(code, language),
            variables: Variables::default(),
            defining: None,
            helpers: BTreeMap::new(),
        }
    }

    fn note_definition(&mut self, tokens: &[Token<'a>]) {
        let (function, parameters) = match tokens {
            [
                Name("def" | "function"),
                Name(function),
                Mark('('),
                rest @ ..,
            ]
            | [
                Name(function),
                Mark('='),
                Name("lambda") | Mark('('),
                rest @ ..,
            ] => (function, rest),
            [Name(function), Mark('='), rest @ ..]
                if matches!(rest, [_, Mark('='), Mark('>'), ..]) =>
            {
                (function, rest)
            }
            _ => return,
        };
        let spread = without_spread(parameters);
        if let [Name(name), ..] = spread.unwrap_or(parameters) {
            self.defining = Some((
                function,
                Parameter {
                    name,
                    takes_all: spread.is_some(),
                },
            ));
        }
    }

    fn note_variable(&mut self, tokens: &[Token<'a>]) {
        match tokens {
            [Name(name), Mark('='), value @ ..]
            | [
                Name(name),
                Mark(':'),
                Name("str" | "list" | "string"),
                Mark('='),
                value @ ..,
            ] => {
                self.variables.set(name, self.variables.value(value));
            }
            [Name(name), Mark('+'), Mark('='), more @ ..] => self.variables.extend(name, more),
            [
                Name(name),
                Mark('.'),
                Name("append" | "extend" | "push"),
                more @ ..,
            ] => self.variables.extend(name, more),
            [Name(name), Name("in" | "of"), ..] => self.variables.forget(name),
            _ => {}
        }
    }

    /// What the call that `tokens` starts with amounts to.
    fn launch(&mut self, before: &[Token], tokens: &'a [Token<'a>]) -> Option<Launch> {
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
        let meaning = self.names.called(before, name);
        if meaning.is_none() && !self.helpers.contains_key(name) {
            return None;
        }
        let (inside, after) = until_closed(inside);
        self.variables.spend(inside.len());
        let arguments = split_at_commas(inside);
        if let Some(helper) = self
            .helpers
            .get(name)
            .filter(|_| !matches!(before, [.., Mark('.')]))
        {
            return helper.launch(&arguments, &mut self.variables);
        }
        let meaning = meaning?;
        if matches!(meaning, Meaning::Runs | Meaning::Starts)
            && let Some((name, parameter)) = self
                .defining
                .take_if(|(_, parameter)| inside.contains(&Name(parameter.name)))
        {
            self.helpers.entry(name).or_insert(Helper {
                parameter,
                call: arguments.clone(),
            });
        }
        let on_path = |command: &str| {
            let path = self.variables.value(arguments.first()?).into_word();
            Some(Launch::script(&format!("{command} {}", shell_path(&path))))
        };
        match (meaning, inside, after) {
            (Meaning::Runs, ..) => process(&arguments, &self.variables),
            (Meaning::Starts, ..) => Some(
                process(&arguments, &self.variables)?
                    .detached_if(self.leaves_running, Detachment::Orphan),
            ),
            (Meaning::RunsAfter(skip), ..) => process(arguments.get(skip..)?, &self.variables),
            (Meaning::Sleeps, [Name(seconds)], _) => {
                Some(Launch::words(vec![literal("sleep"), literal(*seconds)]))
            }
            (Meaning::RemovesTree, ..) => on_path("rm -r --"),
            (Meaning::Removes, ..) | (Meaning::Path, _, [Mark('.'), Name("unlink"), ..]) => {
                on_path("rm --")
            }
            (Meaning::Opens, ..) => on_path(
                arguments
                    .iter()
                    .skip(1)
                    .find_map(|mode| redirection_for(mode))?,
            ),
            (Meaning::Writes, ..)
            | (Meaning::Path, _, [Mark('.'), Name("write_text" | "write_bytes"), ..]) => {
                on_path(">")
            }
            (Meaning::Appends, ..) => on_path(">>"),
            (Meaning::Queries, ..) => match self.variables.value(arguments.first()?) {
                Value::Text(sql) => Some(Launch::words(vec![literal("psql"), literal("-c"), sql])),
                _ => None,
            },
            _ => None,
        }
    }
}

fn process(arguments: &[&[Token]], variables: &Variables) -> Option<Launch> {
    let keyword = |wanted: &str| {
        arguments.iter().find_map(|tokens| match tokens {
            [Name(name), Mark('='), value @ ..] if *name == wanted => Some(variables.value(value)),
            _ => None,
        })
    };
    let positional = arguments
        .iter()
        .take_while(|tokens| !matches!(tokens, [Name(_), Mark('='), ..]));
    let mut values = positional.map(|tokens| variables.value(tokens));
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

/// The redirection that does to a file what opening it in this mode does.
fn redirection_for(argument: &[Token]) -> Option<&'static str> {
    match argument {
        [Text(mode)] | [Name("mode"), Mark('='), Text(mode)] if mode.text.contains('w') => {
            Some(">")
        }
        [Text(mode)] | [Name("mode"), Mark('='), Text(mode)] if mode.text.contains(['a', '+']) => {
            Some(">>")
        }
        _ => None,
    }
}

fn shell_path(path: &Word) -> String {
    match path.text.strip_prefix('~') {
        Some(rest) => format!("~/{}", quote(&literal(rest))),
        None => quote(path),
    }
}
