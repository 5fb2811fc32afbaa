//! What is fixed when a hash index is made.

use std::hash::{BuildHasher, RandomState};

use highkey_core::{Error, Result};
use highkey_key::Schema;

/// The settings of a hash index, kept on its metapage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HashOptions {
    /// A bucket is added when the count exceeds this many for each. With `None` it follows the
    /// size of the entries, so that the mean bucket fills two thirds of a page.
    pub entries_per_bucket: Option<u32>,
    /// Whether to store 48 bits of each key's hash instead of the key. Keys may then be of any
    /// length, and lookups return candidates that the caller must check against its rows.
    pub lossy: bool,
    /// Varies the hash function, so that keys which collide in one index do not in another.
    pub seed: u64,
}

impl HashOptions {
    /// An exact index with a random seed, whose buckets follow the size of its entries.
    pub fn new() -> HashOptions {
        let seed = RandomState::new().hash_one(());
        HashOptions { entries_per_bucket: None, lossy: false, seed }
    }

    /// Fixes the entries for each bucket, at one or more.
    #[must_use]
    pub fn with_entries_per_bucket(self, entries: u32) -> HashOptions {
        HashOptions { entries_per_bucket: Some(entries), ..self }
    }

    /// Sets whether only hashes are stored.
    #[must_use]
    pub fn with_lossy(self, lossy: bool) -> HashOptions {
        HashOptions { lossy, ..self }
    }

    /// Sets the seed, for runs that must repeat exactly.
    #[must_use]
    pub fn with_seed(self, seed: u64) -> HashOptions {
        HashOptions { seed, ..self }
    }

    /// Refuses what making an index with these settings and columns would.
    pub fn validate(self, schema: &Schema) -> Result<()> {
        let refusal = if self.entries_per_bucket == Some(0) {
            "a bucket is for at least one entry, not 0"
        } else if !schema.included_columns().is_empty() {
            "a hash index has no included columns; use a B-tree"
        } else {
            return Ok(());
        };
        Err(Error::InvalidInput(refusal.into()))
    }
}

impl Default for HashOptions {
    fn default() -> HashOptions {
        HashOptions::new()
    }
}
