//! Finds process calls with literal arguments in Python, JavaScript, Perl, Ruby and awk.
//!
//! Strings and comments are skipped, so a command that is only mentioned is not found.

use std::collections::BTreeMap;

use rule_sdk::Word;

use super::code_tokens::{Token, tokenise};
use super::jobs::Detachment;
use super::launch::{Language, Launch};
use super::limits::MAX_COMMANDS;
use crate::words::{dynamic, listed, literal, quote};

/// Calls whose arguments are a shell command or a list of words.
const SUBPROCESS: &str = "run call check_call check_output Popen getoutput getstatusoutput";
/// These need no particular import.
const ANYWHERE: &str = "system popen create_subprocess_shell create_subprocess_exec";
/// These take the program before its words.
const OS_EXEC: &str = "execv execvp execl execlp";
const CHILD_PROCESS: &str = "exec execSync execFile execFileSync spawn spawnSync execa execaSync";
/// The most tokens read as one call's arguments.
const MAX_TOKENS: usize = 256;
const MAX_VARIABLE_BYTES: usize = 4096;

pub fn launches(code: &str, language: Language) -> Vec<Launch> {
    let tokens = tokenise(code, language);
    let named = |names: &str| {
        tokens
            .iter()
            .any(|t| matches!(t, Token::Name(name) if listed(names, name)))
    };
    let process_calls = match language {
        Language::Python if code.contains("subprocess") => SUBPROCESS,
        Language::JavaScript
            if ["child_process", "execa", "Bun.spawn"]
                .iter()
                .any(|m| code.contains(m)) =>
        {
            CHILD_PROCESS
        }
        Language::Perl => "exec spawn",
        _ => "",
    };
    let left_running = match language {
        Language::Python => {
            !named("wait communicate kill terminate poll with read readline readlines")
        }
        _ => named("unref") && !named("kill"),
    };
    let one_line = !code.trim().contains('\n');
    let mut reader = Reader::default();
    let mut launches = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let rest = &tokens[index + 1..tokens.len().min(index + MAX_TOKENS)];
        let launch = match (token, rest) {
            (Token::Template(text), _) if language == Language::Perl => {
                Some(Launch::script(&text.text))
            }
            (Token::Name("$"), [Token::Template(text), ..]) => Some(Launch::script(&text.text)),
            (Token::Name(name), [Token::Mark('='), value @ ..]) => {
                reader.assign(name, value);
                None
            }
            // `pattern.exec("...")` matches a regular expression.
            (Token::Name("exec"), _) if index > 1 && tokens[index - 2] == Token::Pattern => None,
            (Token::Name(name), [Token::Mark('('), arguments @ ..])
            | (Token::Name(name @ "system"), arguments) => {
                if listed(OS_EXEC, name) {
                    let program = split_at_commas(arguments)
                        .first()
                        .map_or(0, |first| first.len());
                    arguments
                        .get(program + 1..)
                        .and_then(|argv| reader.process(argv))
                } else if listed(ANYWHERE, name) || listed(process_calls, name) {
                    let detached = left_running && listed("Popen spawn", name);
                    reader
                        .process(arguments)
                        .map(|launch| launch.detached_if(detached, Detachment::Orphan))
                } else {
                    reader.other_call(name, arguments, one_line)
                }
            }
            _ => None,
        };
        launches.extend(launch);
        if launches.len() > MAX_COMMANDS {
            break;
        }
    }
    launches
}

#[derive(Clone)]
enum Value {
    Text(Word),
    List(Vec<Word>),
}

/// Reads literal values, and remembers the variables that hold one.
#[derive(Default)]
struct Reader<'a> {
    variables: BTreeMap<&'a str, Value>,
}

impl<'a> Reader<'a> {
    fn assign(&mut self, name: &'a str, tokens: &[Token]) {
        let size = |value: &Value| match value {
            Value::Text(text) => text.text.len(),
            Value::List(words) => words.iter().map(|word| word.text.len()).sum(),
        };
        match self
            .value(tokens)
            .filter(|value| size(value) < MAX_VARIABLE_BYTES)
        {
            Some(value) => self.variables.insert(name, value),
            None => self.variables.remove(name),
        };
    }

