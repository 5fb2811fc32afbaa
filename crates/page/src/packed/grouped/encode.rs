//! Measures rows as groups, and writes them so.
//!
//! A row's [`Overlap`] says whether it starts a group. So any stretch of rows has the same groups
//! from whichever end it is measured, and never takes more room than a longer one.

use highkey_core::{PAGE_SIZE, Page, Tid};

use super::body::Body;
use super::numbers::{self, bits_for, ones};
use super::{
    GROUP_HEADER, GROUPS_AT, INCLUDES, LENGTHS_HEADER, MARGIN, MOST_ROWS, PLACE, PREFIX_AT,
};
use crate::Entry;
use crate::bytes::{HEAD, common_ending_len, head_of};
use crate::packed::node::{COUNT_AT, Encoding};
use crate::packed::row::{Overlap, Row, Span};

/// What decides the form and size of one group. Rows may be added at either end.
#[derive(Clone, Copy, Debug)]
struct Summary {
    rows: usize,
    keys: usize,
    /// What the keys do not share with their neighbours, endings and the page's prefix included.
    key_bytes: usize,
    /// The longest ending that all pairs of keys allow.
    ending_len: usize,
    tids: Span,
    included_lens: Span,
    included_bytes: usize,
}

impl Summary {
    const EMPTY: Summary = Summary {
        rows: 0,
        keys: 0,
        key_bytes: 0,
        ending_len: 0,
        tids: Span::EMPTY,
        included_lens: Span::EMPTY,
        included_bytes: 0,
    };

    fn of(rows: &[Row<'_>]) -> Summary {
        assert!(rows.len() <= MOST_ROWS, "a group was given too many rows");
        let (mut summary, mut neighbour) = (Summary::EMPTY, &[][..]);
        for row in rows {
            summary.add(row.entry, std::mem::replace(&mut neighbour, row.entry.key), row.overlap);
        }
        summary
    }

    #[inline(always)]
    fn add(&mut self, entry: Entry<'_>, neighbour: &[u8], overlap: Overlap) {
        let (key, shared) = (entry.key, usize::from(overlap.bytes));
        if self.rows == 0 {
            (self.keys, self.key_bytes, self.ending_len) = (1, key.len(), key.len());
        } else if !overlap.same_key {
            let most = key.len().min(neighbour.len()).saturating_sub(shared + 1);
            self.ending_len = common_ending_len(key, neighbour, most.min(self.ending_len));
            self.keys += 1;
            self.key_bytes += key.len() - shared;
        }
        self.rows += 1;
        self.tids.take(entry.tid.0);
        self.included_lens.take(entry.included.len() as u64);
        self.included_bytes += entry.included.len();
    }

    /// With its head and place, but as if the page had no prefix and bases took no room.
    #[inline(always)]
    fn size(&self) -> usize {
        let numbers = |span: Span| (self.rows * bits_for(span.width())).div_ceil(8);
        let included = match self.included_bytes {
            0 => 0,
            bytes => LENGTHS_HEADER + numbers(self.included_lens) + bytes,
        };
        let keys = 2 * self.keys + self.key_bytes + self.ending_len - self.keys * self.ending_len;
        HEAD + PLACE + GROUP_HEADER + keys + numbers(self.tids) + included
    }
}

/// The size of neighbouring rows as groups. Rows may be added at one end, which may be either.
#[derive(Clone, Copy, Debug)]
pub(in crate::packed) struct Sizes {
    closed: usize,
    closed_bytes: usize,
    open: Summary,
}

impl Sizes {
    pub(in crate::packed) const EMPTY: Sizes =
        Sizes { closed: 0, closed_bytes: 0, open: Summary::EMPTY };

    /// Takes in an entry, given the key of the last one taken and what the two have in common.
    #[inline(always)]
    pub(in crate::packed) fn add(&mut self, entry: Entry<'_>, neighbour: &[u8], overlap: Overlap) {
        if overlap.parts && self.open.rows > 0 {
            let closed_bytes = self.closed_bytes + self.open.size();
            *self = Sizes { closed: self.closed + 1, closed_bytes, open: Summary::EMPTY };
        }
        self.open.add(entry, neighbour, overlap);
    }

    /// The bytes that the rows take on a page, the prefix included. There must be some.
    #[inline(always)]
    pub(in crate::packed) fn total(&self, prefix_len: usize, tid_width: usize) -> usize {
        let groups = self.closed + 1;
        self.closed_bytes + self.open.size() + groups * tid_width + PLACE - self.closed * prefix_len
    }
}

/// The rows of each group.
pub(super) fn groups<'r, 'a>(rows: &'r [Row<'a>]) -> impl Iterator<Item = &'r [Row<'a>]> {
    rows.chunk_by(|_, row| !row.overlap.parts)
}

