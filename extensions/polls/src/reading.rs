//! What a command polls, whatever pauses, clocks and line counts come with it.

use gist::hash;
use kit::text::one_line;
use rule_sdk::{Command, Runs};
use serde::{Deserialize, Serialize};
use shell::Flattened;
use shell::effects::{self, Effect};
use shell::words::{any_listed, listed, seconds, sleep_s};

/// A longer command is a script, and is not worth reading twice for every call.
const LONGEST_BYTES: usize = 4_000;
/// The numbers given to these say how much to show, and not what.
const EXCERPTS: &str = "tail head journalctl";

/// What a hold needs to know of a command that the model ran.
#[derive(Clone)]
pub struct Reading {
    /// The most that running it may do.
    pub effect: Effect,
    /// The same for two commands that poll the same thing.
    pub key: u32,
    /// How long its `sleep`s last in all.
    pub pause_ms: u64,
    /// The command with each pause as `sleep 0`. `None` if that would change anything else.
    pub without_pauses: Option<String>,
    /// It shows the end of something, so old lines leave as new ones come.
    pub slides: bool,
    /// All that it reads is the state of a git repository on this machine.
    pub reads_only_git: bool,
    /// The first words of the first command whose effects are unknown, as `hold.checks` would name it.
    pub unknown_start: Option<String>,
}

/// A harmless command that the pack can run in the model's place. Each such run is a look.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PolledCommand {
    /// With each pause as `sleep 0`.
    pub command: String,
    /// Where it runs.
    pub folder: String,
    /// It asks another machine, or is the user's own, so looks are further apart.
    pub is_remote: bool,
    /// As in [`Reading::slides`].
    pub slides: bool,
}

impl PolledCommand {
    /// The command on one short line, without a leading pause.
    pub fn label(&self, most_chars: usize) -> String {
        let unpaused = self.command.trim_start_matches("sleep 0");
        one_line(unpaused.trim_start_matches([';', '&', ' ']), most_chars)
    }
}

impl Reading {
    /// Reads shell text that runs in `folder`, with `home` for `~`. `vouched` are the starts of
    /// commands that have no effects, on the user's word.
    pub fn of(command: &str, folder: &str, home: &str, vouched: &[String]) -> Self {
        let flatten = |text: &str| shell::flatten(text, Some(folder.into()), home).ok();
        if command.len() > LONGEST_BYTES {
            return Self::unknown(hash(command));
        }
        let Some(text) = flatten(command) else {
            return Self::unknown(hash(command));
        };
        let unpaused = without_pauses(command);
        let key = key_of(&text, vouched);
        // The words were replaced blindly, so the reader says whether nothing else changed.
        let is_sound = match unpaused == command {
            true => pause_ms(&text) == 0,
            false => flatten(&unpaused)
                .is_some_and(|text| pause_ms(&text) == 0 && key_of(&text, vouched) == key),
        };
        let with_effects = || {
            let commands = text.commands.iter().enumerate();
            commands
                .map(|(at, command)| (command, effects::of_command(&text.commands, at, vouched)))
        };
        let effect = effects::of(&text, vouched);
        Self {
            effect,
            key,
            pause_ms: pause_ms(&text),
            without_pauses: is_sound.then_some(unpaused),
            slides: text.commands.iter().any(slides),
            reads_only_git: effect == Effect::Reads
                && with_effects().all(|(it, effect)| effect == Effect::Idle || it.program == "git"),
            unknown_start: with_effects()
                .find(|(command, effect)| could_be_vouched_for(command, *effect))
                .map(|(command, _)| start_of(command)),
        }
    }

    /// For a call that is not shell text, or for text that cannot be read.
    pub fn unknown(key: u32) -> Self {
        Self {
            effect: Effect::Unknown,
            key,
            pause_ms: 0,
            without_pauses: None,
            slides: false,
            reads_only_git: false,
            unknown_start: None,
        }
    }

    /// Whether its result may change by itself. Nobody but the agent and what it has started is
    /// likely to change its repository.
    pub fn may_change(&self, anything_runs: impl FnOnce() -> bool) -> bool {
        !self.reads_only_git || self.pause_ms > 0 || anything_runs()
    }

    /// What to run for a look. `None` unless it only reads, and its pauses can be dropped.
    pub fn polled(&self, folder: &str) -> Option<PolledCommand> {
        if !matches!(self.effect, Effect::Reads | Effect::AsksRemote) {
            return None;
        }
        Some(PolledCommand {
            command: self.without_pauses.clone()?,
            folder: folder.into(),
            is_remote: self.effect == Effect::AsksRemote,
            slides: self.slides,
        })
    }
}

