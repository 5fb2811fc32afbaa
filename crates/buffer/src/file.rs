//! A file as a [`PageStore`]: the hit, inline, and the miss and the wait, out of line.
//!
//! A hit reads the page's slot, tries the frame's latch and checks its tag. It needs no check of
//! the page's number, since only pages that exist are ever found in a frame with a free latch.

use std::fmt;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use highkey_core::{
    Access, Epoch, Error, FileId, Page, PageFormat, PageId, PageStore, Result, WholePages,
};

use crate::arena::prefetch;
use crate::backing::{Backing, Slot};
use crate::guard::{PoolReadGuard, PoolWriteGuard, Unfilled};
use crate::latch::Mode;
use crate::pool::Pool;
use crate::protocol::{self, Held, Tag};
use crate::replacement::{Queue, visit};

/// The start of a page, which nearly every holder reads.
const TOP_BYTES: usize = 320;

/// The pages of one file, cached in a [`BufferPool`](crate::BufferPool).
///
/// A page that is not in memory needs a frame. Getting one may mean writing another page, of any
/// file, and gives that write's error if it fails. If every frame is latched, it waits its turn. The
/// result is [`Error::PoolExhausted`] only if the holders keep them for two seconds while waiting for
/// nothing in the pool, or if the pool has [grown](crate::BufferPool::new) all that it may.
///
/// Dropping it discards its pages **unwritten**; call [`flush`](Self::flush) first to keep them.
pub struct PoolFile {
    pub(crate) pool: Arc<Pool>,
    pub(crate) backing: Arc<Backing>,
    format: Arc<dyn PageFormat>,
    reserves_space: bool,
}

enum Found<'a, const M: Mode> {
    Cached(Held<'a, Page, M>),
    Unfilled(PoolWriteGuard<'a>),
}

impl PoolFile {
    pub(crate) fn new(pool: Arc<Pool>, backing: Arc<Backing>) -> PoolFile {
        PoolFile { pool, backing, format: Arc::new(WholePages), reserves_space: false }
    }

    /// Has each new page [reserve](highkey_core::DiskFile::reserve) its disk space, so that a full
    /// disk fails the call that adds the page, and no later eviction or flush.
    #[must_use]
    pub fn reserving_space(mut self) -> PoolFile {
        self.reserves_space = true;
        self
    }

    /// Makes durable every change that was marked dirty before this call: writes the dirty pages in
    /// file order, then syncs the file if anything was written to it since its last sync.
    ///
    /// Readers and writers carry on meanwhile. It waits for the latches of dirty pages, so the
    /// caller must hold none.
    ///
    /// After a failed write the page is still dirty and the call can be repeated. After a failed
    /// sync the disk's contents are unknown: every later flush of any file in the pool, and every
    /// read of this file from disk, gives [`Error::Stopped`]. So do every later flush and every read of
    /// a page once that page has come back from disk as another version than was evicted.
    pub fn flush(&self) -> Result<()> {
        self.backing.write_dirty_pages(&self.pool)?;
        self.backing.sync(&self.pool)
    }

    #[inline]
    fn tag(&self, id: PageId) -> Tag {
        Tag::new(self.backing.key, id)
    }

    #[inline(always)]
    fn hit<const M: Mode>(&self, id: PageId, access: Access) -> Option<(Held<'_, Page, M>, &Slot)> {
        let slot = self.backing.slots.get(id)?;
        let frame = &self.pool.frames[slot.link.get()?];
        prefetch(frame, 0..TOP_BYTES);
        let held = protocol::try_latch(frame, self.tag(id))?;
        visit(&frame.header, access);
        Some((held, slot))
    }

    /// The number is checked first, since the table grows to reach it.
    fn slot_below(&self, limit: u32, id: PageId) -> Result<&Slot> {
        if id.0 >= limit {
            let damage = format!("does not exist in a file of {} pages", self.page_count());
            return Err(Error::corrupt(self.path(), id, damage));
        }
        Ok(self.backing.slots.get_or_grow(id))
    }

    /// Latches the page's frame, waiting if need be, or gives it a new one.
    fn find<'a, const M: Mode>(
        &'a self,
        id: PageId,
        slot: &'a Slot,
        access: Access,
    ) -> Result<Found<'a, M>> {
        loop {
            if let Some(frame) = slot.link.get() {
                let (frame, tag) = (&self.pool.frames[frame], self.tag(id));
                let wait =
                    || protocol::wait(frame, tag).inspect(|_| self.pool.counts.latch_waits.add(1));
                if let Some(held) = protocol::try_latch(frame, tag).or_else(wait) {
                    visit(&frame.header, access);
                    return Ok(Found::Cached(held));
                }
            } else if let Some(guard) = self.bind(id, slot)? {
                return Ok(Found::Unfilled(guard));
            }
        }
    }

    /// Gives the page a frame, unless it loses a race and must look again.
    fn bind<'a>(&'a self, id: PageId, slot: &'a Slot) -> Result<Option<PoolWriteGuard<'a>>> {
        let (frame, claim) = self.pool.empty_frame()?;
        let Some((held, stamp)) = claim.bind(frame, self.tag(id), &slot.link) else {
            self.pool.replacement.put(frame, Queue::Free);
            return Ok(None);
        };
        let unfilled = Some(Unfilled { file: self, id, frame, stamp });
        Ok(Some(PoolWriteGuard { unfilled, held, slot }))
    }

    fn load<'a>(
        &self,
        id: PageId,
        mut guard: PoolWriteGuard<'a>,
        access: Access,
    ) -> Result<PoolWriteGuard<'a>> {
        self.pool.counts.misses.add(1);
        let stamp = guard.unfilled.as_ref().expect("a page is loaded into a new frame").stamp;
        self.backing.read_page(&self.pool, id, stamp, &mut guard.held)?;
        let valid = self.format.validate(id, &guard);
        valid.map_err(|damage| Error::corrupt(self.path(), id, damage))?;
        guard.keep(access);
        Ok(guard)
    }

    #[cold]
    #[inline(never)]
    fn read_slowly(&self, id: PageId, access: Access) -> Result<PoolReadGuard<'_>> {
        let slot = self.slot_below(self.page_count(), id)?;
        let held = match self.find(id, slot, access)? {
            Found::Cached(held) => held,
            Found::Unfilled(guard) => self.load(id, guard, access)?.held.downgrade(),
        };
        if access == Access::Snapshot {
            slot.snapshot.publish(&held, &self.pool.snapshots);
        }
        Ok(PoolReadGuard(held))
    }

    #[cold]
    #[inline(never)]
    fn write_slowly(&self, id: PageId) -> Result<PoolWriteGuard<'_>> {
        let slot = self.slot_below(self.page_count(), id)?;
        match self.find(id, slot, Access::Normal)? {
            Found::Cached(held) => Ok(PoolWriteGuard::cached(held, slot)),
            Found::Unfilled(guard) => self.load(id, guard, Access::Normal),
        }
    }
}

