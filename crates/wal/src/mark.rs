//! The file in which a writer tells other processes how far the log is synced.
//!
//! Invariant: it is written only after the sync that it reports, so it may lag but never leads. A
//! commit does not sync it, and so pays for no second trip to the disk.

use std::path::PathBuf;

use highkey_core::{DiskFile, Error, Lsn, OpenMode, Result};

use crate::folder::{Folder, if_found, read_stamp};
use crate::format::{Kind, LogId, Stamp, corrupt};

/// A read that overlaps the writer's update may see a mixture, so one bad copy proves nothing.
const READ_ATTEMPTS: usize = 16;

#[derive(Debug)]
pub(crate) struct Mark(Box<dyn DiskFile>);

impl Mark {
    /// Durably sets the mark, except for its name, which the caller syncs.
    pub(crate) fn establish(folder: &Folder, synced: Stamp) -> Result<Mark> {
        // Emptying a mark that exists would show a tailing reader a damaged one.
        let mark = match if_found(folder.disk.open(&path(folder), OpenMode::Write))? {
            Some(file) => Mark(file),
            None => Mark(folder.disk.open(&path(folder), OpenMode::Create)?),
        };
        mark.publish(synced)?;
        mark.sync()?;
        Ok(mark)
    }

    pub(crate) fn publish(&self, synced: Stamp) -> Result<()> {
        self.0.write_at(0, &synced.encode(Kind::Mark))
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.0.sync()
    }

    pub(crate) fn read(folder: &Folder, id: LogId) -> Result<Lsn> {
        let file = folder.disk.open(&path(folder), OpenMode::Read)?;
        let mut attempts = 1;
        loop {
            match read_stamp(Kind::Mark, &*file) {
                Ok(stamp) if stamp.id == id => return Ok(stamp.point.lsn),
                Ok(_) => return Err(corrupt(file.path(), 0, "the mark belongs to another log")),
                Err(Error::CorruptFile { .. }) if attempts < READ_ATTEMPTS => attempts += 1,
                Err(error) => return Err(error),
            }
            std::thread::yield_now();
        }
    }

    /// As [`Mark::read`], but an unusable mark only means that nothing is known.
    pub(crate) fn read_if_sound(folder: &Folder, id: LogId) -> Result<Lsn> {
        match if_found(Mark::read(folder, id)) {
            Err(Error::CorruptFile { .. }) => Ok(Lsn(0)),
            outcome => outcome.map(Option::unwrap_or_default),
        }
    }
}

fn path(folder: &Folder) -> PathBuf {
    folder.dir.join("synced")
}
