//! Serializable transactions: a snapshot, the writes laid over it, and the reads to check at the end.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use highkey_core::{Error, Lsn, Result, Tid};
use highkey_key::ToValues;
use highkey_nbtree::KeyRange;
use highkey_page::Entry;
use smallvec::SmallVec;

use crate::changes::Op;
use crate::commit::reads::{Reads, Validator};
use crate::open_index::state::IndexState;
use crate::snapshot::view::{Pending, View};
use crate::table::large;
use crate::{Database, Index, invalid};

/// No index refuses an entry of this many bytes for its size.
const SURELY_FITS: usize = 512;

/// Reads and writes, of any of a database's tables and indexes, that happen as if nothing else ran
/// meanwhile. [`table`](Self::table) gives a table within it. For indexes, its lookups and scans
/// are a [`View`]'s, and see its own writes. Dropping it rolls it back.
///
/// It takes no lock until it commits, so any number may be open. If what it has read is changed
/// before then, its commit fails with [`Error::Conflict`]. [`Database::transact`] then runs it again.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let db = highkey::Database::open(&folder)?;
/// let hits = db.create_index("hits", highkey::IndexOptions::new("page:text;count:int8").unique())?;
/// let mut tx = db.begin()?;
/// let count: i64 = tx.value(&hits, "home")?.unwrap_or(0);
/// tx.put(&hits, "home", 0, count + 1)?;
/// assert_eq!(hits.value::<i64>("home")?, None);
/// tx.commit()?;
/// assert_eq!(hits.value("home")?, Some(1_i64));
/// # Ok::<(), highkey::Error>(())
/// ```
#[must_use = "a transaction is rolled back unless it is committed"]
pub struct Transaction {
    view: View,
    is_durable: bool,
    /// Tells its savepoints from those of others. 0 until it has one.
    id: u64,
}

/// A point in a [`Transaction`] to which it can [roll back](Transaction::rollback_to).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Savepoint {
    transaction: u64,
    next_change: u32,
}

impl Database {
    /// Starts a transaction, which sees everything that has been written so far.
    pub fn begin(&self) -> Result<Transaction> {
        Ok(Transaction { view: View::of_transaction(self)?, is_durable: true, id: 0 })
    }

    pub(crate) fn make_durable(&self, unsynced: Option<Lsn>) -> Result<()> {
        let files = &self.engine().files;
        let wanted = unsynced.filter(|_| files.options().commit_delay.is_none());
        wanted.map_or(Ok(()), |through| files.journal().sync_through(through))
    }
}

