//! Seeded properties. A failure prints the text that broke one.

use fastrand::Rng;
use kit::types::Role;
use shell::words::{literal, quote};

use super::cases::{self, Case};
use super::verdict;

const SEEDS: u64 = 3000;

/// Each runs `RAW`, or the word `QUOTED`, as shell text. `END` is a fresh heredoc delimiter.
const RUNS_IT: [&str; 30] = [
    "bash -c QUOTED",
    "sudo -u ci env A=1 sh -ec QUOTED",
    "nice -n 5 timeout 1h bash -o pipefail -lc QUOTED",
    "eval QUOTED",
    "script=QUOTED; eval \"$script\"",
    "printf '%s\\n' QUOTED | sh",
    "bash <<< QUOTED",
    "bash <<'END'\nRAW\nEND",
    "cat <<'END' | bash -s\nRAW\nEND",
    "source <(printf %s QUOTED)",
    "printf %s QUOTED > END.sh && bash END.sh",
    "echo one | xargs sh -c QUOTED",
    "find . -maxdepth 0 -exec sh -c QUOTED \\;",
    "flock lock -c QUOTED",
    "(trap QUOTED EXIT)",
    "(\nRAW\n)",
    "{\nRAW\n} 2>&1 | tee log",
    "out=$(\nRAW\n)",
    "echo \"got $(\nRAW\n)\"",
    "cat <(\nRAW\n)",
    "if true; then\nRAW\nfi",
    "if false; then :; else\nRAW\nfi",
    "for attempt in 1; do\nRAW\ndone",
    "case $mode in *)\nRAW\n;; esac",
    "step_END() {\nRAW\n}; step_END",
    "git status && RAW",
    "false || RAW",
    "echo 'a; b' # comment\nRAW",
    "RAW\necho done",
    "set -eu; RAW",
];

/// Each only holds the text.
const MENTIONS_IT: [&str; 10] = [
    "echo QUOTED",
    "echo QUOTED | wc -c",
    "printf '%s\\n' QUOTED >> notes.txt",
    "git commit -m QUOTED",
    "grep -rnF -e QUOTED docs",
    "note=QUOTED; echo \"$note\"",
    "cat > notes.md <<'END'\nRAW\nEND",
    "gh issue create --body \"$(cat <<'END'\nRAW\nEND\n)\"",
    "python3 check.py <<< QUOTED",
    "sh -c 'echo \"$1\"' _ QUOTED",
];

fn quoted(text: &str, rng: &mut Rng) -> String {
    let escape = |special: &str| -> String {
        let escaped = |c| special.contains(c).then_some('\\').into_iter().chain([c]);
        text.chars().flat_map(escaped).collect()
    };
    match rng.u8(..3) {
        0 => quote(&literal(text)),
        1 => format!("\"{}\"", escape("\\\"$`")),
        _ => format!("$'{}'", escape("\\'").replace('\n', "\\n")),
    }
}

fn wrap(text: &str, templates: &[&str], rng: &mut Rng) -> String {
    let template = rng.choice(templates).unwrap();
    let template = template.replace("END", &format!("END{}", rng.u32(..)));
    template
        .replace("RAW", text)
        .replace("QUOTED", &quoted(text, rng))
}

fn wrap_up_to(most: usize, text: &str, rng: &mut Rng) -> String {
    (0..rng.usize(1..=most)).fold(text.into(), |text, _| wrap(&text, &RUNS_IT, rng))
}

fn for_each_seed(mut check: impl FnMut(&Case, &mut Rng)) {
    let mut denied = cases::read("cases");
    denied.retain(Case::is_denied);
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        check(rng.choice(&denied).unwrap(), &mut rng);
    }
}

#[test]
fn wrapping_or_chaining_a_denied_command_keeps_it_denied() {
    for_each_seed(|case, rng| {
        let text = wrap_up_to(3, &case.command, rng);
        let expected = verdict(case.role(), &case.command);
        assert_eq!(verdict(case.role(), &text), expected, "{text}");
    });
}

#[test]
fn quoting_the_words_of_a_denied_command_keeps_it_denied() {
    for_each_seed(|case, rng| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " -+:./".contains(c);
        if !case.command.chars().all(is_plain) {
            return;
        }
        let requote = |word: &str| {
            let (head, tail) = word.split_at(rng.usize(..word.len()));
            match rng.u8(..3) {
                0 => format!("{head}\\{tail}"),
                1 => format!("{}{tail}", quoted(head, rng)),
                _ => format!("{head}{}", quoted(tail, rng)),
            }
        };
        let words: Vec<_> = case.command.split(' ').map(requote).collect();
        let text = words.join(" ");
        let expected = verdict(case.role(), &case.command);
        assert_eq!(verdict(case.role(), &text), expected, "{text}");
    });
}

#[test]
fn quoting_a_denied_command_as_data_allows_it() {
    for_each_seed(|case, rng| {
        let mention = wrap(&case.command, &MENTIONS_IT, rng);
        for text in [wrap_up_to(2, &mention, rng), mention] {
            assert_eq!(verdict(case.role(), &text), "allow", "{text}");
        }
    });
}

#[test]
fn arbitrary_text_gets_a_verdict() {
    const PIECES: &str = "' \" ` \\ $ $( $(( ${ $' $[ ( ) (( )) { } [ ] [[ ]] <( << <<- <<< < > >& & && | ; ;; \n \r \t \0 # ! \
        = =( =~ * ~ .. , - -- % : @ é 😀 \u{feff} 9223372036854775807 if then fi for in do done case esac";
    let pieces: Vec<_> = PIECES.split(' ').chain([" "]).collect();
    let samples = cases::read("spellings");
    for seed in 0..SEEDS * 10 {
        let mut rng = Rng::with_seed(seed);
        let mut text = rng.choice(&samples).unwrap().command.clone();
        for _ in 0..rng.usize(1..8) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..4).pow(2));
            text.replace_range(start..end, rng.choice(&pieces).unwrap());
        }
        let role = if rng.bool() { Role::Root } else { Role::Lane };
        let judged = std::panic::catch_unwind(|| verdict(role, &text));
        assert!(judged.is_ok(), "{text:?}");
    }
}
