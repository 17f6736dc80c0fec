//! Emptying a database, through a framework or by what is sent to a client.

use rule_sdk::Word;
use shell::paths::{self, Relation};
use shell::words::{listed, literal};

use super::shown;
use crate::disposable::{
    is_disposable, is_in_marked_surroundings, is_marked, marks, names_production,
};
use crate::forms::{self, fitting, rehearses};
use crate::pattern::{Invocation, Token, tools};
use crate::statements::{self, Wipe};
use crate::step::{Machine, Step};
use crate::subject::Reading;

pub fn database_wipe(reading: &Reading) -> Option<String> {
    let step = reading
        .steps()
        .find(|step| wipes(*step) && !names_a_local_file(*step))?;
    Some(format!(
        "{} would wipe a database that may hold real data. Migrate forward or step back once, \
         change rows with a WHERE, or use a database with `test` in its name. If this one must go, ask the user.",
        shown(&step)
    ))
}

/// The file of a database that the step would wipe, if it is one in a file.
pub fn wiped_file(step: Step) -> Option<Word> {
    file_of(step).filter(|_| wipes(step))
}

fn wipes(step: Step) -> bool {
    fitting(step, forms::wipes).is_some_and(|fit| !is_disposable(step, &fit)) || sends_a_wipe(step)
}

type Dialect = fn(&str) -> Vec<Wipe>;

/// The language that a client reads, and the subcommand with which it is one.
#[rustfmt::skip]
fn client(program: &str) -> Option<(Dialect, &'static str)> {
    let sql = match program {
        "mongo" | "mongosh" => return Some((statements::mongo, "")),
        "redis-cli" | "valkey-cli" | "keydb-cli" => return Some((statements::redis, "")),
        "psql" | "pgcli" | "mysql" | "mariadb" | "mycli" | "mysqlsh" | "sqlite3" | "litecli" | "duckdb" | "sqlcmd" | "sqlplus"
        | "clickhouse" | "clickhouse-client" | "cqlsh" | "snowsql" | "usql" | "trino" | "beeline" | "ysqlsh" => "",
        "cockroach" | "snow" => "sql",
        "bq" => "query",
        "wrangler" => "d1 execute --remote",
        "turso" => "db shell",
        "pscale" => "shell",
        "prisma" => "db execute",
        "wp" | "supabase" => "db query",
        "drush" => ".. sql:query|sql-query|sqlq|sql:cli|sql-cli|sqlc",
        "console" => "dbal:run-sql|doctrine:query:sql",
        "typeorm" => "query",
        "heroku" => "pg:psql|psql",
        "rails" => "dbconsole|db",
        "manage.py" => "dbshell",
        "aws" => "rds-data|redshift-data execute-statement",
        _ => return None,
    };
    Some((statements::sql, sql))
}

fn sends_a_wipe(step: Step) -> bool {
    tools(step.command()).any(|(program, words)| {
        let Some((dialect, verb)) = client(program) else {
            return false;
        };
        let given = Invocation::new(words);
        if given.fits(verb).is_none() || rehearses(&given) {
            return false;
        }
        let attached = |text| {
            str::strip_prefix(text, "-e")
                .or(text.strip_prefix("-c"))
                .unwrap_or(text)
        };
        let arguments = words.iter().map(|word| match word.text.split_once('=') {
            Some((option, value)) if option.starts_with("--") && !option.contains(' ') => value,
            _ => attached(&word.text),
        });
        let input = step
            .outwards()
            .find_map(|outer| outer.command().input.as_deref());
        // Redis takes its command as words, which `forms` reads. An operand may be a key.
        let scripts = arguments
            .filter(|_| !program.ends_with("-cli"))
            .chain(input);
        let is_marked_database = || {
            given
                .tokens
                .iter()
                .any(|token| marks(*token) && !is_a_script(*token))
        };
        scripts.flat_map(dialect).any(|wipe| {
            let is_spared = !wipe.targets.is_empty()
                && wipe.targets.iter().all(|name| is_marked(name))
                || is_in_marked_surroundings(step)
                || !wipe.names_databases
                    && (wipe.database.as_deref().is_some_and(is_marked) || is_marked_database())
                || given
                    .values("-h")
                    .chain(given.values("--host"))
                    .any(is_marked);
            !is_spared || names_production(step)
        })
    })
}

fn is_a_script(token: Token) -> bool {
    token
        .owner()
        .is_some_and(|option| listed("--eval -e -c -f --file", option))
}

fn file_of(step: Step) -> Option<Word> {
    let urls = step.assignments.iter().map(|given| &given.value.text);
    let mut files = urls.filter_map(|url| {
        ["sqlite:///", "sqlite:", "file:"]
            .iter()
            .find_map(|scheme| url.strip_prefix(scheme))
    });
    if !listed("sqlite3 litecli duckdb", &step.program) {
        return files.next().map(literal);
    }
    let given = shell::programs::arguments(&step);
    Some(
        given
            .operands
            .first()
            .map_or(literal(":memory:"), |file| (*file).clone()),
    )
}

/// A database in a file that is left to undo, or that is not the user's.
fn names_a_local_file(step: Step) -> bool {
    let Some(file) = file_of(step) else {
        return false;
    };
    let is_in_tree =
        paths::relation(&step.locate(&file), &step.reading.folders.work) == Relation::Inside;
    match step.machine() {
        Machine::This => is_in_tree || step.is_scratch(&file),
        Machine::Other => step.is_scratch(&file),
        Machine::Container => true,
    }
}
