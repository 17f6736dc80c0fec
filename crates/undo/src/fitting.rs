//! Leaves out of a scanned tree what would not fit within the limits.

use std::collections::HashMap;
use std::path::PathBuf;

use seams::undo::Limits;

use crate::entry::GIT;
use crate::left_out::LeftOut;
use crate::scan::{Listing, size_of_all};

pub fn fit(listings: &mut Vec<Listing>, limits: Limits) {
    limit_histories(listings, limits);
    make_room(listings, limits);
}

/// Leaves the largest histories out, so that they cannot crowd out the working files.
fn limit_histories(listings: &mut Vec<Listing>, limits: Limits) {
    let mut sizes = HashMap::<PathBuf, u64>::new();
    for listing in listings.iter().filter(|listing| listing.is_history) {
        let git = listing
            .path
            .ancestors()
            .filter(|folder| folder.ends_with(GIT))
            .last();
        *sizes
            .entry(git.unwrap_or(&listing.path).into())
            .or_default() += listing.summary().bytes;
    }
    let mut sizes: Vec<_> = sizes.into_iter().map(|(git, bytes)| (bytes, git)).collect();
    sizes.sort();
    let mut total = 0;
    for (bytes, git) in sizes {
        total += bytes;
        if total > limits.history_bytes() {
            listings.retain(|listing| !listing.path.starts_with(&git));
            let parents = listings
                .iter_mut()
                .filter(|listing| Some(&*listing.path) == git.parent());
            let found = parents.flat_map(|listing| &mut listing.found);
            found
                .filter(|found| found.name == GIT)
                .for_each(|found| found.left_out = Some(LeftOut::TooLargeHistory));
        }
    }
}

/// Leaves the largest files out until two such points would fit.
fn make_room(listings: &mut [Listing], limits: Limits) {
    let mut largest = limits.total_bytes();
    while largest > 0 && size_of_all(listings) > limits.total_bytes() / 2 {
        largest /= 2;
        let files = listings
            .iter_mut()
            .filter(|listing| !listing.is_history)
            .flat_map(|listing| &mut listing.found);
        files
            .filter(|file| file.stored_bytes() > largest)
            .for_each(|file| file.left_out = Some(LeftOut::NoRoom));
    }
}
