//! One thread's handle for writing, which lets hash indexes count its entries late.
//!
//! Counts are owed to a file, not to an index. A rebuilt index has an exact count in a new file, so
//! what was owed to the old one is dropped.

use std::fmt;
use std::sync::Arc;

use highkey_buffer::PoolFile;
use highkey_core::{Result, Tid};
use highkey_hash::IndexHandle;
use highkey_key::ToValues;
use highkey_page::Entry;

use crate::open_index::file::{IndexFile, Structure};
use crate::open_index::hash::{HashFile, key_of};
use crate::storage::file_log::FileLog;
use crate::{Database, Index, commit};

type Counts = highkey_hash::Session<Arc<IndexFile>>;

/// One thread's handle on a [`Database`], through which writers to a hash index do not queue.
///
/// A hash index counts its entries on one page. [`Index::insert`] waits for that page; a session
/// may count its entries later, by the index's [`CountRule`](crate::CountRule), lagging by at most
/// 32 in each index. The entry itself can be found at once, and is committed as any other. Trees
/// are written as without a session.
///
/// A session hands in its counts when it ends or is dropped. If the database crashes or is
/// [closed](Database::close) first, the index only splits a little late, until its next vacuum.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let db = highkey::Database::open(&folder)?;
/// let visits = db.create_index("visits", highkey::IndexOptions::new("user:int8").hashed())?;
/// let mut session = db.session();
/// for row in 0..100_u64 {
///     session.insert(&visits, row % 10, row)?;
/// }
/// session.end()?;
/// db.flush()?;
/// assert_eq!(visits.hash_shape()?.counted_rows, 100);
/// # Ok::<(), highkey::Error>(())
/// ```
pub struct Session {
    // Declared first, so that the counts are handed in before the database can close.
    counts: Counts,
    db: Database,
}

impl Database {
    /// Starts a session. It is cheap, and keeps the database open.
    pub fn session(&self) -> Session {
        Session { counts: Counts::new(), db: self.clone() }
    }
}

impl Session {
    /// As [`Index::insert`].
    #[inline]
    pub fn insert(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
    ) -> Result<bool> {
        index.with_entry(key, row.into(), (), |entry| self.insert_encoded(index, entry))
    }

    /// As [`Index::insert_encoded`].
    #[inline]
    pub fn insert_encoded(&mut self, index: &Index, entry: Entry<'_>) -> Result<bool> {
        let add = |counts: &mut Counts, file: &_| counts.insert(file, key_of(entry)?, entry.tid);
        self.write_hash(index, entry.key, Some(entry.tid), add)?
            .map_or_else(|| index.insert_encoded(entry), |()| Ok(true))
    }

    /// As [`Index::delete`].
    pub fn delete(
        &mut self,
        index: &Index,
        key: impl ToValues,
        row: impl Into<Tid>,
    ) -> Result<bool> {
        index.with_key(key, |key| self.delete_encoded(index, key, row.into()))
    }

    /// As [`Index::delete_encoded`].
    pub fn delete_encoded(&mut self, index: &Index, key: &[u8], row: Tid) -> Result<bool> {
        let removed =
            self.write_hash(index, key, None, |counts, file| counts.delete(file, key, row))?;
        removed.map_or_else(|| index.delete_encoded(key, row), Ok)
    }

    /// Hands in the pending counts, and says whether that worked. It does not sync the log.
    pub fn end(mut self) -> Result<()> {
        self.counts.hand_in()
    }

    /// Runs `change` if the index is a hash index.
    #[inline(always)]
    fn write_hash<T>(
        &mut self,
        index: &Index,
        key: &[u8],
        added: Option<Tid>,
        change: impl FnOnce(&mut Counts, &Arc<IndexFile>) -> Result<T>,
    ) -> Result<Option<T>> {
        index.expect_of(&self.db)?;
        let (pipeline, counts) = (&self.db.engine().pipeline, &mut self.counts);
        let write = || pipeline.write(&index.state, key, added, |file| change(counts, file));
        index.state.is_hash.then(write).transpose()
    }
}

impl IndexHandle for IndexFile {
    type Store = PoolFile;
    type Log = FileLog;

    #[inline]
    fn index(&self) -> &HashFile {
        let Structure::Hash(index) = &self.structure else {
            unreachable!("an index never changes its kind")
        };
        index
    }

    fn admit(&self, hand_in: impl FnOnce() -> Result<()>) -> Result<()> {
        commit::tidy(self, true, hand_in).map(drop)
    }

    fn is_gone(&self) -> bool {
        let Some(index) = self.index.upgrade() else { return true };
        let is_this = |file: &Arc<IndexFile>| std::ptr::eq(&**file, self);
        index.file_lock.try_read().is_some_and(|shared| !shared.as_ref().is_some_and(is_this))
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("db", &self.db).finish_non_exhaustive()
    }
}
