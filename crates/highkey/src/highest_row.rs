//! An index's highest row id, which is remembered for as long as the index does not change.
//!
//! Writers do nothing for it. What is remembered has the log position at which it held, and any
//! later change shows in the index file's fingerprint.

use highkey_core::{Result, Tid};

use crate::Index;
use crate::storage::fingerprint::HighestRow;

impl Index {
    /// The highest row id of any entry. It reads the whole index, unless that has not changed since
    /// the answer was last found and there is nothing to checkpoint, as just after opening.
    pub fn highest_tid(&self) -> Result<Option<Tid>> {
        if let Some(known) = self.known_highest_tid()? {
            return Ok(Some(known));
        }
        let (file, at, mut highest) = (self.state.pin()?.id(), self.db.position(), None);
        self.for_each(|row| {
            highest = highest.max(Some(row.tid()));
            Ok(())
        })?;
        if let Some(row) = highest.filter(|_| self.db.position() == at && self.is_of_a_primary()) {
            self.db.engine().files.note_highest_row(file, HighestRow { row, at });
        }
        Ok(highest)
    }

    /// The same, if it is known without reading the index.
    #[doc(hidden)]
    pub fn known_highest_tid(&self) -> Result<Option<Tid>> {
        let (engine, file) = (self.db.engine(), self.state.pin()?.id());
        // First, since only then does the fingerprint cover every change.
        let is_all_written = engine.checkpointer.has_nothing_to_do();
        let Some(fingerprint) = engine.files.fingerprint(file) else { return Ok(None) };
        let holds = |known: &HighestRow| {
            let is_unchanged = fingerprint.newest.is_some_and(|newest| newest.lsn <= known.at);
            is_all_written && is_unchanged
        };
        Ok(fingerprint.highest_row.filter(holds).map(|known| known.row))
    }

    /// Tells the index its highest row id. The caller is its only writer, and has kept count.
    #[doc(hidden)]
    pub fn set_known_highest_tid(&self, row: Tid) -> Result<()> {
        let (files, file) = (&self.db.engine().files, self.state.pin()?.id());
        files.check_writable()?;
        files.note_highest_row(file, HighestRow { row, at: self.db.position() });
        Ok(())
    }

    /// A standby's log is ahead of its pages.
    fn is_of_a_primary(&self) -> bool {
        self.db.engine().files.journal().is_writable()
    }
}
