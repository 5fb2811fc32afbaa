//! The log as the rest of the database sees it, and whether the database may be written.

use std::cell::RefCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use highkey_core::{CommittedWork, Error, Log, Lsn, Record, Result, inject, wait_out_shortage};
use highkey_history::{History, Limits};
use highkey_wal::Wal;

use super::folder::Folder;
use super::pacer::Pacer;
use super::record::OwnRecord;
use super::reserve::{Reserve, Spend};
use super::timeline::Timeline;
use crate::Options;

pub(crate) struct Journal {
    /// A read-only database has none.
    wal: Option<Wal>,
    /// Stands for the log's end then: finishing a batch in memory still needs positions.
    pretended_end: AtomicU64,
    /// Where the log ended when the database was opened. If it is read-only, that is known only
    /// after replay.
    opened_at: AtomicU64,
    writable: AtomicBool,
    closed: AtomicBool,
    pub(crate) pacer: Pacer,
    pub(crate) timeline: Timeline,
    reserve: Reserve,
}

/// The number of the spill file for old pages. Sorts number theirs from 0.
const HISTORY_SPILL: u64 = u32::MAX as u64;
/// The most memory for the writes that open transactions are checked against.
const RECENT_WRITES_BYTES: usize = 64 << 20;

/// Why the log is stopped once the database has closed.
const CLOSED: &str = "the database was closed";

impl Journal {
    pub(crate) fn new(wal: Option<Wal>, folder: &Folder, options: &Options) -> Journal {
        let limits = Limits::new(options.snapshot_bytes, options.snapshot_spill_bytes);
        let history = History::new(limits, folder.disk.clone(), folder.spill(HISTORY_SPILL));
        Journal {
            timeline: Timeline::new(history, options.transaction_bytes.min(RECENT_WRITES_BYTES)),
            opened_at: AtomicU64::new(wal.as_ref().map_or(u64::MAX, |wal| wal.end().0)),
            wal,
            pretended_end: AtomicU64::new(0),
            writable: AtomicBool::new(false),
            closed: AtomicBool::new(false),
            pacer: Pacer::new(options),
            reserve: Reserve::new(folder),
        }
    }

    pub(crate) fn wal(&self) -> Option<&Wal> {
        self.wal.as_ref()
    }

    pub(crate) fn end(&self) -> Lsn {
        self.wal().map_or_else(|| Lsn(self.pretended_end.load(Relaxed)), Wal::end)
    }

    pub(crate) fn opened_at(&self) -> Lsn {
        Lsn(self.opened_at.load(Relaxed))
    }

    /// How much has been appended since the database was opened.
    pub(crate) fn appended_bytes(&self) -> u64 {
        self.end().0 - self.opened_at().0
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
        self.add(|| wal.append_bytes(record_type, &payload))
    }

    /// Appends the record if `admit` agrees. That runs once at most, under the append lock.
    pub(crate) fn append_if(
        &self,
        record: &OwnRecord<'_>,
        admit: impl FnMut() -> bool,
    ) -> Result<()> {
        let wal = self.wal().expect("a database that admits writers has a log");
        let ((record_type, payload), admit) = (record.encode(), RefCell::new(admit));
        self.add(|| wal.append_bytes_if(record_type, &payload, || admit.borrow_mut()())).map(drop)
    }

    /// Shows `read` the position up to which everything has happened, while nothing more can: the
    /// log's end, or how far it has been replayed.
    #[inline]
    pub(crate) fn at_present<T>(&self, read: impl FnOnce(Lsn) -> T) -> T {
        let replayed = self.timeline.is_replaying().then(|| self.timeline.replayed());
        match replayed.as_deref() {
            Some(&Some(position)) => read(position),
            _ => self.wal().expect("a primary has a log").at_end(read),
        }
    }

    /// Spills some of the snapshots' old pages if that is due. The caller holds no page.
    #[inline(always)]
    pub(crate) fn make_room_for_history(&self) {
        if self.timeline.history.is_nearly_full() {
            self.timeline.history.spill_ahead();
        }
    }

    fn add(&self, append: impl Fn() -> Result<Lsn>) -> Result<Lsn> {
        let end = append().or_else(|error| self.add_after(error, &append))?;
        self.pacer.appended(end);
        Ok(end)
    }

    #[inline(always)]
    fn try_append(&self, wal: &Wal, record: &Record<'_>) -> Result<Lsn> {
        wal.append_then(
            record,
            #[inline(always)]
            || self.timeline.note_record(record),
        )
    }

