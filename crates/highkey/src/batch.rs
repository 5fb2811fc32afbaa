//! Atomic batches: transactions that read nothing.

use std::fmt;

use highkey_core::{Result, Tid};
use highkey_key::ToValues;
use highkey_page::Entry;

use crate::changes::Op;
use crate::commit::writes::WriteSet;
use crate::{Database, Index};

/// Changes to any of a database's indexes that happen entirely or not at all, across errors and
/// crashes. They take effect as if made in the order given. Dropping the batch forgets them.
///
/// It is a [`Transaction`](crate::Transaction) that reads nothing, and so never conflicts. Snapshots
/// and transactions see all of it or none. Other readers may see part of it while it is applied.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let db = highkey::Database::open(&folder)?;
/// let by_email = db.create_index("by_email", highkey::IndexOptions::new("email:text").unique())?;
/// let by_age = db.create_index("by_age", "age:int2")?;
/// by_email.insert("a@example.com", 1)?;
///
/// let mut batch = db.batch();
/// batch.insert(&by_age, 36, 2)?.insert(&by_email, "a@example.com", 2)?;
/// assert!(matches!(batch.commit(), Err(highkey::Error::DuplicateKey { .. })));
/// assert_eq!(by_age.get(36)?, None);
/// # Ok::<(), highkey::Error>(())
/// ```
#[must_use = "a batch does nothing until it is applied or committed"]
pub struct Batch<'a> {
    db: &'a Database,
    writes: WriteSet,
}

impl<'a> Batch<'a> {
    pub(crate) fn new(db: &'a Database) -> Batch<'a> {
        Batch { db, writes: WriteSet::new(usize::MAX) }
    }

    /// Adds an [`Index::insert`]. An error here leaves the batch as it was.
    pub fn insert(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
    ) -> Result<&mut Self> {
        self.insert_with(index, key, row, ())
    }

    /// Adds an [`Index::insert_with`].
    pub fn insert_with(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<&mut Self> {
        index.with_entry(key, row.into(), included, |entry| self.add(index, Op::Insert, entry))
    }

    /// Adds an [`Index::put`].
    pub fn put(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
        included: impl ToValues,
    ) -> Result<&mut Self> {
        index.with_entry(key, row.into(), included, |entry| self.add(index, Op::Put, entry))
    }

    /// Adds an [`Index::delete`].
    pub fn delete(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
    ) -> Result<&mut Self> {
        index.with_key(key, |key| self.delete_encoded(index, key, row.into()))
    }

    /// Adds an [`Index::insert_encoded`].
    pub fn insert_encoded(&mut self, index: &Index, entry: Entry<'_>) -> Result<&mut Self> {
        self.add(index, Op::Insert, entry)
    }

    /// Adds an [`Index::delete_encoded`].
    pub fn delete_encoded(&mut self, index: &Index, key: &[u8], row: Tid) -> Result<&mut Self> {
        self.add(index, Op::Delete, Entry::new(key, row))
    }

    /// The number of changes so far.
    pub fn len(&self) -> usize {
        self.writes.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Makes the changes. Like any others, they are durable after the next [`Database::flush`].
    ///
    /// If an entry is refused, nothing has changed. If the disk fails midway, writes stop; once the
    /// database is reopened it holds all of the batch or none.
    pub fn apply(self) -> Result<()> {
        self.db.engine().pipeline.commit(self.writes, None).map(drop)
    }

    /// [`apply`](Self::apply), then [`Database::flush`].
    pub fn commit(self) -> Result<()> {
        let db = self.db;
        self.apply().and_then(|()| db.flush())
    }

    #[inline]
    pub(crate) fn add(&mut self, index: &Index, op: Op, entry: Entry<'_>) -> Result<&mut Self> {
        index.expect_of(self.db)?;
        self.writes.add(&index.state, op, entry).map(|()| self)
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("len", &self.len()).finish_non_exhaustive()
    }
}
