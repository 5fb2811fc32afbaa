//! Checkpoints, which move recovery's starting point forwards.
//!
//! A checkpoint stops no writer. It fixes `redo` and copies the listings under the catalog's lock,
//! writes every page that was dirty by then, and only then replaces the control file.
//!
//! Invariant: if any part fails, writes stop. So a failed sync is never retried, and a failure in
//! the background reaches the next caller. A shortage is no failure: the old control file stands,
//! the pages are still dirty, and a later checkpoint does the work.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use highkey_core::{CommittedWork, Format, Lsn, Result, inject};
use highkey_wal::Wal;
use parking_lot::Mutex;

use crate::catalog::Catalog;
use crate::storage::control::{Control, Role};
use crate::storage::files::Files;
use crate::storage::listings::Listings;
use crate::storage::record::{BatchId, OwnRecord};
use crate::storage::reserve::{Demand, Spend};

/// The length and type that precede a short record's payload.
const FRAMING_BYTES: u64 = 2;

pub(crate) struct Checkpointer {
    files: Arc<Files>,
    catalog: Arc<Catalog>,
    /// Held for the length of a checkpoint, and to write the control file. Taken before the
    /// catalog's lock.
    last: Mutex<LastCheckpoint>,
    /// Held briefly, and taken last.
    intents: Mutex<Intents>,
}

struct LastCheckpoint {
    /// What the control file holds.
    control: Control,
    /// While the log ends here, there is nothing to replay.
    quiet_at: Option<Lsn>,
    /// The next, if a shortage has held it up.
    begun: Option<Begun>,
}

#[derive(Clone)]
struct Begun {
    point: RestartPoint,
    /// Where its record ends.
    end: Lsn,
    /// Whether that is the only record after `redo`.
    is_alone: bool,
}

/// The batches that are being applied.
#[derive(Default)]
struct Intents {
    last: BatchId,
    open: BTreeMap<BatchId, Intent>,
}

struct Intent {
    /// A position at or before its record.
    start: Lsn,
    demand: Demand,
}

/// A batch that has begun. It ends when this is dropped, on the same thread, after a panic too.
pub(crate) struct OpenBatch<'a> {
    pub(crate) id: BatchId,
    checkpointer: &'a Checkpointer,
}

impl Drop for OpenBatch<'_> {
    fn drop(&mut self) {
        let Checkpointer { files, intents, .. } = self.checkpointer;
        let ended = intents.lock().open.remove(&self.id).expect("it has begun");
        let wal = files.journal().wal().expect("a writer has a log");
        files.journal().reserve().forget(ended.demand, wal);
        CommittedWork::end();
    }
}

/// A checkpoint of a primary that its standby has passed, and can restart from.
#[derive(Clone)]
pub(crate) struct RestartPoint {
    pub(crate) scan_from: Lsn,
    pub(crate) redo: Lsn,
    pub(crate) listings: Listings,
}

impl Checkpointer {
    pub(crate) fn new(files: &Arc<Files>, catalog: &Arc<Catalog>, control: Control) -> Self {
        Checkpointer {
            files: files.clone(),
            catalog: catalog.clone(),
            last: Mutex::new(LastCheckpoint { control, quiet_at: None, begun: None }),
            intents: Mutex::default(),
        }
    }

    pub(crate) fn checkpoint(&self) -> Result<()> {
        self.checkpoint_locked(&mut self.last.lock())
    }

    /// Takes a checkpoint, and leaves the log as little disk space as it can.
    pub(crate) fn checkpoint_and_shrink(&self) -> Result<()> {
        self.shrink_locked(&mut self.last.lock())
    }

    /// Whether every change is in the index files.
    pub(crate) fn has_nothing_to_do(&self) -> bool {
        self.last.try_lock().is_some_and(|last| last.quiet_at == Some(self.files.journal().end()))
    }

    /// What long work does between its steps, with no latch held.
    #[inline]
    pub(crate) fn pace(&self) -> Result<()> {
        if self.files.journal().pacer.is_overdue() { self.admit_writer() } else { Ok(()) }
    }

