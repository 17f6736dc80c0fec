//! A terminal for a command whose lines are awaited. On a pipe most programs keep their output back
//! until a buffer is full, and on a terminal they print each line at once.

use std::io::{self, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::process::Command;
use std::ptr::null_mut;

use anstream::adapter::StripBytes;

use crate::machine::detach_with_output;

/// Goes before the command, and so after any profile. Nobody is there to see colours or to quit a
/// pager. Python is asked not to buffer even within a pipeline, where it has no terminal.
pub const SETTINGS: &str = "export TERM=dumb NO_COLOR=1 PAGER=cat GIT_PAGER=cat GH_PAGER=cat \
    MANPAGER=cat SYSTEMD_PAGER=cat AWS_PAGER=cat PYTHONUNBUFFERED=1; ";

/// Wide, since programs such as `ps` cut their lines to fit.
const SIZE: libc::winsize = libc::winsize {
    ws_row: 50,
    ws_col: 200,
    ws_xpixel: 0,
    ws_ypixel: 0,
};

/// Opens a terminal whose output goes to `pipe`. It is nobody's controlling terminal, so a program
/// that would ask for a password still fails at once.
pub fn leading_to(pipe: PipeWriter) -> io::Result<OwnedFd> {
    let (master, terminal) = open()?;
    make_raw(&terminal)?;
    // A process of its own, since a daemon may print after the supervisor has gone. It ends when
    // the terminal is closed.
    let mut relay = Command::new("cat");
    detach_with_output(relay.stdin(master).stdout(pipe).current_dir("/"))?;
    Ok(terminal)
}

/// The side that is read, and the side that is written.
fn open() -> io::Result<(OwnedFd, OwnedFd)> {
    let (mut master, mut terminal, mut size) = (-1, -1, SIZE);
    // SAFETY: each pointer is to a live value, or is null where that is allowed.
    checked(unsafe {
        libc::openpty(
            &mut master,
            &mut terminal,
            null_mut(),
            null_mut(),
            &raw mut size,
        )
    })?;
    // SAFETY: both have just been opened, and nothing else owns them.
    let [master, terminal] = [master, terminal].map(|fd| unsafe { OwnedFd::from_raw_fd(fd) });
    // Unlike the originals, the copies are not inherited by children.
    Ok((master.try_clone()?, terminal.try_clone()?))
}

/// Has output pass unchanged, and a read find the end of the input.
fn make_raw(terminal: &OwnedFd) -> io::Result<()> {
    let mut modes = MaybeUninit::uninit();
    // SAFETY: the descriptor is open, and `modes` is read only once `tcgetattr` has filled it.
    unsafe {
        checked(libc::tcgetattr(terminal.as_raw_fd(), modes.as_mut_ptr()))?;
        let mut modes = modes.assume_init();
        libc::cfmakeraw(&mut modes);
        modes.c_cc[libc::VMIN] = 0;
        checked(libc::tcsetattr(terminal.as_raw_fd(), libc::TCSANOW, &modes))
    }
}

fn checked(status: libc::c_int) -> io::Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Takes out the escape codes that a program sends to any terminal, whatever it is told.
#[derive(Default)]
pub struct EscapeFilter(StripBytes);

impl EscapeFilter {
    /// Takes the next output, which may begin or end within a code.
    pub fn plain(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut plain = Vec::with_capacity(bytes.len());
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let line = piece.strip_suffix(b"\n");
            plain.extend(self.0.strip_next(line.unwrap_or(piece)).flatten());
            if line.is_some() {
                plain.push(b'\n');
                // A code that never ends must not hide the lines after it.
                self.0 = StripBytes::new();
            }
        }
        plain
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_may_span_two_reads_but_not_two_lines() {
        let mut filter = EscapeFilter::default();
        let reads: [&[u8]; 3] = [b"a\x1b[3", b"2m\tcaf\xc3", b"\xa9\x1b]0;endless\nready\n"];
        let plain = reads.map(|bytes| filter.plain(bytes)).concat();
        assert_eq!(plain, "a\tcafé\nready\n".as_bytes());
    }
}
