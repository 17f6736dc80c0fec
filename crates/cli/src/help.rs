//! The commands by job, for `--help` and for docs/cli.md.

use std::fmt::Write;

use clap::{Arg, Command};

/// A title, the page of the manual that explains the job, and its commands.
const JOBS: [(&str, &str, &[&str]); 7] = [
    (
        "Run a loop",
        "night.md",
        &[
            "loop", "attach", "say", "pause", "resume", "end", "wait", "loops", "summary", "diff",
        ],
    ),
    ("Undo and land work", "undo.md", &["undo", "lanes"]),
    (
        "See what agents do",
        "report.md",
        &["status", "log", "stop", "report", "audit"],
    ),
    ("Guard", "guard.md", &["check", "rule", "trust"]),
    (
        "Install",
        "install.md",
        &[
            "install",
            "doctor",
            "run",
            "builds",
            "rollback",
            "pin",
            "unpin",
            "prune",
            "uninstall",
        ],
    ),
    ("Extend", "extensions.md", &["extension"]),
    (
        "For harnesses and shells",
        "protocol.md",
        &["serve", "hook", "mcp", "completions"],
    ),
];

/// The command, with a `--help` that groups its subcommands.
pub fn grouped(cli: Command) -> Command {
    let heading = cli.get_styles().get_header();
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (title, _, names) in JOBS {
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for command in subcommands(&cli, names) {
            template += &format!("  {:<13}{}\n", command.get_name(), about(command));
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}");
    cli.help_template(template)
}

/// Every command and flag, as Markdown.
pub fn manual(mut cli: Command) -> String {
    cli.build();
    let mut page = String::from(include_str!("../assets/manual-opening.md"));
    for (title, link, names) in JOBS {
        page += &format!("\n## [{title}]({link})\n");
        for command in subcommands(&cli, names) {
            describe(command, &mut page).expect("a string takes any text");
        }
    }
    page
}

fn subcommands<'a>(cli: &'a Command, names: &[&str]) -> impl Iterator<Item = &'a Command> {
    let find = |name| cli.find_subcommand(name).expect("each job names commands");
    names.iter().map(find)
}

fn about(command: &Command) -> String {
    command.get_about().unwrap_or_default().to_string()
}

fn describe(command: &Command, page: &mut String) -> std::fmt::Result {
    let usage = command.clone().render_usage().to_string();
    let usage = usage.lines().next().unwrap_or_default();
    let usage = usage
        .trim_start_matches("Usage: loop-pack ")
        .replace(" [OPTIONS]", "");
    writeln!(page, "\n### `{usage}`\n\n{}.", about(command))?;

    let is_listed = |it: &&Arg| !it.is_hide_set() && !it.is_global_set() && it.get_id() != "help";
    let rows: Vec<String> = command.get_arguments().filter(is_listed).map(row).collect();
    if !rows.is_empty() {
        write!(
            page,
            "\n| Argument | Meaning |\n|---|---|\n{}",
            rows.concat()
        )?;
    }
    let parts = command.get_subcommands();
    parts
        .filter(|part| !part.is_hide_set() && part.get_name() != "help")
        .try_for_each(|part| describe(part, page))
}

fn row(argument: &Arg) -> String {
    let mut sentences: Vec<String> = argument
        .get_help()
        .iter()
        .map(ToString::to_string)
        .collect();
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        let names: Vec<String> = values
            .iter()
            .map(|it| format!("`{}`", it.get_name()))
            .collect();
        if !names.is_empty() {
            sentences.push(format!("One of {}", names.join(", ")));
        }
        if let [default] = argument.get_default_values() {
            sentences.push(format!("The default is `{}`", default.display()));
        }
    }
    let [name, meaning] =
        [argument.to_string(), sentences.join(". ")].map(|it| it.replace('|', "\\|"));
    format!("| `{name}` | {meaning} |\n")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn each_command_has_one_job() {
        let cli = crate::Cli::command();
        let shown = cli.get_subcommands().filter(|it| !it.is_hide_set());
        let mut shown: Vec<&str> = shown.map(Command::get_name).collect();
        let mut grouped: Vec<&str> = JOBS.iter().flat_map(|job| job.2).copied().collect();
        shown.sort();
        grouped.sort();
        assert_eq!(grouped, shown);
    }

    #[test]
    fn the_manual_is_up_to_date() {
        assert!(
            manual(crate::Cli::command()) == include_str!("../../../docs/cli.md"),
            "run `target/release/loop-pack manual > docs/cli.md`"
        );
    }
}
