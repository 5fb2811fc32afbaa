//! Trees, keys, policies and logs for the tests.

use std::path::Path;
use std::sync::Arc;

use highkey_buffer::{BufferPool, PoolFile};
use highkey_core::*;
use highkey_key::{KeyBuf, Schema, ToValues};
use highkey_nbtree::{CheckDepth, KeyRange, Tree, TreeFormat, TreeOptions};
use highkey_page::{Entry, NodeLayout, Packed, Postgres};
use highkey_plugin::Registry;
use highkey_policy::Chain;
use parking_lot::Mutex;
use rand::prelude::*;
use rand_pcg::Pcg64;

/// Declares a test for each layout, from a function that is generic over it.
macro_rules! on_each_layout {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn packed() {
                super::$test::<highkey_page::Packed>();
            }

            #[test]
            fn postgres() {
                super::$test::<highkey_page::Postgres>();
            }
        }
    )+};
}
pub(crate) use on_each_layout;

pub(crate) trait Layout: NodeLayout {
    /// The longest value of a lone text column.
    const LONGEST_TEXT: usize;
    const MAX_TID: u64;
    /// About how many rows of one key a leaf holds.
    const POSTING_ROWS: u64;

    fn of(schema: Schema, deduplicate: bool) -> Self;

    fn parse(schema: &str) -> Self {
        Self::of(schema.parse().unwrap(), true)
    }
}

impl Layout for Packed {
    const LONGEST_TEXT: usize = Packed::MAX_KEY_SIZE - 1;
    const MAX_TID: u64 = u64::MAX;
    const POSTING_ROWS: u64 = 4000;

    fn of(schema: Schema, deduplicate: bool) -> Packed {
        Packed::new(schema).with_deduplication(deduplicate)
    }
}

impl Layout for Postgres {
    const LONGEST_TEXT: usize = 2692;
    const MAX_TID: u64 = Postgres::MAX_TID.0;
    const POSTING_ROWS: u64 = 1200;

    fn of(schema: Schema, deduplicate: bool) -> Postgres {
        Postgres::new(schema).with_deduplication(deduplicate)
    }
}

pub(crate) type MemoryTree<L, G = CountingLog> = Tree<L, MemoryStore, G>;

pub(crate) fn rng() -> Pcg64 {
    Pcg64::seed_from_u64(test_seed())
}

pub(crate) fn chain(text: &str) -> Chain {
    Registry::builtin().chain(text).unwrap()
}

/// An empty tree in memory, under the `postgres` chain.
pub(crate) fn tree<L: Layout>(schema: &str) -> MemoryTree<L> {
    tree_with(schema, TreeOptions::new(), CountingLog::new())
}

pub(crate) fn tree_with<L: Layout, G: Log>(
    schema: &str,
    options: TreeOptions,
    log: G,
) -> MemoryTree<L, G> {
    let tree = Tree::create(L::parse(schema), MemoryStore::new(), log, options).unwrap();
    tree.set_policy(chain("postgres"));
    tree
}

/// A file and a pool of about `frames` pages over it.
pub(crate) fn pooled(path: &Path, mode: OpenMode, frames: usize) -> (BufferPool, PoolFile) {
    let bytes = BufferPool::MIN_BYTES.max(frames * PAGE_SIZE);
    let pool = BufferPool::new(bytes, Arc::new(CountingLog::new())).unwrap();
    let file = pool.open(FileId(1), OsDisk.open(path, mode).unwrap()).unwrap();
    (pool, file)
}

pub(crate) fn key(schema: &Schema, values: impl ToValues) -> KeyBuf {
    let mut key = KeyBuf::new();
    schema.encode_prefix(values, &mut key).unwrap();
    key
}

/// The schema of [`wide`] keys.
pub(crate) const WIDE: &str = "id:int8,padding:text";

/// A key that sorts by `n` and is so wide that a leaf holds about seven.
pub(crate) fn wide(n: u64) -> KeyBuf {
    key(&WIDE.parse().unwrap(), (n, "x".repeat(1000).as_str()))
}

/// The schema of [`deep`] keys.
pub(crate) const DEEP: &str = "group:int8,shared:text,id:int8,padding:text";

/// Like [`wide`], but most pivots are wide too, so a few hundred keys make a tall tree.
pub(crate) fn deep(n: u64) -> KeyBuf {
    key(&DEEP.parse().unwrap(), (n / 12, "x".repeat(1400).as_str(), n, "y".repeat(1200).as_str()))
}

