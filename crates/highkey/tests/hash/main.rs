//! Hash indexes in a database.

mod churn;
mod crashes;
mod members;
mod sessions;

use highkey::{CheckDepth, Database, HashOptions, Index, IndexOptions, Options};
use highkey_sim::SimDisk;

fn options(disk: &SimDisk) -> Options {
    Options::new()
        .with_disk(disk.shared())
        .with_cache_bytes(16 << 20)
        .with_log_segment_bytes(1 << 20)
        .with_background_threads(false)
}

fn new_database() -> (SimDisk, Database) {
    let disk = SimDisk::new(highkey_core::test_seed());
    let db = options(&disk).open("/db").unwrap();
    (disk, db)
}

fn buckets_of(entries: u32) -> HashOptions {
    HashOptions::new().with_seed(1).with_entries_per_bucket(entries)
}

fn hashed(schema: &str, entries_per_bucket: u32) -> IndexOptions {
    IndexOptions::new(schema).with_hash(buckets_of(entries_per_bucket))
}

/// Checks the index, and returns its number of entries.
#[track_caller]
fn checked(index: &Index) -> u64 {
    let report = index.check(CheckDepth::Entries).unwrap();
    assert!(report.is_sound(), "{report}");
    report.entries
}
