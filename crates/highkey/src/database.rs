//! The handle on an open database.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use highkey_core::{Error, Lsn, Result};

use crate::engine::Engine;
use crate::{Batch, Index, IndexBuilder, IndexOptions, Options, Source, invalid};

/// A folder of tables and indexes. Clones are the same database, and threads may share one.
///
/// A write through a [`Table`](crate::Table) or an [`Index`] is visible to every thread at once, and
/// durable after the next [`flush`](Self::flush). For several that belong together, see
/// [`transact`](Self::transact). The database closes when it and all its tables and indexes have been
/// dropped; call [`close`](Self::close) to learn whether that worked.
#[derive(Clone)]
pub struct Database(Arc<Owner>);

/// Closes the database when its last handle is dropped.
struct Owner(Engine);

/// What a database has done since it was opened. See also [`Index::stats`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Pages that lookups, scans, inserts and deletes have searched.
    pub pages_visited: u64,
    /// Visits less misses. Maintenance has misses but no visits, so after any this is too low.
    pub cache_hits: u64,
    /// Pages read from disk.
    pub cache_misses: u64,
    /// Pages put out of the cache to make room.
    pub evictions: u64,
    /// Pages written to their files.
    pub pages_written: u64,
    /// Times that a thread found a page's latch taken, and waited.
    pub latch_waits: u64,
    /// Bytes of records added to the log.
    pub log_bytes: u64,
    /// Checkpoints completed; on a standby, restart points.
    pub checkpoints: u64,
    /// Log records replayed, by recovery or by a standby.
    pub records_replayed: u64,
    /// Replayed pages found equal to the writer's: see [`Options::with_consistency_checks`].
    pub pages_compared: u64,
    /// Batches that a crash had cut short, and that recovery or promotion finished.
    pub batches_finished: u64,
    /// Commits of transactions that have failed with a conflict.
    pub conflicts: u64,
    /// The memory that old versions of pages take now, for snapshots.
    pub snapshot_bytes: u64,
    /// The length of the file to which more of them have been spilled.
    pub snapshot_spill_bytes: u64,
}

impl Database {
    /// Opens the database in `folder`, or creates it, with the default [`Options`].
    pub fn open(folder: impl AsRef<Path>) -> Result<Database> {
        Options::new().open(folder)
    }

    /// Makes an empty database that is kept in memory, as [`Options::open_in_memory`] does.
    pub fn in_memory() -> Result<Database> {
        Options::new().open_in_memory()
    }

    pub(crate) fn new(engine: Engine) -> Database {
        Database(Arc::new(Owner(engine)))
    }

    #[inline(always)]
    pub(crate) fn engine(&self) -> &Engine {
        &self.0.0
    }

    /// The folder that it was opened by.
    pub fn path(&self) -> &Path {
        &self.engine().files.folder().path
    }

    /// Creates an empty index, durably. `options` may be just its columns, as in `"a:int4,b:text"`.
    pub fn create_index(&self, name: &str, options: impl Into<IndexOptions>) -> Result<Index> {
        let (engine, options) = (self.engine(), options.into());
        options.expect_no_table()?;
        let policy = options.resolve_policy(&engine.files.options().registry)?;
        Ok(Index::new(self, engine.lifecycle.create_index(name, &options, policy, None)?))
    }

    /// The index of this name, which is created if there is none. One that exists must have the same
    /// columns and uniqueness, and keeps its other settings.
    pub fn ensure_index(&self, name: &str, options: impl Into<IndexOptions>) -> Result<Index> {
        let options = options.into();
        loop {
            match self.engine().catalog.index(name) {
                Err(Error::NoSuchIndex { .. }) => {}
                found => {
                    let state = found?;
                    return state.expect_same_entries(&options).map(|()| Index::new(self, state));
                }
            }
            match self.create_index(name, options.clone()) {
                // Another thread is making it.
                Err(Error::IndexExists { .. }) => std::thread::sleep(RIVAL_PAUSE),
                created => return created,
            }
        }
    }

    /// Starts to make an index from entries in any order, which is faster than inserting them and
    /// packs the pages better.
    pub fn build_index(
        &self,
        name: &str,
        options: impl Into<IndexOptions>,
    ) -> Result<IndexBuilder> {
        IndexBuilder::new(self, name, options.into())
    }

    /// The index of this name.
    pub fn index(&self, name: &str) -> Result<Index> {
        Ok(Index::new(self, self.engine().catalog.index(name)?))
    }

