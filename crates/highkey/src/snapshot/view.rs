//! The lookups and scans of a snapshot, which are also a transaction's.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeBounds;
use std::sync::{Arc, OnceLock};

use highkey_core::{Error, Lsn, Result, Tid};
use highkey_hash::BucketCopy;
use highkey_key::{FromValues, KeyBuf, ToValues};
use highkey_nbtree::KeyRange;
use highkey_page::Entry;
use parking_lot::{Mutex, ReentrantMutex};

use crate::changes::skips::Asked;
use crate::commit::reads::Reads;
use crate::commit::writes::WriteSet;
use crate::lookup::{encode_prefix, encode_range, first_value};
use crate::open_index::file::{Pinned, Structure, with_tree};
use crate::open_index::hash::{self, HashFile};
use crate::reading::instant::{Instant, Purpose};
use crate::reading::reader::{Layers, Reader};
use crate::scan::hash_row;
use crate::storage::watch::Watch;
use crate::table::work::TableWork;
use crate::table_format::Role;
use crate::{Database, Index, MultiScan, Row, Scan, invalid};

/// What a [`Snapshot`](crate::Snapshot) or a [`Transaction`](crate::Transaction) sees. Both lend one,
/// so a function that takes `&View` can read through either.
///
/// [`table`](Self::table) gives a table as it is seen here. Each other method is the [`Index`]
/// method of the same name, with the index as its first argument. A scan is owned, and may outlive
/// the view. In a transaction, it shows the transaction's own writes up to when it was started.
pub struct View {
    pub(crate) instant: Arc<Instant>,
    pub(super) pending: Option<Box<Pending>>,
    db: Database,
}

/// What a transaction adds to its snapshot.
pub(crate) struct Pending {
    /// Locked only to sort the changes for a read.
    pub(crate) writes: Mutex<WriteSet>,
    pub(crate) reads: Arc<Mutex<Reads>>,
    pub(crate) watch: Watch,
    /// An index that it has tried to read, and that is newer than it.
    pub(crate) missed: OnceLock<String>,
    /// Held through each write to a table that takes several steps.
    pub(crate) tables: ReentrantMutex<RefCell<TableWork>>,
}

impl View {
    pub(crate) fn of_snapshot(db: &Database, purpose: Purpose) -> Result<View> {
        let (instant, _) =
            Instant::now(db.engine().files.journal(), &db.engine().catalog, purpose)?;
        Ok(View { instant: Arc::new(instant), pending: None, db: db.clone() })
    }

    pub(crate) fn of_transaction(db: &Database) -> Result<View> {
        let files = &db.engine().files;
        files.check_writable()?;
        let (instant, watch) =
            Instant::now(files.journal(), &db.engine().catalog, Purpose::Transaction)?;
        let limit = files.options().transaction_bytes;
        let pending = Pending {
            writes: Mutex::new(WriteSet::new(limit)),
            reads: Arc::new(Mutex::new(Reads::new(limit))),
            watch: watch.expect("one was asked for"),
            missed: OnceLock::new(),
            tables: ReentrantMutex::default(),
        };
        Ok(View { instant: Arc::new(instant), pending: Some(Box::new(pending)), db: db.clone() })
    }

    pub(crate) fn without_pending(&self) -> View {
        View { instant: self.instant.clone(), pending: None, db: self.db.clone() }
    }

    #[inline(always)]
    pub(crate) fn database(&self) -> &Database {
        &self.db
    }

    pub(crate) fn pending_if_any(&self) -> Option<&Pending> {
        self.pending.as_deref()
    }

    pub(crate) fn pending(&self) -> &Pending {
        self.pending.as_deref().expect("it is a transaction's")
    }

    #[inline(always)]
    pub(crate) fn pending_mut(&mut self) -> &mut Pending {
        self.pending.as_deref_mut().expect("it is a transaction's")
    }

    /// Lets go of the snapshot, so that a commit keeps no history for itself.
    pub(crate) fn into_pending(self) -> (Database, Box<Pending>) {
        (self.db, self.pending.expect("it is a transaction's"))
    }

    /// The place in the log that it shows. Every write up to there is seen, and none after.
    pub fn position(&self) -> Lsn {
        self.instant.position
    }

    /// The index that had this name at that time, even if it has been dropped since.
    pub fn index(&self, name: &str) -> Result<Index> {
        let now = self.db.engine().catalog.index(name);
        Ok(Index::new(&self.db, self.instant.catalog.index(name, now)?))
    }

    /// As [`Index::get`].
    #[inline]
    pub fn get(&self, index: &Index, key: impl ToValues) -> Result<Option<Tid>> {
        let mut encoded = KeyBuf::new();
        index.schema().encode_prefix(key, &mut encoded).map_err(invalid)?;
        self.get_encoded(index, &encoded)
    }

