//! A page store with no file behind it.

use std::ops::Deref;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::{
    Access, Epoch, Error, FileId, Logged, MAX_RECORD_PAGES, Page, PageFormat, PageId, PageStore,
    PageTable, Result, SnapshotBudget, SnapshotCell, WriteGuard,
};

/// Keeps every page in memory for as long as it lives, without limit.
#[derive(Debug)]
pub struct MemoryStore {
    slots: PageTable<Slot>,
    page_count: AtomicU32,
    snapshots: SnapshotBudget,
}

#[derive(Debug, Default)]
struct Slot {
    page: OnceLock<Box<RwLock<Page>>>,
    snapshot: SnapshotCell,
}

impl MemoryStore {
    /// A store of no pages.
    pub fn new() -> MemoryStore {
        let snapshots = SnapshotBudget::new(usize::MAX);
        MemoryStore { slots: PageTable::default(), page_count: AtomicU32::new(0), snapshots }
    }

    #[inline]
    fn find(&self, id: PageId) -> Result<(&Slot, &RwLock<Page>)> {
        let slot = self.slots.get(id).filter(|_| id.0 < self.page_count());
        let found = slot.and_then(|slot| Some((slot, &**slot.page.get()?)));
        found.ok_or_else(|| self.missing(id))
    }

    #[cold]
    fn missing(&self, id: PageId) -> Error {
        let damage = format!("does not exist in a file of {} pages", self.page_count());
        Error::corrupt(self.path(), id, damage)
    }
}

impl Default for MemoryStore {
    fn default() -> MemoryStore {
        MemoryStore::new()
    }
}

impl PageStore for MemoryStore {
    type Read<'a> = RwLockReadGuard<'a, Page>;
    type Write<'a> = MemoryWriteGuard<'a>;

    fn file(&self) -> FileId {
        FileId(0)
    }

    fn path(&self) -> &Path {
        Path::new("(memory)")
    }

    #[inline]
    fn page_count(&self) -> u32 {
        self.page_count.load(Ordering::Acquire)
    }

    /// Nothing here ever comes from disk.
    fn set_format(&mut self, _format: Arc<dyn PageFormat>) {}

    #[inline]
    fn read(&self, id: PageId, access: Access) -> Result<Self::Read<'_>> {
        let (slot, latch) = self.find(id)?;
        let page = latch.read();
        if access == Access::Snapshot {
            slot.snapshot.publish(&page, &self.snapshots);
        }
        Ok(page)
    }

    #[inline]
    fn write(&self, id: PageId) -> Result<Self::Write<'_>> {
        let (slot, latch) = self.find(id)?;
        Ok(MemoryWriteGuard { store: self, slot, id, page: latch.write() })
    }

    fn try_write(&self, id: PageId) -> Result<Option<Self::Write<'_>>> {
        let (slot, latch) = self.find(id)?;
        Ok(latch.try_write().map(|page| MemoryWriteGuard { store: self, slot, id, page }))
    }

    fn overwrite(&self, id: PageId) -> Result<Self::Write<'_>> {
        if id.0 as usize >= self.page_count() as usize + MAX_RECORD_PAGES || id.0 == u32::MAX {
            return Err(self.missing(id));
        }
        let slot = self.slots.get_or_grow(id);
        let page = slot.page.get_or_init(|| Box::new(RwLock::new(Page::ZERO))).write();
        Ok(MemoryWriteGuard { store: self, slot, id, page })
    }

    #[inline]
    fn snapshot<'a>(&'a self, id: PageId, epoch: &'a Epoch) -> Option<&'a Page> {
        self.slots.get(id)?.snapshot.get(epoch)
    }
}

/// An exclusive latch on a page of a [`MemoryStore`].
#[derive(Debug)]
pub struct MemoryWriteGuard<'a> {
    store: &'a MemoryStore,
    slot: &'a Slot,
    id: PageId,
    page: RwLockWriteGuard<'a, Page>,
}

impl Deref for MemoryWriteGuard<'_> {
    type Target = Page;

    #[inline]
    fn deref(&self) -> &Page {
        &self.page
    }
}

impl WriteGuard for MemoryWriteGuard<'_> {
    #[inline]
    fn id(&self) -> PageId {
        self.id
    }

    #[inline]
    fn mark_dirty(&mut self) {}

    #[inline]
    fn page_mut(&mut self, _proof: &Logged) -> &mut Page {
        self.slot.snapshot.withdraw();
        if self.id.0 >= self.store.page_count() {
            self.store.page_count.fetch_max(self.id.0 + 1, Ordering::AcqRel);
        }
        &mut self.page
    }
}
