//! An open database's folder, log and cache, and the files of its indexes within them.
//!
//! It has no lock: each field is fixed or atomic, or guards itself.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use highkey_buffer::{BufferPool, PoolFile};
use highkey_core::{Error, FileId, OpenMode, Result};
use highkey_nbtree::Sorter;
use highkey_wal::Wal;

use super::folder::Folder;
use super::journal::Journal;
use super::overlay::Overlay;
use crate::Options;
use crate::counts::Counts;

pub(crate) struct Files {
    folder: Folder,
    options: Options,
    journal: Arc<Journal>,
    pool: BufferPool,
    counts: Arc<Counts>,
    /// How many spill files have been named.
    spills: AtomicU64,
}

impl Files {
    pub(crate) fn new(folder: Folder, options: &Options, wal: Option<Wal>) -> Result<Files> {
        let journal = Arc::new(Journal::new(wal, options));
        Ok(Files {
            folder,
            options: options.clone(),
            pool: BufferPool::new(options.cache_bytes, journal.clone())?,
            journal,
            counts: Arc::default(),
            spills: AtomicU64::new(0),
        })
    }

    pub(crate) fn folder(&self) -> &Folder {
        &self.folder
    }

    /// What the database was opened with.
    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    #[inline(always)]
    pub(crate) fn journal(&self) -> &Arc<Journal> {
        &self.journal
    }

    pub(crate) fn pool(&self) -> &BufferPool {
        &self.pool
    }

    pub(crate) fn counts(&self) -> &Arc<Counts> {
        &self.counts
    }

    pub(crate) fn check_writable(&self) -> Result<()> {
        self.journal.check_open()?;
        if !self.journal.is_writable() {
            return Err(Error::ReadOnly { path: self.folder.path.clone() });
        }
        self.journal.check_running()
    }

    /// Opens an index's file in the cache. A read-only database gets a stand-in for it.
    pub(crate) fn open(&self, file: FileId) -> Result<PoolFile> {
        let (disk, path) = (&self.folder.disk, self.folder.index(file));
        let opened = match self.journal.wal() {
            Some(_) => disk.open(&path, OpenMode::Write)?,
            None => Overlay::over(path.clone(), Some(disk.open(&path, OpenMode::Read)?)),
        };
        self.pool.open(file, opened)
    }

    /// Makes an empty file whose name is durable, so that a checkpoint may rely on it.
    pub(crate) fn create(&self, file: FileId) -> Result<PoolFile> {
        let path = self.folder.index(file);
        if self.journal.wal().is_none() {
            return self.pool.open(file, Overlay::over(path, None));
        }
        let created = self.folder.disk.open(&path, OpenMode::Create)?;
        self.journal.stop_on_error(self.folder.sync())?;
        self.pool.open(file, created)
    }

    /// Removes a file that the durable log no longer needs. If that fails, the next opening does it.
    pub(crate) fn remove(&self, file: FileId) {
        if self.journal.wal().is_some() {
            let _ = self.folder.disk.remove(&self.folder.index(file));
        }
    }

    /// Sorts in half the cache's size, and in a file of its own beyond that.
    pub(crate) fn sorter(&self) -> Sorter {
        let spill = self.folder.spill(self.spills.fetch_add(1, Relaxed));
        Sorter::new(self.options.cache_bytes / 2, self.folder.disk.clone(), spill)
    }
}
