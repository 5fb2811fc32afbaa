//! One open file: its page table, and all its reading, writing and syncing.
//!
//! Invariants:
//! - A page is written only after the log is durable up to its position.
//! - `unsynced` is raised after a write and before the page counts as clean, and lowered before a
//!   sync, so a sync covers every page that its flush found clean or absent.
//! - Flushes of one file take turns. Otherwise one could return while a page or a sync that it
//!   relies on was still in the hands of another.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use highkey_core::{
    DiskFile, Error, FileId, MAX_RECORD_PAGES, PAGE_SIZE, Page, PageId, PageTable, Result,
    SnapshotCell,
};
use parking_lot::Mutex;

use crate::latch::EXCLUSIVE;
use crate::pool::Pool;
use crate::protocol::{self, FileKey, Link, Stamp, Tag};
use crate::replacement::History;

/// A flush has the disk start on each run of this length, so that its sync has less to wait for.
const WRITE_BEHIND_BYTES: u64 = 1 << 20;

/// What the pool keeps for every page of a file, in memory or not.
#[derive(Debug, Default)]
pub(crate) struct Slot {
    pub(crate) snapshot: SnapshotCell,
    pub(crate) link: Link,
    pub(crate) history: History,
}

const _: () = assert!(size_of::<Slot>() <= 16, "the documented cost of a page");

/// Aligned away from its reference count, which evictions write.
#[repr(align(128))]
pub(crate) struct Backing {
    pub(crate) id: FileId,
    pub(crate) key: FileKey,
    pub(crate) slots: PageTable<Slot>,
    pub(crate) disk: Box<dyn DiskFile>,
    page_count: AtomicU32,
    unsynced: AtomicBool,
    sync_failed: AtomicBool,
    flush_turn: Mutex<()>,
}

/// The whole pages in a file.
pub(crate) fn count_pages(disk: &dyn DiskFile) -> Result<u32> {
    let pages = disk.size()? / PAGE_SIZE as u64;
    u32::try_from(pages).map_err(|_| Error::Unsupported {
        file: disk.path().to_owned(),
        what: format!("has {pages} pages, and the limit is {}", u32::MAX),
    })
}

fn offset(id: PageId) -> u64 {
    u64::from(id.0) * PAGE_SIZE as u64
}

impl Backing {
    pub(crate) fn new(id: FileId, key: FileKey, disk: Box<dyn DiskFile>, pages: u32) -> Backing {
        Backing {
            id,
            key,
            slots: PageTable::default(),
            disk,
            page_count: AtomicU32::new(pages),
            unsynced: AtomicBool::new(false),
            sync_failed: AtomicBool::new(false),
            flush_turn: Mutex::new(()),
        }
    }

    #[inline]
    pub(crate) fn page_count(&self) -> u32 {
        self.page_count.load(Acquire)
    }

    /// One more than the highest page that may have a frame.
    pub(crate) fn overwrite_limit(&self) -> u32 {
        self.page_count().saturating_add(MAX_RECORD_PAGES as u32)
    }

    pub(crate) fn grow_to_hold(&self, id: PageId) {
        self.page_count.fetch_max(id.0 + 1, AcqRel);
    }

    pub(crate) fn reserve_through(&self, id: PageId) -> Result<()> {
        let new = offset(PageId(self.page_count()))..offset(id) + PAGE_SIZE as u64;
        if new.is_empty() { Ok(()) } else { self.disk.reserve(new) }
    }

    pub(crate) fn read_page(
        &self,
        pool: &Pool,
        id: PageId,
        stamp: Stamp,
        page: &mut Page,
    ) -> Result<()> {
        let count = self.disk.read_at(offset(id), page.bytes_mut())?;
        // Writes that a failed sync lost leave older pages behind, with sound checksums.
        if self.sync_failed.load(Acquire) {
            pool.check_running()?;
        }
        let checked = match count {
            PAGE_SIZE => page.unseal(id),
            _ => Err(format!("is cut short at {count} of its {PAGE_SIZE} bytes").into()),
        };
        checked.map_err(|damage| Error::corrupt(self.disk.path(), id, damage))?;
        if stamp.admits(page.lsn().0) {
            return Ok(());
        }
        // The log still has what is missing, for as long as no checkpoint ends.
        let cause =
            format!("{}: the disk has lost a write of page {id}", self.disk.path().display());
        pool.stop(&cause);
        Err(Error::Stopped { cause })
    }

    pub(crate) fn write_page(&self, pool: &Pool, id: PageId, copy: &mut Page) -> Result<()> {
        pool.log.flush(copy.lsn())?;
        copy.seal(id);
        self.disk.write_at(offset(id), copy.bytes())?;
        self.unsynced.store(true, Release);
        pool.counts.writes.add(1);
        Ok(())
    }

    /// Every page that may have a frame, in file order.
    fn each_slot(&self) -> impl Iterator<Item = (PageId, &Slot)> {
        (0..self.overwrite_limit()).map(PageId).filter_map(|id| Some((id, self.slots.get(id)?)))
    }

    pub(crate) fn write_dirty_pages(&self, pool: &Pool) -> Result<()> {
        let _turn = self.flush_turn.lock();
        pool.check_running()?;
        // The pages that have just been written, one after the other.
        let mut run = 0..0;
        for (id, slot) in self.each_slot() {
            if let Some(frame) = slot.link.get() {
                let write = |copy: &mut Page| {
                    let offset = u64::from(id.0) * PAGE_SIZE as u64;
                    run = if run.end == offset { run.start } else { offset }
                        ..offset + PAGE_SIZE as u64;
                    self.write_page(pool, id, copy)
                };
                protocol::write_back(&pool.frames[frame], Tag::new(self.key, id), write)?;
            }
            if run.end - run.start >= WRITE_BEHIND_BYTES {
                self.disk.release_cache(std::mem::take(&mut run));
            }
        }
        Ok(())
    }

    pub(crate) fn sync(&self, pool: &Pool) -> Result<()> {
        let _turn = self.flush_turn.lock();
        pool.check_running()?;
        if !self.unsynced.swap(false, AcqRel) {
            return Ok(());
        }
        self.disk.sync().inspect_err(|cause| {
            pool.stop(cause);
            self.sync_failed.store(true, Release);
        })
    }

    /// Empties the file's frames, once flushes and evictions have finished with them. A flush that
    /// still has the file on its list then finds nothing to do.
    pub(crate) fn discard(&self, pool: &Pool) {
        let _turn = self.flush_turn.lock();
        for (id, slot) in self.each_slot() {
            let Some(frame) = slot.link.get() else { continue };
            let tag = Tag::new(self.key, id);
            if let Some(held) = protocol::wait::<_, EXCLUSIVE>(&pool.frames[frame], tag) {
                held.header().unbind(&slot.link, Stamp::NONE);
            }
        }
        self.unsynced.store(false, Release);
    }
}
