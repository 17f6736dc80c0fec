//! What a program goes on to run, judging by its arguments.

mod each;
mod elsewhere;
mod git;
mod interpreters;
mod wrappers;

use rule_sdk::{Assignment, Command, Job, Runs, Word};

use super::jobs::Detachment;
pub use each::{ITEM, printed, runs_for};
pub use elsewhere::SSH;
pub use interpreters::executable;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Shell,
    Python,
    JavaScript,
    /// And Ruby, which shares its `system`, backticks and comments.
    Perl,
    Awk,
}

pub enum Payload {
    /// Something that the text does not show.
    Nothing,
    Words {
        argv: Vec<Word>,
        takes_input: bool,
    },
    Code {
        text: String,
        language: Language,
        /// New positional parameters.
        arguments: Option<Vec<Word>>,
    },
    /// Code in a file, which is known only if the same text wrote it.
    File {
        path: Word,
        language: Language,
        arguments: Option<Vec<Word>>,
    },
}

pub struct Launch {
    pub payload: Payload,
    /// It can change the calling shell's state, as under `eval`.
    pub same_shell: bool,
    pub assignments: Vec<Assignment>,
    /// Changed to in turn.
    pub folders: Vec<Word>,
    pub remote: bool,
    pub runs: Runs,
    /// Whether the wrapper waits for it at once, along with its other launches, or not at all.
    pub job: Job,
    pub time_limit_ms: Option<u64>,
    pub detachment: Option<Detachment>,
}

impl Launch {
    pub fn new(payload: Payload) -> Self {
        Self {
            payload,
            same_shell: false,
            assignments: Vec::new(),
            folders: Vec::new(),
            remote: false,
            runs: Runs::AtMost(1),
            job: Job::Foreground,
            time_limit_ms: None,
            detachment: None,
        }
    }

    pub fn words(argv: Vec<Word>) -> Self {
        if argv.is_empty() {
            return Self::new(Payload::Nothing);
        }
        Self::new(Payload::Words {
            argv,
            takes_input: true,
        })
    }

    pub fn script(text: &str) -> Self {
        Self::code(text, Language::Shell, None)
    }

    /// Shell text with more words after it.
    pub fn alias(text: &str, arguments: &[Word]) -> Self {
        Self::code(
            &format!("{text} \"$@\""),
            Language::Shell,
            Some(arguments.to_vec()),
        )
    }

    fn code(text: &str, language: Language, arguments: Option<Vec<Word>>) -> Self {
        Self::new(Payload::Code {
            text: text.into(),
            language,
            arguments,
        })
    }

    pub fn detached_if(self, detached: bool, detachment: Detachment) -> Self {
        Self {
            detachment: detached.then_some(detachment),
            ..self
        }
    }
}

pub fn of(command: &Command, input: Option<&str>, git_aliases: &[(String, String)]) -> Vec<Launch> {
    match command.program.as_str() {
        "git" => git::launches(command, git_aliases),
        "find" | "gfind" => each::find(command),
        "xargs" | "gxargs" => each::xargs(command, input),
        "parallel" => each::parallel(command, input),
        "fd" | "fdfind" => each::fd(command).into_iter().collect(),
        "tmux" => elsewhere::tmux(command),
        _ => interpreters::launch(command, input)
            .or_else(|| elsewhere::launch(command, input))
            .or_else(|| wrappers::launch(command, input))
            .into_iter()
            .collect(),
    }
}

fn owned(words: &[&Word]) -> Vec<Word> {
    words.iter().map(|&word| word.clone()).collect()
}
