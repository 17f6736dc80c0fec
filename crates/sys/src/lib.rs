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

use sha2::{Digest, Sha256};

/// The digest by which the pack names and verifies content.
pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
