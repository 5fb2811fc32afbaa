//! What highkey's `Database` needs of its log, and other users do not: a steady view of the log's end,
//! ways to make room on a full disk, and a second `synced` mark beside the data files.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use highkey_core::{Log, Lsn, Result};
use parking_lot::Mutex;

use super::Wal;
use super::append::{FRAMING_BYTES, SMALL_RECORD_BYTES};
use crate::mark::Mark;

pub(super) struct SyncedMark {
    mark: Arc<Mark>,
    /// The position that the mark durably has. Raised under `syncing`.
    durable: AtomicU64,
    syncing: Mutex<()>,
}

#[doc(hidden)]
impl Wal {
    /// Shows `read` the log's end, while no record can be added. It waits for no I/O, and works on a
    /// log that has stopped. `read` must be quick, and must not use the log.
    #[inline]
    pub fn at_end<T>(&self, read: impl FnOnce(Lsn) -> T) -> T {
        self.committer.at_end(read)
    }

    /// Whether some thread holds the append lock just now. It is for sampling.
    pub fn is_locked(&self) -> bool {
        self.committer.is_locked()
    }

    /// Removes the files that wait to be written over, but for any room that appends rely on.
    pub fn release_spares(&self) -> Result<()> {
        self.committer.release_spares(self.last_room_bytes)
    }

    /// While this is on, the room in the log is for small records and for
    /// [committed work](highkey_core::CommittedWork). Other appends fail as on a full disk.
    pub fn restrict_appends(&self, on: bool) {
        self.committer.limit_record_bytes(on.then_some(SMALL_RECORD_BYTES + FRAMING_BYTES));
    }

    /// If the newest segment is large, flushes it and goes on in a small one, so that the next
    /// checkpoint can release nearly all of the log. Says whether it did. It is for closing, and
    /// for a full disk.
    pub fn leave_large_segment(&self) -> Result<bool> {
        self.committer.leave_large_segment()
    }

    /// From now on notes each sync in the file at `path` too: see [`OuterMark`](crate::OuterMark).
    /// A new file gets permissions like those of `model`, and the caller syncs its name.
    pub fn keep_outer_mark(&self, path: &Path, model: &Path) -> Result<()> {
        self.committer.with_writer(|writer| {
            let mark = Arc::new(Mark::establish(&self.folder, path, writer.stamp(), Some(model))?);
            let durable = AtomicU64::new(writer.stamp().point.lsn.0);
            writer.outer_mark = Some(mark.clone());
            _ = self.outer_mark.set(SyncedMark { mark, durable, syncing: Mutex::new(()) });
            Ok(())
        })
    }

    /// As [`Log::flush`], and makes the outer mark durable that far too. It is for before a page is
    /// written. One sync of the mark covers all the log so far, so most pages need none.
    pub fn flush_with_outer_mark(&self, through: Lsn) -> Result<()> {
        self.flush(through)?;
        let lags = |outer: &&SyncedMark| outer.durable.load(Acquire) < through.0;
        let Some(outer) = self.outer_mark.get().filter(lags) else { return Ok(()) };
        let _syncing = outer.syncing.lock();
        self.check_running()?;
        if lags(&outer) {
            let synced = self.synced();
            self.committer.stop_on_error(outer.mark.sync())?;
            outer.durable.store(synced.0, Release);
        }
        Ok(())
    }
}
