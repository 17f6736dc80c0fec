//! A loop's record: what it changed, which of that decides its check, and the originals.
//!
//! The record is made from a restore point, and keeps its own copy of each file that changed. It
//! finds facts and moves files. What follows from them is loop-continuation's to decide.

mod check_files;
mod commits;
mod copies;
mod ecosystems;
mod ledger;
mod orders;
mod patch;
mod plan;
mod record;
mod remotes;
mod swap;
mod take_back;
mod work;

pub use orders::obey;
pub use record::Record;
pub use take_back::TakingBack;
pub use work::{ChangedFile, Kind, Work};
