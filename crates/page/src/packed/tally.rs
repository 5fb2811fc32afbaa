//! Works out the best encoding for a growing run of rows, and the exact size that it gives.

use super::grouped;
use super::node::{Encoding, OFFSET, Shape, length_size, reach, tail_len};
use super::row::{Overlap, Row, Span};
use crate::Entry;
use crate::bytes::HEAD;

/// The kind of page that rows are measured for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Purpose {
    pub(super) inner: bool,
    pub(super) postings: bool,
    pub(super) grouping: Grouping,
}

impl Purpose {
    pub(super) const INNER: Purpose =
        Purpose { inner: true, postings: false, grouping: Grouping::Never };
}

/// When a leaf is grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Grouping {
    Never,
    /// If that saves enough to pay for the work of reading and changing it.
    IfWorthIt,
    IfSmaller,
}

/// A summary of neighbouring rows, which may be added at either end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally {
    grouping: Grouping,
    ungrouped: Ungrouped,
    groups: grouped::Sizes,
}

impl Tally {
    #[inline(always)]
    pub(super) fn new(purpose: Purpose) -> Tally {
        let (grouping, ungrouped) = (purpose.grouping, Ungrouped::new(purpose));
        Tally { grouping, ungrouped, groups: grouped::Sizes::EMPTY }
    }

    /// Has `fill` take rows into an empty tally. It is compiled twice, so that its loop has nothing
    /// of groups in it where they are never used.
    #[inline(always)]
    pub(super) fn filled(purpose: Purpose, mut fill: impl FnMut(&mut Tally)) -> Tally {
        if purpose.grouping == Grouping::Never {
            let mut tally = Tally::new(Purpose { grouping: Grouping::Never, ..purpose });
            fill(&mut tally);
            return tally;
        }
        let mut tally = Tally::new(purpose);
        fill(&mut tally);
        tally
    }

