//! The state that all handles on one open database share.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use highkey_buffer::{BufferPool, PoolFile};
use highkey_core::{Error, FileId, FileLock, Lsn, OpenMode, Result};
use highkey_wal::Wal;
use parking_lot::{Mutex, MutexGuard};

use crate::Options;
use crate::batch::Intents;
use crate::checkpoint::LastCheckpoint;
use crate::index::file::Structure;
use crate::index::state::IndexState;
use crate::locks::KeyLocks;
use crate::storage::catalog::Catalog;
use crate::storage::control::Control;
use crate::storage::folder::Folder;
use crate::storage::journal::Journal;
use crate::storage::overlay::Overlay;

pub(crate) struct Engine {
    pub(crate) folder: Folder,
    pub(crate) options: Options,
    pub(crate) journal: Arc<Journal>,
    pub(crate) pool: BufferPool,
    pub(crate) key_locks: KeyLocks,
    pub(crate) indexes: Mutex<Indexes>,
    pub(crate) intents: Mutex<Intents>,
    /// Held for the length of a checkpoint.
    pub(crate) last_checkpoint: Mutex<LastCheckpoint>,
    /// Held while a standby replays. Taken before any gate.
    pub(crate) replaying: Mutex<()>,
    pub(crate) counts: Counts,
    /// Where the log ended when the database was opened.
    pub(crate) opened_at: Lsn,
    lock: Mutex<Option<Box<dyn FileLock>>>,
    /// Why closing failed, for the other handles that close.
    close_failure: OnceLock<String>,
}

/// A change to the catalog is logged under the lock on this, so a checkpoint sees both or neither.
pub(crate) struct Indexes {
    pub(crate) catalog: Catalog,
    /// An index is opened when it is first needed, so damage to one keeps nobody from the others.
    pub(crate) open: BTreeMap<String, Arc<IndexState>>,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub(crate) checkpoints: AtomicU64,
    pub(crate) records_replayed: AtomicU64,
    pub(crate) pages_compared: AtomicU64,
    pub(crate) batches_finished: AtomicU64,
    pub(crate) sorts: AtomicU64,
    /// By files that have since been dropped or replaced.
    pub(crate) past_visits: AtomicU64,
}

impl Engine {
    pub(crate) fn new(
        folder: Folder,
        options: &Options,
        lock: Box<dyn FileLock>,
        wal: Option<Wal>,
        control: &Control,
    ) -> Result<Engine> {
        let journal = Arc::new(Journal::new(wal, options));
        Ok(Engine {
            folder,
            options: options.clone(),
            pool: BufferPool::new(options.cache_bytes, journal.clone())?,
            key_locks: KeyLocks::new(),
            indexes: Mutex::new(Indexes {
                catalog: control.catalog.clone(),
                open: BTreeMap::new(),
            }),
            intents: Mutex::default(),
            last_checkpoint: Mutex::new(LastCheckpoint::new(control.clone())),
            replaying: Mutex::new(()),
            counts: Counts::default(),
            opened_at: journal.end(),
            journal,
            lock: Mutex::new(Some(lock)),
            close_failure: OnceLock::new(),
        })
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        self.journal.check_open()?;
        if !self.journal.is_writable() {
            return Err(Error::ReadOnly { path: self.folder.path.clone() });
        }
        self.journal.check_running()
    }

    /// Opens an index's file in the cache. A read-only database gets a stand-in for it.
    pub(crate) fn open_file(&self, file: FileId) -> Result<PoolFile> {
        let (disk, path) = (&self.folder.disk, self.folder.index(file));
        let opened = match self.journal.wal() {
            Some(_) => disk.open(&path, OpenMode::Write)?,
            None => Overlay::over(path.clone(), Some(disk.open(&path, OpenMode::Read)?)),
        };
        self.pool.open(file, opened)
    }

