//! What the control file knows of each index file, by which it tells a copy from another moment.
//!
//! A fingerprint names two pages, each with its log position: the one that was changed last, and
//! the one that was written last. A copy from before the last write lacks that write. A later copy
//! has a page that is newer than the newest.

use std::collections::HashMap;

use highkey_core::{Damage, DiskFile, Error, Lsn, PAGE_SIZE, Page, PageId, Result, Tid};

use crate::wire::{Put, Take};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PageVersion {
    pub(crate) page: PageId,
    pub(crate) lsn: Lsn,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint {
    /// `None` until the file is first written under a control file of version 2.
    pub(crate) newest: Option<PageVersion>,
    pub(crate) last_written: Option<PageVersion>,
    pub(crate) highest_row: Option<HighestRow>,
}

/// A tree's or hash index's highest row id, which holds for as long as no page is newer than `at`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct HighestRow {
    pub(crate) row: Tid,
    pub(crate) at: Lsn,
}

/// Follows one file's writes.
#[derive(Debug, Default)]
pub(crate) struct Tracker {
    pub(crate) written: Fingerprint,
    /// As of the last sync.
    pub(crate) synced: Fingerprint,
    /// The highest position that the disk has had for each page that recovery writes again.
    /// Writing what was there already would not tell the file from a copy made at the crash.
    pub(crate) rewritten: HashMap<PageId, Lsn>,
}

impl Tracker {
    pub(crate) fn new(stored: Fingerprint) -> Tracker {
        Tracker { written: stored, synced: stored, rewritten: HashMap::new() }
    }

    /// Call it once the write has happened. `before` is what the disk had, if it might be as new.
    pub(crate) fn note_write(&mut self, version: PageVersion, before: Option<Lsn>) {
        let is_news = before.is_none_or(|before| {
            let highest = self.rewritten.entry(version.page).or_insert(before);
            std::mem::replace(highest, version.lsn.max(*highest)) < version.lsn
        });
        if is_news {
            self.written.last_written = Some(version);
        }
        if self.written.newest.is_none_or(|newest| newest.lsn < version.lsn) {
            self.written.newest = Some(version);
        }
    }
}

impl Fingerprint {
    /// Refuses a file that lacks a write which a checkpoint at `redo` had made durable.
    pub(crate) fn expect_no_older(&self, file: &dyn DiskFile, redo: Lsn) -> Result<()> {
        let mut page = Page::boxed();
        for PageVersion { page: id, lsn } in self.newest.into_iter().chain(self.last_written) {
            let problem = if file.read_at(offset(id), page.bytes_mut())? < PAGE_SIZE {
                "is lost, as the file is cut short or is an older copy".to_owned()
            } else if *page == Page::ZERO {
                "is all zeros, so the file is damaged or is an older copy".to_owned()
            // A recovery that was cut short may have taken the page back to just after `redo`.
            } else if page.unseal(id).is_ok() && page.lsn() < lsn && page.lsn() <= redo {
                format!(
                    "is older than the control file, at log position {} and not {lsn}: an older \
                     copy of the file was put back",
                    page.lsn()
                )
            } else {
                continue;
            };
            return Err(Error::corrupt(file.path(), id, problem));
        }
        Ok(())
    }

    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        let pages =
            [self.newest, self.last_written].map(|it| it.map(|it| (it.lsn, it.page.0.into())));
        for field in pages.into_iter().chain([self.highest_row.map(|it| (it.at, it.row.0))]) {
            // No record ends at position 0.
            let (lsn, number) = field.unwrap_or_default();
            out.put_number(lsn.0);
            out.put_number(number);
        }
    }

    pub(crate) fn decode(input: &mut &[u8]) -> Option<Fingerprint> {
        let mut version = || {
            let (lsn, page) = (Lsn(input.take_number()?), PageId(input.take_number()?));
            Some((lsn.0 > 0).then_some(PageVersion { page, lsn }))
        };
        let (newest, last_written) = (version()?, version()?);
        let (at, row) = (Lsn(input.take_number()?), Tid(input.take_number()?));
        let highest_row = (at.0 > 0).then_some(HighestRow { row, at });
        Some(Fingerprint { newest, last_written, highest_row })
    }
}

pub(crate) fn offset(page: PageId) -> u64 {
    u64::from(page.0) * PAGE_SIZE as u64
}

/// The version that a page's bytes claim, whether or not they are sound.
pub(crate) fn claimed_version(offset: u64, bytes: &[u8]) -> PageVersion {
    let lsn = Lsn(bytes.first_chunk().map_or(0, |&lsn| u64::from_le_bytes(lsn)));
    PageVersion { page: PageId((offset / PAGE_SIZE as u64) as u32), lsn }
}

/// What is wrong with a page, as read from disk, if it is sound and newer than `limit`.
pub(crate) fn too_new(version: PageVersion, bytes: &[u8], limit: Lsn) -> Option<Damage> {
    if version.lsn <= limit || bytes.len() != PAGE_SIZE {
        return None;
    }
    let mut page = Page::boxed();
    page.put(0, bytes);
    page.unseal(version.page).ok().map(|()| {
        let damage = format!(
            "is newer than the log: it is at position {}, and the log's changes to this file end \
             by {limit}; the folder's parts are from different moments",
            version.lsn
        );
        damage.into()
    })
}
