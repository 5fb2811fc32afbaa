//! Walks a packed page and copies its entries out, with their keys whole again.

use std::ops::Range;

use super::bytes::HEAD;
use super::node::{Node, PREFIX_AT, Shape, tail_len};
use crate::entries::{Row, SLACK};
use crate::{Entries, Position};

/// Pieces up to this long are copied by a move of just this size, which needs no call and no branch
/// on their length. The next piece overwrites the excess.
const MOVE: usize = 48;
/// The same, for the prefixes and tails of short keys.
const SHORT: usize = 16;
const _: () = assert!(MOVE + HEAD <= SLACK && 2 * SHORT + HEAD <= SLACK);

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
        self.read(Position::START..Position::before(self.count), &mut entries);
        entries
    }

    pub(super) fn read(&self, range: Range<Position>, out: &mut Entries) {
        if range.is_empty() {
            return;
        }
        let slots =
            range.start.slot.into()..usize::from(range.end.slot) + usize::from(range.end.row > 0);
        let encoding = self.encoding;
        let fits_slot = encoding.prefix_len < SHORT && tail_len(encoding.suffix_len) <= SHORT;
        out.rows.reserve(slots.len());
        match encoding.shape {
            Shape::Dense if fits_slot && encoding.included_len == 0 => self.read_short(slots, out),
            Shape::Dense | Shape::Slotted => slots.for_each(|slot| self.read_item(slot, 0..1, out)),
            Shape::Posting => slots.for_each(|slot| {
                let cut = |at: Position| (usize::from(at.slot) == slot).then_some(at.row.into());
                let end = cut(range.end).unwrap_or_else(|| self.rows(slot));
                self.read_item(slot, cut(range.start).unwrap_or(0)..end, out);
            }),
        }
    }

    #[inline(always)]
    fn read_item(&self, slot: usize, rows: Range<usize>, out: &mut Entries) {
        if rows.is_empty() {
            return;
        }
        let (body, prefix_len) = (self.body(slot), self.encoding.prefix_len);
        let included = match self.encoding.shape {
            Shape::Posting => 0..0,
            _ => self.top(slot + 1)..body.tids_top - self.encoding.tid_width,
        };
        let key_len = prefix_len + body.suffix_len;
        let at = out.claim(key_len + included.len());
        let bytes = &mut out.bytes[at..];
        self.copy_out(PREFIX_AT, prefix_len, bytes);
        bytes[prefix_len..][..HEAD].copy_from_slice(&self.head(slot).to_be_bytes());
        self.copy_out(body.tids_top, body.tail.len(), &mut bytes[prefix_len + HEAD..]);
        self.copy_out(included.start, included.len(), &mut bytes[key_len..]);

        let row = |row| Row::new(self.tid(body.tids_top, row), at, key_len, included.len());
        match rows.len() {
            1 => out.rows.push(row(rows.start)),
            _ => out.rows.extend(rows.map(row)),
        }
    }

    /// Copies `len` bytes of the page to the front of `to`, and may spoil up to [`MOVE`] there.
    #[inline(always)]
    fn copy_out(&self, at: usize, len: usize, to: &mut [u8]) {
        if len == 0 {
            return;
        }
        let from = &self.page.bytes()[at..];
        match (from.first_chunk::<MOVE>(), to.first_chunk_mut()) {
            (Some(from), Some(to)) if len <= MOVE => *to = *from,
            _ => to[..len].copy_from_slice(&from[..len]),
        }
    }

    /// The common case, in a few moves an entry: a dense page of short keys and nothing included.
    fn read_short(&self, slots: Range<usize>, out: &mut Entries) {
        let (page, encoding) = (self.page.bytes(), self.encoding);
        // The remainder changes nothing, and lets the compiler drop the bounds checks below.
        let (prefix_len, tail_len) = (encoding.prefix_len % SHORT, tail_len(encoding.suffix_len));
        let (key_len, body_size) = (prefix_len + encoding.suffix_len, encoding.dense_body_size());
        let prefix: [u8; SHORT] = *page[PREFIX_AT..].first_chunk().expect("within the page");
        let (heads, _) = page[self.head_at(slots.start)..self.head_at(slots.end)].as_chunks();
        let mut at = out.claim(slots.len() * key_len);
        let (bytes, mut tail_at) = (&mut out.bytes[..], self.top(slots.start) - tail_len);
        out.rows.extend(heads.iter().map(move |&head| {
            let key =
                bytes[at..].first_chunk_mut::<{ 2 * SHORT + HEAD }>().expect("there is slack");
            key[..SHORT].copy_from_slice(&prefix);
            key[prefix_len..][..HEAD].copy_from_slice(&u32::from_le_bytes(head).to_be_bytes());
            if tail_len > 0 {
                let to = &mut key[prefix_len + HEAD..];
                match page[tail_at..].first_chunk::<SHORT>() {
                    Some(tail) => to[..SHORT].copy_from_slice(tail),
                    None => copy_near_page_end(&page[tail_at..], to),
                }
            }
            let row = Row::new(encoding.tid(self.page, tail_at), at, key_len, 0);
            (at, tail_at) = (at + key_len, tail_at.wrapping_sub(body_size));
            row
        }));
    }
}

#[cold]
fn copy_near_page_end(rest: &[u8], to: &mut [u8]) {
    to[..rest.len()].copy_from_slice(rest);
}
