//! What every shape of page is measured and encoded from.

use bumpalo::Bump;

use super::node::Separator;
use crate::Entry;
use crate::bytes::common_len;

/// The rows of a new group, which leaves it room to grow.
pub(super) const FRESH_ROWS: usize = 24;
/// The longest key that shares a group with others.
pub(super) const LONGEST_KEY: usize = u8::MAX as usize;

/// An entry, and how its key relates to the one before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Row<'a> {
    pub(super) entry: Entry<'a>,
    pub(super) overlap: Overlap,
}

/// What two neighbouring keys have in common.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Overlap {
    pub(super) bytes: u16,
    pub(super) same_key: bool,
    /// Whether the two would be in different groups on a grouped leaf.
    pub(super) parts: bool,
}

impl Overlap {
    #[inline(always)]
    pub(super) fn of(left: &[u8], right: &[u8]) -> Overlap {
        // The rows of a posting list share one copy of their key.
        let bytes = if std::ptr::eq(left, right) { left.len() } else { common_len(left, right) };
        let same_key = bytes == left.len() && bytes == right.len();
        // Only on a damaged page does a key end before it differs from the one on its left.
        let parts = !same_key & ((left.len() | right.len() > LONGEST_KEY) | (bytes == right.len()));
        Overlap { bytes: bytes as u16, same_key, parts }
    }
}

impl<'a> Row<'a> {
    /// The rows of `len` entries, each related to its predecessor.
    #[inline]
    pub(super) fn list(
        len: usize,
        scratch: &'a Bump,
        entry: impl Fn(usize) -> Entry<'a>,
    ) -> &'a [Row<'a>] {
        let rows = Row::ungrouped(len, scratch, entry);
        rows.iter_mut().step_by(FRESH_ROWS).for_each(|row| row.overlap.parts = true);
        rows
    }

    /// The same, for a caller that says where groups start, so that none has too many rows.
    #[inline]
    pub(super) fn ungrouped(
        len: usize,
        scratch: &'a Bump,
        entry: impl Fn(usize) -> Entry<'a>,
    ) -> &'a mut [Row<'a>] {
        let mut previous = None;
        scratch.alloc_slice_fill_with(
            len,
            #[inline(always)]
            move |row| {
                let entry = entry(row);
                let overlap = previous.replace(entry.key).map(|key| Overlap::of(key, entry.key));
                Row { entry, overlap: overlap.unwrap_or_default() }
            },
        )
    }

    /// The shortest pivot that is above the row before this one and not above this one.
    #[inline]
    pub(super) fn separator(&self) -> Separator<'a> {
        if self.overlap.same_key {
            return self.whole();
        }
        let len = self.entry.key.len().min(usize::from(self.overlap.bytes) + 1);
        Separator { key: &self.entry.key[..len], tid: 0 }
    }

    /// The row as a pivot, uncut.
    #[inline]
    pub(super) fn whole(&self) -> Separator<'a> {
        Separator { key: self.entry.key, tid: self.entry.tid.0 }
    }
}

/// The smallest and largest of some numbers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub(super) min: u64,
    pub(super) max: u64,
}

impl Span {
    pub(super) const EMPTY: Span = Span { min: u64::MAX, max: 0 };

    #[inline]
    pub(super) fn take(&mut self, value: u64) {
        *self = Span { min: self.min.min(value), max: self.max.max(value) };
    }

    #[inline]
    pub(super) fn holds(self, value: u64) -> bool {
        (self.min..=self.max).contains(&value)
    }

    #[inline]
    pub(super) fn width(self) -> u64 {
        self.max.saturating_sub(self.min)
    }
}