    #[cold]
    #[inline(never)]
    fn append_after(&self, error: Error, wal: &Wal, record: &Record<'_>) -> Result<Lsn> {
        self.add_after(error, &|| self.try_append(wal, record))
    }

    #[cold]
    fn add_after(&self, error: Error, append: &dyn Fn() -> Result<Lsn>) -> Result<Lsn> {
        if !error.is_shortage() {
            return Err(true_cause(error));
        }
        self.find_space(true, || self.wait_if_committed(append)).map_err(true_cause)
    }

    pub(crate) fn reserve(&self) -> &Reserve {
        &self.reserve
    }

    /// Makes `attempt`. If the disk is full, it tries again with the space of snapshots' old pages,
    /// then of the log's spare files, and then, if it `may_spend` that, with the reserve's.
    pub(crate) fn find_space<T>(
        &self,
        may_spend: bool,
        attempt: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let lacks_space = |outcome: &Result<T>| outcome.as_ref().is_err_and(Error::is_out_of_space);
        let mut outcome = attempt();
        let Some(wal) = self.wal().filter(|_| lacks_space(&outcome)) else { return outcome };
        if self.timeline.history.usage().spill_bytes > 0 {
            self.timeline.history.release_disk(wal.end());
            outcome = attempt();
            if !lacks_space(&outcome) {
                return outcome;
            }
        }
        let is_committed = CommittedWork::is_under_way();
        if !is_committed {
            self.reserve.check_not_restricted()?;
        }
        self.wait_if_committed(|| wal.release_spares()).map_err(true_cause)?;
        outcome = attempt();
        for (spend, is_allowed) in
            [(Spend::Unpromised, may_spend), (Spend::Promised(wal), is_committed)]
        {
            if lacks_space(&outcome) {
                self.pacer.note_lack_of_space();
            }
            if lacks_space(&outcome) && is_allowed {
                self.wait_if_committed(|| self.reserve.spend(spend))?;
                outcome = attempt();
            }
        }
        outcome
    }

    /// Makes `attempt`, and waits out a shortage if this thread is past a commit point.
    pub(crate) fn wait_if_committed<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.is_shortage() && CommittedWork::is_under_way() => {
                wait_out_shortage(attempt)
            }
            outcome => outcome,
        }
    }

    /// Makes everything that has been appended durable.
    pub(crate) fn sync(&self) -> Result<()> {
        self.wal().map_or(Ok(()), |wal| wal.flush(wal.end())).map_err(true_cause)
    }

    /// Makes the log durable up to there. What a standby has replayed is so already.
    pub(crate) fn sync_through(&self, through: Lsn) -> Result<()> {
        let unsynced = self.wal().filter(|wal| wal.synced() < through);
        unsynced.map_or(Ok(()), |wal| wal.flush(through)).map_err(true_cause)
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        self.wal().map_or(Ok(()), Wal::check_running).map_err(true_cause)
    }

    /// After a failure, refuses every later append and flush, and so every write of a page.
    pub(crate) fn stop_on_error<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|cause| self.stop(cause))
    }

    /// For work that a shortage leaves undone and unharmed.
    pub(crate) fn stop_unless_shortage<T>(&self, outcome: Result<T>) -> Result<T> {
        if outcome.as_ref().is_err_and(Error::is_shortage) {
            outcome
        } else {
            self.stop_on_error(outcome)
        }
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

    /// Stops the log and unlocks its folder.
    pub(crate) fn close(&self) {
        self.stop(&CLOSED);
        self.wal().inspect(|wal| wal.close());
    }
}

/// A caller that has raced with closing finds the log stopped, though nothing has failed.
#[cold]
fn true_cause(error: Error) -> Error {
    match error {
        Error::Stopped { cause } if cause == CLOSED => Error::Closed,
        error => error,
    }
}

/// The log that the buffer pool waits for.
impl Log for Journal {
    #[inline(always)]
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        let Some(wal) = &self.wal else { return Ok(self.pretend_append()) };
        // As `add` does, but through no closure, which would keep this from being inlined.
        let end = match self.try_append(wal, record) {
            Ok(end) => end,
            Err(error) => self.append_after(error, wal, record)?,
        };
        self.pacer.appended(end);
        Ok(end)
    }

    fn flush(&self, through: Lsn) -> Result<()> {
        match (&self.wal, inject!("db.log-before-page")) {
            (Some(wal), Ok(())) => wal.flush_with_outer_mark(through).map_err(true_cause),
            _ => Ok(()),
        }
    }
}
