//! A hook is a process for each tool call, and cannot afford to read megabytes each time. So a file
//! that has passed its check gets a time of change that nothing else would give it. Any write moves
//! that time, and until then the file is trusted, as the binary itself is.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

/// Whether the file's content is whole. `digest` keeps one sealed file from passing for another.
pub fn check_once(path: &Path, digest: &str, is_whole: impl Fn(&[u8]) -> bool) -> io::Result<bool> {
    let salt = digest
        .get(..7)
        .and_then(|hex| u64::from_str_radix(hex, 16).ok());
    let sealed = |length: u64| UNIX_EPOCH + Duration::from_secs(length + salt.unwrap_or(0));
    let found = path.metadata()?;
    if found.modified()? == sealed(found.len()) {
        return Ok(true);
    }
    // One handle is read and sealed, since another process may replace the file meanwhile.
    let (mut file, mut content) = (File::open(path)?, Vec::new());
    let length = file.read_to_end(&mut content)? as u64;
    let is_whole = is_whole(&content);
    if is_whole {
        // If this fails, the next load checks it again.
        let _ = file
            .sync_all()
            .and_then(|()| file.set_modified(sealed(length)));
    }
    Ok(is_whole)
}
