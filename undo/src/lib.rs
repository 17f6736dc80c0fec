//! Restore points of a folder: making them, and going back to one.
//!
//! A folder's points are one SQLite database, so a point is all there or not at all. Each version
//! of a file is a row, and its content is pieces that are stored once.

mod contents;
mod coverage;
mod entry;
mod history;
mod points;
mod record;
mod restore;
mod scan;
mod upkeep;

pub use coverage::Limits;
pub use entry::Entry;
pub use history::{Change, History, Point};
pub use points::Points;
pub use restore::Kept;
