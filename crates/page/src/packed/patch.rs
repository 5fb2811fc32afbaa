//! Adds, replaces or removes one entry in place, keeping the page's encoding.
//!
//! A patch is an operation (1 byte) and a slot (`u16`), then:
//!
//! | Operation | Rest |
//! |---|---|
//! | insert an item | its head and its body, as stored |
//! | insert a row | the row's number in its list (`u16`) and its id, as stored |
//! | remove an item | nothing |
//! | remove a row | the row's number in its list |
//! | replace a body | the new body, which is as long as the old |
//!
//! A [`grouped`] leaf has other operations.

use highkey_core::{Damage, Page};

use super::encode::{write_body, write_tid};
use super::grouped::{self, Leaf};
use super::node::{COUNT_AT, HINTS, MISFIT, Node, OFFSET, Shape, begin, refresh_hints, run_len};
use super::validate::check_body;
use crate::bytes::{HEAD, copy_short, head_of, starts_with};
use crate::{Entry, Patch, Position, with_cpu};

const INSERT_ITEM: u8 = 1;
const INSERT_ROW: u8 = 2;
const REMOVE_ITEM: u8 = 3;
const REMOVE_ROW: u8 = 4;
const REPLACE_BODY: u8 = 5;

/// Returns false if the entry does not suit the page's encoding, or there is no room.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn describe_insert(
    node: Node<'_>,
    at: Position,
    entry: Entry<'_>,
    out: &mut Patch,
) -> bool {
    let (encoding, free) = (node.encoding, node.page.hole().len());
    if encoding.is_grouped() {
        let (at, Entry { key, tid, included }) = (usize::from(at.slot + at.row), entry);
        return grouped::describe_insert(node.page, at, key, tid, included, out);
    }
    let Some(distance) = encoding.distance(entry.tid) else { return false };
    if !starts_with(entry.key, node.prefix()) {
        return false;
    }
    let suffix = &entry.key[encoding.prefix_len..];
    let ([slot_low, slot_high], [row_low, row_high]) =
        (at.slot.to_le_bytes(), at.row.to_le_bytes());

    if encoding.shape == Shape::Posting && node.has_suffix(at.slot.into(), suffix) {
        let header = [INSERT_ROW, slot_low, slot_high, row_low, row_high];
        write_tid(begin(out, header, encoding.tid_width), distance);
        return encoding.tid_width <= free;
    }

    let lens = (suffix.len(), entry.included.len());
    let body_size = encoding.body_size(lens.0, lens.1);
    let suits = !encoding.is_dense() || lens == (encoding.suffix_len, encoding.included_len);
    if !suits || encoding.directory_size() + body_size > free {
        return false;
    }
    let [a, b, c, d] = head_of(suffix).to_le_bytes();
    let body = begin(out, [INSERT_ITEM, slot_low, slot_high, a, b, c, d], body_size);
    write_body(body, &encoding, suffix, distance, entry.included);
    true
}

/// Returns false unless the item at `slot` is its key's only row, and `entry` can take its very bytes.
#[inline]
pub(super) fn describe_replace(
    node: Node<'_>,
    slot: u16,
    entry: Entry<'_>,
    out: &mut Patch,
) -> bool {
    let (encoding, [low, high], slot) = (node.encoding, slot.to_le_bytes(), usize::from(slot));
    let distance = encoding.distance(entry.tid);
    let (Some(distance), Some(suffix)) = (distance, entry.key.get(encoding.prefix_len..)) else {
        return false;
    };
    if encoding.is_grouped() {
        return with_cpu!(cpu => Leaf::of(node).describe_replace(cpu, slot, suffix, entry, out));
    }
    let size = encoding.body_size(suffix.len(), entry.included.len());
    let has_twin = |slot: Option<usize>| slot.is_some_and(|it| node.has_suffix(it, suffix));
    if size != node.top(slot) - node.top(slot + 1)
        || node.rows(slot) > 1
        || has_twin(slot.checked_sub(1))
        || has_twin(Some(slot + 1))
    {
        return false;
    }
    let body = begin(out, [REPLACE_BODY, low, high], size);
    write_body(body, &encoding, suffix, distance, entry.included);
    true
}

pub(super) fn describe_remove(node: Node<'_>, at: Position, out: &mut Patch) {
    if node.encoding.is_grouped() {
        return Leaf::of(node).describe_remove(at.slot.into(), out);
    }
    let in_list = node.rows(at.slot.into()) > 1;
    out.push(if in_list { REMOVE_ROW } else { REMOVE_ITEM });
    out.extend_from_slice(&at.slot.to_le_bytes());
    if in_list {
        out.extend_from_slice(&at.row.to_le_bytes());
    }
}

