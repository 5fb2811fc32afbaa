//! Checks that a folder's log is from the same moment as the rest of it, before anything is replayed.
//!
//! No page is written until the file `synced`, which is outside the log's folder, durably says that
//! the log reaches it. So a log that reaches that mark is behind no page, and none need be read.
//! [`fingerprint`](crate::storage::fingerprint) does the same for each index file.

use highkey_core::{Error, FileId, Lsn, OpenMode, PAGE_SIZE, Result};
use highkey_wal::{LogId, OuterMark};

use crate::storage::control::Control;
use crate::storage::fingerprint::{claimed_version, too_new};
use crate::storage::folder::{Folder, if_found};

const PAGES_AT_ONCE: usize = 128;

/// What the other files of a folder say of its log.
pub(crate) struct Expected<'a> {
    folder: &'a Folder,
    control: &'a Control,
    /// A folder of version 1 has none, nor has a backup that is yet to be opened for writing.
    mark: Option<OuterMark>,
}

impl<'a> Expected<'a> {
    pub(crate) fn of(folder: &'a Folder, control: &'a Control) -> Result<Expected<'a>> {
        let mark = OuterMark::read(&*folder.disk, &folder.mark())?;
        if let Some(other) = mark.as_ref().filter(|mark| mark.id().to_string() != control.log_id) {
            let (other, own) = (other.id(), &control.log_id);
            let what = format!(
                "is of log {other}, but the control file's is {own}; they are of different databases"
            );
            return Err(Error::Unsupported { file: folder.mark(), what });
        }
        Ok(Expected { folder, control, mark })
    }

    /// The log is damaged, or an older copy, if it ends before this.
    pub(crate) fn synced(&self) -> Lsn {
        self.control.synced.max(self.mark.as_ref().map_or(Lsn(0), OuterMark::position))
    }

    /// Refuses a log of another database, or of another history of this one. It must have no writer.
    pub(crate) fn check_history(&self, found: LogId) -> Result<()> {
        self.control.expect_log(self.folder, found)?;
        let Some(mark) = &self.mark else { return Ok(()) };
        mark.expect_history(self.folder.disk.clone(), &self.folder.log())
    }

    /// If there is no mark to vouch for the pages, reads them all, but for those of the `lost`. It
    /// must come before the log grows, after which a page from its lost part would pass.
    pub(crate) fn check_pages(&self, log_end: Lsn, lost: &[FileId]) -> Result<()> {
        let files = self.control.listings.iter().map(|(file, _)| file);
        let mut unknown = files.filter(|file| self.mark.is_none() && !lost.contains(file));
        unknown.try_for_each(|file| self.check_file(file, log_end))
    }

    fn check_file(&self, file: FileId, log_end: Lsn) -> Result<()> {
        let path = self.folder.index(file);
        let Some(file) = if_found(self.folder.disk.open(&path, OpenMode::Read))? else {
            return Ok(());
        };
        let size = file.size()?;
        let mut chunk = vec![0; size.min((PAGES_AT_ONCE * PAGE_SIZE) as u64) as usize];
        for start in (0..size).step_by(PAGES_AT_ONCE * PAGE_SIZE) {
            let count = file.read_at(start, &mut chunk)?;
            for (offset, page) in (start..).step_by(PAGE_SIZE).zip(chunk[..count].chunks(PAGE_SIZE))
            {
                let version = claimed_version(offset, page);
                if let Some(damage) = too_new(version, page, log_end) {
                    return Err(Error::corrupt(&path, version.page, damage));
                }
            }
        }
        Ok(())
    }
}
