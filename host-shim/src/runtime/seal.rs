//! A hook is a process for each tool call, and cannot afford to read megabytes each time. So a file
//! that has passed its check gets a time of change that nothing else would give it. Any write moves
//! that time, and until then the file is trusted, as the binary itself is.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;

/// `digest` keeps one sealed file from passing for another.
pub fn check_once(path: &Path, digest: &str, check: impl FnOnce() -> Result<()>) -> Result<()> {
    let Ok(found) = path.metadata() else {
        return check();
    };
    let salt = digest
        .get(..7)
        .and_then(|hex| u64::from_str_radix(hex, 16).ok());
    let sealed = UNIX_EPOCH + Duration::from_secs(found.len() + salt.unwrap_or(0));
    if found.modified()? != sealed {
        // Opened first, so that a file that replaces this one meanwhile is not sealed unseen.
        let file = File::open(path);
        check()?;
        // If this fails, the next load checks it again.
        let _ = file.and_then(|file| file.sync_all().and_then(|()| file.set_modified(sealed)));
    }
    Ok(())
}
