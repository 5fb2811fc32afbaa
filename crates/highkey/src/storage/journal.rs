//! The log as the rest of the database sees it, and whether the database may be written.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use highkey_core::{Edit, Error, Log, Lsn, PageChange, PageFormat, Record, Result, inject};
use highkey_wal::Wal;

use super::pacer::Pacer;
use super::record::{Note, OwnRecord};
use crate::Options;

pub(crate) struct Journal {
    /// A read-only database has none.
    wal: Option<Wal>,
    /// Stands for the log's end then: finishing a batch in memory still needs positions.
    pretended_end: AtomicU64,
    /// Where the log ended when the database was opened.
    opened_at: AtomicU64,
    writable: AtomicBool,
    closed: AtomicBool,
    pub(crate) pacer: Pacer,
}

impl Journal {
    pub(crate) fn new(wal: Option<Wal>, options: &Options) -> Journal {
        if let (Some(wal), Err(_)) = (&wal, inject!("db.page-images")) {
            wal.disable_full_page_images();
        }
        Journal {
            opened_at: AtomicU64::new(wal.as_ref().map_or(0, |wal| wal.end().0)),
            wal,
            pretended_end: AtomicU64::new(0),
            writable: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            pacer: Pacer::new(options),
        }
    }

    pub(crate) fn wal(&self) -> Option<&Wal> {
        self.wal.as_ref()
    }

    pub(crate) fn end(&self) -> Lsn {
        self.wal().map_or_else(|| Lsn(self.pretended_end.load(Relaxed)), Wal::end)
    }

    /// How much has been appended since the database was opened.
    pub(crate) fn appended_bytes(&self) -> u64 {
        self.end().0 - self.opened_at.load(Relaxed)
    }

    pub(crate) fn count_from_here(&self) {
        self.opened_at.store(self.end().0, Relaxed);
    }

    pub(crate) fn pretend_end(&self, end: Lsn) {
        self.pretended_end.store(end.0, Relaxed);
    }

    #[cold]
    fn pretend_append(&self) -> Lsn {
        Lsn(self.pretended_end.fetch_add(1, Relaxed) + 1)
    }

    pub(crate) fn append(&self, record: &OwnRecord<'_>) -> Result<Lsn> {
        let Some(wal) = self.wal() else { return Ok(self.pretend_append()) };
        let (record_type, payload) = record.encode();
        wal.append_bytes(record_type, &payload).inspect(|&end| self.pacer.appended(end))
    }

    /// Makes everything that has been appended durable.
    pub(crate) fn sync(&self) -> Result<()> {
        self.wal().map_or(Ok(()), |wal| wal.flush(wal.end()))
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        self.wal().map_or(Ok(()), Wal::check_running)
    }

    /// After a failure, refuses every later append and flush, and so every write of a page.
    pub(crate) fn stop_on_error<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|cause| self.stop(cause))
    }

    pub(crate) fn stop(&self, cause: &dyn std::fmt::Display) {
        if let Some(wal) = self.wal() {
            wal.stop(cause);
        }
    }

    #[inline(always)]
    pub(crate) fn is_writable(&self) -> bool {
        self.writable.load(Acquire)
    }

    pub(crate) fn set_writable(&self, writable: bool) {
        self.writable.store(writable, Release);
    }

    #[inline]
    pub(crate) fn check_open(&self) -> Result<()> {
        if self.closed.load(Acquire) { Err(Error::Closed) } else { Ok(()) }
    }

    /// Refuses callers from now on, and says whether they were welcome until now.
    pub(crate) fn begin_closing(&self) -> bool {
        !self.closed.swap(true, Release)
    }
}

/// The log that the buffer pool waits for.
impl Log for Journal {
    #[inline]
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        let Some(wal) = &self.wal else { return Ok(self.pretend_append()) };
        let end = wal.append(record)?;
        self.pacer.appended(end);
        Ok(end)
    }

    fn flush(&self, through: Lsn) -> Result<()> {
        match (&self.wal, inject!("db.log-before-page")) {
            (Some(wal), Ok(())) => wal.flush(through),
            _ => Ok(()),
        }
    }
}

/// The log that one index writes to.
pub struct FileLog {
    pub(crate) journal: Arc<Journal>,
    /// With consistency checks on, the format by which to work out what a patch makes of a page.
    pub(crate) witness: Option<Arc<dyn PageFormat>>,
}

impl FileLog {
    #[cold]
    fn append_witnessed(&self, record: &Record<'_>, format: &dyn PageFormat) -> Result<Lsn> {
        let outcome = |change: &PageChange<'_>| match change.edit {
            Edit::Replace(page) => Note::checksum(page),
            Edit::Patch(patch) => {
                let mut page = change.before.clone();
                format.patch(change.id, &mut page, patch).expect("the writer checked that it fits");
                Note::checksum(&page)
            }
        };
        let note = Note::with_checksums(record.label().note, record.changes().iter().map(outcome));
        Log::append(&self.journal, &Record::new(record.label().with_note(&note), record.changes()))
    }
}

impl Log for FileLog {
    #[inline]
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        match &self.witness {
            None => Log::append(&*self.journal, record),
            Some(format) => self.append_witnessed(record, &**format),
        }
    }

    fn flush(&self, through: Lsn) -> Result<()> {
        self.journal.flush(through)
    }
}
