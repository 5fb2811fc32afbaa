//! Walks a packed page and copies its entries out, with their keys whole again.

use std::ops::Range;

use highkey_core::{PAGE_SIZE, Tid};

use super::grouped::Leaf;
use super::node::{Body, Node, PREFIX_AT, Shape, tail_len};
use crate::bytes::HEAD;
use crate::cpu::CACHE_LINE;
use crate::entries::{Row, SLACK};
use crate::{Cpu, Entries, Position};

/// Pieces up to this long are copied by a move of just this size, which needs no call and no branch
/// on their length. The next piece overwrites the excess.
const MOVE: usize = 48;
/// The same, for the prefixes and tails of short keys.
const SHORT: usize = 16;
/// Holds a short prefix with its head, and a short tail.
const CELL: usize = 2 * SHORT;
const _: () = assert!(MOVE + HEAD <= SLACK);

/// On a page with fewer posting lists than this, a chunk of rows spans few of them.
const MANY_LISTS: usize = 64;

impl Node<'_> {
    #[inline]
    pub(super) fn advance(&self, from: Position, rows: usize) -> Position {
        let (mut slot, mut left) = (usize::from(from.slot), rows.saturating_add(from.row.into()));
        if self.encoding.shape != Shape::Posting {
            return Position::before(slot.saturating_add(left).min(self.count));
        }
        while slot < self.count {
            let Some(beyond) = left.checked_sub(self.rows(slot)) else {
                return Position { slot: slot as u16, row: left as u16 };
            };
            (slot, left) = (slot + 1, beyond);
        }
        Position::before(self.count)
    }

    #[inline]
    pub(super) fn retreat(&self, from: Position, rows: usize) -> Position {
        let (mut slot, mut behind) = (usize::from(from.slot), usize::from(from.row));
        if self.encoding.shape != Shape::Posting {
            return Position::before(slot.saturating_sub(rows));
        }
        while behind < rows && slot > 0 {
            slot -= 1;
            behind += self.rows(slot);
        }
        Position { slot: slot as u16, row: behind.saturating_sub(rows) as u16 }
    }

    /// The number of entries before a place.
    pub(super) fn entries_before(&self, at: Position) -> usize {
        (0..at.slot.into()).map(|slot| self.rows(slot)).sum::<usize>() + usize::from(at.row)
    }

    pub(super) fn entries(&self) -> Entries {
        let mut entries = Entries::default();
        // Growing step by step would take as long as the reading.
        entries.rows.reserve(self.count);
        Entries::reserve(&mut entries.bytes, PAGE_SIZE + self.count * self.encoding.prefix_len);
        self.read(Position::START..Position::before(self.count), usize::MAX, &mut entries);
        entries
    }

    /// Starts to fetch what reading `rows` entries from `slot` on will touch. The bodies lie
    /// downwards, and are too few lines for the processor to notice that in time.
    #[inline(always)]
    pub(super) fn prefetch_items(&self, cpu: impl Cpu, slot: usize, rows: usize) {
        let end = slot.saturating_add(rows).min(self.count);
        let few_lists = self.encoding.shape == Shape::Posting && self.count < MANY_LISTS;
        if few_lists || self.encoding.is_grouped() {
            return;
        }
        for bytes in [self.head_at(slot)..self.head_at(end), self.top(end)..self.top(slot)] {
            bytes.step_by(CACHE_LINE).rev().for_each(|at| cpu.prefetch(self.page, at));
        }
    }

    /// Appends up to `most` entries of a range, and returns where they end.
    pub(super) fn read(&self, range: Range<Position>, most: usize, out: &mut Entries) -> Position {
        if range.is_empty() {
            return range.start;
        }
        let encoding = self.encoding;
        if encoding.shape == Shape::Posting {
            return self.read_lists(range, most, out);
        }
        let first = usize::from(range.start.slot);
        let slots = first..first.saturating_add(most).min(range.end.slot.into());
        let is_short =
            encoding.prefix_len + HEAD <= SHORT && tail_len(encoding.suffix_len) <= SHORT;
        if encoding.is_grouped() {
            Leaf::of(*self).read(slots.clone(), out);
        } else if encoding.is_dense() && is_short && encoding.included_len == 0 {
            self.read_short(slots.clone(), out);
        } else {
            self.read_singles(slots.clone(), out);
        }
        Position::before(slots.end)
    }

    /// Items of one row each, with anything that they include.
    fn read_singles(self, slots: Range<usize>, out: &mut Entries) {
        let mut slot = slots.start;
        loop {
            slot += self.read_plain(slot..slots.end, out);
            if slot == slots.end {
                return;
            }
            let (body, bottom) = (self.body(slot), self.top(slot + 1));
            let included_len = body.tids_top - self.encoding.tid_width - bottom;
            let (at, key_len) = self.copy_key(slot, body, included_len, out);
            if included_len > 0 {
                self.copy_out(bottom, included_len, &mut out.bytes[at + key_len..]);
            }
            out.rows.push(Row::new(self.tid(body.tids_top, 0), at, key_len, included_len));
            slot += 1;
        }
    }

    /// Reads up to `left` entries from a leaf that may have posting lists, and returns where it
    /// stopped.
    fn read_lists(self, range: Range<Position>, mut left: usize, out: &mut Entries) -> Position {
        let (tids, width, last) = (self.tids(), self.encoding.tid_width, range.end.slot.into());
        let (mut slot, mut first_row) =
            (usize::from(range.start.slot), usize::from(range.start.row));
        loop {
            if first_row == 0 {
                let plain = self.read_plain(slot..slot.saturating_add(left).min(last), out);
                (slot, left) = (slot + plain, left - plain);
            }
            if left == 0 || slot == last && range.end.row == 0 {
                return Position { slot: slot as u16, row: first_row as u16 };
            }
            let (body, rows) = (self.body(slot), self.rows(slot));
            let (at, key_len) = self.copy_key(slot, body, 0, out);
            let wanted = if slot == last { range.end.row.into() } else { rows };
            let end = wanted.min(first_row.saturating_add(left));
            let row = move |n| Row::new(tids.below(body.tids_top - n * width), at, key_len, 0);
            out.rows.extend((first_row..end).map(row));
            if end < rows || slot == last {
                return Position { slot: slot as u16, row: end as u16 };
            }
            (slot, left, first_row) = (slot + 1, left - (end - first_row), 0);
        }
    }

    /// Reads the leading items of `slots` that have an offset, one row, nothing included and a key
    /// of modest length, as most text has. Returns how many.
    #[inline(never)]
    fn read_plain(self, slots: Range<usize>, out: &mut Entries) -> usize {
        let (page, tids, width) = (self.page.bytes(), self.tids(), self.encoding.tid_width);
        // An item ends at the next one's offset, so the last is left out.
        let slots = slots.start..slots.end.min(self.count.saturating_sub(1));
        let prefix_len = self.encoding.prefix_len;
        if slots.is_empty() || self.encoding.is_dense() || prefix_len > MOVE {
            return 0;
        }
        let prefix: &[u8; MOVE] = page[PREFIX_AT..].first_chunk().expect("within the page");
        let (heads, _) = page[self.head_at(slots.start)..self.head_at(slots.end)].as_chunks();
        let (bottoms, _) = page[self.offset_at(slots.start + 1)..].as_chunks();
        let (mut top, before) = (self.top(slots.start), out.len());
        // A key is its prefix and head, and less than its body.
        let mut at =
            out.claim(slots.len() * (prefix_len + HEAD) + top - self.top(slots.end) + MOVE);
        let Entries { bytes, rows, used } = out;
        for (&head, &bottom) in heads.iter().zip(bottoms) {
            let bottom = usize::from(u16::from_le_bytes(bottom));
            let (suffix_len, tail_at) = (usize::from(page[(top - 1) % PAGE_SIZE]), bottom + width);
            let is_plain = suffix_len <= HEAD + MOVE && tail_at + tail_len(suffix_len) + 1 == top;
            let (true, Some(tail)) = (is_plain, page[tail_at..].first_chunk::<MOVE>()) else {
                break;
            };
            let key: &mut [u8; 2 * MOVE + HEAD] = bytes[at..].first_chunk_mut().expect("claimed");
            key[..MOVE].copy_from_slice(prefix);
            key[prefix_len..][..HEAD].copy_from_slice(&u32::from_le_bytes(head).to_be_bytes());
            key[prefix_len + HEAD..][..MOVE].copy_from_slice(tail);
            rows.push(Row::new(tids.below(tail_at), at, prefix_len + suffix_len, 0));
            (at, top) = (at + prefix_len + suffix_len, bottom);
        }
        *used = at;
        rows.len() - before
    }

    /// Copies an item's key, with room for `more` after it. Returns its place and length.
    #[inline(always)]
    fn copy_key(
        &self,
        slot: usize,
        body: Body<'_>,
        more: usize,
        out: &mut Entries,
    ) -> (usize, usize) {
        let prefix_len = self.encoding.prefix_len;
        let key_len = prefix_len + body.suffix_len;
        let at = out.claim(key_len + more);
        let bytes = &mut out.bytes[at..];
        self.copy_out(PREFIX_AT, prefix_len, bytes);
        let (head, tail) = bytes[prefix_len..].split_first_chunk_mut().expect("there is slack");
        *head = self.head(slot).to_be_bytes();
        self.copy_out(body.tids_top, body.tail.len(), tail);
        (at, key_len)
    }

    /// Copies `len` bytes of the page to the front of `to`, and may spoil up to [`MOVE`] there.
    #[inline(always)]
    fn copy_out(&self, at: usize, len: usize, to: &mut [u8]) {
        let from = &self.page.bytes()[at..];
        match (from.first_chunk::<MOVE>(), to.first_chunk_mut()) {
            (Some(from), Some(to)) if len <= MOVE => *to = *from,
            _ => copy_exactly(&from[..len], to),
        }
    }

    /// The common case, in a few moves an entry: a dense page of short keys and nothing included.
    /// Each key gets a cell of one size, which leaves the loop almost nothing to check.
    fn read_short(self, slots: Range<usize>, out: &mut Entries) {
        let (page, encoding, tids) = (self.page.bytes(), self.encoding, self.tids());
        let (prefix_len, tail_len) = (encoding.prefix_len, tail_len(encoding.suffix_len));
        assert!(prefix_len <= SHORT - HEAD);
        let (key_len, body_size) = (prefix_len + encoding.suffix_len, encoding.dense_body_size());
        let prefix: [u8; SHORT] = *page[PREFIX_AT..].first_chunk().expect("within the page");
        let (heads, _) = page[self.head_at(slots.start)..self.head_at(slots.end)].as_chunks();
        let at = out.claim(slots.len() * CELL);
        let mut row = Row::new(Tid(0), at, key_len, 0);
        let (cells, _) = out.bytes[at..].as_chunks_mut::<CELL>();
        let mut tail_at = self.top(slots.start) - tail_len;
        out.rows.extend(heads.iter().zip(cells).map(move |(&head, key)| {
            key[..SHORT].copy_from_slice(&prefix);
            key[prefix_len..][..HEAD].copy_from_slice(&u32::from_le_bytes(head).to_be_bytes());
            if tail_len > 0 {
                let to = &mut key[prefix_len + HEAD..];
                match page[tail_at..].first_chunk::<SHORT>() {
                    Some(tail) => to[..SHORT].copy_from_slice(tail),
                    None => copy_exactly(&page[tail_at..], to),
                }
            }
            let done = Row { tid: tids.below(tail_at), ..row };
            (row.place, tail_at) = (row.place + CELL as u64, tail_at.wrapping_sub(body_size));
            done
        }));
    }
}

