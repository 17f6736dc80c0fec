//! Whether running shell text again would change anything. What is not known is not harmless.

use rule_sdk::{Access, Arguments, Command, CommandExt, Git, Job, Runs, Syntax};

use crate::Flattened;
pub use crate::programs::Effect;
use crate::programs::{self, Does};
use crate::words::{is_dynamic, listed};

/// Given `-c`, these do what their script does. Of one on their input, only a part may be known.
const SHELLS: &str = "sh bash zsh dash";
const READING_VERBS: &str = "status state show list ls view get log logs pane checks info ps diff";
const CURL_OPTIONS: &str = "-s -S -f -i -I -k -4 -m -w -o --silent --show-error --fail --head \
    --max-time --connect-timeout --write-out --output";
/// A GET can have effects too, so it counts as reading only for a page with such a name.
const STATUS_PAGES: &str = "health status ready live ping progress metrics version";

/// `vouched` are the starts of commands that the user vouches for.
pub fn of(text: &Flattened, vouched: &[String]) -> Effect {
    let effects = (0..text.commands.len()).map(|index| of_command(&text.commands, index, vouched));
    let greatest = effects.max().unwrap_or(Effect::Idle);
    match text.parsed {
        true => greatest,
        false => greatest.max(Effect::Unknown),
    }
}

/// Whether it is certain that these commands change no file.
pub fn changes_nothing(commands: &[Command]) -> bool {
    (0..commands.len()).all(|index| of_command(commands, index, &[]) <= Effect::AsksRemote)
}

/// The effect of `commands[index]` alone. The others show whether it is a wrapper around one of them.
pub fn of_command(commands: &[Command], index: usize, vouched: &[String]) -> Effect {
    let command = &commands[index];
    let mut written = command.redirections.iter();
    if written.any(|to| to.access != Access::Read && to.target.text != "/dev/null") {
        return Effect::Writes;
    }
    if command.job != Job::Foreground || is_steered(command) || opens_a_device(command) {
        return Effect::Unknown;
    }
    let runs_others = || commands.iter().any(|c| c.parent == Some(index as u32));
    let effect = match command.argv.first() {
        None => Effect::Idle,
        Some(name) if is_dynamic(name) => Effect::Unknown,
        _ if vouched.iter().any(|start| starts_with(command, start)) => Effect::AsksRemote,
        _ if command.remote => Effect::Unknown,
        Some(name) if !is_system_program(&name.text) => guess(command),
        _ if is_wrapper(command) && runs_others() => Effect::Idle,
        _ => by_program(command).unwrap_or_else(|| guess(command)),
    };
    match command.runs {
        Runs::Unbounded => effect.max(Effect::SeemsToRead),
        _ => effect,
    }
}

fn is_wrapper(command: &Command) -> bool {
    let words = command.argv.iter().map(|word| word.text.as_str());
    let has_script = matches!(words.collect::<Vec<_>>()[..], [_, "-c" | "-lc" | "-ec", _])
        && !command.argv.iter().any(is_dynamic);
    programs::does(command, Does::PassesOn) || listed(SHELLS, &command.program) && has_script
}

fn by_program(command: &Command) -> Option<Effect> {
    let program = command.program.as_str();
    let given = programs::arguments(command);
    // A word that is known only at run time could be any option.
    let is_spelled_out = !command.argv.iter().any(is_dynamic);
    let words = || command.argv[1..].iter().map(|word| word.text.as_str());
    let only_reads = match program {
        "git" if !Git::of(command).is_some_and(has_plain_options) => false,
        "kill" => return (words().next() == Some("-0")).then_some(Effect::Reads),
        "sed" if !given.has("-i --in-place") => prints_a_range(&given),
        "awk" => {
            !words().any(|word| word.starts_with('-') && !word.starts_with("-F") || acts(word))
        }
        "find" => !words().any(|w| {
            ["-exec", "-ok", "-delete", "-fp", "-fls"]
                .iter()
                .any(|a| w.starts_with(a))
        }),
        "uniq" => given.operands.is_empty(),
        "nvidia-smi" => words().all(|w| w.starts_with("--query") || w.starts_with("--format")),
        "curl" => gets_a_local_status(&given),
        "date" if given.operand(0).is_some_and(|time| !time.starts_with('+')) => false,
        "tmux" if words().any(|word| word.ends_with(';')) => false,
        _ => return by_table(command, is_spelled_out),
    };
    (only_reads && is_spelled_out).then_some(Effect::Reads)
}