    /// Makes an empty file whose name is durable, so that a checkpoint may rely on it.
    pub(crate) fn create_file(&self, file: FileId) -> Result<PoolFile> {
        let path = self.folder.index(file);
        if self.journal.wal().is_none() {
            return self.pool.open(file, Overlay::over(path, None));
        }
        let created = self.folder.disk.open(&path, OpenMode::Create)?;
        self.journal.stop_on_error(self.folder.sync())?;
        self.pool.open(file, created)
    }

    /// Removes a file that the durable log no longer needs. If that fails, the next opening does it.
    pub(crate) fn remove_file(&self, file: FileId) {
        if self.journal.wal().is_some() {
            let _ = self.folder.disk.remove(&self.folder.index(file));
        }
    }

    pub(crate) fn index(&self, name: &str) -> Result<Arc<IndexState>> {
        let mut indexes = self.indexes.lock();
        self.journal.check_open()?;
        if let Some(state) = indexes.open.get(name) {
            return Ok(state.clone());
        }
        let missing = || Error::NoSuchIndex { name: name.to_owned() };
        let (file, _) = indexes.catalog.find(name).ok_or_else(missing)?;
        self.open_index(&mut indexes, file, self.open_file(file)?)
    }

    /// The index that a published file holds.
    pub(crate) fn index_in(&self, file: FileId) -> Result<Option<Arc<IndexState>>> {
        let indexes = self.indexes.lock();
        let listing = indexes.catalog.files.get(&file).filter(|listing| listing.published);
        let name = listing.map(|listing| listing.name.clone());
        drop(indexes);
        name.map(|name| self.index(&name)).transpose()
    }

    /// Opens a listed index in `store`, which has all of its log.
    pub(crate) fn open_index(
        &self,
        indexes: &mut Indexes,
        file: FileId,
        store: PoolFile,
    ) -> Result<Arc<IndexState>> {
        let listing = &indexes.catalog.files[&file];
        let structure = Structure::open(self, &listing.name, &listing.options, store)?;
        let policy = listing.options.resolve_policy(&self.options.registry)?;
        let state = IndexState::new(self, &listing.name, structure, &listing.options, policy);
        indexes.open.insert(listing.name.clone(), state.clone());
        Ok(state)
    }

    /// Keeps a standby from replaying. A primary never does again.
    pub(crate) fn pause_replay(&self) -> Option<MutexGuard<'_, ()>> {
        (!self.journal.is_writable()).then(|| self.replaying.lock())
    }

    pub(crate) fn next_sort_number(&self) -> u64 {
        self.counts.sorts.fetch_add(1, Relaxed)
    }

    /// Waits for the writes under way, checkpoints, and gives up the locks whatever has failed.
    pub(crate) fn close(&self) -> Result<()> {
        // Held to the end, so that a second caller returns only once the folder is free.
        let mut lock = self.lock.lock();
        if !self.journal.begin_closing() {
            let failure = self.close_failure.get().cloned();
            return failure.map_or(Ok(()), |cause| Err(Error::Stopped { cause }));
        }
        let _no_replay = self.replaying.lock();
        let was_writable = self.journal.is_writable();
        self.journal.set_writable(false);
        let open: Vec<_> = self.indexes.lock().open.values().cloned().collect();
        open.iter().for_each(|state| drop(state.gate.shut()));

        let outcome = if was_writable { self.checkpoint() } else { Ok(()) };
        let outcome = outcome.and_then(|()| self.journal.wal().map(Wal::flush_all).transpose());
        let _no_checkpoint = self.last_checkpoint.lock();
        self.journal.wal().inspect(|wal| wal.close());
        self.indexes.lock().open.clear();
        *lock = None;
        drop(_no_checkpoint);
        open.iter().for_each(|state| state.retire(self, &mut state.gate.shut()));
        outcome.map(drop).inspect_err(|cause| _ = self.close_failure.set(cause.to_string()))
    }
}
