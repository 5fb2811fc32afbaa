//! Writes a packed page afresh from its rows.

use highkey_core::{PAGE_SIZE, Page, PageId, varint};

use super::grouped;
use super::node::{
    COUNT_AT, Encoding, FIRST_CHILD_AT, HINTS, Node, OFFSET, PREFIX_AT, Separator, Shape, TAG,
    length_size, refresh_hints,
};
use super::row::Row;
use crate::bytes::{HEAD, copy_short, head_of, tail_of};

/// What a page holds besides its rows.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Frame<'a> {
    pub(super) first_child: Option<PageId>,
    pub(super) high_key: Option<Separator<'a>>,
}

impl<'a> Frame<'a> {
    pub(super) fn of(node: Node<'a>) -> Frame<'a> {
        Frame { first_child: node.first_child(), high_key: node.high_key() }
    }

    pub(super) fn size(&self) -> usize {
        self.high_key.map_or(0, |high_key| high_key.size())
    }
}

/// Fills a page of zeros with `rows`, which suit `encoding` and fit in it.
pub(super) fn write(page: &mut Page, rows: &[Row<'_>], encoding: Encoding, frame: Frame<'_>) {
    let postings = encoding.shape == Shape::Posting;
    let joins_list = |n: usize| postings && n > 0 && rows[n].overlap.same_key;
    let count =
        rows.len() - if postings { (0..rows.len()).filter(|&n| joins_list(n)).count() } else { 0 };
    write_frame(page, frame);
    encoding.store(page);
    if encoding.is_grouped() {
        return grouped::write(page, rows, &encoding);
    }
    page.set_u16(COUNT_AT, count as u16);
    if let Some(first) = rows.first() {
        page.put(PREFIX_AT, &first.entry.key[..encoding.prefix_len]);
    }

    let heads_at = PREFIX_AT + encoding.prefix_len;
    let (mut slot, mut top) = (0, page.special());
    for (n, &Row { entry, .. }) in rows.iter().enumerate() {
        let distance = entry.tid.0.wrapping_sub(encoding.tid_base);
        if joins_list(n) {
            top -= encoding.tid_width;
            write_tid(&mut page.bytes_mut()[top..top + encoding.tid_width], distance);
            continue;
        }
        let suffix = &entry.key[encoding.prefix_len..];
        page.set_u32(heads_at + HEAD * slot, head_of(suffix));
        if !encoding.is_dense() {
            page.set_u16(heads_at + HEAD * count + OFFSET * slot, top as u16);
        }
        let bottom = top - encoding.body_size(suffix.len(), entry.included.len());
        write_body(&mut page.bytes_mut()[bottom..top], &encoding, suffix, distance, entry.included);
        (slot, top) = (slot + 1, bottom);
    }
    let lower = heads_at + encoding.directory_size() * count;
    assert!(lower <= top, "rows were written to a page that they do not fit");
    page.set_hole(lower..top);
    refresh_hints(page, 0..HINTS);
}

fn write_frame(page: &mut Page, frame: Frame<'_>) {
    page.set_tag(TAG);
    page.set_u32(FIRST_CHILD_AT, PageId::to_link(frame.first_child));
    let mut at = PAGE_SIZE - frame.size();
    page.set_special(at);
    if let Some(high_key) = frame.high_key {
        varint::write(high_key.tid, |byte| {
            page.put(at, &[byte]);
            at += 1;
        });
        page.put(at, high_key.key);
    }
}

/// Fills `body`, which has exactly the size for one row.
#[inline(always)]
pub(super) fn write_body(
    body: &mut [u8],
    encoding: &Encoding,
    suffix: &[u8],
    distance: u64,
    included: &[u8],
) {
    let tail = tail_of(suffix);
    let (for_included, body) = body.split_at_mut(included.len());
    let (for_tid, body) = body.split_at_mut(encoding.tid_width);
    let (for_tail, for_length) = body.split_at_mut(tail.len());
    write_tid(for_tid, distance);
    if !included.is_empty() {
        for_included.copy_from_slice(included);
    }
    copy_short(tail, for_tail);
    if !encoding.is_dense() {
        match length_size(suffix.len()) {
            1 => for_length[0] = suffix.len() as u8,
            _ => for_length.copy_from_slice(&(suffix.len() as u16 | 0x8000).to_le_bytes()),
        }
    }
}

#[inline(always)]
pub(super) fn write_tid(to: &mut [u8], distance: u64) {
    let bytes = distance.to_le_bytes();
    // The usual widths each get a copy of a size that the compiler knows.
    match to.len() {
        2 => to.copy_from_slice(&bytes[..2]),
        3 => to.copy_from_slice(&bytes[..3]),
        width => copy_short(&bytes[..width], to),
    }
}