/// Fills a page that has its frame and encoding with `rows`, which suit that and fit.
pub(in crate::packed) fn write(page: &mut Page, rows: &[Row<'_>], encoding: &Encoding) {
    let (count, heads_at) = (groups(rows).count(), PREFIX_AT + encoding.prefix_len);
    let places_at = heads_at + HEAD * count;
    page.set_u16(COUNT_AT, rows.len() as u16);
    page.set_u16(GROUPS_AT, count as u16);
    page.put(PREFIX_AT, &rows[0].entry.key[..encoding.prefix_len]);
    let (mut top, mut first) = (page.special() - MARGIN, 0);
    Body::with_room(PAGE_SIZE, |body| {
        for (group, rows) in groups(rows).enumerate() {
            let head = head_of(&rows[0].entry.key[encoding.prefix_len..]);
            page.set_u32(heads_at + HEAD * group, head);
            page.set_u32(places_at + PLACE * group, place(top, first));
            body.clear();
            Draft::new(rows, encoding).write(body);
            (top, first) = (top - body.len(), first + rows.len());
            page.put(top, body.bytes());
        }
    });
    let lower = places_at + PLACE * (count + 1);
    assert!(lower <= top, "rows were written to a page that they do not fit");
    page.set_u32(lower - PLACE, place(top, first));
    page.set_hole(lower..top);
}

pub(super) fn place(top: usize, first: usize) -> u32 {
    (first << 16 | top) as u32
}

/// A group that is about to be written.
pub(super) struct Draft<'r, 'a> {
    rows: &'r [Row<'a>],
    encoding: &'r Encoding,
    summary: Summary,
}

impl<'r, 'a> Draft<'r, 'a> {
    pub(super) fn new(rows: &'r [Row<'a>], encoding: &'r Encoding) -> Self {
        Draft { rows, encoding, summary: Summary::of(rows) }
    }

    /// If `new` is the group's highest or lowest row id, widens the ids for a full group of such
    /// steps. Otherwise a run would have the group written afresh each time their span doubles.
    pub(super) fn expect_more_like(&mut self, new: Tid) {
        let (tids, rows) = (&mut self.summary.tids, self.rows.len() as u64);
        let more = (tids.width() / (rows - 1).max(1)).saturating_mul(MOST_ROWS as u64 - rows);
        if new.0 == tids.min {
            let wanted = ones(bits_for(tids.width().saturating_add(more)));
            tids.take((new.0 + tids.width()).saturating_sub(wanted).max(self.encoding.tid_base));
        } else if new.0 == tids.min + tids.width() {
            tids.take(new.0.saturating_add(more));
        }
    }

    pub(super) fn size(&self) -> usize {
        self.summary.size() + self.encoding.tid_width - self.encoding.prefix_len - HEAD - PLACE
    }

    pub(super) fn write(&self, out: &mut Body<'_>) {
        let (Draft { rows, encoding, summary }, prefix_len) = (self, self.encoding.prefix_len);
        let (Summary { keys, tids, included_lens, .. }, first_key) = (*summary, rows[0].entry.key);
        let ending_len = summary.ending_len.min(first_key.len() - prefix_len - 1);
        let (tid_bits, includes) = (bits_for(tids.width()), summary.included_bytes > 0);

        // The tails go in first, and then what comes before them.
        let mut front = [0; GROUP_HEADER + 3 * MOST_ROWS];
        out.extend(&front[..GROUP_HEADER + 3 * keys]);
        out.extend(&first_key[first_key.len() - ending_len..]);
        let (mut starts, mut at) = (0_u64, GROUP_HEADER);
        for (row, Row { entry, overlap }) in rows.iter().enumerate() {
            if row == 0 || !overlap.same_key {
                let shared = if row == 0 { 0 } else { usize::from(overlap.bytes) - prefix_len };
                let stem = &entry.key[prefix_len..entry.key.len() - ending_len];
                (front[at], front[at + keys]) = (shared as u8, stem[shared]);
                front[at + 2 * keys] = stem.len() as u8;
                out.extend(&stem[shared + 1..]);
                (starts, at) = (starts | 1 << row, at + 1);
            }
        }
        let form = tid_bits as u64 | if includes { INCLUDES.into() } else { 0 };
        let header = starts | (ending_len as u64) << 32 | form << 48;
        front[..GROUP_HEADER].copy_from_slice(&header.to_le_bytes()[..GROUP_HEADER]);
        out.bytes()[..GROUP_HEADER + 3 * keys].copy_from_slice(&front[..GROUP_HEADER + 3 * keys]);

        if includes {
            rows.iter().for_each(|row| out.extend(row.entry.included));
            let (shortest, bits) = (included_lens.min, bits_for(included_lens.width()));
            let lens = rows.iter().map(|row| row.entry.included.len() as u64 - shortest);
            numbers::write(lens, bits, out);
            out.put(shortest | (bits as u64) << 16, LENGTHS_HEADER);
        }
        numbers::write(rows.iter().map(|row| row.entry.tid.0 - tids.min), tid_bits, out);
        out.put(tids.min - encoding.tid_base, encoding.tid_width);
    }
}
