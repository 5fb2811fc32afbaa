//! The log as one index writes to it: every change to a page passes here, while the page is latched.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use highkey_buffer::PoolFile;
use highkey_core::{
    Access, Edit, Log, LoggedRecord, Lsn, PageChange, PageFormat, PageStore, Record, Result,
};

use super::journal::Journal;
use super::record::Note;
use crate::table_format::Role;

/// The log that one index writes to.
pub(crate) struct FileLog {
    /// For errors.
    pub(crate) index_name: String,
    pub(crate) journal: Arc<Journal>,
    pub(crate) format: Arc<dyn PageFormat>,
    /// No snapshot from before here reads the file.
    pub(crate) begun_at: Lsn,
    /// What the file does for a table. Most snapshots read large values as they are now.
    pub(crate) role: Option<Role>,
    /// Whether each record carries the checksums of its pages, for consistency checks.
    pub(crate) logs_checksums: bool,
}

impl FileLog {
    /// No transaction reads what a large value writes outside its commit. Listing those keys would only
    /// push out of the list what transactions need, so it is done only for a rebuild.
    #[inline(never)]
    fn append_amended(&self, record: &Record<'_>) -> Result<Lsn> {
        let is_unread = matches!(self.role, Some(Role::Values | Role::Ledger));
        let is_listed = !is_unread || self.journal.timeline.rebuilds.load(Relaxed) > 0;
        let label = record.label().with_keys(record.label().keys.filter(|_| is_listed));
        match (Record::new(label, record.changes()), self.logs_checksums) {
            (record, false) => Log::append(&*self.journal, &record),
            (record, true) => self.append_with_checksums(&record),
        }
    }

    #[cold]
    #[inline(never)]
    fn append_with_checksums(&self, record: &Record<'_>) -> Result<Lsn> {
        let outcome = |change: &PageChange<'_>| match change.edit {
            Edit::Replace(page) => Note::checksum(page),
            Edit::Patch(patch) => {
                let mut page = change.before.clone();
                let patched = self.format.patch(change.id, &mut page, patch);
                patched.expect("the writer checked that it fits");
                Note::checksum(&page)
            }
        };
        let note = Note::with_checksums(record.label().note, record.changes().iter().map(outcome));
        Log::append(&self.journal, &Record::new(record.label().with_note(&note), record.changes()))
    }

    #[inline(never)]
    fn keep_history(&self, record: &Record<'_>, lsn: Lsn) {
        let (history, file) = (&self.journal.timeline.history, record.label().file);
        let is_read_as_it_is =
            self.role == Some(Role::Values) && !self.journal.timeline.has_readers_of_old_values();
        if is_read_as_it_is || !history.has_reader_from(self.begun_at) {
            return;
        }
        record
            .changes()
            .iter()
            .for_each(|&change| history.record(file, &*self.format, change, lsn));
    }

    /// Keeps what snapshots need of a record that is about to be replayed into `store`.
    pub(crate) fn keep_history_before_replay(
        &self,
        store: &PoolFile,
        record: &LoggedRecord<'_>,
        lsn: Lsn,
    ) {
        let history = &self.journal.timeline.history;
        let existing = record.changes().iter().filter(|it| it.id.0 < store.page_count());
        for change in existing.filter(|_| history.is_needed(lsn)) {
            // Replay can restore a page that cannot be read. A snapshot that needs it gets an error.
            let Ok(before) = store.read(change.id, Access::Normal) else { continue };
            // The history takes nothing from a replacement but that it is one.
            let is_replaced = change.image.is_some() && change.patch.is_empty();
            let edit = if is_replaced { Edit::Replace(&before) } else { Edit::Patch(change.patch) };
            let change = PageChange { id: change.id, before: &before, edit };
            history.record(store.file(), &*self.format, change, lsn);
        }
    }
}

impl Log for FileLog {
    #[inline(always)]
    fn append(&self, record: &Record<'_>) -> Result<Lsn> {
        let lsn =
            match self.logs_checksums || matches!(self.role, Some(Role::Values | Role::Ledger)) {
                false => Log::append(&*self.journal, record)?,
                true => self.append_amended(record)?,
            };
        // A snapshot that is older than this record opened under the append lock before it.
        if self.journal.timeline.history.is_needed(lsn) {
            self.keep_history(record, lsn);
        }
        Ok(lsn)
    }

    fn flush(&self, through: Lsn) -> Result<()> {
        self.journal.flush(through)
    }

    /// What is left of the reserve is for deletes, and for the commits under way.
    fn is_short_of_space(&self) -> bool {
        !self.journal.reserve().is_whole()
    }
}