#[inline]
pub(super) fn apply(page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
    if Node::of(page).encoding.is_grouped() {
        return grouped::apply(page, patch);
    }
    let number = |low, high| usize::from(u16::from_le_bytes([low, high]));
    let Some((&[operation, low, high], rest)) = patch.split_first_chunk() else {
        return Err(MISFIT.into());
    };
    let slot = number(low, high);
    match (operation, rest) {
        (INSERT_ITEM, &[a, b, c, d, ref body @ ..]) => insert_item(page, slot, [a, b, c, d], body),
        (INSERT_ROW, &[low, high, ref tid @ ..]) => insert_row(page, slot, number(low, high), tid),
        (REMOVE_ITEM, []) => remove_item(page, slot),
        (REMOVE_ROW, &[low, high]) => remove_row(page, slot, number(low, high)),
        (REPLACE_BODY, body) => replace_body(page, slot, body),
        _ => Err(MISFIT.into()),
    }
}

/// The operations undo one another, byte for byte.
pub(super) fn invert(node: Node<'_>, patch: &[u8], undo: &mut Vec<u8>) -> bool {
    if node.encoding.is_grouped() {
        return Leaf::of(node).invert(patch, undo);
    }
    let Some((&[operation, low, high], rest)) = patch.split_first_chunk() else { return false };
    let (slot, bytes) = (usize::from(u16::from_le_bytes([low, high])), node.page.bytes());
    match (operation, rest) {
        (INSERT_ITEM, _) => undo.extend_from_slice(&[REMOVE_ITEM, low, high]),
        (INSERT_ROW, &[row_low, row_high, ..]) => {
            undo.extend_from_slice(&[REMOVE_ROW, low, high, row_low, row_high]);
        }
        (REMOVE_ITEM, []) if slot < node.count => {
            undo.extend_from_slice(&[INSERT_ITEM, low, high]);
            undo.extend_from_slice(&node.head(slot).to_le_bytes());
            undo.extend_from_slice(&bytes[node.top(slot + 1)..node.top(slot)]);
        }
        (REPLACE_BODY, _) if slot < node.count => {
            undo.extend_from_slice(&[REPLACE_BODY, low, high]);
            undo.extend_from_slice(&bytes[node.top(slot + 1)..node.top(slot)]);
        }
        (REMOVE_ROW, &[row_low, row_high]) if slot < node.count => {
            let row = usize::from(u16::from_le_bytes([row_low, row_high]));
            if row >= node.rows(slot) {
                return false;
            }
            let width = node.encoding.tid_width;
            let top = node.body(slot).tids_top - row * width;
            undo.extend_from_slice(&[INSERT_ROW, low, high, row_low, row_high]);
            undo.extend_from_slice(&bytes[top - width..top]);
        }
        _ => return false,
    }
    true
}

#[inline]
fn insert_item(page: &mut Page, slot: usize, head: [u8; HEAD], body: &[u8]) -> Result<(), Damage> {
    let node = Node::of(page);
    let (encoding, count, hole) = (node.encoding, node.count, page.hole());
    Damage::unless(slot <= count && encoding.directory_size() + body.len() <= hole.len(), MISFIT)?;
    check_body(node, body)?;
    let (top, head_at, offset_at) = (node.top(slot), node.head_at(slot), node.offset_at(slot));

    insert_body_bytes(page, slot, top, body);
    if encoding.is_dense() {
        shift(page, head_at..hole.start, head_at + HEAD);
    } else {
        shift(page, offset_at..hole.start, offset_at + HEAD + OFFSET);
        shift(page, head_at..offset_at, head_at + HEAD);
        page.set_u16(offset_at + HEAD, top as u16);
    }
    page.put(head_at, &head);
    page.set_hole(hole.start + encoding.directory_size()..hole.end - body.len());
    recount(page, slot, count, count + 1);
    Ok(())
}

#[inline]
fn insert_row(page: &mut Page, slot: usize, row: usize, tid: &[u8]) -> Result<(), Damage> {
    let (node, hole) = (Node::of(page), page.hole());
    let width = node.encoding.tid_width;
    let in_list = node.encoding.shape == Shape::Posting && slot < node.count;
    Damage::unless(in_list && tid.len() == width && width <= hole.len(), MISFIT)?;
    let top = node.body(slot).tids_top.saturating_sub(row * width);
    Damage::unless(top >= node.top(slot + 1), MISFIT)?;

    insert_body_bytes(page, slot + 1, top, tid);
    page.set_hole(hole.start..hole.end - width);
    Ok(())
}

