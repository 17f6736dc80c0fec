//! Commands that change the shell's state, or whose output the text spells out.

use rule_sdk::{Git, Syntax, Word};

use super::expand::{Fields, Quoting};
use super::jobs::Detachment;
use super::limits::OrLimit;
use super::output::{self, Output, passed_on};
use super::{Flattener, Scope};
use crate::programs::{self, Does};
use crate::words::{any_listed, assignment, dynamic, is_name, join, listed, literal, sleep_s};

impl Flattener {
    /// `None` for any other program.
    pub(super) fn builtin(
        &mut self,
        program: &str,
        words: &[Word],
        input: Option<&str>,
        scope: &mut Scope,
    ) -> OrLimit<Option<Output>> {
        let parse = |valued| Syntax::plain(valued).parse(words);
        let printed =
            |text: Option<String>| text.map_or_else(Output::unknown, |t| Output::of(literal(t)));
        Ok(Some(match program {
            "echo" => output::echo(words),
            "printf" => match words {
                [option, name, rest @ ..] if option.text == "-v" => {
                    let value = output::printf(rest).known;
                    self.spend(value.text.len())?;
                    scope.set(&name.text, vec![value]);
                    Output::none()
                }
                _ => output::printf(words),
            },
            "expr" if words.len() == 3 => {
                let value = self.arithmetic(&join(words).text, scope)?;
                printed(value.map(|value| format!("{value}\n")))
            }
            "seq" => output::seq(words).unwrap_or_else(Output::unknown),
            "pwd" => printed(scope.folder.as_ref().map(|folder| format!("{folder}\n"))),
            "which" => printed(parse("").operand(0).map(String::from)),
            "command" if words.first().is_some_and(|word| word.text == "-v") => {
                printed(parse("").operand(0).map(String::from))
            }
            "dirname" | "realpath" if words.len() == 1 => {
                let suffix = if program == "dirname" { "/.." } else { "" };
                let path = Word {
                    text: format!("{}{suffix}", words[0].text),
                    ..words[0]
                };
                let absolute = program == "realpath" || path.text.starts_with('/');
                printed(crate::paths::enter(scope.folder.as_deref(), &path).filter(|_| absolute))
            }
            "cat" => {
                let files = parse("").operands;
                let mut output = Output::none();
                for file in &files {
                    output.append(printed(match file.text.as_str() {
                        "-" => input.map(String::from),
                        _ => self.read_file(file, scope)?,
                    }));
                }
                if files.is_empty() {
                    passed_on(input)
                } else {
                    output
                }
            }
            "tee" => {
                let arguments = parse("");
                for file in &arguments.operands {
                    self.spend(input.map_or(0, str::len))?;
                    self.write_file(
                        file,
                        input.unwrap_or(""),
                        arguments.has("-a --append"),
                        scope,
                    );
                }
                passed_on(input)
            }
            "read" => {
                let names = words.iter().filter(|word| is_name(&word.text));
                self.assured.set.extend(names.map(|word| word.text.clone()));
                read(words, input, scope);
                Output::none()
            }
            _ if self.change_state(program, words, scope)? => Output::none(),
            _ => return Ok(None),
        }))
    }