/// Inserts `make(n)` with row id `n`, for each number.
pub(crate) fn fill<L: NodeLayout, S: PageStore, G: Log>(
    tree: &Tree<L, S, G>,
    make: fn(u64) -> KeyBuf,
    numbers: impl IntoIterator<Item = u64>,
) {
    numbers.into_iter().for_each(|n| assert!(tree.insert(Entry::new(&make(n), Tid(n))).unwrap()));
}

/// Deletes what [`fill`] inserted.
pub(crate) fn drain<L: NodeLayout, S: PageStore, G: Log>(
    tree: &Tree<L, S, G>,
    make: fn(u64) -> KeyBuf,
    numbers: impl IntoIterator<Item = u64>,
) {
    numbers.into_iter().for_each(|n| assert!(tree.delete(&make(n), Tid(n)).unwrap()));
}

/// All row ids, in index order.
pub(crate) fn tids<L: NodeLayout, S: PageStore, G: Log>(tree: &Tree<L, S, G>) -> Vec<u64> {
    let mut cursor = tree.scan(KeyRange::all());
    std::iter::from_fn(|| cursor.next().unwrap().map(|entry| entry.tid.0)).collect()
}

/// The full check, which must pass. Returns the unfinished splits and deletions.
#[track_caller]
pub(crate) fn assert_sound<L: NodeLayout, S: PageStore, G: Log>(tree: &Tree<L, S, G>) -> u64 {
    let report = tree.check(CheckDepth::Entries).unwrap();
    assert!(report.is_sound(), "{report}");
    report.unfinished
}

/// The live pages of a level, from left to right.
pub(crate) fn level<L: NodeLayout, S: PageStore, G: Log>(
    tree: &Tree<L, S, G>,
    level: u32,
) -> Vec<PageId> {
    let mut pages = Vec::new();
    tree.walk_level(level, |id, _| pages.push(id)).unwrap();
    pages
}

pub(crate) fn page_of(store: &impl PageStore, id: PageId) -> Box<Page> {
    Box::new(store.read(id, Access::Normal).unwrap().clone())
}

/// Replaces a page behind the tree's back, as a bug would.
pub(crate) fn tamper(store: &impl PageStore, id: PageId, edit: impl FnOnce(&mut Page)) {
    let mut image = page_of(store, id);
    edit(&mut image);
    let (label, mut page) = (Label::new(RecordKind(0), store.file()), store.write(id).unwrap());
    change_pages(
        &CountingLog::new(),
        label,
        &WholePages,
        &mut [(&mut page, Edit::Replace(&image))],
    )
    .unwrap();
}

pub(crate) fn spreads<L: NodeLayout, S: PageStore, G: Log>(tree: &Tree<L, S, G>) -> u64 {
    tree.stats().spreads.values().sum()
}

pub(crate) fn merges<L: NodeLayout, S: PageStore, G: Log>(tree: &Tree<L, S, G>) -> u64 {
    tree.stats().merges.values().sum()
}

/// A log that keeps its records, numbered from 1.
#[derive(Default)]
pub(crate) struct Tape(pub(crate) Mutex<Vec<Vec<u8>>>);

impl Tape {
    pub(crate) fn len(&self) -> usize {
        self.0.lock().len()
    }

    /// The pages as recovery would find them after the first `count` records.
    pub(crate) fn recover<L: NodeLayout>(&self, layout: &L, count: usize) -> MemoryStore {
        let (store, format) = (MemoryStore::new(), TreeFormat::new(layout.clone()));
        for (bytes, lsn) in self.0.lock()[..count].iter().zip(1..) {
            replay(&store, &format, &LoggedRecord::decode(bytes).unwrap(), Lsn(lsn)).unwrap();
        }
        store
    }

    /// A tree of its own that carries on after the first `count` records.
    pub(crate) fn reopen<L: NodeLayout>(&self, layout: &L, count: usize) -> MemoryTree<L, Tape> {
        let tape = Tape(Mutex::new(vec![Vec::new(); count]));
        Tree::open(layout.clone(), self.recover(layout, count), tape).unwrap()
    }
}

impl Log for Tape {
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        let mut bytes = Vec::new();
        record.encode(None, &mut bytes);
        let mut records = self.0.lock();
        records.push(bytes);
        Ok(Lsn(records.len() as u64))
    }

    fn flush(&self, _through: Lsn) -> Result<()> {
        Ok(())
    }
}
