//! Shows on stderr what the libraries report while they work.

use std::any::Any;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sys::progress::Listener;
use sys::text::printable;

pub struct Stderr;

impl Listener for Stderr {
    fn say(&self, text: &str) {
        eprintln!("{}", printable(text));
    }

    fn warn(&self, text: &str) {
        eprintln!("warning: {}", printable(text));
    }

    /// A spinner with the step's age in a terminal, and one line elsewhere.
    fn begin_step(&self, title: &str) -> Box<dyn Any> {
        let style = ProgressStyle::with_template("{spinner} {msg} {elapsed}");
        let spinner = ProgressBar::new_spinner()
            .with_style(style.expect("a valid template"))
            .with_message(title.to_owned())
            .with_finish(ProgressFinish::AndClear);
        if spinner.is_hidden() {
            self.say(title);
        } else {
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        Box::new(spinner)
    }
}
