//! Transactions and snapshots, through the public interface.

mod anomalies;
mod beside_writers;
mod calls;
mod model;
mod retries;
mod stress;

use std::sync::mpsc;
use std::time::Duration;

use highkey::{Database, Error, Index, IndexOptions, Options, Result, Tid, View};
use highkey_core::{inject, test_seed};
use highkey_sim::SimDisk;

/// Long enough for any machine. It ends only a test that has hung.
const DEADLINE: Duration = Duration::from_secs(120);

fn options() -> Options {
    Options::new().with_disk(SimDisk::new(test_seed()).shared()).with_background_threads(false)
}

fn open() -> Database {
    options().open("/db").unwrap()
}

/// A unique index from numbers to numbers, with these pairs.
fn map(db: &Database, name: &str, pairs: impl IntoIterator<Item = (i32, i32)>) -> Index {
    let index = db.create_index(name, IndexOptions::new("key:int4;value:int4").unique()).unwrap();
    pairs.into_iter().for_each(|(key, value)| index.put(key, 0, value).unwrap());
    index
}

#[track_caller]
fn pairs(view: &View, index: &Index) -> Vec<(i32, i32)> {
    let rows = view.scan(index).unwrap().map_rows(|row| Ok((row.key()?, row.included()?)));
    rows.collect::<Result<_>>().unwrap()
}

/// Runs `work` on another thread, and fails if that does not end while this one waits.
#[track_caller]
fn meanwhile<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, outcome) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    outcome.recv_timeout(DEADLINE).expect("the other thread was held up, or panicked")
}
