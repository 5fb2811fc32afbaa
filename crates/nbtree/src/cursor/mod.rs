//! Scans, in either direction.
//!
//! A cursor holds no latch between calls. It copies entries out in chunks, and remembers for each
//! end the gap up to which it has copied. Every chunk starts with a search for that gap, so splits
//! and deletions in between can neither repeat an entry nor hide one. The page that it remembers
//! only spares the descent.

mod amend;
mod fill;
mod multi;
mod range;
mod resume;
mod spare;

use std::fmt;
use std::ops::{Deref, Range};

use highkey_core::{Log, Lsn, PageId, PageStore, Result};
use highkey_key::Schema;
use highkey_page::{Entries, Entry, NodeLayout};

pub use self::amend::Direction;
pub use self::multi::MultiCursor;
pub use self::range::KeyRange;
use self::range::{Gap, Side};
use crate::Tree;
use crate::descent::Link;

/// Chunks start small, since many scans stop early, and grow, since a leaf can hold thousands. The
/// growth is of the total, and the largest still fits the processor's first cache.
const FIRST_CHUNK: usize = 32;
const CHUNK_GROWTH: usize = 4;
const LARGEST_CHUNK: usize = 400;

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// A cursor over a range. For one that owns its tree, see [`Cursor::new`].
    #[inline]
    pub fn scan(&self, range: KeyRange) -> Cursor<&Self> {
        Cursor::new(self, range)
    }
}

/// A [`Tree`] of any layout, store and log, as a cursor needs it.
pub trait Leaves: Send + Sync {
    /// The tree's columns.
    fn schema(&self) -> &Schema;

    #[doc(hidden)]
    fn fill_front(&self, scan: &mut Scan) -> Result<()>;

    #[doc(hidden)]
    fn fill_back(&self, scan: &mut Scan) -> Result<()>;

    #[doc(hidden)]
    fn remove_dead(&self, end: &mut End) -> Result<usize>;
}

/// One end of a scan, and the chunk that was last copied there.
#[doc(hidden)]
#[derive(Debug)]
pub struct End {
    /// Everything from this gap outwards has been copied.
    gap: Gap,
    /// Where the next chunk should be.
    next: Option<Next>,
    /// The parent of the leaf that the last jump landed on.
    parent: Option<Link>,
    /// The entries in all chunks since the scan started or jumped.
    copied: usize,
    /// The leaves that they came from, counted only in a layout without row id order.
    leaves: u32,
    /// The most entries in the first chunk.
    first_chunk: u16,
    /// The length that the caller wants of the next chunk.
    asked: Option<usize>,
    chunk: Entries,
    unread: Range<usize>,
    /// The leaf that the chunk came from, and its log position at the time.
    source: Option<(Link, Lsn)>,
    /// Entries of the chunk that were reported dead.
    dead: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
enum Next {
    /// On this page, or to its right.
    At(Link),
    /// Far to the right, but perhaps under the same parent as the last jump's leaf.
    Jump,
    /// On the left sibling of `of`, which was `left` when `of` had this log position.
    LeftOf { of: PageId, lsn: Lsn, left: Link },
}

impl End {
    #[inline]
    fn new(gap: Gap) -> End {
        let (chunk, dead) = (Entries::default(), Vec::new());
        End {
            gap,
            next: None,
            parent: None,
            copied: 0,
            leaves: 0,
            first_chunk: FIRST_CHUNK as u16,
            asked: None,
            chunk,
            unread: 0..0,
            source: None,
            dead,
        }
    }

    /// Whether entries have been reported dead and not yet removed.
    #[inline]
    pub fn has_dead(&self) -> bool {
        !self.dead.is_empty()
    }

    /// Leaves those entries where they are.
    pub fn forget_dead(&mut self) {
        self.dead.clear();
    }

    fn restart(&mut self, gap: Gap) {
        (self.gap, self.next, self.copied, self.unread) = (gap, None, 0, 0..0);
        self.leaves = 0;
        self.chunk.clear();
    }