fn replace_body(page: &mut Page, slot: usize, body: &[u8]) -> Result<(), Damage> {
    let node = Node::of(page);
    Damage::unless(slot < node.count && body.len() == node.top(slot) - node.top(slot + 1), MISFIT)?;
    check_body(node, body)?;
    page.put(node.top(slot + 1), body);
    Ok(())
}

/// Gives the range of an inner page's downlink `slot`, which is not the last, to the next child.
pub(super) fn remove_downlink(page: &mut Page, slot: usize) {
    let node = Node::of(page);
    let (next, at) = (node.child(slot + 1), node.child_at(slot));
    page.set_u32(at, next.0);
    remove_item(page, slot).expect("the next child has a pivot");
}

fn remove_item(page: &mut Page, slot: usize) -> Result<(), Damage> {
    let node = Node::of(page);
    let (encoding, count, hole) = (node.encoding, node.count, page.hole());
    Damage::unless(slot < count, MISFIT)?;
    let body = node.top(slot + 1)..node.top(slot);
    let (head_at, offset_at) = (node.head_at(slot), node.offset_at(slot));

    remove_body_bytes(page, slot + 1, body.clone());
    if encoding.is_dense() {
        shift(page, head_at + HEAD..hole.start, head_at);
    } else {
        shift(page, head_at + HEAD..offset_at, head_at);
        shift(page, offset_at + OFFSET..hole.start, offset_at - HEAD);
    }
    let lower = hole.start - encoding.directory_size();
    page.bytes_mut()[lower..hole.start].fill(0);
    page.set_hole(lower..hole.end + body.len());
    recount(page, slot, count, count - 1);
    Ok(())
}

fn remove_row(page: &mut Page, slot: usize, row: usize) -> Result<(), Damage> {
    let (node, hole) = (Node::of(page), page.hole());
    Damage::unless(slot < node.count && node.rows(slot) > row.max(1), MISFIT)?;
    let width = node.encoding.tid_width;
    let top = node.body(slot).tids_top - row * width;

    remove_body_bytes(page, slot + 1, top - width..top);
    page.set_hole(hole.start..hole.end + width);
    Ok(())
}

/// Puts `bytes` just below `top`. What was below, the bodies from `first_moved` on, moves down.
#[inline(always)]
fn insert_body_bytes(page: &mut Page, first_moved: usize, top: usize, bytes: &[u8]) {
    let upper = page.hole().end;
    shift(page, upper..top, upper - bytes.len());
    copy_short(bytes, &mut page.bytes_mut()[top - bytes.len()..top]);
    adjust_offsets(page, first_moved, (bytes.len() as u16).wrapping_neg());
}

/// Closes a gap. What was below it, the bodies from `first_moved` on, moves up.
fn remove_body_bytes(page: &mut Page, first_moved: usize, gap: std::ops::Range<usize>) {
    let upper = page.hole().end;
    shift(page, upper..gap.start, upper + gap.len());
    page.bytes_mut()[upper..upper + gap.len()].fill(0);
    adjust_offsets(page, first_moved, gap.len() as u16);
}

#[inline(always)]
fn shift(page: &mut Page, from: std::ops::Range<usize>, to: usize) {
    // Appends move nothing, and are common enough to spare them the call.
    if !from.is_empty() {
        page.bytes_mut().copy_within(from, to);
    }
}

#[inline(always)]
fn adjust_offsets(page: &mut Page, first: usize, by: u16) {
    let node = Node::of(page);
    if node.encoding.is_dense() {
        return;
    }
    let offsets = node.offset_at(first)..node.offset_at(node.count);
    for offset in page.bytes_mut()[offsets].as_chunks_mut().0 {
        *offset = u16::from_le_bytes(*offset).wrapping_add(by).to_le_bytes();
    }
}

/// Stores the new count after a change at `slot`, and refreshes the hints that it moved.
#[inline(always)]
fn recount(page: &mut Page, slot: usize, old: usize, new: usize) {
    page.set_u16(COUNT_AT, new as u16);
    let run = run_len(new);
    // Runs are whole vectors, so most appends end none.
    if slot == old && !new.is_multiple_of(8) {
        return;
    }
    let runs_in = |slots: usize| (slots as u32 / run as u32) as usize;
    let moved = if run == run_len(old) { runs_in(slot)..runs_in(old.max(new)) } else { 0..HINTS };
    refresh_hints(page, moved);
}
