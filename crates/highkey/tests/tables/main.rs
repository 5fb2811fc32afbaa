//! Tables, through the public interface.

mod calls;
mod indexes;
mod large;
mod model;
mod stress;

use std::fmt::Debug;

use highkey::{Database, Error, Options, Result, Table};
use highkey_core::test_seed;
use highkey_sim::SimDisk;

const FOLDER: &str = "/db";

fn options(disk: &SimDisk) -> Options {
    Options::new().with_disk(disk.shared()).with_background_threads(false)
}

fn open() -> Database {
    Database::in_memory().unwrap()
}

#[track_caller]
fn all<T>(items: Result<impl Iterator<Item = Result<T>>>) -> Vec<T> {
    items.unwrap().collect::<Result<_>>().unwrap()
}

#[track_caller]
fn expect_error<T: Debug>(outcome: Result<T>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[track_caller]
fn expect_sound(db: &Database, name: &str) -> highkey::table::TableReport {
    let report = db.check_table(name).unwrap();
    assert!(report.is_sound(), "{report}");
    report
}

/// Bytes in which no two chunks are alike.
fn pattern(len: usize, stamp: u8) -> Vec<u8> {
    (0..len).map(|place| (place ^ place >> 8 ^ place >> 16) as u8 ^ stamp).collect()
}
