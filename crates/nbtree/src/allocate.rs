//! Finds a page for a split or a new root, and keeps stale links from reaching reused pages.
//!
//! The metapage counts the pages and heads the free list, and changes in the same record as the page
//! that is taken, so no crash or error leaves a stray page. Its latch is always taken last.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use highkey_core::{Error, Log, PageId, PageStore, Result};
use highkey_page::{Flags, NodeLayout};

use crate::Tree;
use crate::meta::Meta;

/// The state of [`Reuses`] at some moment before a link was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp(u64);

/// A counter that rises between the freeing of a page and its reuse.
///
/// A link read after a stamp was taken leads to a page that was then still linked. So if the counter
/// has not moved once that page is latched, the page may have died but has not been reused.
#[derive(Debug, Default)]
pub(crate) struct Reuses {
    count: AtomicU64,
    /// Whether a page has been freed since the count last rose. Guarded by the metapage's latch.
    freed: AtomicBool,
}

impl Reuses {
    #[inline(always)]
    pub(crate) fn stamp(&self) -> Stamp {
        Stamp(self.count.load(Ordering::Acquire))
    }

    pub(crate) fn after_free(&self) {
        self.freed.store(true, Ordering::Relaxed);
    }

    /// One rise covers every page freed before it, so a run of reuses disturbs readers once.
    pub(crate) fn before_reuse(&self) {
        if self.freed.swap(false, Ordering::Relaxed) {
            self.count.fetch_add(1, Ordering::AcqRel);
        }
    }
}

/// A page to be filled, and what the metapage must say in the record that fills it.
pub(crate) struct Allocation<W> {
    pub(crate) page: W,
    pub(crate) metapage: W,
    pub(crate) meta: Meta,
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Latches the metapage and an unused page. Nothing is changed yet.
    pub(crate) fn allocate(&self, held: &[PageId]) -> Result<Allocation<S::Write<'_>>> {
        let metapage = self.store.write(PageId::META)?;
        let mut meta = Meta::read(&metapage);
        let Some(free) = meta.first_free else {
            let id = PageId(meta.page_count);
            if held.contains(&id) {
                return Err(self.corrupt(id, "is in use, but the metapage does not count it"));
            }
            meta.page_count = meta.page_count.checked_add(1).ok_or_else(|| {
                Error::InvalidInput("the index has reached its limit of 2^32 pages".into())
            })?;
            return Ok(Allocation { page: self.store.overwrite(id)?, metapage, meta });
        };
        self.reuses.before_reuse();
        let page = self.latch_besides(free, held)?;
        let links = self.layout().links(&page);
        (meta.first_free, meta.free_pages) = (links.left, meta.free_pages - 1);
        if !links.flags.has(Flags::DELETED) || meta.validate().is_err() {
            return Err(self.corrupt(free, "is on the free list, but is not a free page"));
        }
        Ok(Allocation { page, metapage, meta })
    }

    /// Latches a page that one of the `held` pages links to. Damage must not make a thread wait for
    /// itself, nor take the metapage out of turn.
    pub(crate) fn latch_besides(&self, id: PageId, held: &[PageId]) -> Result<S::Write<'_>> {
        if id == PageId::META || held.contains(&id) {
            return Err(self.corrupt(id, "is part of a cycle of links"));
        }
        self.store.write(id)
    }
}
