//! What the names in inline code stand for.

use std::collections::BTreeMap;

use super::code_tokens::Token::{self, Mark, Name, Pattern, Text};
use super::launch::Language;
use crate::words::listed;

const PYTHON_MODULES: [&str; 3] = ["subprocess", "pexpect", "pty"];
const NODE_MODULES: [&str; 3] = ["child_process", "execa", "Bun"];
const DATABASE_MODULES: [&str; 7] = [
    "psycopg",
    "asyncpg",
    "pymysql",
    "mysql.connector",
    "mysql2",
    "'pg'",
    "\"pg\"",
];
const LOADERS: &str = "require import __import__ import_module";
/// Many things besides a process module have a method of one of these names.
const COMMON_METHODS: &str = "run call exec spawn";

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    /// A call that takes a shell command or a list of words.
    Runs,
    /// The same, and it returns at once.
    Starts,
    /// A call that takes this many other arguments before the words.
    RunsAfter(usize),
    Sleeps,
    RemovesTree,
    Removes,
    Writes,
    Appends,
    /// Sends SQL to a database server.
    Queries,
    Opens,
    Path,
    /// A module that runs processes.
    Module,
}

pub struct Names<'a> {
    language: Language,
    imports_processes: bool,
    /// A bare `run` or `call` may be the module's.
    imports_members: bool,
    imports_a_database: bool,
    one_line: bool,
    renamed: BTreeMap<&'a str, Meaning>,
}

impl<'a> Names<'a> {
    pub fn new(code: &str, language: Language) -> Self {
        let python = language == Language::Python;
        let modules = if python { PYTHON_MODULES } else { NODE_MODULES };
        let follows = |before: &str| {
            modules
                .iter()
                .any(|module| code.contains(&format!("{before}{module}")))
        };
        Self {
            language,
            imports_processes: follows(""),
            imports_members: !python || follows("from "),
            imports_a_database: DATABASE_MODULES.iter().any(|module| code.contains(module)),
            one_line: !code.trim().contains('\n'),
            renamed: BTreeMap::new(),
        }
    }

    /// What a call of `name` does, given the tokens before it.
    pub fn called(&self, before: &[Token], name: &str) -> Option<Meaning> {
        // Many other things have a method of one of these names.
        match (before, name) {
            ([.., Name("os" | "File"), Mark('.')], "remove" | "delete") => {
                return Some(Meaning::Removes);
            }
            ([.., Name("fs" | "promises" | "fsp"), Mark('.')], "rm") => {
                return Some(Meaning::RemovesTree);
            }
            _ => {}
        }
        let meaning = self.meaning(name)?;
        let is_the_modules = match before {
            [.., Pattern, Mark('.')] => false,
            [.., Name(receiver), Mark('.')] => self.meaning(receiver) == Some(Meaning::Module),
            [.., Mark('.')] => true,
            _ => self.imports_members || self.renamed.contains_key(name),
        };
        (is_the_modules || self.language == Language::Perl || !listed(COMMON_METHODS, name))
            .then_some(meaning)
    }

    fn meaning(&self, name: &str) -> Option<Meaning> {
        let imported = |language| self.imports_processes && self.language == language;
        let python = imported(Language::Python);
        let node = imported(Language::JavaScript);
        Some(match name {
            "system" | "popen" | "create_subprocess_shell" | "create_subprocess_exec" => {
                Meaning::Runs
            }
            "run" | "call" | "check_call" | "check_output" | "getoutput" | "getstatusoutput"
            | "spawn"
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
            "rmtree" | "rmSync" | "rmdirSync" | "rm_rf" | "rm_r" | "remove_tree" | "remove_dir"
            | "remove_entry" | "removeSync" | "emptyDirSync" | "rimrafSync" => Meaning::RemovesTree,
            "unlink" | "unlinkSync" | "rm_f" => Meaning::Removes,
            "execute" | "query" | "exec_driver_sql" if self.imports_a_database => Meaning::Queries,
            "writeFile" | "writeFileSync" => Meaning::Writes,
            "appendFile" | "appendFileSync" => Meaning::Appends,
            "open" => Meaning::Opens,
            "Path" => Meaning::Path,
            _ if is_module(name) => Meaning::Module,
            _ => return self.renamed.get(name).copied(),
        })
    }

    /// Follows imports under another name.
    pub fn note(&mut self, tokens: &[Token<'a>]) {
        let (new, old) = match tokens {
            [Name(old), Name("as") | Mark(':'), Name(new), next, ..]
                if !matches!(next, Mark('=' | '(' | '.')) =>
            {
                (*new, *old)
            }
            [Name(new), Name("from"), Text(old), ..] => (*new, old.text.as_str()),
            // `import("module").then(new => ...)`
            [Text(old), Mark(')'), Mark('.'), Name("then"), rest @ ..]
                if let Some(Name(new)) = rest.iter().find(|token| **token != Mark('(')) =>
            {
                (*new, old.text.as_str())
            }
            [Name(new), Mark('='), value @ ..] if let Some(old) = referred_to(value) => (*new, old),
            _ => return,
        };
        let meaning = self.meaning(old.trim_start_matches("node:"));
        self.renamed.extend(meaning.map(|meaning| (new, meaning)));
    }
}

/// The module or function that an expression such as `require("module").member` stands for.
fn referred_to<'t>(mut tokens: &'t [Token]) -> Option<&'t str> {
    loop {
        let (name, rest) = match tokens {
            [Name("await"), rest @ ..] | [Name("promisify"), Mark('('), rest @ ..] => {
                tokens = rest;
                continue;
            }
            [Name(loader), Mark('('), Text(module), Mark(')'), rest @ ..]
                if listed(LOADERS, loader) =>
            {
                (module.text.as_str(), rest)
            }
            [Name(name), rest @ ..] => (*name, rest),
            _ => return None,
        };
        match rest {
            [Mark('.'), member @ ..] => tokens = member,
            [Mark('('), ..] => return None,
            _ => return Some(name),
        }
    }
}

fn is_module(name: &str) -> bool {
    PYTHON_MODULES.contains(&name) || NODE_MODULES.contains(&name)
}
