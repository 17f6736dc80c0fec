//! What a person is told on stderr.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Runs a long step: a spinner with its age in a terminal, one line elsewhere.
pub fn step<T>(title: &str, work: impl FnOnce() -> T) -> T {
    let style = ProgressStyle::with_template("{spinner} {msg} {elapsed}");
    let spinner = ProgressBar::new_spinner()
        .with_style(style.expect("a valid template"))
        .with_message(title.to_owned());
    if spinner.is_hidden() {
        eprintln!("{title}");
    } else {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    let outcome = work();
    spinner.finish_and_clear();
    outcome
}

pub fn say(text: impl AsRef<str>) {
    eprintln!("{}", printable(text.as_ref()));
}

pub fn warn(text: impl AsRef<str>) {
    eprintln!("warning: {}", printable(text.as_ref()));
}

/// For the end of a sentence, such as "the builds are:".
pub fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = Vec::from_iter(names).join(", ");
    if names.is_empty() {
        "none".into()
    } else {
        names
    }
}

/// Text from a file or another program, with nothing left that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.replace(
        |c: char| report::is_unprintable(c) && c != '\n' && c != '\t',
        "\u{fffd}",
    )
}