fn by_table(command: &Command, is_spelled_out: bool) -> Option<Effect> {
    // The worst that `tail` can be told is to follow, and a look has a time limit.
    let is_plain = is_spelled_out || command.program == "tail";
    let found = programs::find(command, |row| match row.does {
        Does::Has(effect) if is_plain || row.unless.is_empty() => Some(effect),
        _ => None,
    });
    found.map(|(effect, _)| effect)
}

fn has_plain_options(git: Git) -> bool {
    let mut flags = git.global.flags.iter();
    flags.all(|flag| flag.is("-C -P --no-pager --no-optional-locks"))
}

fn prints_a_range(given: &Arguments) -> bool {
    let range = given.operand(0).and_then(|script| script.strip_suffix('p'));
    range.is_some_and(|range| {
        range
            .chars()
            .all(|c| c.is_ascii_digit() || ",$".contains(c))
    }) && given.flags.iter().all(|flag| flag.is("-n"))
}

/// Whether an awk program may write, or run a command.
fn acts(program: &str) -> bool {
    program.contains(['>', '|', '@']) || program.contains("system")
}

fn gets_a_local_status(given: &Arguments) -> bool {
    let is_status_page = |url: &str| {
        let url = url
            .strip_prefix("http://")
            .or(url.strip_prefix("https://"))
            .unwrap_or(url);
        let (address, path) = url.split_once('/').unwrap_or((url, ""));
        let host = address.trim_end_matches(|c: char| c.is_ascii_digit());
        let host = host.strip_suffix(':').unwrap_or(address);
        let page = path.trim_end_matches('/').rsplit('/').next().unwrap_or("");
        listed("localhost 127.0.0.1 0.0.0.0 [::1]", host)
            && !path.contains('?')
            && (path.is_empty() || STATUS_PAGES.split(' ').any(|name| page.starts_with(name)))
    };
    given.flags.iter().all(|flag| flag.is(CURL_OPTIONS))
        && given
            .all("-o --output")
            .all(|flag| flag.value == Some("/dev/null"))
        && given.all("-w --write-out").all(|flag| {
            flag.value
                .is_some_and(|v| !v.contains("%output") && !v.starts_with('@'))
        })
        && given.operands.iter().all(|url| is_status_page(&url.text))
}

fn guess(command: &Command) -> Effect {
    let given = command.arguments(Syntax::plain(""));
    let is_reading = |verb| listed(READING_VERBS, verb);
    match given.operand(0).is_some_and(is_reading) || command.program == "tail" {
        true => Effect::SeemsToRead,
        false => Effect::Unknown,
    }
}

/// Whether the command's first words are exactly those of `start`. A blank `start` matches nothing.
pub fn starts_with(command: &Command, start: &str) -> bool {
    let mut given = command.argv.iter().map(|word| word.text.as_str());
    let mut wanted = start.split_whitespace().peekable();
    wanted.peek().is_some() && wanted.all(|word| given.next() == Some(word))
}

/// `./cat` is not `cat`.
fn is_system_program(name: &str) -> bool {
    name.rsplit_once('/')
        .is_none_or(|(folder, _)| listed("/bin /usr/bin", folder))
}

/// Whether the text sets a variable that can make a program run another.
fn is_steered(command: &Command) -> bool {
    let steers = |name: &str| {
        listed("PATH HOME ENV ZDOTDIR", name)
            || ["LD_", "DYLD_", "GIT_", "BASH_", "PS4", "XDG_"]
                .iter()
                .any(|start| name.starts_with(start))
            || ["PAGER", "CONFIG"].iter().any(|part| name.contains(part))
    };
    let mut assignments = command.assignments.iter();
    assignments.any(|given| {
        steers(&given.name) && !(given.name.contains("PAGER") && given.value.text == "cat")
    })
}