    /// The number of entries in the chunk that lie before `gap`.
    fn count_before(&self, gap: &Gap) -> usize {
        let (mut low, mut high) = (0, self.chunk.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.chunk.get(middle).is_some_and(|entry| gap.precedes(entry)) {
                true => high = middle,
                false => low = middle + 1,
            }
        }
        low
    }
}

/// The state of a scan.
#[doc(hidden)]
#[derive(Debug)]
pub struct Scan {
    front: End,
    back: End,
    /// Whether nothing is left between the two gaps.
    met: bool,
}

/// Which chunk an entry came from, and its number there.
#[derive(Clone, Copy, Debug)]
enum Yielded {
    Front(u32),
    Back(u32),
}

/// A scan of a range of a tree, from either end.
///
/// An entry that is in the range throughout is returned exactly once, in order. One that is added
/// or removed meanwhile may or may not be. After an error the same call can be tried again.
pub struct Cursor<T: Deref<Target: Leaves>> {
    tree: T,
    /// The start of the range, to which a seek may return.
    start: Gap,
    scan: Scan,
    last: Option<Yielded>,
}

impl<T: Deref<Target: Leaves>> Cursor<T> {
    /// A cursor over `range`. Given an `Arc`, it is `'static` and `Send`. Nothing is read yet.
    #[inline]
    pub fn new(tree: T, range: KeyRange) -> Cursor<T> {
        let start = range.start.clone();
        let scan = Scan { front: End::new(range.start), back: End::new(range.end), met: false };
        Cursor { tree, start, scan, last: None }
    }

    /// Sets how many entries are copied at first, which is 32 unless this is called. A short scan of
    /// wide entries is faster with fewer.
    #[inline]
    pub fn set_first_chunk(&mut self, entries: usize) {
        let entries = entries.clamp(1, LARGEST_CHUNK) as u16;
        (self.scan.front.first_chunk, self.scan.back.first_chunk) = (entries, entries);
    }

    /// How many entries the front has returned since the scan started or jumped, if it has stopped
    /// short of its range's end.
    #[doc(hidden)]
    #[inline]
    pub fn stopped_after(&self) -> Option<usize> {
        let Scan { front, met, .. } = &self.scan;
        let has_more = !met || !front.unread.is_empty();
        has_more.then(|| front.copied.saturating_sub(front.unread.len()))
    }

    /// The lowest entry that has not been returned.
    #[inline(always)]
    #[expect(clippy::should_implement_trait, reason = "an `Iterator` cannot lend its items")]
    pub fn next(&mut self) -> Result<Option<Entry<'_>>> {
        if self.scan.front.unread.is_empty() && !self.refill_front()? {
            let index = self.scan.back.unread.next();
            self.last = index.map(|index| Yielded::Back(index as u32));
            return Ok(self.current());
        }
        let front = &mut self.scan.front;
        let index = front.unread.start;
        (front.unread.start, self.last) = (index + 1, Some(Yielded::Front(index as u32)));
        Ok(front.chunk.get(index))
    }

