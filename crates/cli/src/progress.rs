//! Prints what happens in a loop, a line at a time.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use loops::Progress;
use sys::text::printable;

const SHOWN_CHARS: usize = 200;

pub fn print(at_ms: u64, progress: Progress) {
    let (mark, text) = match progress {
        Progress::Said(text) => ("says", text),
        Progress::Calls(call) => ("runs", call),
        Progress::Note(note) => ("pack", note),
    };
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    if !line.is_empty() {
        let time = sys::time::timestamp(at_ms).to_zoned_datetime(TimeZone::system());
        // A terminal that has gone is no reason to panic.
        let _ = writeln!(
            io::stderr(),
            "{}  {mark}  {:.SHOWN_CHARS$}",
            time.strftime("%T"),
            printable(&sys::secrets::masked(&line))
        );
    }
}
