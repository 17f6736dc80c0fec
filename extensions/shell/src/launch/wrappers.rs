//! Programs that run the command given in their arguments.

use rule_sdk::{Arguments, Assignment, Command, CommandExt, Runs, Syntax, Word};

use super::{Detachment, Launch, owned};
use crate::words::{is_dynamic, is_name, join, listed, literal, quote, seconds, word};

#[derive(Default)]
struct Wrapper {
    /// The subcommand that runs things, if not the program itself.
    verb: &'static str,
    /// Options that have a value.
    valued: &'static str,
    /// Operands before the command.
    skip: usize,
    /// Options with which it runs nothing.
    inert: &'static str,
    /// Options whose value is shell text.
    script: &'static str,
    /// Options whose value is the working folder.
    folder: &'static str,
}

#[rustfmt::skip]
fn wrapper(program: &str) -> Option<Wrapper> {
    let plain = |valued| Wrapper { valued, ..Wrapper::default() };
    let after_one = |valued| Wrapper { skip: 1, ..plain(valued) };
    let verb = |verb, valued| Wrapper { verb, ..plain(valued) };
    Some(match program {
        "builtin" | "nohup" | "setsid" | "unbuffer" | "chronic" | "busybox" | "valgrind" | "entr"
        | "fakeroot" | "eatmydata" | "cross-env" | "corepack" | "noglob" | "ssh-agent"
        | "torsocks" | "firejail" | "prlimit" | "unshare" | "dbus-run-session" | "systemd-inhibit"
        | "arch" | "numactl" | "catchsegv" | "ifne" => plain(""),
        "start-stop-daemon" => plain("-p -c -d --pidfile --chuid --chdir"),
        "sshpass" => plain("-p -f -d"),
        "pkexec" | "run0" => plain("-u --user"),
        "command" => Wrapper { inert: "-v -V", ..plain("") },
        "exec" => plain("-a"),
        "sudo" => Wrapper {
            inert: "-l --list -e --edit -v", folder: "-D --chdir",
            ..plain("-u -g -p -C -D -R -T -U -r -t --user --group --prompt --chdir --host")
        },
        "doas" => plain("-u -C"),
        "env" | "genv" => Wrapper {
            script: "-S --split-string", folder: "-C --chdir",
            ..plain("-u -C -S -P -a --unset --chdir --split-string --argv0")
        },
        "nice" => plain("-n --adjustment"),
        "ionice" => plain("-c -n --class --classdata"),
        "time" | "gtime" => plain("-f -o --format --output"),
        "stdbuf" => plain("-i -o -e --input --output --error"),
        "caffeinate" => plain("-t -w"),
        "setpriv" => plain("--reuid --regid --groups --inh-caps --bounding-set"),
        "strace" | "ltrace" => plain("-e -o -p -s -u -E -P"),
        "xvfb-run" => plain("-n -s -e -f --server-num --server-args"),
        "proxychains" | "proxychains4" => plain("-f"),
        "retry" => plain("-t -d -s --times --delay --tries --sleep"),
        "dotenv" => plain("-e -f -v"),
        "daemonize" => plain("-c -e -o -p -u -l -E"),
        "systemd-run" => plain("-u -p -E --unit --property --description --working-directory --setenv --uid"),
        "watch" => plain("-n -q -d? --interval --equexit"),
        "timeout" | "gtimeout" => after_one("-k -s --kill-after --signal"),
        "dtach" | "chrt" | "taskset" | "gosu" | "su-exec" | "setarch" | "chroot" => after_one(""),
        "flock" => Wrapper { script: "-c --command", ..after_one("-w -E -c --timeout --wait --command") },
        "su" | "runuser" | "sg" => Wrapper {
            script: "-c --command", ..plain("-c -u -s -g --command --user --shell --group")
        },
        "script" => Wrapper { script: "-c --command", ..after_one("-c --command") },
        "nix-shell" => Wrapper { script: "--run --command", skip: usize::MAX, ..plain("--run --command") },
        "npx" | "bunx" | "pnpx" => Wrapper { script: "-c --call", ..plain("-p -c --package --call") },
        "npm" | "pnpm" | "yarn" | "bun" => verb("exec|dlx|x", "-p -w -C -F --package --workspace --dir --filter --prefix"),
        "uvx" => plain("-p --python --from --with"),
        "uv" => verb("run", "-p --python --with --project --directory --package --extra --group --env-file"),
        "poetry" | "pipenv" | "pipx" | "pdm" | "hatch" | "pixi" | "rye" | "volta" | "devbox" => verb("run", "-e -C --spec"),
        "conda" | "mamba" | "micromamba" => verb("run", "-n -p --name --prefix --cwd"),
        "op" | "doppler" | "infisical" => verb("run", "-p -c --env-file --project --config --env"),
        "bundle" | "asdf" | "rbenv" | "pyenv" | "fnm" => verb("exec", ""),
        "direnv" | "aws-vault" => Wrapper { verb: "exec", ..after_one("") },
        "rustup" => Wrapper { verb: "run", ..after_one("") },
        _ => return None,
    })
}

