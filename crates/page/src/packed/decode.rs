//! Walks a packed page and copies its entries out, with their keys whole again.

use std::ops::Range;

use super::bytes::HEAD;
use super::node::{Node, PREFIX_AT, Shape, tail_len};
use crate::entries::Row;
use crate::{Entries, Position};

/// Pieces up to this long are copied by one move of this size, which the next piece overwrites.
const SHORT: usize = 16;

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
        match self.encoding.shape {
            Shape::Dense => self.read_dense(slots, out),
            Shape::Slotted => slots.for_each(|slot| self.read_item(slot, 0..1, out)),
            Shape::Posting => slots.for_each(|slot| {
                let cut = |at: Position| (usize::from(at.slot) == slot).then_some(at.row.into());
                let end = cut(range.end).unwrap_or_else(|| self.rows(slot));
                self.read_item(slot, cut(range.start).unwrap_or(0)..end, out);
            }),
        }
    }

    #[inline(always)]
    fn read_item(&self, slot: usize, mut rows: Range<usize>, out: &mut Entries) {
        let Some(first) = rows.next() else { return };
        let (body, at) = (self.body(slot), out.bytes.len());
        let key_len = self.encoding.prefix_len + body.suffix_len;
        out.bytes.extend_from_slice(self.prefix());
        out.bytes.extend_from_slice(&self.head(slot).to_be_bytes());
        out.bytes.extend_from_slice(body.tail);
        out.bytes.truncate(at + key_len);
        if self.encoding.shape == Shape::Slotted {
            let included = self.top(slot + 1)..body.tids_top - self.encoding.tid_width;
            out.bytes.extend_from_slice(&self.page.bytes()[included]);
        }
        out.rows.push(Row {
            tid: self.tid(body.tids_top, first),
            at: at as u32,
            key_len: key_len as u16,
            included_len: (out.bytes.len() - at - key_len) as u16,
        });
        if !rows.is_empty() {
            out.repeat_key(rows.map(|row| self.tid(body.tids_top, row)));
        }
    }

    fn read_dense(&self, slots: Range<usize>, out: &mut Entries) {
        let encoding = self.encoding;
        let (prefix_len, included_len) = (encoding.prefix_len, encoding.included_len);
        let (key_len, tail_len) = (prefix_len + encoding.suffix_len, tail_len(encoding.suffix_len));
        let (start, stride) = (out.bytes.len(), key_len + included_len);
        out.bytes.resize(start + slots.len() * stride + HEAD + SHORT, 0);
        let (bytes, body_size) = (&mut out.bytes[..], encoding.dense_body_size());
        let (first, first_top) = (slots.start, self.top(slots.start));
        out.rows.extend(slots.map(|slot| {
            let at = start + (slot - first) * stride;
            let top = first_top - (slot - first) * body_size;
            self.copy_out(PREFIX_AT, prefix_len, &mut bytes[at..]);
            bytes[at + prefix_len..][..HEAD].copy_from_slice(&self.head(slot).to_be_bytes());
            self.copy_out(top - tail_len, tail_len, &mut bytes[at + prefix_len + HEAD..]);
            self.copy_out(top - body_size, included_len, &mut bytes[at + key_len..]);
            let (key_len, included_len) = (key_len as u16, included_len as u16);
            Row { tid: self.tid(top - tail_len, 0), at: at as u32, key_len, included_len }
        }));
    }

    /// Copies `len` bytes of the page to the front of `to`, and may spoil up to [`SHORT`] there.
    #[inline(always)]
    fn copy_out(&self, at: usize, len: usize, to: &mut [u8]) {
        if len == 0 {
            return;
        }
        let from = &self.page.bytes()[at..];
        match (from.first_chunk::<SHORT>(), to.first_chunk_mut()) {
            (Some(from), Some(to)) if len <= SHORT => *to = *from,
            _ => to[..len].copy_from_slice(&from[..len]),
        }
    }
}
