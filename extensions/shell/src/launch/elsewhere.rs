//! Programs that run a command in another terminal, container or machine, or later.

use rule_sdk::{Command, CommandExt, Job, Syntax, Word};

use super::{Detachment, Launch, Payload, owned};
use crate::words::{join, listed};

pub const SSH: Syntax =
    Syntax::plain("-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w").until_operand();

const CONTAINER: Syntax = Syntax::plain(
    "-e -u -w -v -p -f -H -m -l --env --env-file --user --workdir --volume --publish --file --host \
     --name --network --platform --mount --entrypoint --context --memory --cpus --label --profile",
)
.until_operand();

pub fn launch(command: &Command, input: Option<&str>) -> Option<Launch> {
    let words = &command.argv[1..];
    let launch = match command.program.as_str() {
        "screen" => return screen(words),
        "at" | "batch" => {
            let arguments = command.arguments(Syntax::plain("-f -q -t"));
            let schedules = !arguments.has("-l -r -d -c -V --help");
            return schedules.then(|| {
                Launch::script(input.unwrap_or("")).detached_if(true, Detachment::Orphan)
            });
        }
        "ssh" => match &after_first_operand(SSH, words).map(|rest| SSH.parse(rest).operands)?[..] {
            [] => Launch::script(input?),
            script => Launch::script(&join(script.iter().copied()).text),
        },
        "docker" | "podman" | "docker-compose" => {
            let verb = |words| CONTAINER.parse(words).operand(0);
            let rest = match verb(words)? {
                "compose" | "container" => after_first_operand(CONTAINER, words)?,
                _ => words,
            };
            let rest = after_first_operand(CONTAINER, rest)
                .filter(|_| matches!(verb(rest), Some("exec" | "run")))?;
            let detached = CONTAINER.parse(rest).has("-d --detach");
            in_container(after_first_operand(CONTAINER, rest)?, detached)
        }
        "kubectl" | "oc" => {
            let (own, inner) = words.split_at(words.iter().position(|word| word.text == "--")?);
            let verb = own.iter().find(|word| listed("exec run", &word.text))?;
            let attached = Syntax::plain("-n -l").parse(own).has("-i --stdin --attach");
            in_container(&inner[1..], verb.text == "run" && !attached)
        }
        _ => return None,
    };
    Some(Launch {
        remote: true,
        ..launch
    })
}

fn in_container(argv: &[Word], detached: bool) -> Launch {
    Launch {
        job: if detached {
            Job::Detached
        } else {
            Job::Foreground
        },
        ..Launch::words(argv.to_vec())
    }
}

fn after_first_operand(syntax: Syntax, words: &[Word]) -> Option<&[Word]> {
    let remaining = syntax.parse(words).operands.len().checked_sub(1)?;
    Some(&words[words.len() - remaining..])
}

fn screen(words: &[Word]) -> Option<Launch> {
    if words
        .iter()
        .any(|word| listed("-ls -list -wipe -X -Q -r -v --version", &word.text))
    {
        return None;
    }
    let words: Vec<_> = words
        .iter()
        .filter(|word| word.text != "-Logfile")
        .cloned()
        .collect();
    let arguments = Syntax::plain("-S -c -e -h -p -s -t -T")
        .until_operand()
        .parse(&words);
    let detached = arguments.has("-d") && arguments.has("-m");
    Some(Launch::words(owned(&arguments.operands)).detached_if(detached, Detachment::Session))
}

pub fn tmux(command: &Command) -> Vec<Launch> {
    let own = command.arguments(Syntax::plain("-L -S -f -c -T").until_operand());
    let words = owned(&own.operands);
    let detaches = words
        .iter()
        .any(|word| listed("detach detach-client", &word.text));
    words
        .split(|word| word.text == ";")
        .filter_map(|words| tmux_command(words, detaches))
        .collect()
}

fn tmux_command(words: &[Word], detaches: bool) -> Option<Launch> {
    let (verb, rest) = words.split_first()?;
    let arguments = Syntax::plain("-s -n -c -t -e -F -x -y -p")
        .until_operand()
        .parse(rest);
    let operands = &arguments.operands[..];
    let detached = match verb.text.as_str() {
        "send-keys" | "send" => {
            let typed = operands
                .iter()
                .copied()
                .filter(|key| !listed("Enter C-m", &key.text));
            return Some(Launch::script(&join(typed).text));
        }
        "new-session" | "new" | "new-s" => detaches || arguments.has("-d"),
        "new-window" | "neww" | "split-window" | "splitw" => true,
        _ => return None,
    };
    let launch = match operands {
        [] => Launch::new(Payload::Nothing),
        [script] => Launch::script(&script.text),
        argv => Launch::words(owned(argv)),
    };
    Some(launch.detached_if(detached, Detachment::Session))
}