impl Transaction {
    /// Adds an entry, as [`Index::insert`] does, but without looking: a duplicate key is found by
    /// the commit. That is faster, and reads nothing that could conflict.
    #[inline]
    pub fn insert(&mut self, index: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<()> {
        self.insert_with(index, key, row, ())
    }

    /// As [`insert`](Self::insert), with a value for each included column.
    #[inline]
    pub fn insert_with(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<()> {
        index.with_entry(key, row.into(), included, |entry| self.add(index, Op::Insert, entry))
    }

    /// As [`insert`](Self::insert), for an entry that the index's [`Schema`](crate::Schema) has encoded.
    #[inline]
    pub fn insert_encoded(&mut self, index: &Index, entry: Entry<'_>) -> Result<()> {
        self.add(index, Op::Insert, entry)
    }

    /// As [`Index::insert_with`]: it looks first. So it returns false if the entry is there, and an
    /// [`Error::DuplicateKey`] comes now, and leaves the transaction able to go on.
    pub fn try_insert(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<bool> {
        index.with_entry(key, row.into(), included, |entry| {
            let is_new = index.state.is_hash || self.has_room_for(index, entry)?;
            is_new.then(|| self.add(index, Op::Insert, entry)).transpose().map(|_| is_new)
        })
    }

    /// As [`Index::put`].
    #[inline]
    pub fn put(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<()> {
        index.with_entry(key, row.into(), included, |entry| self.add(index, Op::Put, entry))
    }

    /// Removes an entry if it is there, as [`Index::delete`] does, but without looking.
    #[inline]
    pub fn delete(&mut self, index: &Index, key: impl ToValues, row: impl Into<Tid>) -> Result<()> {
        index.with_key(key, |key| self.delete_encoded(index, key, row.into()))
    }

    /// As [`delete`](Self::delete), for a key that the index's [`Schema`](crate::Schema) has encoded.
    #[inline]
    pub fn delete_encoded(&mut self, index: &Index, key: &[u8], row: Tid) -> Result<()> {
        self.add(index, Op::Delete, Entry::new(key, row))
    }

    /// Marks the writes so far. It costs nothing, and need not be released.
    pub fn savepoint(&mut self) -> Savepoint {
        static TRANSACTIONS: AtomicU64 = AtomicU64::new(1);
        if self.id == 0 {
            self.id = TRANSACTIONS.fetch_add(1, Relaxed);
        }
        let next_change = self.view.pending_mut().writes.get_mut().next_number();
        Savepoint { transaction: self.id, next_change }
    }

    /// Forgets the writes that were made after the savepoint. What was read since can still
    /// conflict, since it may be why they were taken back.
    pub fn rollback_to(&mut self, savepoint: Savepoint) -> Result<()> {
        if savepoint.transaction != self.id {
            return Err(invalid("the savepoint is of another transaction"));
        }
        self.view.pending_mut().writes.get_mut().truncate(savepoint.next_change);
        Ok(())
    }

    /// Whether the commit waits for the disk, as by default. If not, the transaction is still atomic,
    /// and is durable after the next [`Database::flush`] or durable commit.
    pub fn set_durable(&mut self, durable: bool) {
        self.is_durable = durable;
    }

    /// Makes all of the writes or none. When it returns, they and all that was read would survive a
    /// power cut; but see [`set_durable`](Self::set_durable) and
    /// [`Options::with_commit_delay`](crate::Options::with_commit_delay).
    ///
    /// A transaction that has written nothing never conflicts, unless it has tried to read an index
    /// that is newer than it. If the disk fails, writes stop; once
    /// the database is reopened it holds all of the transaction or none. After any other error,
    /// nothing has changed.
    pub fn commit(self) -> Result<()> {
        let db = self.view.database().clone();
        db.make_durable(self.apply()?)
    }

    /// Forgets the writes, as dropping it does.
    pub fn rollback(self) {}

    /// Commits, and returns how far the log must be synced, if it must.
    pub(crate) fn apply(self) -> Result<Option<Lsn>> {
        let (began_at, missed) = (self.position(), self.missed_index());
        let (db, pending) = self.view.into_pending();
        let (engine, Pending { writes, reads, watch, tables, .. }) = (db.engine(), *pending);
        let (journal, writes) = (engine.files.journal(), writes.into_inner());
        let mut work = tables.into_inner().into_inner();
        work.end_scans();
        let written: SmallVec<[_; 2]> = writes.tables().cloned().collect();
        let outcome = match missed {
            Some(conflict) => Err(conflict),
            None if writes.is_empty() => journal.check_open().map(|()| began_at),
            None => {
                let mut reads = std::mem::replace(&mut *reads.lock(), Reads::new(usize::MAX));
                engine
                    .pipeline
                    .commit(writes, Validator::new(journal, &mut reads, watch))
                    .map(|it| it.end)
            }
        };
        if let Err(Error::Conflict { .. }) = outcome {
            engine.files.counts().conflicts.fetch_add(1, Relaxed);
        }
        drop(work);
        written.iter().for_each(|table| large::reclaim(engine, table));
        outcome.map(|end| self.is_durable.then_some(end))
    }

    pub(crate) fn missed_index(&self) -> Option<Error> {
        let name = self.view.pending().missed.get()?;
        Some(Error::Conflict { index: name.clone(), key: None })
    }

    pub(crate) fn find_written(
        &self,
        pick: impl Fn(&IndexState) -> bool,
    ) -> Option<Arc<IndexState>> {
        self.view.pending().writes.lock().indexes().find(|index| pick(index)).cloned()
    }

    #[inline(always)]
    fn add(&mut self, index: &Index, op: Op, entry: Entry<'_>) -> Result<()> {
        index.expect_of(self.view.database())?;
        // The commit checks every entry. A long one is refused now, where the mistake is made.
        if op != Op::Delete && entry.key.len() + entry.included.len() > SURELY_FITS {
            index.state.pin()?.structure.accept(entry)?;
        }
        self.view.pending_mut().writes.get_mut().add(&index.state, op, entry)
    }

    /// False if a tree holds the entry, and an error if another live row holds its unique key.
    fn has_room_for(&self, index: &Index, entry: Entry<'_>) -> Result<bool> {
        let range = match self.file_of(index)?.structure.must_be_unique(entry.key) {
            true => KeyRange::prefix(entry.key),
            false => KeyRange::between(entry, entry),
        };
        let holders: Vec<Tid> = self.scan_encoded(index, range)?.tids().collect::<Result<_>>()?;
        if holders.contains(&entry.tid) {
            return Ok(false);
        }
        let live = holders.into_iter().find(|&holder| !index.state.is_dead(holder));
        live.map_or(Ok(true), |holder| {
            Err(Error::DuplicateKey {
                key: index.schema().display_key(entry.key).to_string(),
                holder,
            })
        })
    }
}

impl Deref for Transaction {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        &self.view
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut transaction = f.debug_struct("Transaction");
        transaction.field("position", &self.position());
        transaction
            .field("writes", &self.view.pending().writes.lock().len())
            .finish_non_exhaustive()
    }
}