    /// What a write does first if the database may not be written, its log has run too far ahead, or
    /// the disk has filled.
    #[cold]
    pub(crate) fn admit_writer(&self) -> Result<()> {
        let pacer = &self.files.journal().pacer;
        self.files.check_writable()?;
        if !pacer.is_overdue() {
            return Ok(());
        }
        if !CommittedWork::is_under_way() {
            self.files.journal().reserve().wait_while_restricted();
        }
        let mut last = self.last.lock();
        // The write may be one that frees space, so it must not be refused for the lack of it.
        despite_full_disk(match pacer.take_lack_of_space() {
            true => self.shrink_locked(&mut last),
            false if pacer.is_overdue() => self.checkpoint_locked(&mut last),
            false => Ok(()),
        })
    }

    /// Numbers a batch, makes sure of the space that it needs, and keeps the log from here, all until
    /// the result is dropped. Meanwhile this thread waits out shortages in the files and the log.
    ///
    /// Call it with no latch held and before the intent is logged, so that no checkpoint can pass
    /// the intent unawares.
    pub(crate) fn begin_batch(&self, demand: Demand) -> Result<OpenBatch<'_>> {
        let journal = self.files.journal();
        self.promise(demand)?;
        CommittedWork::begin();
        let intents = &mut *self.intents.lock();
        intents.last.0 += 1;
        intents.open.insert(intents.last, Intent { start: journal.end(), demand });
        Ok(OpenBatch { id: intents.last, checkpointer: self })
    }

    /// Runs `work` while this much disk space is kept from it. `work` must not wait for a checkpoint.
    pub(crate) fn keeping_back<T>(
        &self,
        demand: Demand,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.promise(demand)?;
        let (outcome, journal) = (work(), self.files.journal());
        journal.reserve().forget(demand, journal.wal().expect("a writer has a log"));
        outcome
    }

    fn promise(&self, demand: Demand) -> Result<()> {
        let journal = self.files.journal();
        let (reserve, wal) = (journal.reserve(), journal.wal().expect("a writer has a log"));
        match reserve.promise(demand, wal) {
            Err(error) if error.is_out_of_space() => {
                reserve.wait_while_restricted();
                despite_full_disk(self.checkpoint_and_shrink())?;
                reserve.promise(demand, wal)
            }
            outcome => outcome,
        }
    }

    /// Notes that recovery found nothing to replay, so no checkpoint is needed until the log grows.
    pub(crate) fn note_nothing_to_replay(&self) {
        self.last.lock().quiet_at = Some(self.files.journal().end());
    }

    /// Records the folder's role, and upgrades it to this release's version. It comes before
    /// anything is added to the log.
    pub(crate) fn assume_role(&self, role: Role) -> Result<()> {
        let control = &mut self.last.lock().control;
        let wanted = (role, Format::CONTROL.current());
        if (control.role, control.version) == wanted {
            return Ok(());
        }
        (control.role, control.version) = wanted;
        self.files.journal().stop_on_error(self.write(control))
    }

    pub(crate) fn store_restart_point(&self, point: RestartPoint) -> Result<()> {
        let Some(wal) = self.files.journal().wal() else { return Ok(()) };
        let last = &mut *self.last.lock();
        self.store(wal, last, point)?;
        self.release_log(wal, &last.control)
    }

    /// Runs `work` while no checkpoint does.
    pub(crate) fn between_checkpoints<T>(&self, work: impl FnOnce() -> T) -> T {
        let _no_checkpoint = self.last.lock();
        work()
    }

    fn shrink_locked(&self, last: &mut LastCheckpoint) -> Result<()> {
        let journal = self.files.journal();
        let Some(wal) = journal.wal() else { return Ok(()) };
        journal.check_running()?;
        match journal.find_space(true, || wal.leave_large_segment()) {
            // The last checkpoint's own record is in the segment that is to go.
            Ok(true) => last.quiet_at = None,
            outcome => despite_full_disk(outcome.map(drop))?,
        }
        self.checkpoint_locked(last)?;
        wal.release_spares()
    }

    fn checkpoint_locked(&self, last: &mut LastCheckpoint) -> Result<()> {
        let journal = self.files.journal();
        let Some(wal) = journal.wal() else { return Ok(()) };
        journal.check_running()?;
        if last.quiet_at == Some(wal.end()) {
            journal.pacer.checkpointed(wal.end());
            // A marker may have been moved or released since.
            return journal.stop_unless_shortage(self.release_log(wal, &last.control));
        }
        journal.stop_unless_shortage(self.take(wal, last))
    }

    fn take(&self, wal: &Wal, last: &mut LastCheckpoint) -> Result<()> {
        // Logging another each time would use up the log's last room.
        if last.begun.as_ref().is_none_or(|begun| begun.end != wal.end()) {
            last.begun = Some(self.begin(wal)?);
        }
        inject!("db.checkpoint.begun")?;
        self.files.journal().sync()?;
        let Begun { point, end, is_alone } = last.begun.clone().expect("it was just begun");
        self.store(wal, last, point)?;
        (last.begun, last.quiet_at) = (None, is_alone.then_some(end));
        self.files.journal().pacer.checkpointed(last.control.redo);
        self.release_log(wal, &last.control)
    }

    fn begin(&self, wal: &Wal) -> Result<Begun> {
        let catalog = self.catalog.lock();
        let redo = wal.begin_checkpoint()?;
        // A batch that starts later has its intent after `redo`. One that has ended is flushed.
        let scan_from = self.intents.lock().open.values().map(|it| it.start).fold(redo, Lsn::min);
        // It tells a standby that page images start afresh at `redo`, under the listings it has now.
        let record = OwnRecord::Checkpoint { redo };
        let end = self.files.journal().append(&record)?;
        let is_alone = end.0 - redo.0 == FRAMING_BYTES + record.encode().1.len() as u64;
        let point = RestartPoint { scan_from, redo, listings: catalog.listings().clone() };
        Ok(Begun { point, end, is_alone })
    }

    /// Makes this the point from which recovery starts. Its log must be durable.
    fn store(&self, wal: &Wal, last: &mut LastCheckpoint, point: RestartPoint) -> Result<()> {
        self.files.pool().flush()?;
        // Whoever discards dirty pages that the log may still need stops it first.
        wal.check_running()?;
        inject!("db.checkpoint.flushed")?;
        let RestartPoint { scan_from, redo, listings } = point;
        let Control { version, role, .. } = last.control;
        let (log_id, synced) = (last.control.log_id.clone(), wal.synced());
        let fingerprints = self.files.fingerprints(&listings);
        let control =
            Control { version, role, log_id, scan_from, redo, synced, listings, fingerprints };
        self.write(&control)?;
        last.control = control;
        self.files.counts().checkpoints.fetch_add(1, Relaxed);
        self.files.folder().descriptors.restore_limit();
        Ok(())
    }

    fn write(&self, control: &Control) -> Result<()> {
        let (journal, folder) = (self.files.journal(), self.files.folder());
        let write = || control.write(folder, Some(&folder.control()));
        match journal.find_space(true, write) {
            Err(error) if error.is_out_of_space() => {
                journal.reserve().spend(Spend::Everything).and_then(|()| write())
            }
            outcome => outcome,
        }
    }

    /// Releases the log before a checkpoint, and makes the reserve whole if that leaves room.
    fn release_log(&self, wal: &Wal, control: &Control) -> Result<()> {
        wal.release_before(control.scan_from)?;
        let fill = || self.files.journal().reserve().fill(control.listings.len(), wal.end());
        match fill() {
            Err(error) if error.is_out_of_space() => {
                despite_full_disk(wal.release_spares().and_then(|()| fill()))
            }
            outcome => outcome,
        }
    }
}

/// For work that can be left for later.
pub(crate) fn despite_full_disk(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.is_out_of_space() { Ok(()) } else { Err(error) })
}
