//! The threads that run unasked: one takes checkpoints, one prepares and syncs the log, and one
//! claims memory ahead of a growing cache.

use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use std::time::Instant;

use highkey_core::{Error, Result, inject};

use crate::checkpoint::Checkpointer;
use crate::storage::files::Files;
use crate::storage::pacer::Job;

/// Starts a thread that works until the database closes or stops.
pub(super) fn spawn(
    files: &Arc<Files>,
    checkpointer: &Arc<Checkpointer>,
    job: Job,
) -> Result<JoinHandle<()>> {
    let name = match job {
        Job::Checkpoint => "highkey-checkpoint",
        Job::Log => "highkey-log",
        Job::Memory => "highkey-memory",
    };
    let failed = |cause| Error::io("start a thread for", &files.folder().path, cause);
    let (files, checkpointer) = (files.clone(), checkpointer.clone());
    let work = move || {
        let _ = files.journal().stop_on_error(match job {
            Job::Checkpoint => take_checkpoints(&files, &checkpointer),
            Job::Log => tend_log(&files),
            Job::Memory => return claim_memory(&files),
        });
    };
    inject!("db.start-thread")?;
    Builder::new().name(name.into()).spawn(work).map_err(failed)
}

/// The log's growth brings the work up again, and in the end a writer has to do it.
fn unless_shortage(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.is_shortage() { Ok(()) } else { Err(error) })
}

fn take_checkpoints(files: &Files, checkpointer: &Checkpointer) -> Result<()> {
    let journal = files.journal();
    while journal.pacer.wait_for(Job::Checkpoint, None).is_some() {
        if !journal.pacer.postpone(journal.end(), || files.pool().dirty_bytes()) {
            unless_shortage(checkpointer.checkpoint())?;
        }
    }
    Ok(())
}

/// A new page is always logged, so the cache grows no faster under writes than the log does.
fn claim_memory(files: &Files) {
    while files.journal().pacer.wait_for(Job::Memory, None).is_some() {
        files.pool().claim_memory_ahead();
    }
}

fn tend_log(files: &Files) -> Result<()> {
    let journal = files.journal();
    let next_sync = || Instant::now().checked_add(files.options().commit_delay?);
    let mut deadline = next_sync();
    while let Some(grown) = journal.pacer.wait_for(Job::Log, deadline) {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            deadline = next_sync();
            journal.sync()?;
        }
        if let (true, Some(wal)) = (grown, journal.wal()) {
            unless_shortage(wal.work_ahead())?;
        }
    }
    Ok(())
}
