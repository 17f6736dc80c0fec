//! Tells another process to read the store, so that nothing has to poll it.
//!
//! A doorbell is a FIFO. Unlike a socket it has no limit on its path's length, and unlike a pid it
//! cannot be mistaken for another process: it opens for writing only while its listener lives.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sys::sha256_hex;

use crate::Home;
use crate::home::create_private_dir;
use crate::store::fresh_id;

/// Listens until it is dropped.
pub struct Doorbell {
    path: PathBuf,
    listening: Option<Arc<()>>,
}

impl Doorbell {
    /// Calls `rung`, on another thread, after each change to the conversation. Listen first and
    /// then read the store, so that no change falls between the two.
    pub fn listen(
        home: &Home,
        conversation: &str,
        rung: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        let name = format!("{}{}", prefix(conversation), fresh_id());
        Self::at(conversations(home).join(name), rung)
    }

    /// Tells every listener of the conversation that it changed.
    pub fn ring(home: &Home, conversation: &str) {
        bells_of(home, conversation).for_each(|bell| ring(&bell));
    }

    /// Whether a live process listens to the conversation's doorbell. This rings nobody.
    pub fn has_listener(home: &Home, conversation: &str) -> bool {
        bells_of(home, conversation).any(|bell| press(&bell).is_ok())
    }

    pub(crate) fn for_supervisor(
        home: &Home,
        process_id: &str,
        rung: impl Fn() + Send + 'static,
    ) -> io::Result<Self> {
        Self::at(home.bells().join(process_id), rung)
    }

    pub(crate) fn ring_supervisor(home: &Home, process_id: &str) {
        ring(&home.bells().join(process_id));
    }

    pub(crate) fn has_supervisor(home: &Home, process_id: &str) -> bool {
        !matches!(press(&home.bells().join(process_id)), Err(error) if is_absent(&error))
    }

    fn at(path: PathBuf, rung: impl Fn() + Send + 'static) -> io::Result<Self> {
        let folder = path.parent().expect("a doorbell is in a folder");
        create_private_dir(folder)?;
        // It gets its name once it is open, or a ringer could clear it away as abandoned.
        let unnamed = folder.join(format!(".{}", fresh_id()));
        make_fifo(&unnamed)?;
        // Holding the write end too keeps reads from reporting end of file.
        let mut fifo = File::options().read(true).write(true).open(&unnamed)?;
        fs::rename(&unnamed, &path)?;

        let listening = Arc::new(());
        let still_listening = Arc::downgrade(&listening);
        std::thread::spawn(move || {
            while fifo.read(&mut [0; 512]).is_ok() && still_listening.strong_count() > 0 {
                rung();
            }
        });
        Ok(Self {
            path,
            listening: Some(listening),
        })
    }
}

impl Drop for Doorbell {
    fn drop(&mut self) {
        self.listening = None;
        ring(&self.path);
        let _ = fs::remove_file(&self.path);
    }
}

fn conversations(home: &Home) -> PathBuf {
    home.bells().join("conversations")
}

fn bells_of(home: &Home, conversation: &str) -> impl Iterator<Item = PathBuf> {
    let listing = fs::read_dir(conversations(home));
    let prefix = prefix(conversation);
    let bells = listing.into_iter().flatten().flatten();
    bells
        .filter(move |bell| bell.file_name().as_bytes().starts_with(prefix.as_bytes()))
        .map(|bell| bell.path())
}

/// Harnesses let users choose ids, so an id is not safe as a file name.
fn prefix(conversation: &str) -> String {
    format!("{}.", &sha256_hex(conversation.as_bytes())[..16])
}

fn ring(path: &Path) {
    // A write fails only when the FIFO is full, and then the listener has been rung already.
    if let Ok(mut fifo) = press(path) {
        let _ = fifo.write(&[0]);
    }
}

/// Opens a doorbell for writing, and removes it if its listener has died.
fn press(path: &Path) -> io::Result<File> {
    let opened = File::options()
        .write(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path);
    if opened.as_ref().is_err_and(is_absent) {
        let _ = fs::remove_file(path);
    }
    opened
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ENXIO | libc::ENOENT))
}

/// Creates a FIFO that only the user can open. Fails if the path exists.
pub fn make_fifo(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: `path` is a NUL-terminated string that outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