    /// As [`Index::get_encoded`].
    #[inline]
    pub fn get_encoded(&self, index: &Index, key: &[u8]) -> Result<Option<Tid>> {
        let file = self.file_of(index)?;
        if let Some(layers) = self.prepare_lookup(index, &file, key)? {
            return match &file.structure {
                Structure::Hash(hash) => Ok(self.rows_of(hash, &layers, key)?.first().copied()),
                _ => self.first_amended(index, KeyRange::prefix(key), |it| Ok(it.tid)),
            };
        }
        let moment = self.instant.pages()?;
        with_tree!(&file.structure, tree => tree.as_of(moment).first(key), index => {
            hash::if_whole(index, key, index.as_of(moment).first(key)?)
        })
    }

    /// As [`Index::get_each`].
    pub fn get_each(
        &self,
        index: &Index,
        keys: impl IntoIterator<Item: ToValues>,
    ) -> Result<Vec<Option<Tid>>> {
        keys.into_iter().map(|key| self.get(index, key)).collect()
    }

    /// As [`Index::get_all`].
    pub fn get_all(&self, index: &Index, key: impl ToValues) -> Result<Vec<Tid>> {
        let (file, key) = (self.file_of(index)?, encode_prefix(index.schema(), key)?);
        let Structure::Hash(hash) = &file.structure else {
            return self.scan_encoded(index, KeyRange::prefix(&key))?.tids().collect();
        };
        self.rows_of(hash, &self.prepare_lookup(index, &file, &key)?.unwrap_or_default(), &key)
    }

    /// As [`Index::value`].
    pub fn value<T: for<'a> FromValues<'a>>(
        &self,
        index: &Index,
        key: impl ToValues,
    ) -> Result<Option<T>> {
        let (file, schema) = (self.file_of(index)?, index.schema());
        let key = encode_prefix(schema, key)?;
        if self.prepare_lookup(index, &file, &key)?.is_some() {
            let included = |entry: Entry<'_>| Row::new(schema, entry).included();
            return self.first_amended(index, KeyRange::prefix(&key), included);
        }
        let moment = self.instant.pages()?;
        first_value(
            schema,
            |found| with_tree!(&file.structure, tree => tree.as_of(moment).first_entry(&key, found)),
        )
    }

