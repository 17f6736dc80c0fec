//! What the pack needs of the operating system. It knows nothing of harnesses, components or loops.

pub mod child;
pub mod fence;
pub mod files;
pub mod git;
pub mod paths;
pub mod processes;
pub mod progress;
pub mod secrets;
pub mod text;
pub mod time;

use std::path::Path;

use sha2::{Digest, Sha256};

/// The digest by which the pack names and verifies content.
pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The same, of a file's content.
pub fn sha256_hex_of_file(path: &Path) -> anyhow::Result<String> {
    let mut hasher = Sha256::new();
    files::each_piece(path, |piece| hasher.update(piece))?;
    Ok(hex::encode(hasher.finalize()))
}
