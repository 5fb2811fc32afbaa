//! The life of a database, from replay through writing to closing, and of each of its indexes.

mod background;
mod indexes;
mod reindex;

use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use highkey_core::{Error, FileLock, Result};
use highkey_wal::Wal;
use parking_lot::{Mutex, MutexGuard};

use crate::catalog::Catalog;
use crate::checkpoint::Checkpointer;
use crate::storage::files::Files;
use crate::storage::pacer::Job;

/// Its locks are taken in the order of its fields, and before any index's file lock.
pub(crate) struct Lifecycle {
    files: Arc<Files>,
    catalog: Arc<Catalog>,
    checkpointer: Arc<Checkpointer>,
    /// `None` once closed. Held all through closing, so that a second caller returns only once the
    /// folder is free.
    folder_lock: Mutex<Option<Box<dyn FileLock>>>,
    /// Held while a standby replays or is promoted.
    replaying: Mutex<()>,
    threads: Mutex<Vec<JoinHandle<()>>>,
    /// Why closing failed, for the other handles that close.
    close_failure: OnceLock<String>,
}

impl Lifecycle {
    pub(crate) fn new(
        files: &Arc<Files>,
        catalog: &Arc<Catalog>,
        checkpointer: &Arc<Checkpointer>,
        folder_lock: Box<dyn FileLock>,
    ) -> Lifecycle {
        Lifecycle {
            files: files.clone(),
            catalog: catalog.clone(),
            checkpointer: checkpointer.clone(),
            folder_lock: Mutex::new(Some(folder_lock)),
            replaying: Mutex::new(()),
            threads: Mutex::default(),
            close_failure: OnceLock::new(),
        }
    }

    /// The turn to replay or promote, unless the database is closed.
    pub(crate) fn begin_replay(&self) -> Result<MutexGuard<'_, ()>> {
        let turn = self.replaying.lock();
        self.files.journal().check_open().map(|()| turn)
    }

    /// Keeps a standby from replaying. A primary never does again.
    pub(crate) fn pause_replay(&self) -> Option<MutexGuard<'_, ()>> {
        (!self.files.journal().is_writable()).then(|| self.replaying.lock())
    }

    /// Starts the background threads, and lets writers in.
    pub(crate) fn start_writing(&self) -> Result<()> {
        if self.files.options().background {
            for job in [Job::Log, Job::Checkpoint, Job::Memory] {
                let syncs = matches!(job, Job::Log) && self.files.options().commit_delay.is_some();
                match background::spawn(&self.files, &self.checkpointer, job) {
                    Ok(thread) => self.threads.lock().push(thread),
                    Err(error) if syncs => return Err(error),
                    // Writers do any other work when it is overdue.
                    Err(_) => {}
                }
            }
        }
        self.files.journal().set_writable(true);
        Ok(())
    }

    /// Waits for the writes under way, checkpoints, and gives up the locks whatever has failed.
    pub(crate) fn close(&self) -> Result<()> {
        let journal = self.files.journal();
        self.stop_threads();
        let mut folder_lock = self.folder_lock.lock();
        if !journal.begin_closing() {
            let failure = self.close_failure.get().cloned();
            return failure.map_or(Ok(()), |cause| Err(Error::Stopped { cause }));
        }
        let _no_replay = self.replaying.lock();
        let was_writable = journal.is_writable();
        journal.set_writable(false);
        let open = self.catalog.open_indexes();
        open.iter().for_each(|state| drop(state.file_lock.write()));

        let tidied = match journal.wal() {
            Some(_) if was_writable => self.checkpointer.checkpoint_and_shrink(),
            Some(wal) => wal.release_spares(),
            None => Ok(()),
        };
        // Even if a shortage has held the checkpoint up, every change is made durable.
        let flushed = journal.wal().map(Wal::flush_all).transpose();
        let outcome = if tidied.as_ref().is_err_and(|error| !error.is_shortage()) {
            tidied
        } else {
            flushed.and(tidied)
        };
        self.checkpointer.between_checkpoints(|| {
            journal.close();
            self.files.folder().descriptors.release();
            self.catalog.lock().remove_all_open();
            *folder_lock = None;
        });
        open.iter().for_each(|state| state.retire(&mut state.file_lock.write()));
        outcome.inspect_err(|cause| _ = self.close_failure.set(cause.to_string()))
    }

    fn stop_threads(&self) {
        self.files.journal().pacer.quit();
        for thread in self.threads.lock().drain(..) {
            if thread.join().is_err() {
                self.files.journal().stop(&"a background thread panicked");
            }
        }
    }
}
