//! The file in which a writer tells other processes how far the log is synced.
//!
//! Invariant: it is written only after the sync that it reports, so it may lag but never leads. A
//! commit does not sync it, and so pays for no second trip to the disk. It holds its stamp
//! twice, so that a write which stops partway leaves one sound copy.

use std::path::{Path, PathBuf};

use highkey_core::{Disk, DiskFile, Error, Lsn, OpenMode, Result};

use crate::folder::{Folder, if_found};
use crate::format::{Kind, LogId, Stamp, corrupt};

/// A read that overlaps the writer's update may see a mixture, so one bad read proves nothing.
const READ_ATTEMPTS: usize = 16;

#[derive(Debug)]
pub(crate) struct Mark(Box<dyn DiskFile>);

impl Mark {
    /// Durably sets the mark, except for its name, which the caller syncs.
    pub(crate) fn establish(
        folder: &Folder,
        path: &Path,
        synced: Stamp,
        model: Option<&Path>,
    ) -> Result<Mark> {
        // Emptying a mark that exists would show a tailing reader a damaged one.
        let mark = match if_found(folder.disk.open(path, OpenMode::Write))? {
            Some(file) => Mark(file),
            None => Mark(folder.open(path, OpenMode::Create, model)?),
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

    pub(crate) fn path(folder: &Folder) -> PathBuf {
        folder.dir.join("synced")
    }

    pub(crate) fn read(folder: &Folder, id: LogId) -> Result<Lsn> {
        let path = Mark::path(folder);
        match Mark::read_at(&*folder.disk, &path)? {
            stamp if stamp.id == id => Ok(stamp.point.lsn),
            _ => Err(corrupt(&path, 0, "the mark belongs to another log")),
        }
    }

    fn read_at(disk: &dyn Disk, path: &Path) -> Result<Stamp> {
        let file = disk.open(path, OpenMode::Read)?;
        let mut attempts = 1;
        loop {
            match read_either_copy(&*file) {
                Err(Error::CorruptFile { .. }) if attempts < READ_ATTEMPTS => attempts += 1,
                outcome => return outcome,
            }
            std::thread::yield_now();
        }
    }

    /// The mark at `path`, unless it is missing or damaged.
    pub(crate) fn find(disk: &dyn Disk, path: &Path) -> Result<Option<Stamp>> {
        match if_found(Mark::read_at(disk, path)) {
            Err(Error::CorruptFile { .. }) => Ok(None),
            outcome => outcome,
        }
    }

    /// As [`Mark::read`], but an unusable mark only means that nothing is known.
    pub(crate) fn read_if_sound(folder: &Folder, id: LogId) -> Result<Lsn> {
        let stamp = Mark::find(&*folder.disk, &Mark::path(folder))?;
        Ok(stamp.filter(|stamp| stamp.id == id).map_or(Lsn(0), |stamp| stamp.point.lsn))
    }
}

fn read_either_copy(file: &dyn DiskFile) -> Result<Stamp> {
    let mut copies = [[0; Stamp::SIZE]; 2];
    file.read_at(0, copies.as_flattened_mut())?;
    let decode = |copy| Stamp::decode(Kind::Mark, copy, file.path());
    decode(&copies[0]).or_else(|error| decode(&copies[1]).map_err(|_| error))
}
