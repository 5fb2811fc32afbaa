//! Carries out the steps of a commit that is in the log, for its writer and for recovery alike.
//!
//! Each page record names the last step that it holds, so recovery carries out only the rest.

use highkey_core::{Lsn, Result, inject, wait_out_shortage};
use highkey_nbtree::Change;

use crate::open_index::file::IndexFile;
use crate::storage::journal::Journal;
use crate::storage::record::{BatchId, Note, OwnRecord};

/// Applies the consecutive steps for one file, of which the first has number `first`.
pub(super) fn apply<'a>(
    file: &IndexFile,
    batch: BatchId,
    mut first: usize,
    mut changes: impl Iterator<Item = Change<'a>> + Clone,
) -> Result<()> {
    while changes.clone().next().is_some() {
        inject!("db.batch.before-step")?;
        file.journal().make_room_for_history();
        let note = |count| Note::of_step(batch, first + count - 1);
        // Steps that fail have not happened.
        let count = wait_out_shortage(|| file.structure.apply(changes.clone(), note))?;
        changes.nth(count - 1);
        first += count;
    }
    Ok(())
}

/// Logs that all of a commit is on the pages.
pub(super) fn finish(journal: &Journal, batch: BatchId) -> Result<Lsn> {
    let end = journal.append(&OwnRecord::Done(batch))?;
    let finished = journal.timeline.lock().finish(batch);
    drop(finished);
    Ok(end)
}