/// Reading a device or a socket takes something from it.
fn opens_a_device(command: &Command) -> bool {
    let targets = command.redirections.iter().map(|from| &from.target);
    let mut paths = command
        .argv
        .iter()
        .chain(targets)
        .map(|word| word.text.as_str());
    paths.any(|path| path.starts_with("/dev/") && path != "/dev/null" || path.contains("/random/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_all(expected: Effect, commands: &[&str]) {
        let vouched = ["agents status".into(), "./ci.sh".into(), " ".into()];
        for command in commands {
            let text = crate::flatten(command, Some("/work".into()), "/home/ada").unwrap();
            assert_eq!(of(&text, &vouched), expected, "{command}");
        }
    }

    #[test]
    fn pauses_and_clocks_are_idle() {
        assert_all(
            Effect::Idle,
            &["", "sleep 5", "date +%T; echo waiting", "cd web && pwd"],
        );
    }

    #[test]
    fn local_checks_only_read() {
        assert_all(
            Effect::Reads,
            &[
                "sleep 10 && tail -30 dev.log 2>&1",
                "LOG=build.log; tail -n 5 \"$LOG\" | grep -c FAIL",
                "tail $(ls -t logs/* | head -1)",
                "[ -e done ] && echo built || echo running",
                "if [[ -f done ]]; then cat done; fi 2>/dev/null",
                "bash -lc 'git -C ../api diff --stat'",
                "timeout 5 /bin/cat status",
                "ps aux | grep make | awk '{print $2}' | sort | uniq -c",
                "kill -0 $(cat job.pid)",
                "sed -n '1,20p' out",
                "find out -name '*.done' | wc -l",
                "tmux capture-pane -p -t api",
                "curl -sf -o /dev/null -w '%{http_code}' http://localhost:3000/api/healthz",
            ],
        );
    }

    #[test]
    fn known_and_listed_status_commands_ask_another_machine() {
        assert_all(
            Effect::AsksRemote,
            &[
                "gh run view 7 --json status",
                "gh pr checks 12 | tail -5",
                "kubectl -n prod get pods",
                "kubectl get -f deploy.yml",
                "gh run list -w ci.yml",
                "docker ps -f name=api",
                "docker inspect -f '{{.State.Status}}' api",
                "docker compose -f c.yml ps",
                "docker compose -f c.yml logs --tail 5 api",
                "docker-compose -f c.yml logs api",
                "squeue -w node7",
                "qstat -f 12",
                "sleep 30; agents status --all",
                "./ci.sh 7",
            ],
        );
    }

    #[test]
    fn nothing_that_may_act_passes_for_a_check() {
        let vouched = ["agents status".into()];
        for command in [
            "echo x >> tally; wc -l tally",
            "cat $(touch x)",
            "echo ${x:-$(rm y)}",
            "cat <(./run)",
            "cat <<END\n$(./run)\nEND",
            "{ cat a; } > b",
            "cat a | tee b",
            "cat a &",
            "./cat a",
            "$CAT a",
            "cat() { rm a; }; cat",
            "PATH=. cat a",
            "PATH=.; cat a",
            "GIT_EXTERNAL_DIFF=./x git diff",
            "git -c core.pager=./x log",
            "git diff --output=x",
            "git checkout -- a",
            "git fetch",
            "git stash",
            "sort -o a a",
            "sort $flags a",
            "uniq a b",
            "sed -n 'w x' a",
            "sed -i 1p a",
            "awk '{system(\"x\")}' a",
            "awk -f script a",
            "find . -delete",
            "find . -exec rm {} +",
            "date -s tomorrow",
            "date 01010000",
            "kill 4242",
            "tail -f log",
            "until test -e done; do sleep 1; done",
            "head -c 8 /dev/urandom",
            "cat < /dev/tcp/example.com/80",
            "curl localhost:3000/next",
            "curl -d x localhost:3000/status",
            "curl -o x localhost:3000/status",
            "curl https://example.com/status",
            "curl http://localhost:1@example.com/status",
            "gh run rerun 7",
            "gh pr checks --watch",
            "gh run view 7 -w",
            "kubectl get pods -w",
            "kubectl logs -f api",
            "docker logs -f api",
            "docker compose -f c.yml logs -f",
            "squeue -i 5",
            "ssh host cat status",
            "sudo cat a",
            "bash status.sh",
            "{ echo 'set -e'; cat deploy.sh; } | bash",
            "bash -c \"cat a; $(cat deploy.sh)\"",
            "tmux ls \\; kill-server",
            "agents send docs status",
            "agents status > out",
            "cat 'a",
        ] {
            let text = crate::flatten(command, Some("/work".into()), "/home/ada").unwrap();
            assert!(of(&text, &vouched) >= Effect::SeemsToRead, "{command}");
        }
    }

    #[test]
    fn an_unknown_program_is_guessed_at_by_its_verb() {
        assert_all(Effect::SeemsToRead, &["agents pane api", "tracker show 12"]);
        assert_all(Effect::Unknown, &["agents send docs 'wrap up'", "make"]);
    }
}
