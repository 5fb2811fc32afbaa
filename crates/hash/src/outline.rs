//! What writers remember of a long chain, so that a delete can go straight to its page.
//!
//! An outline lists the first overflow pages of a chain, which are *sorted*: each has a fence, and its
//! entries rank between that and the next page's, both included. The bucket's own page, and the
//! pages after the outline's last, may hold anything. Outlines are in memory only, and readers do not
//! use them. One that is missing is made again from the pages.
//!
//! Invariant: an outline is used and changed only under its bucket's write latch, and changed only
//! after the record that it reflects. A sweep moves entries without it, and so forgets it first.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use highkey_core::{Page, PageId, Tid};
use parking_lot::Mutex;

use crate::page::chain::{self, Item, Links, Rank};

const LOWEST: Rank = (0, Tid(0));
/// No bucket has this number.
const NO_BUCKET: u32 = u32::MAX;

/// The sorted pages of one chain. A page's *place* counts from the first overflow page.
#[derive(Default)]
pub(crate) struct Outline {
    pages: VecDeque<Fenced>,
}

struct Fenced {
    /// The first page's is [`LOWEST`].
    fence: Rank,
    id: PageId,
}

impl Outline {
    pub(crate) fn len(&self) -> usize {
        self.pages.len()
    }

    pub(crate) fn page(&self, place: usize) -> PageId {
        self.pages[place].id
    }

    pub(crate) fn fence(&self, place: usize) -> Option<Rank> {
        self.pages.get(place).map(|page| page.fence)
    }

    /// The overflow page before this place, which may be the one past the end.
    pub(crate) fn page_before(&self, place: usize) -> Option<PageId> {
        place.checked_sub(1).map(|place| self.page(place))
    }

    /// Whether it ends at a chain's tail, so that all of the chain is sorted.
    pub(crate) fn reaches(&self, tail: Option<PageId>) -> bool {
        tail.is_some() && self.page_before(self.len()) == tail
    }

    /// Where a new entry belongs. The outline is not empty.
    pub(crate) fn place_of(&self, rank: Rank) -> usize {
        self.pages.partition_point(|page| page.fence <= rank) - 1
    }

    /// Where an entry may be. That is one place, unless it ranks as a fence does.
    pub(crate) fn places_of(&self, rank: Rank) -> Range<usize> {
        let start = self.pages.partition_point(|page| page.fence < rank).saturating_sub(1);
        start..self.pages.partition_point(|page| page.fence <= rank)
    }

    /// Lists a page that has entries, none of which ranks below those before this place.
    pub(crate) fn insert(&mut self, place: usize, id: PageId, page: &Page) {
        self.pages.insert(place, Fenced { fence: LOWEST, id });
        self.set_fence(place, page);
    }

    /// Notes that the page at this place, if there is one, may have a new first entry.
    pub(crate) fn set_fence(&mut self, place: usize, page: &Page) {
        if let Some(listed) = self.pages.get_mut(place).filter(|_| place > 0) {
            listed.fence = chain::items(page).next().map_or(listed.fence, Item::rank);
        }
    }

    /// Takes out the page at this place, if there is one.
    pub(crate) fn remove(&mut self, place: usize) {
        self.pages.remove(place);
        if let Some(first) = self.pages.front_mut() {
            first.fence = LOWEST;
        }
    }

    pub(crate) fn clear(&mut self) {
        self.pages.clear();
    }
}

/// The outlines of an index. Aligned away from the fields that lookups read.
#[repr(align(128))]
pub(crate) struct Outlines {
    /// By bucket. Each has two pages or more, so that short chains need not take this lock.
    kept: Mutex<BTreeMap<u32, Outline>>,
    /// The bucket that a split or a vacuum is walking.
    swept: AtomicU32,
}

impl Default for Outlines {
    fn default() -> Outlines {
        Outlines { kept: Mutex::default(), swept: AtomicU32::new(NO_BUCKET) }
    }
}

impl Outlines {
    /// The outline of a bucket, or an empty one. Drop it before the bucket's write latch.
    #[inline]
    pub(crate) fn borrow(&self, bucket: Links) -> Borrowed<'_> {
        let kept = (bucket.next != bucket.tail).then(|| self.kept.lock().remove(&bucket.bucket));
        Borrowed { from: self, bucket: bucket.bucket, outline: kept.flatten().unwrap_or_default() }
    }

    /// The caller holds the bucket's write latch.
    pub(crate) fn forget(&self, bucket: u32) {
        self.kept.lock().remove(&bucket);
    }

    /// Keeps the writers that latch a bucket from now on from merging or sorting its pages, until
    /// the result is dropped. The caller holds `reshaping`.
    pub(crate) fn begin_sweep(&self, bucket: u32) -> Sweeping<'_> {
        self.swept.store(bucket, SeqCst);
        Sweeping(self)
    }

    pub(crate) fn is_swept(&self, bucket: u32) -> bool {
        self.swept.load(SeqCst) == bucket
    }
}

pub(crate) struct Sweeping<'a>(&'a Outlines);

impl Drop for Sweeping<'_> {
    fn drop(&mut self) {
        self.0.swept.store(NO_BUCKET, SeqCst);
    }
}

/// An outline that goes back to its index when it is dropped.
pub(crate) struct Borrowed<'a> {
    from: &'a Outlines,
    bucket: u32,
    outline: Outline,
}

impl Deref for Borrowed<'_> {
    type Target = Outline;

    fn deref(&self) -> &Outline {
        &self.outline
    }
}

impl DerefMut for Borrowed<'_> {
    fn deref_mut(&mut self) -> &mut Outline {
        &mut self.outline
    }
}

impl Drop for Borrowed<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.outline.len() >= 2 {
            self.from.kept.lock().insert(self.bucket, std::mem::take(&mut self.outline));
        }
    }
}
