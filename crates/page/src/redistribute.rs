//! Shares the entries of neighbouring leaves among pages, in any layout.
//!
//! Invariant: every boundary ends up left of where it was. A page's new high key lies between two
//! entries that were both below its old one, so no range of keys moves left, whatever has been
//! deleted since the old one was chosen.

use std::ops::Range;

use highkey_core::Page;

use crate::{Entry, Position};

/// Neighbouring leaves, and how their entries are to be shared out.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Redistribution<'a> {
    /// The leaves, from left to right.
    pub leaves: &'a [&'a Page],
    /// An entry to add, and its place on the first leaf.
    pub new: Option<(Position, Entry<'a>)>,
    /// Whether the first leaf keeps nothing, so that the first page to be filled is the second.
    pub frees_first: bool,
    /// The size of each page to be filled but the last. There is none for a page past the leaves.
    pub sizes: &'a [PageSize],
    /// The most columns that those pages' high keys may keep. Missing or 0, any number.
    pub kept_columns: &'a [u16],
}

/// How many bytes a page should use. It gets one item at least.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum PageSize {
    /// As near to this as its items allow.
    Near(usize),
    /// No more than this.
    AtMost(usize),
}

impl PageSize {
    pub(crate) fn bytes(self) -> usize {
        let (PageSize::Near(bytes) | PageSize::AtMost(bytes)) = self;
        bytes
    }

    /// Whether to take the item that brings a page from `before` bytes to `after`, past the size.
    pub(crate) fn takes(self, before: usize, after: usize) -> bool {
        matches!(self, PageSize::Near(bytes) if before + after <= 2 * bytes)
    }

    /// The most that the page may use, its high key included.
    pub(crate) fn limit(self, capacity: usize) -> usize {
        match self {
            PageSize::Near(_) => capacity,
            PageSize::AtMost(bytes) => bytes.min(capacity),
        }
    }
}

/// The items of all the leaves, in order, in a layout's own form.
pub(crate) trait Items {
    /// Fills a page with the first of `items`, which is not the last of all, and as many more as
    /// `size` asks for, and gives it a new high key. Returns where they end.
    fn write_some(&self, items: Range<usize>, size: PageSize, page: &mut Page) -> usize;

    /// Fills a page with exactly these items, if they fit. The last of all are followed by the last
    /// leaf's high key, and any others by a new one.
    fn write(&self, items: Range<usize>, page: &mut Page) -> bool;

    /// The leading key columns that an item shares with the one before it.
    fn shared_columns(&self, item: usize) -> usize;
}

impl Redistribution<'_> {
    /// `ends` has, for each leaf, the number of items on it and before it.
    pub(crate) fn carry_out(&self, items: &impl Items, ends: &[usize]) -> Option<Vec<Box<Page>>> {
        let (total, mut start, mut pages) = (*ends.last()?, 0, Vec::new());
        for (n, &size) in self.sizes.iter().enumerate() {
            let old_end = ends[n + usize::from(self.frees_first)];
            let limit = old_end.saturating_sub(1).min(total.saturating_sub(self.sizes.len() - n));
            if limit <= start {
                return None;
            }
            let mut page = Page::boxed();
            let end = items.write_some(start..limit, size, &mut page);
            let kept = self.kept_columns.get(n).map_or(0, |&kept| usize::from(kept));
            let parts = |&item: &usize| kept == 0 || items.shared_columns(item) < kept;
            start = if parts(&end) {
                end
            } else {
                let mut ends = [(start + 1..end).rfind(parts), (end + 1..=limit).find(parts)];
                ends.sort_by_key(|other| other.map(|other| other.abs_diff(end)));
                page = Page::boxed();
                ends.into_iter().flatten().find(|&end| items.write(start..end, &mut page))?
            };
            pages.push(page);
        }
        let mut last = Page::boxed();
        items.write(start..total, &mut last).then_some(())?;
        pages.push(last);
        Some(pages)
    }
}
