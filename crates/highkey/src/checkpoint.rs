//! Checkpoints, which move recovery's starting point forwards.
//!
//! A checkpoint stops no writer. It fixes `redo` and copies the listings under the catalog's lock,
//! writes every page that was dirty by then, and only then replaces the control file.
//!
//! Invariant: if any part fails, writes stop. So a failed sync is never retried, and a failure in
//! the background reaches the next caller.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use highkey_core::{Format, Lsn, Result, inject};
use highkey_wal::Wal;
use parking_lot::Mutex;

use crate::catalog::Catalog;
use crate::storage::control::{Control, Role};
use crate::storage::files::Files;
use crate::storage::listings::Listings;
use crate::storage::record::{BatchId, OwnRecord};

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
}

/// The batches that are being applied.
#[derive(Default)]
struct Intents {
    last: BatchId,
    /// A position at or before each one's intent.
    starts: BTreeMap<BatchId, Lsn>,
}

/// A checkpoint of a primary that its standby has passed, and can restart from.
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
            last: Mutex::new(LastCheckpoint { control, quiet_at: None }),
            intents: Mutex::default(),
        }
    }

    pub(crate) fn checkpoint(&self) -> Result<()> {
        self.checkpoint_in_turn(&mut self.last.lock())
    }

    /// What a write does first if the database may not be written or its log has run too far ahead.
    #[cold]
    pub(crate) fn admit_writer(&self) -> Result<()> {
        let pacer = &self.files.journal().pacer;
        self.files.check_writable()?;
        if !pacer.is_overdue() {
            return Ok(());
        }
        let mut last = self.last.lock();
        if pacer.is_overdue() { self.checkpoint_in_turn(&mut last) } else { Ok(()) }
    }

    /// Numbers a batch, and keeps the log from here until it [ends](Self::end_batch). Call it before
    /// the intent is logged, so that no checkpoint can pass the intent unawares.
    pub(crate) fn begin_batch(&self) -> BatchId {
        let intents = &mut *self.intents.lock();
        intents.last.0 += 1;
        intents.starts.insert(intents.last, self.files.journal().end());
        intents.last
    }

    pub(crate) fn end_batch(&self, batch: BatchId) {
        self.intents.lock().starts.remove(&batch);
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
        self.files.journal().stop_on_error(control.write(self.files.folder()))
    }

    pub(crate) fn store_restart_point(&self, point: RestartPoint) -> Result<()> {
        let Some(wal) = self.files.journal().wal() else { return Ok(()) };
        self.store(wal, &mut self.last.lock(), point)
    }

    /// Runs `work` while no checkpoint does.
    pub(crate) fn between_checkpoints<T>(&self, work: impl FnOnce() -> T) -> T {
        let _turn = self.last.lock();
        work()
    }

    fn checkpoint_in_turn(&self, last: &mut LastCheckpoint) -> Result<()> {
        let journal = self.files.journal();
        let Some(wal) = journal.wal() else { return Ok(()) };
        wal.check_running()?;
        if last.quiet_at == Some(wal.end()) {
            journal.pacer.checkpointed(wal.end());
            // A marker may have been moved or released since.
            return journal.stop_on_error(wal.release_before(last.control.scan_from).map(drop));
        }
        journal.stop_on_error(self.take(wal, last))
    }

    fn take(&self, wal: &Wal, last: &mut LastCheckpoint) -> Result<()> {
        let journal = self.files.journal();
        let catalog = self.catalog.lock();
        let redo = wal.begin_checkpoint()?;
        // A batch that starts later has its intent after `redo`. One that has ended is flushed below.
        let scan_from = self.intents.lock().starts.values().copied().fold(redo, Lsn::min);
        // It tells a standby that page images start afresh at `redo`, under the listings it has now.
        let record = OwnRecord::Checkpoint { redo };
        let end = journal.append(&record)?;
        let listings = catalog.listings().clone();
        drop(catalog);

        inject!("db.checkpoint.begun")?;
        journal.sync()?;
        self.store(wal, last, RestartPoint { scan_from, redo, listings })?;
        let alone = end.0 - redo.0 == FRAMING_BYTES + record.encode().1.len() as u64;
        last.quiet_at = alone.then_some(end);
        journal.pacer.checkpointed(redo);
        Ok(())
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
        let control = Control { version, role, log_id, scan_from, redo, synced, listings };
        control.write(self.files.folder())?;
        last.control = control;
        self.files.counts().checkpoints.fetch_add(1, Relaxed);
        wal.release_before(scan_from).map(drop)
    }
}
