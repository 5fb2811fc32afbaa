//! Works out the best encoding for a growing run of rows, and the exact size that it gives.

use super::bytes::HEAD;
use super::encode::{Overlap, Row};
use super::node::{Encoding, OFFSET, Shape, length_size, reach, tail_len};
use crate::Entry;

/// The kind of page that rows are measured for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Inner,
    Leaf,
    LeafWithPostings,
}

/// The smallest and largest of some numbers.
#[derive(Clone, Copy, Debug)]
struct Span {
    min: u64,
    max: u64,
}

impl Span {
    const EMPTY: Span = Span { min: u64::MAX, max: 0 };

    #[inline]
    fn take(&mut self, value: u64) {
        *self = Span { min: self.min.min(value), max: self.max.max(value) };
    }

    #[inline]
    fn width(self) -> u64 {
        self.max.saturating_sub(self.min)
    }
}

/// A summary of neighbouring rows, which may be added at either end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally {
    purpose: Purpose,
    rows: usize,
    /// The leading bytes that all keys share.
    common: usize,
    prefix_len: usize,
    tids: Span,
    key_lens: Span,
    included_lens: Span,
    included_bytes: usize,
    /// Heads, offsets, lengths and tails, were the page not dense.
    slotted_key_bytes: usize,
}

impl Tally {
    pub(super) fn new(purpose: Purpose) -> Tally {
        Tally {
            purpose,
            rows: 0,
            common: 0,
            prefix_len: 0,
            tids: Span::EMPTY,
            key_lens: Span::EMPTY,
            included_lens: Span::EMPTY,
            included_bytes: 0,
            slotted_key_bytes: 0,
        }
    }

    pub(super) fn of(purpose: Purpose, rows: &[Row<'_>]) -> Tally {
        let mut tally = Tally::new(purpose);
        (1..=rows.len()).for_each(|len| tally.add_last(&rows[..len]));
        tally
    }

    /// Takes in the last of `rows`; the others are in already.
    #[inline]
    pub(super) fn add_last(&mut self, rows: &[Row<'_>]) {
        let row = &rows[rows.len() - 1];
        self.add(row.entry, row.overlap, || key_lens(rows));
    }

    /// Takes in the first of `rows`; the others are in already.
    #[inline]
    pub(super) fn add_first(&mut self, rows: &[Row<'_>]) {
        let overlap = rows.get(1).map(|next| next.overlap).unwrap_or_default();
        self.add(rows[0].entry, overlap, || key_lens(rows));
    }

    /// Takes in an entry. `all` gives, in order and this one included, each key's length and
    /// whether it repeats the one before; it is needed only when the prefix changes.
    #[inline(always)]
    pub(super) fn add<I: Iterator<Item = (usize, bool)>>(
        &mut self,
        entry: Entry<'_>,
        with_neighbour: Overlap,
        all: impl FnOnce() -> I,
    ) {
        let (first, key_len) = (self.rows == 0, entry.key.len());
        self.rows += 1;
        self.common = if first { key_len } else { self.common.min(with_neighbour.bytes.into()) };
        self.tids.take(entry.tid.0);
        self.key_lens.take(key_len as u64);
        self.included_lens.take(entry.included.len() as u64);
        self.included_bytes += entry.included.len();

        // Heads are paid for anyway. A prefix that reached into them would save nothing, and would
        // turn away more of the keys to come.
        let prefix_len = self.common.min(tail_len(self.key_lens.max as usize));
        let postings = self.purpose == Purpose::LeafWithPostings;
        let cost = |key_len: usize, repeats: bool| match postings && repeats {
            true => 0,
            false => slotted_key_size(key_len - prefix_len),
        };
        if prefix_len == self.prefix_len {
            self.slotted_key_bytes += cost(key_len, !first && with_neighbour.same_key);
        } else {
            let costs = all().enumerate().map(|(n, (len, repeats))| cost(len, n > 0 && repeats));
            (self.prefix_len, self.slotted_key_bytes) = (prefix_len, costs.sum());
        }
    }

    /// The bytes that the rows take in their best encoding, the prefix included.
    #[inline]
    pub(super) fn size(&self) -> usize {
        let keys = self.dense_key_bytes().unwrap_or(self.slotted_key_bytes);
        self.prefix_len + keys + self.rows * self.tid_width() + self.included_bytes
    }

    /// The best encoding. The row ids that its width could reach but that are not in use go to
    /// those still to come: mostly below the lowest if ids are `falling`, otherwise above.
    pub(super) fn encoding(&self, falling: bool) -> Encoding {
        let tid_width = self.tid_width();
        let spare = reach(tid_width) - self.tids.width();
        let lowest = self.tids.min.min(self.tids.max);
        let slotted = Encoding {
            shape: match self.purpose {
                Purpose::LeafWithPostings => Shape::Posting,
                _ => Shape::Slotted,
            },
            prefix_len: self.prefix_len,
            tid_base: lowest.saturating_sub(if falling { spare / 8 * 7 } else { 0 }),
            tid_width,
            suffix_len: 0,
            included_len: 0,
        };
        match self.dense_key_bytes() {
            None => slotted,
            Some(_) => Encoding {
                shape: Shape::Dense,
                suffix_len: self.key_lens.max as usize - self.prefix_len,
                included_len: self.included_lens.max as usize,
                ..slotted
            },
        }
    }

    /// Whether `entry`, which is in the tally, has its lowest row id.
    pub(super) fn has_lowest_tid(&self, entry: Entry<'_>) -> bool {
        self.rows > 1 && entry.tid.0 == self.tids.min
    }

    /// Heads and tails, if the rows can be dense and are no larger so.
    #[inline]
    fn dense_key_bytes(&self) -> Option<usize> {
        let uniform =
            self.rows > 0 && self.key_lens.width() == 0 && self.included_lens.width() == 0;
        let bytes = self.rows * (HEAD + tail_len(self.key_lens.max as usize - self.prefix_len));
        (uniform && bytes <= self.slotted_key_bytes).then_some(bytes)
    }

    #[inline]
    fn tid_width(&self) -> usize {
        let bytes = (u64::BITS - self.tids.width().leading_zeros()).div_ceil(8) as usize;
        // A posting list's length comes from its size, so a leaf's row ids must take room.
        bytes.max(usize::from(self.purpose != Purpose::Inner))
    }
}

fn key_lens<'a>(rows: &'a [Row<'_>]) -> impl Iterator<Item = (usize, bool)> + 'a {
    rows.iter().map(|row| (row.entry.key.len(), row.overlap.same_key))
}

/// Head, offset, length and tail.
#[inline]
pub(super) fn slotted_key_size(suffix_len: usize) -> usize {
    HEAD + OFFSET + length_size(suffix_len) + tail_len(suffix_len)
}
