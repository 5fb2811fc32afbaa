//! Checkpoints, which move recovery's starting point forwards, and the threads that run unasked.
//!
//! A checkpoint stops no writer. It fixes `redo` and copies the catalog under the catalog's lock,
//! writes every page that was dirty by then, and only then replaces the control file.
//!
//! Invariant: if any part fails, writes stop. So a failed sync is never retried, and a failure in
//! the background reaches the next caller.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{Builder, JoinHandle};
use std::time::Instant;

use highkey_core::{Error, Lsn, Result, inject};
use highkey_wal::Wal;

use crate::engine::Engine;
use crate::storage::control::{Control, Role};
use crate::storage::pacer::Job;
use crate::storage::record::OwnRecord;

/// The length and type that precede a short record's payload.
const FRAMING_BYTES: u64 = 2;

pub(crate) struct LastCheckpoint {
    /// What the control file holds.
    pub(crate) control: Control,
    /// While the log ends here, there is nothing to replay.
    pub(crate) quiet_at: Option<Lsn>,
}

impl LastCheckpoint {
    pub(crate) fn new(control: Control) -> LastCheckpoint {
        LastCheckpoint { control, quiet_at: None }
    }
}

impl Engine {
    pub(crate) fn checkpoint(&self) -> Result<()> {
        self.checkpoint_in_turn(&mut self.last_checkpoint.lock())
    }

    /// What a write does first if the database may not be written or its log has run too far ahead.
    #[cold]
    pub(crate) fn admit_writer(&self) -> Result<()> {
        self.check_writable()?;
        if !self.journal.pacer.is_overdue() {
            return Ok(());
        }
        let mut last = self.last_checkpoint.lock();
        if self.journal.pacer.is_overdue() { self.checkpoint_in_turn(&mut last) } else { Ok(()) }
    }

    fn checkpoint_in_turn(&self, last: &mut LastCheckpoint) -> Result<()> {
        let Some(wal) = self.journal.wal() else { return Ok(()) };
        wal.check_running()?;
        if last.quiet_at == Some(wal.end()) {
            self.journal.pacer.checkpointed(wal.end());
            // A marker may have been moved or released since.
            return self
                .journal
                .stop_on_error(wal.release_before(last.control.scan_from).map(drop));
        }
        self.journal.stop_on_error(self.take_checkpoint(wal, last))
    }

    fn take_checkpoint(&self, wal: &Wal, last: &mut LastCheckpoint) -> Result<()> {
        let indexes = self.indexes.lock();
        let redo = wal.begin_checkpoint()?;
        // A batch that starts later has its intent after `redo`. One that has ended is flushed below.
        let scan_from = self.intents.lock().oldest().map_or(redo, |start| start.min(redo));
        // It tells a standby that page images start afresh at `redo`, under the catalog it has now.
        let record = OwnRecord::Checkpoint { redo };
        let end = self.journal.append(&record)?;
        let catalog = indexes.catalog.clone();
        drop(indexes);

        inject!("db.checkpoint.begun")?;
        self.journal.sync()?;
        self.store_checkpoint(
            wal,
            last,
            Control { scan_from, redo, catalog, ..last.control.clone() },
        )?;
        let alone = end.0 - redo.0 == FRAMING_BYTES + record.encode().1.len() as u64;
        last.quiet_at = alone.then_some(end);
        self.journal.pacer.checkpointed(redo);
        Ok(())
    }

    /// Makes `control` the point from which recovery starts. Its log must be durable.
    pub(crate) fn store_checkpoint(
        &self,
        wal: &Wal,
        last: &mut LastCheckpoint,
        control: Control,
    ) -> Result<()> {
        self.pool.flush()?;
        // Whoever discards dirty pages that the log may still need stops it first.
        wal.check_running()?;
        inject!("db.checkpoint.flushed")?;
        let control = Control { synced: wal.synced(), ..control };
        control.write(&self.folder)?;
        last.control = control;
        self.counts.checkpoints.fetch_add(1, Relaxed);
        wal.release_before(last.control.scan_from).map(drop)
    }

    pub(crate) fn assume_role(&self, role: Role) -> Result<()> {
        let control = &mut self.last_checkpoint.lock().control;
        if std::mem::replace(&mut control.role, role) == role {
            return Ok(());
        }
        self.journal.stop_on_error(control.write(&self.folder))
    }

    /// Starts a thread that works until the database closes or stops.
    pub(crate) fn spawn(self: &Arc<Self>, job: Job) -> Result<JoinHandle<()>> {
        let engine = self.clone();
        let (name, work): (_, fn(&Engine) -> Result<()>) = match job {
            Job::Checkpoint => ("highkey-checkpoint", Engine::run_checkpoints),
            Job::Log => ("highkey-log", Engine::tend_log),
        };
        let thread = Builder::new().name(name.into());
        let spawned = thread.spawn(move || _ = engine.journal.stop_on_error(work(&engine)));
        spawned.map_err(|cause| Error::io("start a thread for", &self.folder.path, cause))
    }

    fn run_checkpoints(&self) -> Result<()> {
        while self.journal.pacer.wait_for(Job::Checkpoint, None).is_some() {
            self.checkpoint()?;
        }
        Ok(())
    }

    fn tend_log(&self) -> Result<()> {
        let next_sync = || Instant::now().checked_add(self.options.commit_delay?);
        let mut deadline = next_sync();
        while let Some(grown) = self.journal.pacer.wait_for(Job::Log, deadline) {
            if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                deadline = next_sync();
                self.journal.sync()?;
            }
            if let (true, Some(wal)) = (grown, self.journal.wal()) {
                wal.work_ahead()?;
            }
        }
        Ok(())
    }
}
