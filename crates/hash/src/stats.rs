//! What an index counts as it works, and how it stands.

use highkey_core::{Access, Counter, Log, PageId, PageStore, Result};

use crate::HashIndex;
use crate::page::meta::{self, Space};
use crate::page::{OVERFLOW, chain};

/// What an index has done since it was opened. Lookups are not counted, since that would slow them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HashStats {
    /// Times that a writer found the metapage's latch taken and waited for it.
    pub metapage_waits: u64,
    /// Inserts and deletes that left their count for later instead.
    pub deferred: u64,
    /// Buckets added.
    pub splits: u64,
    /// Splits that an error stopped. A later writer resumes them.
    pub splits_interrupted: u64,
    /// Merges and sorts of chains that failed after a delete had succeeded.
    pub upkeep_errors: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub(crate) metapage_waits: Counter,
    pub(crate) deferred: Counter,
    pub(crate) splits: Counter,
    pub(crate) splits_interrupted: Counter,
    pub(crate) upkeep_errors: Counter,
}

/// The size and form of an index.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Shape {
    /// Entries on the pages.
    pub rows: u64,
    /// The metapage's count of them, which sessions and crashes can leave behind.
    pub counted_rows: i64,
    /// Pages in the file.
    pub pages: u64,
    /// Buckets, apart from one that a split is still filling.
    pub buckets: u64,
    /// Overflow pages in chains.
    pub overflow_pages: u64,
    /// Pages on the free list.
    pub free_pages: u64,
    /// Pages in the longest chain, its bucket's included.
    pub longest_chain: u64,
    /// The count for each bucket above which the index grows, fixed or as now estimated.
    pub entries_per_bucket: u32,
    /// How full the pages in chains are, in percent.
    pub density: f64,
}

impl<S: PageStore, G: Log> HashIndex<S, G> {
    /// What the index has done since it was opened.
    pub fn stats(&self) -> HashStats {
        HashStats {
            metapage_waits: self.counters.metapage_waits.get(),
            deferred: self.counters.deferred.get(),
            splits: self.counters.splits.get(),
            splits_interrupted: self.counters.splits_interrupted.get(),
            upkeep_errors: self.counters.upkeep_errors.get(),
        }
    }

    /// The metapage's count of entries. This reads no other page.
    pub fn counted_rows(&self) -> Result<i64> {
        Ok(meta::count(&*self.store.read(PageId::META, Access::Normal)?))
    }

    /// Measures the index by reading every chain. Beside writers the figures are of no one moment.
    pub fn shape(&self) -> Result<Shape> {
        let (mut shape, mut chain_pages) = (Shape::default(), 0);
        let (mut used, mut capacity) = (0, 0);
        self.for_each_page(|page| {
            let is_overflow = page.tag() == OVERFLOW;
            chain_pages = if is_overflow { chain_pages + 1 } else { 1 };
            shape.longest_chain = shape.longest_chain.max(chain_pages);
            shape.overflow_pages += u64::from(is_overflow);
            shape.rows += chain::len(page) as u64;
            used += chain::used_bytes(page) as u64;
            capacity += chain::CAPACITY as u64;
            Ok(())
        })?;
        let metapage = self.store.read(PageId::META, Access::Normal)?;
        let space = Space::of(&metapage);
        Ok(Shape {
            counted_rows: meta::count(&metapage),
            pages: space.page_count.into(),
            buckets: space.buckets.into(),
            free_pages: space.free_pages.into(),
            entries_per_bucket: meta::entries_per_bucket(&metapage),
            density: 100.0 * used as f64 / capacity as f64,
            ..shape
        })
    }
}
