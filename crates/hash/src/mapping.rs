//! The cached number of buckets and the page of each, so that finding one needs no metapage.
//!
//! A bucket never changes its page, so the cache can only be short, never wrong. A thread that a
//! short cache misleads sees from the bucket's own page that it has split, and tries again.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use highkey_core::{Access, Log, Lsn, Page, PageId, PageStore, PageTable, Result};

use crate::HashIndex;
use crate::page::meta::Space;
use crate::page::{chain, directory};

#[derive(Default)]
pub(crate) struct Mapping {
    buckets: AtomicU32,
    /// A log position by which there were that many. It is raised first.
    grown_at: AtomicU64,
    /// Indexed by bucket, and filled before `buckets` covers it.
    pages: PageTable<Cached>,
}

/// What is known of a bucket without its page.
#[derive(Default)]
pub(crate) struct Cached {
    page: AtomicU32,
    /// About how many entries the page had when it was last read. Only a hint.
    entries: AtomicU16,
    /// Its [`chain::ordered_bytes`] at that time. Only a hint, too.
    ordered_bytes: AtomicU16,
}

impl Cached {
    /// The error in that number which is not worth a write to memory that other readers use.
    const TOLERANCE: usize = 4;

    #[inline(always)]
    pub(crate) fn page(&self) -> PageId {
        PageId(self.page.load(Relaxed))
    }

    /// Where on the page the slot and the entry for `tag` probably are.
    #[inline(always)]
    pub(crate) fn guess(&self, tag: u16) -> [Range<usize>; 2] {
        [
            chain::window_bytes(self.entries.load(Relaxed).into(), tag),
            chain::likely_entry_bytes(self.ordered_bytes.load(Relaxed).into(), tag),
        ]
    }

    /// Keeps the hints close to the truth.
    #[inline(always)]
    pub(crate) fn learn(&self, page: &Page) {
        let entries = chain::len(page);
        if entries.abs_diff(self.entries.load(Relaxed).into()) > Cached::TOLERANCE {
            self.entries.store(entries as u16, Relaxed);
            self.ordered_bytes.store(chain::ordered_bytes(page) as u16, Relaxed);
        }
    }
}

impl Mapping {
    #[inline(always)]
    pub(crate) fn buckets(&self) -> u32 {
        self.buckets.load(Acquire)
    }

    #[inline(always)]
    pub(crate) fn page(&self, bucket: u32) -> PageId {
        self.cached(bucket).page()
    }

    #[inline(always)]
    pub(crate) fn cached(&self, bucket: u32) -> &Cached {
        self.pages.get(PageId(bucket)).expect("the bucket is cached")
    }

    #[inline(always)]
    pub(crate) fn grown_at(&self) -> Lsn {
        Lsn(self.grown_at.load(Acquire))
    }

    /// Adds the next bucket, which the record at `lsn` has listed.
    pub(crate) fn publish(&self, bucket: u32, page: PageId, lsn: Lsn) {
        self.set_page(bucket, page);
        self.grow_to(bucket + 1, lsn);
    }

    fn grow_to(&self, buckets: u32, lsn: Lsn) {
        if buckets > self.buckets() {
            self.grown_at.fetch_max(lsn.0, Release);
            self.buckets.fetch_max(buckets, Release);
        }
    }

    fn set_page(&self, bucket: u32, page: PageId) {
        self.pages.get_or_grow(PageId(bucket)).page.store(page.0, Relaxed);
    }
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// Caches the buckets that the directory lists and the cache lacks. The caller holds no latch.
    #[cold]
    pub(crate) fn refresh_mapping(&self) -> Result<()> {
        let metapage = self.store.read(PageId::META, Access::Normal)?;
        let space = Space::of(&metapage);
        if space.page_count > self.store.page_count() {
            let last = PageId(space.page_count - 1);
            return Err(self.corrupt(last, "is missing, since the file has been cut short"));
        }
        let cached = self.mapping.buckets();
        let (mut end, mut from, mut next) = (space.buckets, PageId::META, Some(space.directory));
        while end > cached {
            let id =
                next.ok_or_else(|| self.corrupt(from, "has lost the rest of the directory"))?;
            let page = self.store.read(id, Access::Normal)?;
            let listed = directory::buckets_before(&page, end).map_err(|d| self.corrupt(id, d))?;
            for bucket in listed.start.max(cached)..end {
                self.mapping.set_page(bucket, directory::page_of(&page, bucket));
            }
            (end, from, next) = (listed.start, id, directory::previous(&page));
        }
        self.mapping.grow_to(space.buckets, metapage.lsn());
        Ok(())
    }
}