#[cold]
#[inline(never)]
fn copy_exactly(from: &[u8], to: &mut [u8]) {
    to[..from.len()].copy_from_slice(from);
}

#[cfg(test)]
mod tests {
    use highkey_core::test_seed;
    use rand::prelude::*;

    use super::*;
    use crate::{BuildLevel, Entry, NewItem, NodeLayout, Packed, PageBuilder, Portable};

    #[test]
    fn any_stretch_of_any_shape_reads_back_as_it_was_written() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(test_seed());
        for _ in 0..600 {
            let (prefix, shortest) = (vec![9; rng.random_range(0..60)], rng.random_range(2..60));
            let longest = shortest + [0, 3, 150].choose(&mut rng).unwrap();
            let (included, repeats) = (vec![7; rng.random_range(0..9) / 6], rng.random_range(1..4));
            let mut rows = Vec::new();
            for n in 0..rng.random_range(1..200_u16) {
                let mut key = [&prefix[..], &n.to_be_bytes()].concat();
                key.resize_with(prefix.len() + rng.random_range(shortest..=longest), || {
                    rng.random()
                });
                for _ in 0..rng.random_range(1..=repeats) {
                    rows.push((key.clone(), Tid(rows.len() as u64 * 77)));
                }
            }
            let rows = rows.iter().map(|(key, tid)| Entry { key, tid: *tid, included: &included });
            let rows: Vec<_> = rows.collect();
            let layout = Packed::new("a:bytea".parse().unwrap());
            let layout = layout.with_deduplication(included.is_empty() && rng.random());
            let (mut builder, mut pages) = (layout.builder(BuildLevel::Leaves, 100), Vec::new());
            rows.iter().for_each(|&entry| builder.push(NewItem::Entry(entry), &mut pages));
            builder.finish(&mut pages);

            let (page, node) = (&*pages[0], Node::of(&pages[0]));
            let rows = &rows[..node.entries_before(Position::before(node.count))];
            for _ in 0..20 {
                let (first, most) = (rng.random_range(0..=rows.len()), rng.random_range(1..80));
                let from = node.advance(Position::START, first);
                let (mut counted, mut bounded) = (Entries::default(), Entries::default());
                let end = layout.read_on(Portable, page, from, most, &mut counted);
                layout.read(page, from..end, &mut bounded);
                assert_eq!(end, node.advance(from, most));
                for entries in [counted, bounded] {
                    assert!(entries.iter().eq(rows[first..].iter().take(most).copied()));
                }
            }
        }
    }
}