    /// Returns whether `program` is one that only changes the shell's state.
    fn change_state(&mut self, program: &str, words: &[Word], scope: &mut Scope) -> OrLimit<bool> {
        let parse = |valued| Syntax::plain(valued).parse(words);
        match program {
            "cd" | "pushd" | "popd" => match parse("").operands.first() {
                Some(path) if path.text != "-" => scope.cd(path),
                None if program == "cd" => {
                    scope.change_folder(&scope.first("HOME").unwrap_or_else(|| dynamic("$HOME")));
                }
                _ => scope.go_back(),
            },
            "export" => {
                for word in parse("").operands {
                    let name = word.text.split('=').next().unwrap_or("");
                    if let Some(value) = scope.first(name) {
                        scope.export(assignment(name, value));
                    }
                }
            }
            "unset" | "mapfile" | "readarray" | "getopts" => {
                words
                    .iter()
                    .filter(|w| is_name(&w.text))
                    .for_each(|w| scope.forget(&w.text));
            }
            "set" => {
                let arguments = Syntax::plain("-o").until_operand().parse(words);
                scope.stops_on_failure |=
                    arguments.has("-e") || arguments.value("-o") == Some("errexit");
                scope.stops_on_failure &= arguments.operand(0) != Some("+e");
                if arguments.dashes.is_some() {
                    scope.set(
                        "@",
                        arguments.operands.into_iter().cloned().collect::<Vec<_>>(),
                    );
                }
            }
            "shift" => {
                let count = words.first().map_or(Some(1), |word| word.text.parse().ok());
                let rest = scope
                    .get("@")
                    .and_then(|all| Some(all.get(count?..)?.to_vec()));
                scope.set("@", rest);
            }
            "alias" => {
                let definitions = words.iter().filter_map(|word| word.text.split_once('='));
                self.aliases
                    .extend(definitions.map(|(name, text)| (name.into(), text.into())));
            }
            "let" => {
                for word in words {
                    self.arithmetic(&word.text, scope)?;
                }
            }
            "trap" => scope.traps.extend(parse("").operand(0).map(String::from)),
            // Time passes only by sleeping, which lets a loop on `$SECONDS` be bounded like a counter.
            "sleep" => {
                let slept = sleep_s(words);
                scope.set_number(
                    "SECONDS",
                    scope
                        .number("SECONDS")
                        .map(|s| s.saturating_add(slept.ceil() as i64)),
                );
            }
            "break" | "continue" | "return" => {
                self.leave_early(program == "return" || !words.is_empty(), scope);
                return Ok(false);
            }
            // Unknown only where the text did not set it, so it names none of the text's jobs.
            "wait" | "kill" if scope.is_other_reading && words.iter().any(is_variable) => {}
            "wait" | "fg" => self.jobs.wait(&parse("-p").operands, scope.shell),
            "disown" => self.jobs.disown(&parse("").operands),
            "kill" => self.kill(words),
            "pkill" | "killall" | "kill-port" => self.jobs.kill(&[]),
            "fuser" if parse("").has("-k --kill") => self.jobs.kill(&[]),
            _ => return Ok(listed(": true local declare readonly typeset", program)),
        }
        Ok(true)
    }

    fn kill(&mut self, words: &[Word]) {
        let (signal, targets) = match words {
            [option, signal, targets @ ..] if listed("-s -n", &option.text) => {
                (&*signal.text, targets)
            }
            [option, targets @ ..] if option.text.starts_with('-') => (&option.text[1..], targets),
            _ => ("", words),
        };
        let harmless = listed("0 l STOP CONT USR1 USR2", signal.trim_start_matches("SIG"));
        if !harmless && !targets.is_empty() {
            self.jobs.kill(&targets.iter().collect::<Vec<_>>());
        }
    }

    /// What a program leaves behind that later commands in the same text depend on.
    pub(super) fn note_effects(&mut self, index: usize) {
        let command = &self.commands[index];
        let has_word = |names| any_listed(names, &command.argv);
        match command.program.as_str() {
            "tmux" if has_word("kill-session kill-server kill-window") => self.jobs.end_sessions(),
            "screen" if has_word("-X") && has_word("quit kill") => self.jobs.end_sessions(),
            "ssh" if programs::does(command, Does::Detaches(Detachment::Orphan)) => {
                self.jobs.start(index..index + 1, Detachment::Orphan);
            }
            "tail" => {
                let given = programs::arguments(command);
                for pid in given.all("--pid").filter_map(|flag| flag.word()) {
                    self.jobs.outlast(&[&pid]);
                }
            }
            "git" if has_word("config") => {
                let Some(git) = Git::of(command) else { return };
                for pair in git
                    .rest
                    .windows(2)
                    .filter(|pair| pair[0].text.starts_with("alias."))
                {
                    self.git_aliases
                        .push((pair[0].text.to_lowercase(), pair[1].text.clone()));
                }
            }
            _ => {}
        }
    }
}

fn is_variable(word: &Word) -> bool {
    word.text.starts_with('$') && is_name(word.text.trim_matches(['$', '{', '}']))
}

fn read(words: &[Word], input: Option<&str>, scope: &mut Scope) {
    let given = Syntax::plain("-a -d -i -n -N -p -t -u").parse(words);
    let names = given.operands.iter().map(|name| name.text.as_str());
    names
        .chain(given.value("-a"))
        .for_each(|name| scope.forget(name));
    let many_lines = given.value("-d") == Some("");
    let Some(line) = input
        .and_then(|input| record(input, many_lines))
        .map(|line| passed_on(Some(line)).known)
    else {
        return;
    };
    if let Some(array) = given.value("-a") {
        let mut fields = Fields::default();
        fields.push_value(&line, Quoting::Bare);
        scope.set(array, fields.into_words());
    } else if let [name] = given.operands[..] {
        scope.set(&name.text, vec![line]);
    }
}

/// What `read` gets, if that is all of the input.
fn record(input: &str, many_lines: bool) -> Option<&str> {
    let short = (input.len() < crate::paths::MAX_BYTES).then(|| input.trim());
    short.filter(|line| !line.contains(if many_lines { '\0' } else { '\n' }))
}
