//! The latches that callers hold.
//!
//! Invariant: a frame that was bound to a page but never filled is unbound before its latch is
//! released, on an error, a panic or an unused `overwrite` alike. So nobody else ever sees one.

use std::fmt;
use std::ops::Deref;

use highkey_core::{Access, Logged, Page, PageId, WriteGuard};

use crate::PoolFile;
use crate::backing::Slot;
use crate::latch::{EXCLUSIVE, SHARED};
use crate::protocol::{FrameId, Held, Stamp};
use crate::replacement::Queue;

/// A shared latch on a page of a [`PoolFile`], which keeps it in memory.
pub struct PoolReadGuard<'a>(pub(crate) Held<'a, Page, SHARED>);

/// An exclusive latch on a page of a [`PoolFile`], which keeps it in memory.
pub struct PoolWriteGuard<'a> {
    // Declared before the latch, so that it is dropped while the latch is held.
    pub(crate) unfilled: Option<Unfilled<'a>>,
    pub(crate) held: Held<'a, Page, EXCLUSIVE>,
    pub(crate) slot: &'a Slot,
}

/// A frame that does not hold its page's bytes yet, and is in no queue.
pub(crate) struct Unfilled<'a> {
    pub(crate) file: &'a PoolFile,
    pub(crate) id: PageId,
    pub(crate) frame: FrameId,
    pub(crate) stamp: Stamp,
}

impl Drop for Unfilled<'_> {
    #[cold]
    fn drop(&mut self) {
        let PoolFile { pool, backing, .. } = self.file;
        let link = &backing.slots.get_or_grow(self.id).link;
        pool.frames[self.frame].header.unbind(link, self.stamp);
        pool.replacement.put(self.frame, Queue::Free);
    }
}

impl<'a> PoolWriteGuard<'a> {
    #[inline]
    pub(crate) fn cached(held: Held<'a, Page, EXCLUSIVE>, slot: &'a Slot) -> PoolWriteGuard<'a> {
        PoolWriteGuard { unfilled: None, held, slot }
    }

    /// Makes the page part of the file and of the cache.
    #[cold]
    pub(crate) fn keep(&mut self, access: Access) {
        let Some(unfilled) = self.unfilled.take() else { return };
        let Unfilled { file, id, frame, .. } = unfilled;
        std::mem::forget(unfilled);
        file.backing.grow_to_hold(id);
        file.pool.replacement.admit(frame, self.held.header(), &self.slot.history, access);
    }
}

impl WriteGuard for PoolWriteGuard<'_> {
    #[inline]
    fn id(&self) -> PageId {
        self.held.header().page().expect("a latched frame keeps its page").1
    }

    #[inline]
    fn mark_dirty(&mut self) {
        self.held.header().mark_dirty();
    }

    #[inline]
    fn page_mut(&mut self, _proof: &Logged) -> &mut Page {
        self.slot.snapshot.withdraw();
        if self.unfilled.is_some() {
            self.keep(Access::Normal);
        }
        &mut self.held
    }
}

impl Deref for PoolReadGuard<'_> {
    type Target = Page;

    #[inline]
    fn deref(&self) -> &Page {
        &self.0
    }
}

impl Deref for PoolWriteGuard<'_> {
    type Target = Page;

    #[inline]
    fn deref(&self) -> &Page {
        &self.held
    }
}

impl fmt::Debug for PoolReadGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Page::fmt(self, f)
    }
}

impl fmt::Debug for PoolWriteGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Page::fmt(self, f)
    }
}
