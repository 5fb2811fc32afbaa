//! How a database is opened. Nothing here is stored, so each opening may differ.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use highkey_core::{Disk, OsDisk, Visibility};
use highkey_plugin::Registry;

use crate::IndexOptions;

/// Settings for opening a [`Database`](crate::Database).
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// let db = highkey::Options::new().with_cache_bytes(64 << 20).open(&folder)?;
/// # Ok::<(), highkey::Error>(())
/// ```
#[derive(Clone)]
pub struct Options {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) cache_bytes: usize,
    pub(crate) open_files: usize,
    pub(crate) snapshot_bytes: usize,
    pub(crate) snapshot_spill_bytes: u64,
    pub(crate) transaction_bytes: usize,
    pub(crate) checkpoint_bytes: Option<u64>,
    pub(crate) commit_delay: Option<Duration>,
    pub(crate) background: bool,
    pub(crate) create: bool,
    pub(crate) consistency_checks: bool,
    pub(crate) log: highkey_wal::Options,
    pub(crate) registry: Arc<Registry>,
    pub(crate) visibility: BTreeMap<String, Arc<dyn Visibility>>,
}

impl Options {
    /// The defaults, which each method states.
    pub fn new() -> Options {
        Options {
            disk: Arc::new(OsDisk),
            cache_bytes: 256 << 20,
            open_files: 128,
            snapshot_bytes: 64 << 20,
            snapshot_spill_bytes: 16 << 30,
            transaction_bytes: 1 << 30,
            checkpoint_bytes: None,
            commit_delay: None,
            background: true,
            create: true,
            consistency_checks: false,
            log: highkey_wal::Options::new().with_buffer_bytes(4 << 20),
            registry: Arc::new(Registry::builtin()),
            visibility: BTreeMap::new(),
        }
    }

    /// The most memory that cached pages take: 256 MiB by default, claimed as it is used. A bulk
    /// build sorts in up to half as much again. If there are so many threads that they hold every
    /// page between them and all need another, the cache grows by just enough for them to go on.
    #[must_use]
    pub fn with_cache_bytes(self, cache_bytes: usize) -> Options {
        Options { cache_bytes, ..self }
    }

    /// How many index files are kept open at once: 128 by default, and at least one. There may be
    /// any number of indexes, but a file that has been written is synced when it makes way for
    /// another. The database needs up to ten descriptors besides, and one for each bulk build.
    #[must_use]
    pub fn with_open_files(self, open_files: usize) -> Options {
        Options { open_files: open_files.max(1), ..self }
    }

    /// The most memory that old versions of pages take, for all snapshots and transactions together:
    /// 64 MiB by default. Past that they are [spilled](Self::with_snapshot_spill_bytes). Each page
    /// that has changed under a snapshot keeps about 300 bytes even then.
    #[must_use]
    pub fn with_snapshot_bytes(self, snapshot_bytes: usize) -> Options {
        Options { snapshot_bytes, ..self }
    }

    /// The most that old versions of pages take in a temporary file in the database's folder: 16 GiB
    /// by default. When either limit is reached, or the file cannot be written, the oldest snapshot
    /// is given up, and fails with [`Error::SnapshotTooOld`](crate::Error::SnapshotTooOld).
    #[must_use]
    pub fn with_snapshot_spill_bytes(self, snapshot_spill_bytes: u64) -> Options {
        Options { snapshot_spill_bytes, ..self }
    }

    /// The most memory that one transaction's writes may take, and apart from them its reads: 1 GiB
    /// by default, and 4 GiB at most. A write counts as its bytes and 32 more; sorting can take as
    /// much again. Past the limit, calls give
    /// [`Error::TransactionTooLarge`](crate::Error::TransactionTooLarge).
    #[must_use]
    pub fn with_transaction_bytes(self, transaction_bytes: usize) -> Options {
        Options { transaction_bytes, ..self }
    }

    /// How much log starts a checkpoint. Less shortens recovery, and logs more page images. Writers
    /// wait for the checkpoint if the log reaches three times this.
    ///
    /// By default it is 256 MiB. With a larger cache and background threads it grows to six times the
    /// size of the pages that have changed, but not beyond the cache's size or 1 GiB.
    #[must_use]
    pub fn with_checkpoint_bytes(self, checkpoint_bytes: u64) -> Options {
        Options { checkpoint_bytes: Some(checkpoint_bytes), ..self }
    }

    /// Makes [`Database::flush`](crate::Database::flush) and commits return at once, and syncs the log every
    /// `delay` instead.
    ///
    /// A crash, even of the process alone, then loses the changes of up to the last `delay` and the
    /// time of one sync, committed or not. What is lost is always the newest changes; batches stay
    /// whole and indexes sound. It needs [background threads](Self::with_background_threads).
    #[must_use]
    pub fn with_commit_delay(self, delay: Duration) -> Options {
        Options { commit_delay: Some(delay), ..self }
    }

    /// Whether threads run checkpoints, and prepare the log and the cache, as by default. Without them the
    /// write that finds a checkpoint due runs it first, so one thread's I/O is reproducible. Writers
    /// do the same if the system cannot start the threads.
    #[must_use]
    pub fn with_background_threads(self, background: bool) -> Options {
        Options { background, ..self }
    }

    /// Whether [`open`](Self::open) creates a database that is missing, as by default.
    #[must_use]
    pub fn with_create(self, create: bool) -> Options {
        Options { create, ..self }
    }

    /// Logs a checksum of every page as its writer leaves it. Recovery and standbys then compare
    /// each page that they replay, and fail at a difference. For testing: it slows writes severalfold.
    #[must_use]
    pub fn with_consistency_checks(self, consistency_checks: bool) -> Options {
        Options { consistency_checks, ..self }
    }

    /// The size of the log's files, from 1 KiB to 256 MiB: 4 MiB by default. Up to sixteen are
    /// kept for reuse until the database closes or the disk fills, and records wait in a buffer of the
    /// same size, or of a quarter of it once this has been called.
    #[must_use]
    pub fn with_log_segment_bytes(self, bytes: u64) -> Options {
        let log = self.log.with_segment_bytes(bytes).with_spare_bytes(bytes.saturating_mul(16));
        Options { log: log.with_buffer_bytes((bytes / 4) as usize), ..self }
    }

    /// The split policies that indexes may name: by default, the shipped ones.
    #[must_use]
    pub fn with_registry(self, registry: Registry) -> Options {
        Options { registry: Arc::new(registry), ..self }
    }

    /// Tells the index of this name which rows are dead. Their entries then do not hold a unique
    /// key, and go when their page fills, at a vacuum and at a reindex.
    #[must_use]
    pub fn with_visibility(mut self, index: &str, rows: impl Visibility + 'static) -> Options {
        self.visibility.insert(index.to_owned(), Arc::new(rows));
        self
    }

    /// Keeps the files somewhere other than the operating system's file system.
    #[must_use]
    pub fn with_disk(self, disk: Arc<dyn Disk>) -> Options {
        Options { disk, ..self }
    }

    /// The parts of a table have no rows that could be dead.
    pub(crate) fn visibility_of(
        &self,
        name: &str,
        index: &IndexOptions,
    ) -> Option<&Arc<dyn Visibility>> {
        self.visibility.get(name).filter(|_| index.part.is_none())
    }
}

impl Default for Options {
    fn default() -> Options {
        Options::new()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("Options");
        options.field("cache_bytes", &self.cache_bytes);
        options.field("checkpoint_bytes", &self.checkpoint_bytes);
        options.field("commit_delay", &self.commit_delay).finish_non_exhaustive()
    }
}