pub fn launch(command: &Command, input: Option<&str>) -> Option<Launch> {
    let program = command.program.as_str();
    let words = &command.argv[1..];
    // A variable such as `$SUDO` may be empty, or a wrapper itself.
    if is_dynamic(&command.argv[0])
        && is_name(program.trim_matches(['$', '{', '}']))
        && program.starts_with('$')
    {
        return Some(Launch::words(words.to_vec()));
    }
    if listed("mise nix", program) {
        let start = words
            .iter()
            .position(|word| listed("-- -c --command", &word.text))?;
        return Some(Launch::words(words[start + 1..].to_vec()));
    }
    if program == "uv" && command.arguments(Syntax::plain("")).starts_with("tool run") {
        let start = words.iter().position(|word| word.text == "run")?;
        return Some(Launch::words(
            [&[literal("uvx")], &words[start + 1..]].concat(),
        ));
    }
    let wrapper = wrapper(program)?;
    let syntax = Syntax::gnu(wrapper.valued).until_operand();
    let mut arguments = command.arguments(syntax);
    if !wrapper.verb.is_empty() {
        let rest = words
            .len()
            .checked_sub(arguments.operands.len().checked_sub(1)?)?;
        arguments = arguments
            .starts_with(wrapper.verb)
            .then(|| syntax.parse(&words[rest..]))?;
    }
    if arguments.has("--help --version") || arguments.has(wrapper.inert) {
        return None;
    }
    // Only `env` takes its script in place of the first words of a command.
    let script = match program {
        "env" | "genv" | "npx" => arguments.value(wrapper.script),
        _ => command
            .arguments(Syntax::plain(wrapper.valued))
            .value(wrapper.script)
            .filter(|_| {
                program != "flock"
                    || arguments
                        .operand(1)
                        .is_none_or(|next| next.starts_with('-'))
            }),
    };
    let mut rest = arguments.operands.get(wrapper.skip..).unwrap_or_default();
    let mut assignments = Vec::new();
    while let [first, after @ ..] = rest {
        match first.text.split_once('=') {
            Some((name, value)) if is_name(name) => assignments.push(Assignment {
                name: name.into(),
                value: word(value, first.certainty),
            }),
            None if listed("- --", &first.text) => {}
            _ => break,
        }
        rest = after;
    }
    let launch = match (program, script) {
        ("env" | "genv", Some(script)) => {
            let quoted: Vec<_> = rest.iter().map(|word| quote(word)).collect();
            Launch::script(&format!("{script} {}", quoted.join(" ")))
        }
        (_, Some(script)) => Launch::script(script),
        ("watch", _) if !arguments.has("-x --exec") => {
            Launch::script(&join(rest.iter().copied()).text)
        }
        ("su", _) => Launch::script(input?),
        ("sudo", _) if rest.is_empty() => Launch::script(input?),
        ("npx" | "bunx" | "pnpx" | "npm" | "pnpm" | "yarn", _) => {
            Launch::words(without_version(owned(rest)))
        }
        _ => Launch::words(owned(rest)),
    };
    Some(Launch {
        assignments,
        folders: arguments
            .all(wrapper.folder)
            .filter_map(|flag| flag.word())
            .collect(),
        same_shell: listed("command builtin", program),
        runs: if program == "watch" {
            Runs::Unbounded
        } else {
            Runs::AtMost(1)
        },
        time_limit_ms: time_limit_ms(program, &arguments),
        detachment: detachment(program, &arguments).filter(|_| !rest.is_empty()),
        ..launch
    })
}

/// `npx tool@2` runs `tool`.
fn without_version(mut argv: Vec<Word>) -> Vec<Word> {
    if let Some(name) = argv.first_mut()
        && let Some(at @ 1..) = name.text.rfind('@')
    {
        name.text.truncate(at);
    }
    argv
}

fn time_limit_ms(program: &str, arguments: &Arguments) -> Option<u64> {
    let limit = seconds(
        arguments
            .operand(0)
            .filter(|_| program.ends_with("timeout"))?,
    )?;
    (limit > 0.0).then_some((limit * 1000.0) as u64)
}

fn detachment(program: &str, arguments: &Arguments) -> Option<Detachment> {
    match program {
        "setsid" if arguments.has("-w --wait") => None,
        "setsid" if arguments.has("-f --fork") => Some(Detachment::Orphan),
        "nohup" | "setsid" => Some(Detachment::Hangup),
        "daemonize" => Some(Detachment::Orphan),
        "dtach" if arguments.has("-n") => Some(Detachment::Orphan),
        "sudo" | "start-stop-daemon" if arguments.has("-b --background") => {
            Some(Detachment::Orphan)
        }
        "systemd-run" if !arguments.has("--wait --scope -t --pty -P --pipe") => {
            Some(Detachment::Orphan)
        }
        _ => None,
    }
}
