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
    fn holds(self, value: u64) -> bool {
        (self.min..=self.max).contains(&value)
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
    tid_width: usize,
    /// The span of row ids that needs no more than that width.
    tid_reach: u64,
    key_lens: Span,
    included_lens: Span,
    included_bytes: usize,
    /// Heads, offsets, lengths and tails, were the page not dense.
    slotted_key_bytes: usize,
    /// Each row's head and tail on a dense page, or [`NOT_DENSE`].
    dense_key_size: usize,
}

/// More than any row takes on a slotted page, so that the smaller size is never the dense one.
const NOT_DENSE: usize = 1 << 16;

impl Tally {
    pub(super) fn new(purpose: Purpose) -> Tally {
        // A posting list's length comes from its size, so a leaf's row ids must take room.
        let tid_width = usize::from(purpose != Purpose::Inner);
        Tally {
            purpose,
            rows: 0,
            common: 0,
            prefix_len: 0,
            tids: Span::EMPTY,
            tid_width,
            tid_reach: reach(tid_width),
            key_lens: Span::EMPTY,
            included_lens: Span::EMPTY,
            included_bytes: 0,
            slotted_key_bytes: 0,
            dense_key_size: NOT_DENSE,
        }
    }

    pub(super) fn of(purpose: Purpose, rows: &[Row<'_>]) -> Tally {
        let mut tally = Tally::new(purpose);
        for last in 0..rows.len() {
            tally.add_last(&rows[..last + 1]);
        }
        tally
    }

    /// Takes in the last of `rows`; the others are in already.
    #[inline(always)]
    pub(super) fn add_last(&mut self, rows: &[Row<'_>]) {
        let row = &rows[rows.len() - 1];
        self.add(row.entry, row.overlap, || key_lens(rows));
    }

    /// Takes in the first of `rows`; the others are in already.
    #[inline(always)]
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
        let (key_len, included_len) = (entry.key.len(), entry.included.len());
        self.rows += 1;
        self.included_bytes += included_len;
        self.tids.take(entry.tid.0);
        if self.tids.max - self.tids.min > self.tid_reach {
            self.tid_width = (u64::BITS - self.tids.width().leading_zeros()).div_ceil(8) as usize;
            self.tid_reach = reach(self.tid_width);
        }
        // Few rows change anything but the sums.
        if usize::from(with_neighbour.bytes) >= self.common
            && self.key_lens.holds(key_len as u64)
            && self.included_lens.holds(included_len as u64)
        {
            self.slotted_key_bytes += self.slotted_cost(key_len, with_neighbour.same_key);
        } else {
            *self = self.reshaped(key_len, included_len, with_neighbour, all());
        }
    }

    /// By value, so that the caller's tally can stay in registers.
    #[cold]
    fn reshaped(
        mut self,
        key_len: usize,
        included_len: usize,
        with_neighbour: Overlap,
        all: impl Iterator<Item = (usize, bool)>,
    ) -> Tally {
        let first = self.rows == 1;
        self.common = if first { key_len } else { self.common.min(with_neighbour.bytes.into()) };
        self.key_lens.take(key_len as u64);
        self.included_lens.take(included_len as u64);

        // Heads are paid for anyway. A prefix that reached into them would save nothing, and would
        // turn away more of the keys to come.
        let longest = self.key_lens.max as usize;
        let prefix_len = self.common.min(tail_len(longest));
        if std::mem::replace(&mut self.prefix_len, prefix_len) == prefix_len {
            self.slotted_key_bytes += self.slotted_cost(key_len, !first && with_neighbour.same_key);
        } else {
            let cost = |(n, (len, repeats))| self.slotted_cost(len, n > 0 && repeats);
            self.slotted_key_bytes = all.enumerate().map(cost).sum();
        }
        let uniform = self.key_lens.width() == 0 && self.included_lens.width() == 0;
        self.dense_key_size =
            if uniform { HEAD + tail_len(longest - prefix_len) } else { NOT_DENSE };
        self
    }

    #[inline(always)]
    fn slotted_cost(&self, key_len: usize, repeats: bool) -> usize {
        match repeats && self.purpose == Purpose::LeafWithPostings {
            true => 0,
            false => slotted_key_size(key_len - self.prefix_len),
        }
    }

    /// The bytes that the rows take in their best encoding, the prefix included.
    #[inline(always)]
    pub(super) fn size(&self) -> usize {
        let keys = (self.rows * self.dense_key_size).min(self.slotted_key_bytes);
        self.prefix_len + keys + self.rows * self.tid_width + self.included_bytes
    }

    /// The best encoding. The row ids that its width could reach but that are not in use go to
    /// those still to come: mostly below the lowest if ids are `falling`, otherwise above.
    pub(super) fn encoding(&self, falling: bool) -> Encoding {
        let tid_width = self.tid_width;
        let spare = self.tid_reach - self.tids.width();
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
        match self.rows > 0 && self.rows * self.dense_key_size <= self.slotted_key_bytes {
            false => slotted,
            true => Encoding {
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
}

fn key_lens<'a>(rows: &'a [Row<'_>]) -> impl Iterator<Item = (usize, bool)> + 'a {
    rows.iter().map(|row| (row.entry.key.len(), row.overlap.same_key))
}

/// Head, offset, length and tail.
#[inline]
pub(super) fn slotted_key_size(suffix_len: usize) -> usize {
    HEAD + OFFSET + length_size(suffix_len) + tail_len(suffix_len)
}
