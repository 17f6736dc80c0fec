//! Flattens shell text into the simple commands it would run. Nothing is executed.
//!
//! This is a small interpreter that follows what the text itself spells out (variables, `cd`,
//! functions, loop counters, text piped to a shell) and marks everything else as dynamic.

mod arithmetic;
mod braces;
mod branches;
mod builtins;
pub mod changes;
mod code_names;
mod code_tokens;
mod code_values;
pub mod effects;
mod expand;
mod extent;
mod filters;
mod functions;
mod inline_code;
mod jobs;
mod launch;
mod limits;
mod loops;
mod output;
mod parameters;
pub mod paths;
pub mod programs;
mod readings;
mod run;
mod scope;
pub mod situation;
mod text_scan;
mod variables;
mod walk;
pub mod words;

use std::collections::BTreeMap;

pub use limits::Limit;
use limits::{MAX_BYTES, MAX_DEPTH, MAX_WORK, OrLimit};
use output::Output;
use rable::Node;
use rule_sdk::Command;
use scope::Scope;
use situation::{Assured, Situation};

/// What a piece of shell text would run.
#[derive(Default)]
pub struct Flattened {
    /// Its simple commands, with those inside wrappers, substitutions and nested scripts.
    pub commands: Vec<Command>,
    /// One for each command.
    pub situations: Vec<Situation>,
    /// What the text does to make sure of variables whose values it does not show.
    pub assured: Assured,
    /// Whether the text is valid shell. If not, the commands are a guess from a rough scan.
    pub parsed: bool,
}

/// Reads shell text as if it ran in `folder`, which is `None` if unknown, with `home` for `~`.
/// It fails only if the text is too large or too complex to read quickly.
pub fn flatten(text: &str, folder: Option<String>, home: &str) -> OrLimit<Flattened> {
    if text.len() > MAX_BYTES {
        return Err(Limit::Bytes);
    }
    // Bash drops NUL, and text saved with CRLF should be judged like any other.
    let text = text.replace("\r\n", "\n").replace('\0', "");
    let text = text.trim_start_matches('\u{feff}');
    let mut flattener = Flattener::default();
    let mut scope = Scope::new(folder, home);
    let tree = flattener.parse(text)?;
    let parsed = tree.is_some();
    flattener.interpret(text, tree, &mut scope)?;
    flattener.finish(&mut scope)?;
    flattener.walk_uncalled_functions(&scope)?;
    flattener.jobs.settle(&mut flattener.commands);
    Ok(Flattened {
        commands: flattener.commands,
        situations: flattener.situations,
        assured: flattener.assured,
        parsed,
    })
}

#[derive(Default)]
struct Flattener {
    commands: Vec<Command>,
    situations: Vec<Situation>,
    assured: Assured,
    /// For the situation of the command whose words are expanding.
    defaulted: Vec<String>,
    jobs: jobs::Jobs,
    functions: BTreeMap<String, functions::Function>,
    aliases: BTreeMap<String, String>,
    /// Aliases that the text gave git with `git config`.
    git_aliases: Vec<(String, String)>,
    /// What the text wrote to files, in case it goes on to run one.
    files: BTreeMap<String, String>,
    comparisons: Vec<loops::Comparison>,
    /// Present while the words of a command expand.
    choices: Option<readings::Choices>,
    /// Where `break`, `continue` or `return` left a loop or function that is still being walked.
    early_exits: Vec<loops::EarlyExit>,
    /// How many of the commands come from further readings.
    commands_reread: usize,
    shells_started: usize,
    depth: usize,
    work: usize,
}

impl Flattener {
    /// Runs shell text in the given shell.
    fn script(&mut self, text: &str, scope: &mut Scope) -> OrLimit<Output> {
        let tree = self.parse(text)?;
        self.interpret(text, tree, scope)
    }

    fn parse(&mut self, text: &str) -> OrLimit<Option<Vec<Node>>> {
        let work = extent::parsing_work(text)?;
        self.spend(work.unwrap_or(text.len()))?;
        if work.is_none() {
            return Ok(None);
        }
        // With extended globs on, `!(command)` would be read as a pattern.
        let tree = rable::parse(text, false).or_else(|_| rable::parse(text, true));
        Ok(tree.ok())
    }

    fn interpret(
        &mut self,
        text: &str,
        tree: Option<Vec<Node>>,
        scope: &mut Scope,
    ) -> OrLimit<Output> {
        let Some(nodes) = tree else {
            return self.scan(text, scope);
        };
        let mut output = Output::none();
        for node in &nodes {
            output.append(self.walk(node, scope)?);
        }
        Ok(output)
    }

    /// Runs `body` in a copy of the shell, which then exits.
    fn subshell<T>(
        &mut self,
        scope: &Scope,
        body: impl FnOnce(&mut Self, &mut Scope) -> OrLimit<T>,
    ) -> OrLimit<T> {
        self.shells_started += 1;
        let mut child = scope.fork(self.shells_started);
        let exits = self.early_exits.len();
        let result = body(self, &mut child)?;
        self.finish(&mut child)?;
        self.early_exits.truncate(exits);
        Ok(result)
    }

    fn finish(&mut self, scope: &mut Scope) -> OrLimit<()> {
        for trap in std::mem::take(&mut scope.traps) {
            self.nested(|this| this.script(&trap, scope))?;
        }
        Ok(())
    }

    fn nested<T>(&mut self, body: impl FnOnce(&mut Self) -> OrLimit<T>) -> OrLimit<T> {
        if self.depth == MAX_DEPTH {
            return Err(Limit::Depth);
        }
        self.depth += 1;
        let result = body(self);
        self.depth -= 1;
        result
    }

    /// Accounts for bytes read or copied, so that no text takes time out of proportion to its size.
    fn spend(&mut self, bytes: usize) -> OrLimit<()> {
        self.work = self.work.saturating_add(bytes);
        if self.work > MAX_WORK {
            return Err(Limit::Work);
        }
        Ok(())
    }
}