    /// The value of the expression that `tokens` starts with.
    fn value(&self, tokens: &[Token]) -> Option<Value> {
        use Token::{Mark, Name, Template, Text};
        match tokens {
            [
                Name("Path"),
                Mark('.'),
                Name("home"),
                Mark('('),
                Mark(')'),
                end @ ..,
            ]
            | [
                Name("os"),
                Mark('.'),
                Name("homedir"),
                Mark('('),
                Mark(')'),
                end @ ..,
            ]
            | [
                Name("process"),
                Mark('.'),
                Name("env"),
                Mark('.'),
                Name("HOME"),
                end @ ..,
            ] if matches!(end, [] | [Mark(')' | ','), ..]) => Some(Value::Text(literal("~"))),
            [Name("args"), Mark('='), rest @ ..]
            | [Name("shlex" | "os" | "path"), Mark('.'), rest @ ..]
            | [Name("split" | "expanduser" | "Path"), Mark('('), rest @ ..] => self.value(rest),
            [Mark('[' | '('), items @ ..] => {
                let items = split_at_commas(items).into_iter().map(|item| match item {
                    [Mark('[' | '('), ..] => dynamic("$unknown"),
                    _ => self.text(item).unwrap_or_else(|| dynamic("$unknown")),
                });
                Some(Value::List(items.collect()))
            }
            [Name(name), ..] => self.variables.get(name).cloned(),
            [Text(first) | Template(first), rest @ ..] => {
                let (mut text, mut rest) = (first.clone(), rest);
                while let [Text(more), after @ ..] | [Mark('+'), Text(more), after @ ..] = rest {
                    text.text.push_str(&more.text);
                    rest = after;
                }
                if let [Mark('+'), ..] = rest {
                    text = dynamic(text.text + "${unknown}");
                }
                Some(Value::Text(text))
            }
            _ => None,
        }
    }

    fn text(&self, tokens: &[Token]) -> Option<Word> {
        match self.value(tokens)? {
            Value::Text(text) => Some(text),
            Value::List(_) => None,
        }
    }

    fn process(&self, arguments: &[Token]) -> Option<Launch> {
        let arguments = split_at_commas(arguments);
        let is_keyword =
            |tokens: &[Token]| matches!(tokens, [Token::Name(_), Token::Mark('='), ..]);
        let mut more = arguments
            .iter()
            .skip(1)
            .take_while(|tokens| !is_keyword(tokens));
        let argv = match (
            self.value(arguments.first()?)?,
            more.next().and_then(|t| self.value(t)),
        ) {
            (Value::Text(program), Some(Value::List(words))) => [vec![program], words].concat(),
            (Value::Text(program), Some(Value::Text(first))) if !program.text.contains(' ') => {
                [program, first]
                    .into_iter()
                    .chain(more.filter_map(|t| self.text(t)))
                    .collect()
            }
            (Value::Text(script), _) => return Some(Launch::script(&script.text)),
            (Value::List(words), _) if words.len() == 1 => {
                return Some(Launch::script(&words[0].text));
            }
            (Value::List(words), _) => words,
        };
        Some(Launch::words(argv))
    }

    /// Library calls that do what a guarded command does.
    fn other_call(&self, name: &str, arguments: &[Token], one_line: bool) -> Option<Launch> {
        use Token::{Mark, Name, Text};
        let writes = match (name, arguments) {
            // In a longer program it may never be reached.
            ("sleep", [Name(seconds), Mark(')'), ..]) if one_line => {
                return Some(Launch::words(vec![literal("sleep"), literal(*seconds)]));
            }
            ("rmtree" | "rmSync" | "rm_rf", _) => {
                return Some(Launch::script(&format!("rm -r -- {}", self.path(arguments)?)));
            }
            ("open", _) => split_at_commas(arguments).iter().skip(1).any(|mode| {
                matches!(mode, [Text(mode)] | [Name("mode"), Mark('='), Text(mode)] if mode.text.contains(['w', 'a', '+']))
            }),
            ("Path", [_, Mark(')'), Mark('.'), Name(method), ..]) => listed("write_text write_bytes unlink", method),
            _ => listed("writeFile writeFileSync appendFile appendFileSync unlink unlinkSync", name),
        };
        let path = writes.then(|| self.path(arguments))??;
        Some(Launch::script(&format!("> {path}")))
    }

    /// Shell text for the path that `tokens` starts with.
    fn path(&self, tokens: &[Token]) -> Option<String> {
        let path = self.text(tokens)?;
        Some(match path.text.strip_prefix('~') {
            Some(rest) => format!("~/{}", quote(&literal(rest))),
            None => quote(&path),
        })
    }
}

/// The items up to the bracket that closes them.
fn split_at_commas<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let mut items = Vec::new();
    let (mut start, mut end, mut depth) = (0, tokens.len(), 0);
    for (index, token) in tokens.iter().enumerate() {
        match token {
            Token::Mark('(' | '[' | '{') => depth += 1,
            Token::Mark(')' | ']' | '}' | ';') if depth == 0 => {
                end = index;
                break;
            }
            Token::Mark(')' | ']' | '}') => depth -= 1,
            Token::Mark(',') if depth == 0 => {
                items.push(&tokens[start..index]);
                start = index + 1;
            }
            _ => {}
        }
    }
    items.extend(Some(&tokens[start..end]).filter(|last| !last.is_empty()));
    items
}