    pub(super) fn of(purpose: Purpose, rows: &[Row<'_>]) -> Tally {
        Tally::filled(
            purpose,
            #[inline(always)]
            |tally| {
                for last in 0..rows.len() {
                    tally.add_last(&rows[..last + 1]);
                }
            },
        )
    }

    /// Takes in the last of `rows`; the others are in already.
    #[inline(always)]
    pub(super) fn add_last(&mut self, rows: &[Row<'_>]) {
        let row = &rows[rows.len() - 1];
        let neighbour = || rows[rows.len().saturating_sub(2)].entry.key;
        self.add(row.entry, neighbour, row.overlap, || key_lens(rows));
    }

    /// Takes in the first of `rows`; the others are in already.
    #[inline(always)]
    pub(super) fn add_first(&mut self, rows: &[Row<'_>]) {
        let overlap = rows.get(1).map(|next| next.overlap).unwrap_or_default();
        let neighbour = || rows.get(1).unwrap_or(&rows[0]).entry.key;
        self.add(rows[0].entry, neighbour, overlap, || key_lens(rows));
    }

    /// Takes in an entry. `neighbour` gives the last key that was taken in, or any for the first.
    /// `all` gives, in order and this one included, each key's length and
    /// whether it repeats the one before; it is needed only when the prefix changes.
    #[inline(always)]
    pub(super) fn add<'k, I: Iterator<Item = (usize, bool)>>(
        &mut self,
        entry: Entry<'_>,
        neighbour: impl FnOnce() -> &'k [u8],
        with_neighbour: Overlap,
        all: impl FnOnce() -> I,
    ) {
        if self.grouping != Grouping::Never {
            self.groups.add(entry, neighbour(), with_neighbour);
        }
        self.ungrouped.add(entry, with_neighbour, all);
    }

    /// The bytes that the rows take in their best encoding, the prefix included.
    #[inline(always)]
    pub(super) fn size(&self) -> usize {
        self.grouped().map_or_else(|| self.ungrouped.size(), |(size, _)| size)
    }

    /// Whether `rows`, which are all in the tally, would be grouped if it were allowed.
    pub(super) fn is_worth_grouping(&self, rows: &[Row<'_>]) -> bool {
        if self.ungrouped.least_saving().is_none() {
            return false;
        }
        let (mut groups, mut neighbour) = (grouped::Sizes::EMPTY, &[][..]);
        for row in rows {
            groups.add(row.entry, std::mem::replace(&mut neighbour, row.entry.key), row.overlap);
        }
        Tally { grouping: Grouping::IfWorthIt, groups, ..*self }.grouped().is_some()
    }

    /// The size and the prefix's length as a grouped leaf, if that is the best encoding.
    #[inline(always)]
    fn grouped(&self) -> Option<(usize, usize)> {
        let other = &self.ungrouped;
        let least_saving = match self.grouping {
            Grouping::Never => return None,
            Grouping::IfWorthIt => other.least_saving()?,
            Grouping::IfSmaller => 1,
        };
        let shortest = (other.rows > 0).then_some(other.key_lens.min as usize)?;
        let prefix_len = other.common.min(shortest.checked_sub(1)?);
        let size = self.groups.total(prefix_len, other.tid_width);
        (size + least_saving <= other.size()).then_some((size, prefix_len))
    }

    /// The best encoding. The row ids that its width could reach but that are not in use go to
    /// those still to come: mostly below the lowest if ids are `falling`, otherwise above.
    pub(super) fn encoding(&self, falling: bool) -> Encoding {
        let other = self.ungrouped.encoding(falling);
        let Some((_, prefix_len)) = self.grouped() else { return other };
        let included_len = usize::from(!self.ungrouped.postings);
        Encoding { shape: Shape::Grouped, prefix_len, suffix_len: 0, included_len, ..other }
    }

    /// Whether `entry`, which is in the tally, has its lowest row id.
    pub(super) fn has_lowest_tid(&self, entry: Entry<'_>) -> bool {
        self.ungrouped.rows > 1 && entry.tid.0 == self.ungrouped.tids.min
    }
}

/// The same, for the shapes that have a head for each item.
#[derive(Clone, Copy, Debug)]
struct Ungrouped {
    postings: bool,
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

impl Ungrouped {
    fn new(purpose: Purpose) -> Ungrouped {
        // A posting list's length comes from its size, so a leaf's row ids must take room.
        let tid_width = usize::from(!purpose.inner);
        Ungrouped {
            postings: purpose.postings,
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

    /// Counts one more row. `all` is read only if the row changes the common prefix or the range of
    /// lengths.
    #[inline(always)]
    fn add<I: Iterator<Item = (usize, bool)>>(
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
    ) -> Ungrouped {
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
        match repeats && self.postings {
            true => 0,
            false => slotted_key_size(key_len - self.prefix_len),
        }
    }

    #[inline(always)]
    fn size(&self) -> usize {
        let keys = (self.rows * self.dense_key_size).min(self.slotted_key_bytes);
        self.prefix_len + keys + self.rows * self.tid_width + self.included_bytes
    }

    /// What grouping must save, if anything would be enough. Dense pages are the quickest to read, and
    /// no search beats that of keys which fit in the heads.
    #[inline(always)]
    fn least_saving(&self) -> Option<usize> {
        let is_dense = self.rows * self.dense_key_size <= self.slotted_key_bytes;
        let share = if is_dense { self.size() / 4 } else { self.size() / 6 };
        (self.dense_key_size != HEAD).then(|| share.max(self.rows + self.rows / 2))
    }

    /// Dense if that is no larger. While row ids are `falling`, most of the spare reach of their
    /// width is left below the lowest.
    fn encoding(&self, falling: bool) -> Encoding {
        let tid_width = self.tid_width;
        let spare = self.tid_reach - self.tids.width();
        let lowest = self.tids.min.min(self.tids.max);
        let slotted = Encoding {
            shape: if self.postings { Shape::Posting } else { Shape::Slotted },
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
}

fn key_lens<'a>(rows: &'a [Row<'_>]) -> impl Iterator<Item = (usize, bool)> + 'a {
    rows.iter().map(|row| (row.entry.key.len(), row.overlap.same_key))
}

/// Head, offset, length and tail.
#[inline]
pub(super) fn slotted_key_size(suffix_len: usize) -> usize {
    HEAD + OFFSET + length_size(suffix_len) + tail_len(suffix_len)
}
