//! A second `synced` mark, which a log's owner keeps beside its data files.
//!
//! The mark within the log's folder goes back in time with the folder. This one does not, so it
//! shows that an older log has been put back, before any page that is newer has been read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use highkey_core::{Disk, Lsn, Result};

use crate::Reader;
use crate::folder::{Folder, if_found};
use crate::format::{LogId, Stamp, corrupt};
use crate::mark::Mark;

/// What [`Wal::keep_outer_mark`](crate::Wal::keep_outer_mark) last stored.
#[derive(Debug)]
pub struct OuterMark {
    path: PathBuf,
    stamp: Stamp,
}

impl OuterMark {
    /// The mark at `path`, unless it is missing or damaged.
    pub fn read(disk: &dyn Disk, path: &Path) -> Result<Option<OuterMark>> {
        Ok(Mark::find(disk, path)?.map(|stamp| OuterMark { path: path.to_owned(), stamp }))
    }

    /// The log that it is of.
    pub fn id(&self) -> LogId {
        self.stamp.id
    }

    /// How far that was synced.
    pub fn position(&self) -> Lsn {
        self.stamp.point.lsn
    }

    /// Refuses the log in `dir` if it came to this position by other records.
    pub fn expect_history(&self, disk: Arc<dyn Disk>, dir: &Path) -> Result<()> {
        let folder = Folder::new(disk, dir);
        if Mark::find(&*folder.disk, &Mark::path(&folder))? == Some(self.stamp) {
            return Ok(());
        }
        // Log that has been released cannot be compared, and then the mark is merely old.
        if if_found(Reader::scan_to(folder, self.position()))?.is_none_or(|it| it == self.stamp) {
            return Ok(());
        }
        let (dir, position) = (dir.display(), self.position());
        let damage = format!(
            "the log in {dir} had other records before position {position}: one of the two comes \
             from another copy of this database"
        );
        Err(corrupt(&self.path, 0, damage))
    }
}
