//! Recognises a command that is not meant to end. Waiting for its end would only stall the agent.

use rule_sdk::Command;
use shell::words::listed;

const PROGRAMS: &str = "serve http-server live-server nodemon uvicorn gunicorn hypercorn puma \
    http.server redis-server mongod postgres mysqld nginx caddy ngrok jupyter-lab tensorboard webpack-dev-server";
/// As a subcommand, a script's name or a module.
const VERBS: &str = "serve server runserver dev preview phx.server port-forward bootRun";
const ANNOUNCEMENTS: [&str; 7] = [
    "listening",
    "serving",
    "server running",
    "server started",
    "running on http",
    "ready on http",
    "watching for",
];
const LAST_LINES: usize = 3;

pub fn is_started_by(command: &str, home: &str) -> bool {
    let text = shell::flatten(command, None, home);
    text.is_ok_and(|text| text.commands.last().is_some_and(serves))
}

fn serves(command: &Command) -> bool {
    let words = Vec::from_iter(command.argv.iter().map(|word| word.text.as_str()));
    let operands = words.iter().skip(1).filter(|word| !word.starts_with('-'));
    let verb = operands
        .copied()
        .find(|word| !listed("run manage.py", word));
    let verb = verb.unwrap_or_default();
    listed(PROGRAMS, &command.program)
        || listed(VERBS, verb) && !listed("make just cat ls cd", &command.program)
        || listed("npm yarn pnpm bun", &command.program) && verb == "start"
        || command.program == "tail" && words.iter().any(|word| listed("-f -F --follow", word))
}

/// Tests start servers too, and go on printing, so only the last lines count.
pub fn is_announced_in(output: &str) -> bool {
    let mut last = output.trim_end().lines().rev().take(LAST_LINES);
    last.any(|line| {
        ANNOUNCEMENTS
            .iter()
            .any(|words| line.to_lowercase().contains(words))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_told_from_a_job_that_ends() {
        for server in [
            "app serve --port 3100",
            "cd web && npm run dev",
            "python3 -m http.server",
            "npx nodemon a.js",
            "tail -f log",
        ] {
            assert!(is_started_by(server, "/home/ada"), "{server}");
        }
        for job in [
            "make server",
            "cargo test -p server",
            "npm run build",
            "ci watch 7",
            "sleep 90",
        ] {
            assert!(!is_started_by(job, "/home/ada"), "{job}");
        }
    }
}
