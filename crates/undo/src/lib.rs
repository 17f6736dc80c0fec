//! Restore points of a folder: making them, and going back to one.
//!
//! A folder's points are one SQLite database, so a point is all there or not at all. Each version
//! of a file is a row. Its content is pieces, which a home stores once for all its folders.

mod contents;
mod coverage;
mod databases;
mod entry;
mod fitting;
mod history;
mod left_out;
mod losses;
mod migration;
mod points;
mod record;
mod restore;
mod scan;
mod shelf;
mod tracked;
mod upkeep;
mod way_back;

pub use coverage::{is_generated, is_too_wide};
pub use entry::Entry;
pub use history::{Author, Change, FileChange, History, Point};
pub use losses::existing_removals;
pub use points::{Moment, Points};
pub use restore::{remove_empty_folder, replace_file};
pub use seams::undo::{Limits, Loss};
pub use shelf::Shelf;
pub use way_back::{Kept, Plan, Wish};
