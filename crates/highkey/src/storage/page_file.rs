//! An index's file as the cache sees it. Between the two, this opens the file on demand, finds
//! space for it, keeps its fingerprint, and refuses pages that are newer than the log.
//!
//! It serves only the buffer pool, which reads and writes whole pages.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use highkey_core::{CommittedWork, DiskFile, Error, Lsn, PAGE_SIZE, Result};
use parking_lot::Mutex;

use super::descriptors::CachedFile;
use super::fingerprint::{Tracker, claimed_version, too_new};
use super::journal::Journal;

/// A file reserves this share of its size ahead, up to a limit, so that few new pages cost a call.
const AHEAD_SHARE: u64 = 16;
const MOST_AHEAD_BYTES: u64 = 1 << 20;

pub(crate) struct PageFile {
    file: Arc<CachedFile>,
    journal: Arc<Journal>,
    tracker: Arc<Mutex<Tracker>>,
    /// No page is newer than this, once raised by each write.
    newest: AtomicU64,
    /// Whether pages may also be as new as the log was on opening.
    has_unknown_pages: bool,
    /// Space is set aside up to this offset.
    reserved: AtomicU64,
}

impl PageFile {
    /// `is_replayed` says that the log has changes to the file after the last checkpoint.
    pub(crate) fn new(
        file: Arc<CachedFile>,
        journal: &Arc<Journal>,
        tracker: Arc<Mutex<Tracker>>,
        is_replayed: bool,
    ) -> PageFile {
        let newest = tracker.lock().written.newest;
        PageFile {
            file,
            journal: journal.clone(),
            tracker,
            newest: AtomicU64::new(newest.map_or(0, |newest| newest.lsn.0)),
            has_unknown_pages: is_replayed || newest.is_none(),
            reserved: AtomicU64::new(0),
        }
    }

    /// Refuses a file from another moment than the checkpoint at `redo`, as far as three pages tell.
    pub(crate) fn verify(&self, redo: Lsn) -> Result<()> {
        let last_page = (self.size()? / PAGE_SIZE as u64).saturating_sub(1);
        let stored = self.tracker.lock().synced;
        stored.expect_no_older(self, redo)?;
        self.read_at(last_page * PAGE_SIZE as u64, &mut [0; PAGE_SIZE]).map(drop)
    }

    fn call<T>(&self, mut call: impl FnMut(&dyn DiskFile) -> Result<T>) -> Result<T> {
        self.journal.wait_if_committed(|| self.file.with(&mut call))
    }

    fn reserve_exactly(&self, bytes: Range<u64>) -> Result<()> {
        self.call(|file| file.reserve(bytes.clone()))?;
        self.reserved.fetch_max(bytes.end, Relaxed);
        Ok(())
    }
}

impl DiskFile for PageFile {
    fn path(&self) -> &Path {
        self.file.path()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        let count = self.call(|file| file.read_at(offset, buffer))?;
        let unknown = if self.has_unknown_pages { self.journal.opened_at() } else { Lsn(0) };
        let (bytes, limit) = (&buffer[..count], unknown.max(Lsn(self.newest.load(Acquire))));
        let version = claimed_version(offset, bytes);
        match too_new(version, bytes, limit) {
            Some(damage) => Err(Error::corrupt(self.path(), version.page, damage)),
            None => Ok(count),
        }
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (version, mut before) = (claimed_version(offset, bytes), None);
        if version.lsn <= self.journal.opened_at() {
            let mut header = [0; size_of::<Lsn>()];
            self.call(|file| file.read_at(offset, &mut header))?;
            before = Some(claimed_version(offset, &header).lsn);
        }
        self.newest.fetch_max(version.lsn.0, AcqRel);
        let write = || self.file.write(|file| file.write_at(offset, bytes));
        self.journal.find_space(true, || self.journal.wait_if_committed(write))?;
        self.tracker.lock().note_write(version, before);
        Ok(())
    }

    fn size(&self) -> Result<u64> {
        self.call(|file| file.size())
    }

    /// Cutting a file would have to be logged, or its fingerprint would take it for an older copy.
    fn set_size(&self, _bytes: u64) -> Result<()> {
        Err(Error::Unsupported { file: self.path().to_owned(), what: "it cannot be cut".into() })
    }

    fn reserve(&self, bytes: Range<u64>) -> Result<()> {
        if bytes.end <= self.reserved.load(Relaxed) {
            return Ok(());
        }
        let (reserve, pages) = (self.journal.reserve(), bytes.end / PAGE_SIZE as u64);
        let ahead = MOST_AHEAD_BYTES.min(pages / AHEAD_SHARE * PAGE_SIZE as u64);
        if ahead > 0 && reserve.is_whole() {
            match self.reserve_exactly(bytes.start..bytes.end + ahead) {
                Err(error) if error.is_out_of_space() => {}
                outcome => return outcome,
            }
        }
        // What is in the log already must happen, and its page can wait in the cache for space.
        let is_logged = !self.journal.is_writable() || CommittedWork::is_under_way();
        if !is_logged {
            reserve.check_not_restricted()?;
        }
        let may_spend = is_logged || reserve.can_be_repaid(self.journal.end());
        match self.journal.find_space(may_spend, || self.reserve_exactly(bytes.clone())) {
            Err(error) if is_logged && error.is_out_of_space() => Ok(()),
            outcome => outcome,
        }
    }

    fn release_cache(&self, bytes: Range<u64>) {
        let _ = self.file.with(|file| {
            file.release_cache(bytes);
            Ok(())
        });
    }

    fn sync(&self) -> Result<()> {
        let written = self.tracker.lock().written;
        self.file.sync()?;
        let tracker = &mut *self.tracker.lock();
        (tracker.synced, tracker.rewritten) = (written, Default::default());
        Ok(())
    }
}

impl fmt::Debug for PageFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PageFile").field("path", &self.path()).finish_non_exhaustive()
    }
}
