//! Recognises a command that will not end by itself. Waiting for its end would only stall the agent.

use kit::text::has_phrase;
use rule_sdk::Command;
use shell::words::{any_listed, listed};

const PROGRAMS: &str = "serve http-server http.server live-server nodemon uvicorn gunicorn hypercorn \
    puma redis-server mongod postgres mysqld nginx caddy ngrok jupyter-lab tensorboard \
    webpack-dev-server";
/// As a subcommand of anything.
const VERBS: &str = "serve runserver phx.server port-forward bootRun";
/// As a subcommand of these alone, since `deploy dev` ends.
const FRAMEWORKS: &str = "npm yarn pnpm bun next nuxt astro vite rails hugo wrangler flask fastapi";
const FRAMEWORK_VERBS: &str = "dev start preview server";
const ANNOUNCEMENTS: [&str; 8] = [
    "listening",
    "serving",
    "server running",
    "server started",
    "running on http",
    "running at http",
    "ready on http",
    "watching for",
];
const LAST_LINES: usize = 3;

/// Whether this shell text ends by starting one. `home` stands for `~`.
pub fn is_started_by(command: &str, home: &str) -> bool {
    let text = shell::flatten(command, None, home);
    text.is_ok_and(|text| text.commands.last().is_some_and(serves))
}

fn serves(command: &Command) -> bool {
    let has = |options| any_listed(options, &command.argv);
    let mut words = command.argv.iter().skip(1).map(|word| word.text.as_str());
    let verb = words.find(|word| !word.starts_with('-') && !listed("run manage.py compose", word));
    match (command.program.as_str(), verb.unwrap_or_default()) {
        ("vite", "") => true,
        ("docker" | "docker-compose" | "podman", "up") => {
            !has("-d --detach --wait --abort-on-container-exit --exit-code-from")
        }
        ("tail", _) => has("-f -F --follow"),
        (program, verb) => {
            listed(PROGRAMS, program)
                || listed(VERBS, verb)
                || listed(FRAMEWORKS, program) && listed(FRAMEWORK_VERBS, verb)
        }
    }
}

/// Whether the output says that one has started. Tests start servers too, and go on printing, so
/// only the last lines count.
pub fn is_announced_in(output: &str) -> bool {
    let mut last = output.lines().rev().take(LAST_LINES);
    last.any(|line| has_phrase(line, &ANNOUNCEMENTS))
}

/// Whether it seems to wait for the model to type.
pub fn prompts_in(output: &str) -> bool {
    let last = output.lines().next_back().unwrap_or_default();
    last.ends_with(['?', '>', '$', '#'])
        || has_phrase(last, &["y n", "yes no", "password", "gdb", "pdb", "lldb"])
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
            "docker compose up",
            "tail -f log",
        ] {
            assert!(is_started_by(server, "/home/ada"), "{server}");
        }
        for job in [
            "./deploy.sh dev",
            "pytest server",
            "npm run build",
            "docker compose up -d",
            "ci watch 7",
        ] {
            assert!(!is_started_by(job, "/home/ada"), "{job}");
        }
    }

    #[test]
    fn output_shows_a_server_or_a_question() {
        assert!(
            is_announced_in("built\nListening on :3100") && !is_announced_in("Preserving modes")
        );
        assert!(
            prompts_in("Proceed? [y/N]") && prompts_in("1\n>>>") && !prompts_in("tests ... [ 40%]")
        );
    }
}
