//! Shortens a message that is too long for its harness. The whole of it goes in a file.

use sys::sha256_hex;

use crate::Home;
use crate::home::create_private_dir;

/// How a line of quoted output begins.
const MARGIN: &str = "| ";
const QUOTED_LINES_TO_TRY: [usize; 6] = [20, 10, 5, 2, 1, 0];

/// Shortens text to `most_bytes`, and saves the whole of it in a file that the text then names.
/// Quoted output is cut first, and the first line of each result last.
pub fn fit(home: &Home, text: String, most_bytes: usize) -> String {
    if text.len() <= most_bytes {
        return text;
    }
    let path = home
        .logs()
        .join(format!("{}.txt", &sha256_hex(text.as_bytes())[..16]));
    let saved = create_private_dir(&home.logs()).and_then(|()| std::fs::write(&path, &text));
    let note = match saved {
        Ok(()) => format!(
            "\n\n(Shortened to fit. All of it is in {}.)",
            path.display()
        ),
        Err(error) => format!("\n\n(Shortened to fit, and could not be saved: {error}.)"),
    };
    let room = most_bytes.saturating_sub(note.len());
    let mut tries = QUOTED_LINES_TO_TRY
        .into_iter()
        .map(|kept| with_short_quotes(&text, kept));
    let shortened = tries.find(|shortened| shortened.len() <= room);
    let mut shortened = shortened.unwrap_or_else(|| first_lines(&text));
    shortened.truncate(shortened.floor_char_boundary(room));
    shortened + &note
}

/// The text with only the last `kept` lines of each run of quoted output.
fn with_short_quotes(text: &str, kept: usize) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let runs = lines.chunk_by(|one, next| one.starts_with(MARGIN) && next.starts_with(MARGIN));
    let shortened = runs.flat_map(|run| match run[0].starts_with(MARGIN) {
        true => &run[run.len().saturating_sub(kept)..],
        false => run,
    });
    shortened.copied().collect::<Vec<_>>().join("\n")
}

/// The first line of each paragraph.
fn first_lines(text: &str) -> String {
    let results = text
        .split("\n\n")
        .filter_map(|result| result.lines().next());
    results.collect::<Vec<_>>().join("\n")
}