    /// As [`Index::contains`].
    pub fn contains(&self, index: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<bool> {
        let (file, row, mut encoded) = (self.file_of(index)?, row.into(), KeyBuf::new());
        index.schema().encode_key(key, &mut encoded).map_err(invalid)?;
        let entry = Entry::new(&encoded, row);
        if let Some(layers) = self.prepare_lookup(index, &file, entry.key)? {
            return Ok(match &file.structure {
                Structure::Hash(hash) => self.rows_of(hash, &layers, entry.key)?.contains(&row),
                _ => self
                    .first_amended(index, KeyRange::between(entry, entry), |_| Ok(()))?
                    .is_some(),
            });
        }
        let moment = self.instant.pages()?;
        with_tree!(&file.structure, tree => tree.as_of(moment).contains(entry.key, row), hash => {
            hash.as_of(moment).contains(entry.key, row)
        })
    }

    /// As [`Index::first`].
    pub fn first<K: for<'a> FromValues<'a>>(&self, index: &Index) -> Result<Option<(K, Tid)>> {
        self.scan(index)?.keys().next().transpose()
    }

    /// As [`Index::last`].
    pub fn last<K: for<'a> FromValues<'a>>(&self, index: &Index) -> Result<Option<(K, Tid)>> {
        self.scan(index)?.keys().next_back().transpose()
    }

    /// As [`Index::scan`].
    pub fn scan(&self, index: &Index) -> Result<Scan> {
        self.scan_encoded(index, KeyRange::all())
    }

    /// As [`Index::prefix`].
    pub fn prefix(&self, index: &Index, leading: impl ToValues) -> Result<Scan> {
        self.scan_encoded(index, KeyRange::prefix(&encode_prefix(index.schema(), leading)?))
    }

    /// As [`Index::range`].
    pub fn range<K: ToValues>(&self, index: &Index, bounds: impl RangeBounds<K>) -> Result<Scan> {
        self.scan_encoded(index, encode_range(index.schema(), &bounds)?)
    }

    /// As [`Index::scan_encoded`].
    pub fn scan_encoded(&self, index: &Index, range: KeyRange) -> Result<Scan> {
        let file = self.file_of(index)?;
        let Some(Pending { writes, reads, .. }) = self.pending.as_deref() else {
            return Scan::new(file, self.reader(index, None)?, range);
        };
        let (writes, file_id) = (writes.lock(), file.id());
        let asked = Asked { file: file_id, range, progress: writes.progress(&index.state) };
        let range =
            reads.lock().skips.narrow(&asked, |from| writes.inserted_from(&index.state, from));
        drop(writes);
        Scan::new(file, self.reader(index, Some(asked))?, range)
    }

    /// As [`Index::any_of`].
    pub fn any_of(
        &self,
        index: &Index,
        keys: impl IntoIterator<Item: ToValues>,
    ) -> Result<MultiScan> {
        MultiScan::of_keys(self.reader(index, None)?, keys)
    }

    /// As [`Index::skip_scan`].
    pub fn skip_scan<K: ToValues>(
        &self,
        index: &Index,
        skipped: usize,
        bounds: impl RangeBounds<K>,
    ) -> Result<MultiScan> {
        MultiScan::skipping(self.reader(index, None)?, skipped, bounds)
    }

    /// As [`Index::for_each`].
    pub fn for_each(
        &self,
        index: &Index,
        mut visit: impl FnMut(Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let file = self.file_of(index)?;
        let Structure::Hash(hash) = &file.structure else {
            return self.scan(index)?.map_rows(visit).collect();
        };
        let layers = self.prepare_lookup(index, &file, &[])?.unwrap_or_default();
        // The keys that have changes are passed over, and looked up afterwards.
        let changed: BTreeMap<_, _> = layers
            .iter()
            .flat_map(|it| it.keys())
            .map(|key| (hash.fingerprint(key), key))
            .collect();
        let mut bucket = BucketCopy::new();
        while hash.as_of(self.instant.pages()?).copy_next_bucket(&mut bucket)? {
            let mut unchanged = bucket.entries().filter(|(key, _)| !changed.contains_key(*key));
            unchanged.try_for_each(|(key, tid)| visit(hash_row(hash, key, tid)))?;
        }
        changed.into_values().try_for_each(|key| {
            let mut rows = self.rows_of(hash, &layers, key)?.into_iter();
            rows.try_for_each(|tid| visit(hash_row(hash, key, tid)))
        })
    }

    /// The file that held the index then.
    #[inline(always)]
    pub(crate) fn file_of(&self, index: &Index) -> Result<Pinned> {
        index.expect_of(&self.db)?;
        if index.state.role == Some(Role::Values) && !self.instant.reads_old_values {
            return Err(invalid("a snapshot reads large values only through their table"));
        }
        self.instant.catalog.file_of(&index.state)?.ok_or_else(|| self.newer_index(index))
    }

    /// Running a transaction again gives it the index.
    #[cold]
    fn newer_index(&self, index: &Index) -> Error {
        let name = index.name().to_owned();
        let Some(pending) = &self.pending else { return index.state.missing() };
        pending.missed.get_or_init(|| name.clone());
        Error::Conflict { index: name, key: None }
    }

    /// Notes that the keys with these leading bytes are read. Returns the changes that the pages
    /// lack, if any of them may matter.
    #[inline(always)]
    fn prepare_lookup(&self, index: &Index, file: &Pinned, key: &[u8]) -> Result<Option<Layers>> {
        if self.pending.is_none() && self.instant.is_settled() {
            return Ok(None);
        }
        self.prepare_lookup_slowly(index, file, key)
    }

    #[inline(never)]
    fn prepare_lookup_slowly(
        &self,
        index: &Index,
        file: &Pinned,
        key: &[u8],
    ) -> Result<Option<Layers>> {
        if let Some(pending) = &self.pending {
            let mut reads = pending.reads.lock();
            reads.admit(&index.state, file.id())?;
            reads.add_lookup(file.id(), key);
        }
        let mut layers = self.layers(index, file);
        layers.retain(|layer| layer.touches(key));
        Ok((!layers.is_empty()).then_some(layers))
    }

    pub(super) fn layers(&self, index: &Index, file: &Pinned) -> Layers {
        let mut layers: Layers = self.instant.layers(file.id()).collect();
        if let Some(pending) = &self.pending {
            layers.extend(pending.writes.lock().layers(&index.state));
        }
        layers
    }

    fn reader(&self, index: &Index, asked: Option<Asked>) -> Result<Reader> {
        let file = self.file_of(index)?;
        let reads = self.pending.as_ref().map(|pending| pending.reads.clone());
        reads.iter().try_for_each(|reads| reads.lock().admit(&index.state, file.id()))?;
        let layers = self.layers(index, &file);
        Ok(Reader::of_past(file, self.instant.clone(), layers, reads, asked))
    }

    #[cold]
    fn first_amended<T>(
        &self,
        index: &Index,
        range: KeyRange,
        read: impl FnOnce(Entry<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.scan_encoded(index, range)?.next_row()?.map(|row| read(row.encoded())).transpose()
    }

    fn rows_of(&self, index: &HashFile, layers: &Layers, key: &[u8]) -> Result<Vec<Tid>> {
        hash::expect_whole(index, key)?;
        let mut rows = index.as_of(self.instant.pages()?).get(key)?;
        layers.iter().for_each(|layer| layer.amend_rows(key, &mut rows));
        Ok(rows)
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("position", &self.position()).finish_non_exhaustive()
    }
}
