//! The part of an index that a scan covers.

use std::cmp::Ordering;
use std::ops::Bound;

use highkey_core::Tid;
use highkey_key::KeyBuf;
use highkey_page::{Entry, Target};

/// A range of entries, between bounds that give a whole key or only its leading columns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRange {
    pub(crate) start: Gap,
    pub(crate) end: Gap,
}

impl KeyRange {
    /// Every entry.
    #[inline]
    pub fn all() -> KeyRange {
        KeyRange::prefix(&[])
    }

    /// The entries with these leading columns.
    #[inline]
    pub fn prefix(leading: &[u8]) -> KeyRange {
        KeyRange::new(Bound::Included(leading), Bound::Included(leading))
    }

    /// The entries between two bounds, in index order. A bound includes or excludes all the entries
    /// that have its columns. Reversed bounds give an empty range.
    #[inline]
    pub fn new(start: Bound<&[u8]>, end: Bound<&[u8]>) -> KeyRange {
        let gap = |bound, inclusive: Side, exclusive: Side| match bound {
            Bound::Included(leading) => Gap::new(leading, inclusive),
            Bound::Excluded(leading) => Gap::new(leading, exclusive),
            Bound::Unbounded => Gap::new(&[], inclusive),
        };
        KeyRange {
            start: gap(start, Side::Before, Side::After),
            end: gap(end, Side::After, Side::Before),
        }
    }

    /// Whether the range covers this entry.
    pub fn contains(&self, entry: Entry<'_>) -> bool {
        self.start.precedes(entry) && !self.end.precedes(entry)
    }

    /// The entries from `first` to `last`, both included.
    pub fn between(first: Entry<'_>, last: Entry<'_>) -> KeyRange {
        KeyRange {
            start: Gap::new(first.key, Side::BeforeRow(first.tid)),
            end: Gap::new(last.key, Side::AfterRow(last.tid)),
        }
    }

    /// Where the entry lies: before the range, in it, or after it.
    #[inline]
    pub fn locate(&self, entry: Entry<'_>) -> Ordering {
        match self.start.precedes(entry) {
            false => Ordering::Less,
            true if self.end.precedes(entry) => Ordering::Greater,
            true => Ordering::Equal,
        }
    }

    /// Bounds, as [`new`](Self::new) takes them, around every key that has an entry in the range.
    pub fn key_bounds(&self) -> (Bound<&[u8]>, Bound<&[u8]>) {
        (self.start.bound(Side::After), self.end.bound(Side::Before))
    }

    /// The same range of later columns, under one value of the leading ones.
    pub(super) fn under(&self, leading: &[u8]) -> KeyRange {
        let extend = |gap: &Gap| {
            let mut whole = Gap::new(leading, gap.side);
            whole.key.extend_from_slice(&gap.key);
            whole
        };
        KeyRange { start: extend(&self.start), end: extend(&self.end) }
    }
}

/// A place between entries that stays the same however pages change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Gap {
    key: KeyBuf,
    side: Side,
}

/// Where a gap lies among the entries that have its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Side {
    Before,
    BeforeRow(Tid),
    AfterRow(Tid),
    After,
}

impl Gap {
    #[inline]
    pub(super) fn new(key: &[u8], side: Side) -> Gap {
        let mut gap = Gap { key: KeyBuf::new(), side };
        gap.key.extend_from_slice(key);
        gap
    }

    #[inline]
    pub(super) fn set(&mut self, key: &[u8], side: Side) {
        self.key.clear();
        self.key.extend_from_slice(key);
        self.side = side;
    }

    #[inline]
    pub(crate) fn target(&self) -> Target<'_> {
        match self.side {
            Side::Before => Target::Before(&self.key),
            Side::BeforeRow(tid) => Target::Entry(&self.key, tid),
            Side::AfterRow(tid) => Target::AfterEntry(&self.key, tid),
            Side::After => Target::After(&self.key),
        }
    }

    fn bound(&self, excluding: Side) -> Bound<&[u8]> {
        if self.side == excluding { Bound::Excluded(&self.key) } else { Bound::Included(&self.key) }
    }

    /// Whether nothing can follow this gap.
    #[inline]
    pub(super) fn is_end(&self) -> bool {
        self.side == Side::After && self.key.is_empty()
    }

    /// For a gap after some leading columns: whether `start` is later.
    pub(super) fn precedes_start(&self, start: &Gap) -> bool {
        let is_after_fewer = start.side == Side::After && self.key.starts_with(&start.key);
        is_after_fewer || self.precedes(Entry::new(&start.key, Tid(0)))
    }

    /// Whether the entry lies after this gap.
    pub(super) fn precedes(&self, entry: Entry<'_>) -> bool {
        let key = &self.key[..];
        match self.side {
            Side::Before => key <= entry.key,
            Side::BeforeRow(tid) => (key, tid) <= (entry.key, entry.tid),
            Side::AfterRow(tid) => (key, tid) < (entry.key, entry.tid),
            Side::After => key < entry.key && !entry.key.starts_with(key),
        }
    }
}
