//! Tells values apart within one run. Nothing here is stored, so any hash will do.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

pub fn fingerprint(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
