//! The files that records go straight into, because they are not open as indexes.
//!
//! A file that a later record discards may be missing or incomplete already. So trouble with a
//! closed file is set aside, and is an error only if the file turns out to be needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use highkey_buffer::PoolFile;
use highkey_core::{Error, FileId, LoggedRecord, Lsn, PageFormat, PageId, Result};

use super::backlog::{self, Backlog};

pub(super) struct ClosedFiles {
    files: BTreeMap<FileId, Result<ClosedFile>>,
    /// The memory of all the backlogs.
    backlog_bytes: usize,
    most_backlog_bytes: usize,
}

struct ClosedFile {
    store: PoolFile,
    format: Arc<dyn PageFormat>,
    backlog: Backlog,
}

impl ClosedFiles {
    pub(super) fn new(most_backlog_bytes: usize) -> ClosedFiles {
        let most_backlog_bytes = most_backlog_bytes.min(backlog::MOST_BYTES);
        ClosedFiles { files: BTreeMap::new(), backlog_bytes: 0, most_backlog_bytes }
    }

    pub(super) fn has(&self, file: FileId) -> bool {
        self.files.contains_key(&file)
    }

    pub(super) fn add(
        &mut self,
        file: FileId,
        store: Result<PoolFile>,
        format: Arc<dyn PageFormat>,
    ) {
        let closed = store.map(|store| ClosedFile { store, format, backlog: Backlog::default() });
        self.files.insert(file, closed);
    }

    /// Gives up a file, or the trouble that it had. Whoever wants its pages must catch up first.
    pub(super) fn remove(&mut self, file: FileId) -> Option<Result<PoolFile>> {
        Some(self.files.remove(&file)?.map(|closed| {
            self.backlog_bytes -= closed.backlog.bytes();
            closed.store
        }))
    }

    /// Applies a record now, after all before it. Returns its file, unless that is in trouble.
    pub(super) fn apply(
        &mut self,
        record: &LoggedRecord<'_>,
        lsn: Lsn,
    ) -> Result<Option<&PoolFile>> {
        self.catch_up()?;
        let Some(slot) = self.files.get_mut(&record.label().file) else { return Ok(None) };
        attempt(slot, |it| highkey_core::replay(&it.store, &*it.format, record, lsn))?;
        Ok(slot.as_ref().ok().map(|closed| &closed.store))
    }

    /// Applies the parts of a record that have images, and leaves its other parts for later. So a
    /// file grows in the order in which it did for its writer.
    pub(super) fn put_off(&mut self, mut record: LoggedRecord<'_>, lsn: Lsn) -> Result<()> {
        let Some(slot) = self.files.get_mut(&record.label().file) else { return Ok(()) };
        attempt(slot, |ClosedFile { store, format, backlog }| {
            self.backlog_bytes -= backlog.bytes();
            for change in record.changes() {
                match change.image {
                    Some(_) => backlog.cancel(change.id),
                    None => backlog.push(change.id, lsn, change.patch),
                }
            }
            self.backlog_bytes += backlog.bytes();
            record.keep_only_images();
            highkey_core::replay(store, &**format, &record, lsn)
        })?;
        self.stay_within_memory()
    }

    /// The same for a record of one patch. Says whether it did, which it cannot if the file is not
    /// here or is in trouble.
    #[inline]
    pub(super) fn put_off_patch(
        &mut self,
        file: FileId,
        page: PageId,
        patch: &[u8],
        lsn: Lsn,
    ) -> Result<bool> {
        let Some(Ok(ClosedFile { backlog, .. })) = self.files.get_mut(&file) else {
            return Ok(false);
        };
        self.backlog_bytes -= backlog.bytes();
        backlog.push(page, lsn, patch);
        self.backlog_bytes += backlog.bytes();
        self.stay_within_memory().map(|()| true)
    }

    #[inline]
    fn stay_within_memory(&mut self) -> Result<()> {
        if self.backlog_bytes > self.most_backlog_bytes { self.catch_up() } else { Ok(()) }
    }

    /// Applies all that has been put off.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        if std::mem::take(&mut self.backlog_bytes) == 0 {
            return Ok(());
        }
        let apply = |it: &mut ClosedFile| it.backlog.apply(&it.store, &*it.format);
        self.files.values_mut().try_for_each(|slot| attempt(slot, apply))
    }
}

/// Runs `work` on a file that is in no trouble, and sets aside any damage that it meets.
fn attempt(
    slot: &mut Result<ClosedFile>,
    work: impl FnOnce(&mut ClosedFile) -> Result<()>,
) -> Result<()> {
    match slot.as_mut().map_or(Ok(()), work) {
        Err(damage @ Error::Corrupt { .. }) => *slot = Err(damage),
        outcome => outcome?,
    }
    Ok(())
}