    /// What the next calls of [`next`](Self::next) would give: up to `most` entries, and none only
    /// at the end. It is faster, and copies no more out of the tree than is asked for.
    #[inline]
    pub fn next_chunk(&mut self, most: usize) -> Result<impl ExactSizeIterator<Item = Entry<'_>>> {
        self.take_chunk(most, most.clamp(1, LARGEST_CHUNK))
    }

    /// As [`next_chunk`](Self::next_chunk), for all that the range has on the next leaf.
    pub fn next_leaf(&mut self) -> Result<impl ExactSizeIterator<Item = Entry<'_>>> {
        self.take_chunk(usize::MAX, usize::MAX / 2)
    }

    #[inline(always)]
    fn take_chunk(
        &mut self,
        most: usize,
        copied: usize,
    ) -> Result<impl ExactSizeIterator<Item = Entry<'_>>> {
        if self.scan.front.unread.is_empty() {
            self.scan.front.asked = Some(copied);
            self.refill_front()?;
        }
        let (end, yielded): (_, fn(u32) -> Yielded) = match self.scan.front.unread.is_empty() {
            true => (&mut self.scan.back, Yielded::Back),
            false => (&mut self.scan.front, Yielded::Front),
        };
        let taken = end.unread.start..end.unread.start + most.min(end.unread.len());
        end.unread.start = taken.end;
        self.last = taken.clone().next_back().map(|index| yielded(index as u32));
        Ok(end.chunk.range(taken))
    }

    /// The highest entry that has not been returned.
    #[inline]
    pub fn next_back(&mut self) -> Result<Option<Entry<'_>>> {
        if self.scan.back.unread.is_empty() && !self.scan.met {
            self.last = None;
            self.tree.remove_dead(&mut self.scan.back)?;
            self.tree.fill_back(&mut self.scan)?;
        }
        let Scan { front, back, .. } = &mut self.scan;
        if let Some(index) = back.unread.next_back() {
            self.last = Some(Yielded::Back(index as u32));
            return Ok(back.chunk.get(index));
        }
        let index = front.unread.next_back();
        self.last = index.map(|index| Yielded::Front(index as u32));
        Ok(index.and_then(|index| front.chunk.get(index)))
    }

    /// The entry that was last returned, unless the cursor has moved since.
    #[inline]
    pub fn current(&self) -> Option<Entry<'_>> {
        match self.last? {
            Yielded::Front(index) => self.scan.front.chunk.get(index as usize),
            Yielded::Back(index) => self.scan.back.chunk.get(index as usize),
        }
    }

    /// Says whether the front has entries again.
    #[cold]
    #[inline(never)]
    fn refill_front(&mut self) -> Result<bool> {
        if self.scan.met {
            return Ok(false);
        }
        self.last = None;
        self.tree.remove_dead(&mut self.scan.front)?;
        self.tree.fill_front(&mut self.scan)?;
        Ok(!self.scan.front.unread.is_empty())
    }

    /// Moves the front of the scan, forwards or backwards, to just before the first entry of its
    /// range whose leading columns are at least these. What the back has returned stays returned.
    pub fn seek(&mut self, leading: &[u8]) -> Result<()> {
        let within = self.start.precedes(Entry::new(leading, Default::default()));
        self.move_front(if within { Gap::new(leading, Side::Before) } else { self.start.clone() })
    }

    /// As [`seek`](Self::seek), to just after the last entry with these leading columns.
    pub fn seek_past(&mut self, leading: &[u8]) -> Result<()> {
        let gap = Gap::new(leading, Side::After);
        self.move_front(if gap.precedes_start(&self.start) { self.start.clone() } else { gap })
    }

    fn move_front(&mut self, gap: Gap) -> Result<()> {
        self.remove_dead()?;
        self.last = None;
        let Scan { front, back, met } = &mut self.scan;
        // The back gives up what it has copied but not returned, in its own chunk or the front's.
        let shared = front.unread.end < front.chunk.len();
        let holder = if shared { &*front } else { &*back };
        if let Some(returned) = holder.chunk.get(holder.unread.end) {
            back.restart(Gap::new(returned.key, Side::BeforeRow(returned.tid)));
        }
        let skipped = front.count_before(&gap);
        if !shared && skipped > 0 && skipped < front.chunk.len() {
            front.unread.start = skipped;
        } else {
            front.restart(gap);
        }
        *met = false;
        Ok(())
    }

    /// Reports that the row of the entry last returned is dead, so that the entry may go.
    ///
    /// Such entries are removed together when the cursor leaves their chunk or is dropped, unless
    /// their leaf has changed since they were read: the row id might have been given out again.
    pub fn report_dead(&mut self) {
        match self.last {
            Some(Yielded::Front(index)) => self.scan.front.dead.push(index as usize),
            Some(Yielded::Back(index)) => self.scan.back.dead.push(index as usize),
            None => {}
        }
    }

    /// Removes the entries reported dead now, and returns how many went.
    pub fn remove_dead(&mut self) -> Result<usize> {
        let front = self.tree.remove_dead(&mut self.scan.front)?;
        Ok(front + self.tree.remove_dead(&mut self.scan.back)?)
    }
}

impl<T: Deref<Target: Leaves>> Drop for Cursor<T> {
    #[inline]
    fn drop(&mut self) {
        let reported = !self.scan.front.dead.is_empty() || !self.scan.back.dead.is_empty();
        if reported && !std::thread::panicking() {
            // Dead entries are harmless, so failing to remove them loses nothing.
            let _ = self.remove_dead();
        }
        spare::give_back(&mut self.scan.front.chunk);
        spare::give_back(&mut self.scan.back.chunk);
    }
}

impl<T: Deref<Target: Leaves>> fmt::Debug for Cursor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cursor").field("current", &self.current()).finish_non_exhaustive()
    }
}
