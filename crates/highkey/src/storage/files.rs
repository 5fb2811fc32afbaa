//! An open database's folder, log and cache, and the files of its indexes within them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use highkey_buffer::{BufferPool, PoolFile};
use highkey_core::{CommittedWork, DiskFile, Error, FileId, Lsn, OpenMode, Result};
use highkey_nbtree::Sorter;
use highkey_wal::Wal;
use parking_lot::Mutex;

use super::control::Control;
use super::descriptors::CachedFile;
use super::fingerprint::{Fingerprint, HighestRow, Tracker};
use super::folder::Folder;
use super::journal::Journal;
use super::listings::Listings;
use super::overlay::Overlay;
use super::page_file::PageFile;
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
    /// The one lock. It is held briefly, and only a tracker's is taken under it.
    known: Mutex<BTreeMap<FileId, Known>>,
    /// That of the checkpoint from which the database was opened.
    first_redo: Lsn,
}

#[derive(Default)]
struct Known {
    tracker: Arc<Mutex<Tracker>>,
    /// Alive while the file is in the cache.
    file: Weak<CachedFile>,
}

impl Files {
    pub(crate) fn new(
        folder: Folder,
        options: &Options,
        wal: Option<Wal>,
        control: &Control,
    ) -> Result<Files> {
        folder.descriptors.create_files_like(folder.control());
        let journal = Arc::new(Journal::new(wal, &folder, options));
        let known = control.fingerprints.iter().map(|(&file, &stored)| {
            (file, Known { tracker: Arc::new(Mutex::new(Tracker::new(stored))), file: Weak::new() })
        });
        Ok(Files {
            folder,
            options: options.clone(),
            pool: BufferPool::new(options.cache_bytes, journal.clone())?,
            journal,
            counts: Arc::default(),
            spills: AtomicU64::new(0),
            known: Mutex::new(known.collect()),
            first_redo: control.redo,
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
        // Read first, since closing also ends writing and must be the cause that is given.
        let is_writable = self.journal.is_writable();
        self.journal.check_open()?;
        if !is_writable {
            return Err(Error::ReadOnly { path: self.folder.path.clone() });
        }
        self.journal.check_running()
    }

    /// Opens an index's file in the cache. A read-only database gets a stand-in for it.
    pub(crate) fn open(&self, file: FileId) -> Result<PoolFile> {
        self.cache(file, self.verified(file, false)?)
    }

    /// The same for a file that has been changed since the last checkpoint.
    pub(crate) fn open_to_replay(&self, file: FileId) -> Result<PoolFile> {
        self.cache(file, self.verified(file, true)?)
    }

    /// Makes an empty file whose name is durable, so that a checkpoint may rely on it. It gets the
    /// permissions of the file that it is to replace, or else of the control file.
    pub(crate) fn create(&self, file: FileId, replaces: Option<FileId>) -> Result<PoolFile> {
        let (journal, path) = (&self.journal, self.folder.index(file));
        if journal.wal().is_none() {
            return self.pool.open(file, Overlay::over(path, None));
        }
        let model = replaces.map_or_else(|| self.folder.control(), |old| self.folder.index(old));
        self.known.lock().remove(&file);
        let created = journal.wait_if_committed(|| {
            journal.find_space(CommittedWork::is_under_way(), || {
                self.folder.disk.open_like(&path, OpenMode::Create, &model).map(drop)
            })?;
            journal.stop_unless_shortage(self.folder.sync())?;
            self.cache(file, self.page_file(file, false))
        });
        created.inspect_err(|_| self.remove(file))
    }

    /// Removes a file that the durable log no longer needs. If that fails, the next opening does it.
    pub(crate) fn remove(&self, file: FileId) {
        let in_use = self.known.lock().remove(&file).and_then(|known| known.file.upgrade());
        if self.journal.wal().is_none() {
            return;
        }
        let _ = match in_use {
            Some(in_use) => in_use.remove(),
            None => self.folder.disk.remove(&self.folder.index(file)),
        };
        if !self.journal.reserve().is_whole() {
            self.journal.pacer.note_lack_of_space();
        }
    }

    /// Sorts in half the cache's size, and in a file of its own beyond that.
    pub(crate) fn sorter(&self) -> Sorter {
        let spill = self.folder.spill(self.spills.fetch_add(1, Relaxed));
        Sorter::new(self.options.cache_bytes / 2, self.folder.disk.clone(), spill)
    }

    /// Those of the listed files, as of each one's last sync.
    pub(crate) fn fingerprints(&self, listings: &Listings) -> BTreeMap<FileId, Fingerprint> {
        let known = self.known.lock();
        let of = |(file, _)| {
            let tracker = known.get(&file)?.tracker.lock();
            Some((file, Fingerprint { highest_row: tracker.written.highest_row, ..tracker.synced }))
        };
        listings.iter().filter_map(of).collect()
    }

    /// That of all that has been written to a file so far.
    pub(crate) fn fingerprint(&self, file: FileId) -> Option<Fingerprint> {
        Some(self.known.lock().get(&file)?.tracker.lock().written)
    }

    /// The next checkpoint stores it.
    pub(crate) fn note_highest_row(&self, file: FileId, highest: HighestRow) {
        if let Some(known) = self.known.lock().get(&file) {
            known.tracker.lock().written.highest_row = Some(highest);
        }
    }

    fn verified(&self, file: FileId, is_replayed: bool) -> Result<PageFile> {
        let opened = self.page_file(file, is_replayed);
        opened.verify(self.first_redo).map(|()| opened)
    }

    fn page_file(&self, file: FileId, is_replayed: bool) -> PageFile {
        let mode = if self.journal.wal().is_some() { OpenMode::Write } else { OpenMode::Read };
        let cached = self.folder.descriptors.file(self.folder.index(file), mode);
        let mut known = self.known.lock();
        let known = known.entry(file).or_default();
        known.file = Arc::downgrade(&cached);
        PageFile::new(cached, &self.journal, known.tracker.clone(), is_replayed)
    }

    fn cache(&self, file: FileId, opened: PageFile) -> Result<PoolFile> {
        match self.journal.wal() {
            Some(_) => self.pool.open(file, Box::new(opened)).map(PoolFile::reserving_space),
            None => {
                self.pool.open(file, Overlay::over(opened.path().into(), Some(Box::new(opened))))
            }
        }
    }
}