impl PageStore for PoolFile {
    type Read<'a> = PoolReadGuard<'a>;
    type Write<'a> = PoolWriteGuard<'a>;

    #[inline]
    fn file(&self) -> FileId {
        self.backing.id
    }

    fn path(&self) -> &Path {
        self.backing.disk.path()
    }

    #[inline]
    fn page_count(&self) -> u32 {
        self.backing.page_count()
    }

    fn set_format(&mut self, format: Arc<dyn PageFormat>) {
        self.format = format;
    }

    #[inline]
    fn read(&self, id: PageId, access: Access) -> Result<PoolReadGuard<'_>> {
        let Some((held, slot)) = self.hit(id, access) else { return self.read_slowly(id, access) };
        if access == Access::Snapshot {
            slot.snapshot.publish(&held, &self.pool.snapshots);
        }
        Ok(PoolReadGuard(held))
    }

    #[inline]
    fn write(&self, id: PageId) -> Result<PoolWriteGuard<'_>> {
        match self.hit(id, Access::Normal) {
            Some((held, slot)) => Ok(PoolWriteGuard::cached(held, slot)),
            None => self.write_slowly(id),
        }
    }

    fn try_write(&self, id: PageId) -> Result<Option<PoolWriteGuard<'_>>> {
        let slot = self.slot_below(self.page_count(), id)?;
        loop {
            if let Some((held, slot)) = self.hit(id, Access::Normal) {
                return Ok(Some(PoolWriteGuard::cached(held, slot)));
            }
            if slot.link.get().is_some() {
                return Ok(None);
            }
            if let Some(guard) = self.bind(id, slot)? {
                return self.load(id, guard, Access::Normal).map(Some);
            }
        }
    }

    fn overwrite(&self, id: PageId) -> Result<PoolWriteGuard<'_>> {
        let slot = self.slot_below(self.backing.overwrite_limit(), id)?;
        if self.reserves_space {
            self.backing.reserve_through(id)?;
        }
        match self.find(id, slot, Access::Normal)? {
            Found::Cached(held) => Ok(PoolWriteGuard::cached(held, slot)),
            Found::Unfilled(mut guard) => {
                // Or whatever page was here last could leak into this file's log.
                guard.held.bytes_mut().fill(0);
                Ok(guard)
            }
        }
    }

    #[inline]
    fn prefetch(&self, id: PageId, bytes: Range<usize>) {
        if let Some(frame) = self.backing.slots.get(id).and_then(|slot| slot.link.get()) {
            prefetch(&self.pool.frames[frame], bytes);
        }
    }

    #[inline]
    fn snapshot<'a>(&'a self, id: PageId, epoch: &'a Epoch) -> Option<&'a Page> {
        let slot = self.backing.slots.get(id)?;
        let page = slot.snapshot.get(epoch)?;
        slot.history.note_snapshot_read();
        Some(page)
    }
}

impl Drop for PoolFile {
    fn drop(&mut self) {
        self.pool.close(&self.backing);
    }
}

impl fmt::Debug for PoolFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut file = f.debug_struct("PoolFile");
        file.field("path", &self.path()).field("pages", &self.page_count()).finish_non_exhaustive()
    }
}