    /// The names of the indexes, sorted. The trees that hold [tables](crate::table#storage) are among them.
    pub fn index_names(&self) -> Vec<String> {
        self.engine().catalog.lock().listings().names().cloned().collect()
    }

    /// Removes an index and its file, durably. Its handles fail from then on; scans that are open
    /// run to their end, and older snapshots still have it.
    pub fn drop_index(&self, name: &str) -> Result<()> {
        let catalog = self.engine().catalog.lock();
        if let Some(part) = catalog.listings().part_named(name) {
            let table = &part.table;
            return Err(invalid(format_args!(
                "{name:?} is part of table {table:?}; use `drop_table`, or the table's `drop_index`"
            )));
        }
        drop(catalog);
        self.engine().lifecycle.drop_index(name)
    }

    /// Starts a list of changes, to any of the indexes, that will happen entirely or not at all.
    pub fn batch(&self) -> Batch<'_> {
        Batch::new(self)
    }

    /// Returns once every change made before this call, by any thread, would survive a power cut.
    /// Threads that flush together share one sync. But see [`Options::with_commit_delay`].
    pub fn flush(&self) -> Result<()> {
        match self.engine().files.options().commit_delay {
            None => self.sync(),
            Some(_) => self.engine().files.check_writable(),
        }
    }

    /// Another name for [`flush`](Self::flush). It has nothing to do with transactions: it commits
    /// none, and one that is open stays open. See [`Transaction::commit`](crate::Transaction::commit).
    pub fn commit(&self) -> Result<()> {
        self.flush()
    }

    /// As [`flush`](Self::flush), whatever the options say.
    pub fn sync(&self) -> Result<()> {
        self.engine().files.check_writable()?;
        self.engine().files.journal().sync()
    }

    /// Writes every change so far to the index files, so that recovery need not replay it and its
    /// log can be reused. Writers carry on. It also happens unasked, and at closing.
    pub fn checkpoint(&self) -> Result<()> {
        self.engine().files.check_writable()?;
        self.engine().checkpointer.checkpoint()
    }

    /// Where the log ends. After a commit, a standby that has reached this has all that was committed.
    pub fn position(&self) -> Lsn {
        self.engine().files.journal().end()
    }

    /// This database's folder, for backing it up and shipping its log. They see what is committed.
    pub fn source(&self) -> Source {
        Source::on_disk(self.engine().files.folder().disk.clone(), self.path())
    }

    /// Whether some thread holds the log's append lock just now. It is for sampling in benchmarks.
    #[cfg(feature = "bench")]
    pub fn is_log_locked(&self) -> bool {
        self.engine().files.journal().wal().is_some_and(|wal| wal.is_locked())
    }

    /// The counters so far.
    pub fn stats(&self) -> Stats {
        let engine = self.engine();
        let (pool, counts) = (engine.files.pool().stats(), engine.files.counts());
        let open = engine.catalog.open_indexes();
        let visits = open.iter().flat_map(|index| index.pin()).map(|it| it.structure.visits());
        let pages_visited = visits.sum::<u64>() + counts.past_visits.load(Relaxed);
        let history = self.engine().files.journal().timeline.history.usage();
        Stats {
            conflicts: counts.conflicts.load(Relaxed),
            snapshot_bytes: history.memory_bytes as u64,
            snapshot_spill_bytes: history.spill_bytes,
            pages_visited,
            cache_hits: pages_visited.saturating_sub(pool.misses),
            cache_misses: pool.misses,
            evictions: pool.evictions,
            pages_written: pool.writes,
            latch_waits: pool.latch_waits,
            log_bytes: engine.files.journal().appended_bytes(),
            checkpoints: counts.checkpoints.load(Relaxed),
            records_replayed: counts.records_replayed.load(Relaxed),
            pages_compared: counts.pages_compared.load(Relaxed),
            batches_finished: counts.batches_finished.load(Relaxed),
        }
    }

    /// Commits, checkpoints and releases the folder, which is free afterwards even if this fails.
    /// Other handles and scans then give [`Error::Closed`]. Closing again fails if this did.
    pub fn close(self) -> Result<()> {
        self.engine().lifecycle.close()
    }
}

const RIVAL_PAUSE: std::time::Duration = std::time::Duration::from_millis(1);

impl Drop for Owner {
    fn drop(&mut self) {
        // Whatever was committed is in the log, so a failure costs only a recovery.
        let _ = self.0.lifecycle.close();
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database").field("path", &self.path()).finish_non_exhaustive()
    }
}
