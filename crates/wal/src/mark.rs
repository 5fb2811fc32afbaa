//! The file in which a writer tells other processes how far the log is synced.
//!
//! Invariant: it is written only after the sync that it reports, so it may lag but never leads. A
//! commit does not sync it, and so pays for no second trip to the disk. It holds its stamp
//! twice, so that a write which stops partway leaves one sound copy.

use std::path::PathBuf;

use highkey_core::{DiskFile, Error, Lsn, OpenMode, Result};

use crate::folder::{Folder, if_found};
use crate::format::{Kind, LogId, Stamp, corrupt};

/// A read that overlaps the writer's update may see a mixture, so one bad read proves nothing.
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
        self.0.write_at(0, [synced.encode(Kind::Mark); 2].as_flattened())
    }

    pub(crate) fn sync(&self) -> Result<()> {
        self.0.sync()
    }

    pub(crate) fn read(folder: &Folder, id: LogId) -> Result<Lsn> {
        let file = folder.disk.open(&path(folder), OpenMode::Read)?;
        let mut attempts = 1;
        loop {
            match read_either_copy(&*file) {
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

fn read_either_copy(file: &dyn DiskFile) -> Result<Stamp> {
    let mut copies = [[0; Stamp::SIZE]; 2];
    file.read_at(0, copies.as_flattened_mut())?;
    let decode = |copy| Stamp::decode(Kind::Mark, copy, file.path());
    decode(&copies[0]).or_else(|error| decode(&copies[1]).map_err(|_| error))
}

fn path(folder: &Folder) -> PathBuf {
    folder.dir.join("synced")
}