/// Whether only the user's word is missing for the pack to run it again.
fn could_be_vouched_for(command: &Command, effect: Effect) -> bool {
    matches!(effect, Effect::SeemsToRead | Effect::Unknown) && command.runs != Runs::Unbounded
}

/// The program with its subcommand or script, or else every word. `sh` alone would vouch for too much.
fn start_of(command: &Command) -> String {
    let words: Vec<_> = command.argv.iter().map(|word| word.text.as_str()).collect();
    match words[..] {
        [program, second, ..] if !second.starts_with('-') => format!("{program} {second}"),
        _ => words.join(" "),
    }
}

/// A hash of what the text reads and where. Idle commands, such as `sleep` and `echo`, are left out.
fn key_of(text: &Flattened, vouched: &[String]) -> u32 {
    let commands = text.commands.iter().enumerate();
    let significant = commands
        .filter(|(index, _)| effects::of_command(&text.commands, *index, vouched) != Effect::Idle);
    hash(
        significant
            .map(|(_, command)| {
                let sources = command.redirections.iter().map(|from| &from.target.text);
                let sources = sources.filter(|path| *path != "/dev/null");
                (
                    &command.folder,
                    significant_words(command),
                    sources.collect::<Vec<_>>(),
                )
            })
            .collect::<Vec<_>>(),
    )
}

/// The command's words, without those that only say how much to show.
fn significant_words(command: &Command) -> Vec<&str> {
    let words = command.argv.iter().map(|word| word.text.as_str());
    let is_excerpt = listed(EXCERPTS, &command.program) || slides(command);
    let is_amount = |word: &str| {
        let option = word.trim_end_matches(|c: char| c.is_ascii_digit());
        option.is_empty() || listed("- -n -c --lines --lines= --bytes= --tail --tail=", option)
    };
    let count = command.argv.len();
    // The last word of `tail 7` is a file.
    let kept = words.enumerate().filter(|(at, word)| {
        let is_file = at + 1 == count
            && !word.starts_with('-')
            && !command.argv[at.saturating_sub(1)].text.starts_with('-');
        !is_excerpt || is_file || !is_amount(word)
    });
    kept.map(|(_, word)| word).collect()
}

/// Whether the command shows the end of something that grows.
fn slides(command: &Command) -> bool {
    listed("tail journalctl", &command.program) || any_listed("logs capture-pane", &command.argv)
}

fn pause_ms(text: &Flattened) -> u64 {
    let pauses = text
        .commands
        .iter()
        .filter(|command| command.program == "sleep");
    (pauses.map(|sleep| sleep_s(&sleep.argv[1..])).sum::<f64>() * 1000.0) as u64
}

/// Turns each `sleep 5` into `sleep 0`, even inside quotes.
fn without_pauses(command: &str) -> String {
    let mut pieces = command.split("sleep ");
    let mut shortened = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let length = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '.');
        let (span, rest) = piece.split_at(length.unwrap_or(piece.len()));
        let span = if seconds(span).is_some() { "0" } else { span };
        shortened += &format!("sleep {span}{rest}");
    }
    shortened
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(command: &str) -> Reading {
        Reading::of(command, "/work", "/home/ada", &[])
    }

    #[test]
    fn pauses_clocks_and_line_counts_make_no_other_poll() {
        for same in [
            "sleep 15 && tail -40 dev.log",
            "date; tail -n 20 dev.log 2>/dev/null # again",
            "echo 'try 3'; tail --lines=5 dev.log",
        ] {
            assert_eq!(read(same).key, read("tail dev.log").key, "{same}");
        }
    }

    #[test]
    fn another_file_folder_or_page_does() {
        for (one, other) in [
            ("tail a.log", "tail b.log"),
            ("tail -n 5 1", "tail -n 5 2"),
            ("tail -n +100 a", "tail -n +200 a"),
            ("cat a", "cd web && cat a"),
            ("wc -l < a", "wc -l < b"),
            ("sed -n 1,9p a", "sed -n 10,19p a"),
        ] {
            assert_ne!(read(one).key, read(other).key, "{other}");
        }
    }

    #[test]
    fn a_look_has_no_pause_and_is_otherwise_the_same_command() {
        let look = |command| read(command).polled("/work").map(|it| it.command);
        assert_eq!(look("sleep 1.5m&&cat a").unwrap(), "sleep 0&&cat a");
        assert_eq!(look("grep 'sleep 5' a"), None);
        assert_eq!(look("sleep $RANDOM; cat a"), None);
        assert_eq!(look("sleep 5; make"), None);
    }
}
