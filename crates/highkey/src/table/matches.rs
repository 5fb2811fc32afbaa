//! Scans of a secondary index.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use highkey_core::{Result, Tid};
use highkey_key::{AsKey, Codec, Key};
use highkey_nbtree::{Direction, KeyRange};
use highkey_page::{Entries, Entry};

use super::entries::out_of_step;
use super::scope::Access;
use super::values::Values;
use super::{keys, rows};
use crate::open_index::state::IndexState;
use crate::snapshot::rows::RowFinder;
use crate::{Index, Scan};

/// The rows that a [`SecondaryIndex`](super::SecondaryIndex) finds, each as its own key and its value,
/// in the order of the index. It is owned and of one moment, as [`Rows`](super::Rows) are.
pub struct Matches<I, K, V> {
    scan: Scan,
    source: Source,
    has_failed: bool,
    types: PhantomData<fn(I, K) -> V>,
}

struct Source {
    index: Arc<IndexState>,
    rows: RowFinder,
    values: Values,
    found: Entries,
}

impl<I: Key, K: Key, V: Codec> Matches<I, K, V> {
    pub(super) fn new(table: Access<'_>, index: &Arc<IndexState>, range: KeyRange) -> Result<Self> {
        table.in_view(|view| {
            // Another thread's write to the transaction must not fall between the two.
            let _turn = view.pending_if_any().map(|pending| pending.tables.lock());
            let rows = view.row_finder(&table.table.rows)?;
            let scan = view.scan_encoded(&Index::new(view.database(), index.clone()), range)?;
            let source = Source {
                index: index.clone(),
                rows,
                values: table.values(view),
                found: Entries::default(),
            };
            Ok(Matches { scan, source, has_failed: false, types: PhantomData })
        })
    }

    /// Keeps only what comes after the row `key` under `index_key`, which need not be there any more.
    /// Give it the last of a page of results to get the next, in one search.
    pub fn after(
        self,
        index_key: &(impl AsKey<I> + ?Sized),
        key: &(impl AsKey<K> + ?Sized),
    ) -> Result<Self> {
        self.resumed(Direction::Forwards, index_key, key)
    }

    /// As [`after`](Self::after), for a scan that is read backwards: it keeps what comes before.
    pub fn before(
        self,
        index_key: &(impl AsKey<I> + ?Sized),
        key: &(impl AsKey<K> + ?Sized),
    ) -> Result<Self> {
        self.resumed(Direction::Backwards, index_key, key)
    }

    /// Only the index's key and the row's. No row is read.
    pub fn keys(self) -> impl DoubleEndedIterator<Item = Result<(I, K)>> {
        Mapped(self, |source: &mut Source, entry: &[u8]| {
            let (index_key, key) = source.split::<I>(entry)?;
            Ok((index_key, rows::decode_key(&source.values.table, key)?))
        })
    }

    /// Each row with the index's key before it.
    pub fn with_index_keys(self) -> impl DoubleEndedIterator<Item = Result<(I, K, V::Item)>> {
        Mapped(self, Source::read::<I, K, V>)
    }

    fn resumed(
        mut self,
        direction: Direction,
        index_key: &(impl AsKey<I> + ?Sized),
        key: &(impl AsKey<K> + ?Sized),
    ) -> Result<Self> {
        let mut entry = keys::encoded(index_key);
        key.encode_key(&mut entry);
        self.scan.skip_through(direction, Entry::new(&entry, Tid(0))).map(|()| self)
    }

    fn step<T>(
        &mut self,
        direction: Direction,
        read: impl FnOnce(&mut Source, &[u8]) -> Result<T>,
    ) -> Option<Result<T>> {
        if self.has_failed {
            return None;
        }
        let item = self
            .scan
            .next_entry(direction)
            .transpose()?
            .and_then(|it| read(&mut self.source, it.key));
        self.has_failed = item.is_err();
        Some(item)
    }
}

impl Source {
    /// The index's key, and the bytes of the row's.
    fn split<'e, I: Key>(&self, entry: &'e [u8]) -> Result<(I, &'e [u8])> {
        let mut rest = entry;
        let key = I::decode_key(&mut rest)
            .ok_or_else(|| out_of_step(&self.index, entry, "cannot read its entry"))?;
        Ok((key, rest))
    }

    fn read<I: Key, K: Key, V: Codec>(&mut self, entry: &[u8]) -> Result<(I, K, V::Item)> {
        let (index_key, key) = self.split(entry)?;
        self.found.clear();
        self.rows.find(key, &mut self.found)?;
        let row = self
            .found
            .get(0)
            .ok_or_else(|| out_of_step(&self.index, entry, "has no row for its entry"))?;
        rows::decode_row::<K, V>(&self.values, row).map(|(key, value)| (index_key, key, value))
    }

    fn row<I: Key, K: Key, V: Codec>(&mut self, entry: &[u8]) -> Result<(K, V::Item)> {
        self.read::<I, K, V>(entry).map(|(_, key, value)| (key, value))
    }
}

impl<I: Key, K: Key, V: Codec> Iterator for Matches<I, K, V> {
    type Item = Result<(K, V::Item)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step(Direction::Forwards, Source::row::<I, K, V>)
    }

    fn last(mut self) -> Option<Self::Item> {
        self.next_back()
    }
}

impl<I: Key, K: Key, V: Codec> DoubleEndedIterator for Matches<I, K, V> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step(Direction::Backwards, Source::row::<I, K, V>)
    }
}

struct Mapped<I, K, V, F>(Matches<I, K, V>, F);

impl<I: Key, K: Key, V: Codec, T, F: Fn(&mut Source, &[u8]) -> Result<T>> Iterator
    for Mapped<I, K, V, F>
{
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.0.step(Direction::Forwards, &self.1)
    }

    fn last(mut self) -> Option<Self::Item> {
        self.next_back()
    }
}

impl<I: Key, K: Key, V: Codec, T, F> DoubleEndedIterator for Mapped<I, K, V, F>
where
    F: Fn(&mut Source, &[u8]) -> Result<T>,
{
    fn next_back(&mut self) -> Option<Result<T>> {
        self.0.step(Direction::Backwards, &self.1)
    }
}

impl<I, K, V> fmt::Debug for Matches<I, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Matches").field("index", &self.source.index.name).finish_non_exhaustive()
    }
}
