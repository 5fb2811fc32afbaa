//! The database, through its public interface.

mod allocation;
mod batches;
mod compact;
mod crashes;
mod damage;
mod indexes;
mod locking;
mod merges;
mod moments;
mod permissions;
mod recovery;
mod replay_order;
mod replication;
mod scans;
mod shortages;
mod stored;
mod upkeep;
mod windows;

use highkey::raw::Disk;
use highkey::{CheckDepth, Database, Index, IndexOptions, Layout, Options};
use highkey_core::test_seed;
use highkey_sim::SimDisk;
use highkey_stress::{FOLDER, Rig};

/// A disk, and options under which a few dozen keys fill the cache and several log segments.
struct Bench {
    disk: SimDisk,
    options: Options,
    layout: Layout,
}

impl Bench {
    fn new(layout: Layout) -> Bench {
        Bench::on(SimDisk::new(test_seed()), layout)
    }

    fn on(disk: SimDisk, layout: Layout) -> Bench {
        let options = Rig::SMALL.options(&disk).with_checkpoint_bytes(u64::MAX);
        Bench { disk, options, layout }
    }

    fn fork(&self, seed: u64) -> Bench {
        Bench::on(self.disk.fork(seed), self.layout)
    }

    fn open(&self) -> Database {
        self.options.open(FOLDER).unwrap()
    }

    fn define(&self, schema: &str) -> IndexOptions {
        IndexOptions::new(schema).with_layout(self.layout)
    }

    /// The index `wide`, with these numbers as large keys and as row ids, committed.
    fn wide(&self, db: &Database, numbers: impl IntoIterator<Item = u32>) -> Index {
        let index = db.ensure_index("wide", self.define("key:text")).unwrap();
        numbers.into_iter().for_each(|n| assert!(index.insert(key(n), u64::from(n)).unwrap()));
        db.commit().unwrap();
        index
    }

    fn cut_power<T>(&self, handles: T) {
        highkey_stress::cut_power(&self.disk, handles);
    }

    fn files(&self, folder: &str, suffix: &str) -> Vec<String> {
        let names = self.disk.list(folder.as_ref()).unwrap().into_iter();
        names.filter(|name| name.ends_with(suffix)).map(|name| format!("{folder}/{name}")).collect()
    }

    /// The log's segments, oldest first.
    fn segments(&self) -> Vec<String> {
        self.files("/db/log", ".log")
    }
}

fn on_both_layouts(test: impl Fn(Bench)) {
    Layout::ALL.iter().for_each(|&layout| test(Bench::new(layout)));
}

fn key(number: u32) -> String {
    Rig::SMALL.key(number)
}

/// The row ids of an index that passes the full check.
#[track_caller]
fn rows(index: &Index) -> Vec<u64> {
    let report = index.check(CheckDepth::Entries).unwrap();
    assert!(report.is_sound(), "{report}");
    ids(index.scan().unwrap().tids())
}

#[track_caller]
fn ids(tids: impl Iterator<Item = highkey::Result<highkey::Tid>>) -> Vec<u64> {
    tids.map(|tid| tid.unwrap().0).collect()
}

#[track_caller]
fn expect_wide(db: &Database, numbers: impl IntoIterator<Item = u64>) {
    assert_eq!(rows(&db.index("wide").unwrap()), Vec::from_iter(numbers));
}

#[track_caller]
fn expect_error<T>(outcome: highkey::Result<T>, words: &str) {
    let message = outcome.err().expect("it should have failed").to_string();
    assert!(message.contains(words), "{message}");
}
