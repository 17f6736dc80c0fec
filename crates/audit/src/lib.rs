//! The closeout audit: what changed on a repository's remotes, and whether it was meant to.

mod compare;
mod grants;
mod pushes;
mod snapshot;

pub use compare::{Change, Cover, compare};
pub use grants::Grants;
pub use pushes::logged_since;
pub use snapshot::Snapshot;
