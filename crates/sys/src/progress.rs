//! How a library tells a person what it is doing. Libraries do not print: the program chooses a
//! [`Listener`], and with none nothing is shown.

use std::any::Any;
use std::sync::OnceLock;

/// Shows what libraries have to say while they work.
pub trait Listener: Sync {
    /// Something has been done.
    fn say(&self, text: &str);

    /// Something is amiss, and the work goes on.
    fn warn(&self, text: &str);

    /// A long step has begun. It ends when the result is dropped.
    fn begin_step(&self, title: &str) -> Box<dyn Any>;
}

static LISTENER: OnceLock<&'static dyn Listener> = OnceLock::new();

/// Chooses this process's listener. Only the first call counts.
pub fn listen(listener: &'static dyn Listener) {
    LISTENER.get_or_init(|| listener);
}

/// Runs a long step under a title.
pub fn step<T>(title: &str, work: impl FnOnce() -> T) -> T {
    let _shown = LISTENER.get().map(|listener| listener.begin_step(title));
    work()
}

/// Reports something that has been done.
pub fn say(text: impl AsRef<str>) {
    if let Some(listener) = LISTENER.get() {
        listener.say(text.as_ref());
    }
}

/// Reports something that is amiss, and does not stop the work.
pub fn warn(text: impl AsRef<str>) {
    if let Some(listener) = LISTENER.get() {
        listener.warn(text.as_ref());
    }
}
