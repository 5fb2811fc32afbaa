//! The logged changes to one page: an operation (one byte), a slot and a row (u16 each), and for an
//! insert the tuple.
//!
//! An insert before any row but an item's first splits that posting list.
//! Invariant: a patch is checked in full before the page is touched.

use highkey_core::{Damage, Page};

use super::Postgres;
use super::form::{self, TupleBuf};
use super::node::{self, Node};
use super::tuple::Tuple;
use super::validate::Role;
use crate::{Patch, Position};

const INSERT: u8 = 1;
const REMOVE: u8 = 2;

const MISFIT: &str = "is given a change that does not fit it";

pub(super) fn describe_insert(
    page: &Page,
    at: Position,
    tuple: Tuple<'_>,
    out: &mut Patch,
) -> bool {
    let fits = tuple.size() <= page.hole().len();
    if fits {
        describe(INSERT, Node::of(page), at, out);
        out.extend_from_slice(tuple.0);
    }
    fits
}

pub(super) fn describe_remove(page: &Page, at: Position, out: &mut Patch) {
    describe(REMOVE, Node::of(page), at, out);
}

fn describe(operation: u8, node: Node<'_>, at: Position, out: &mut Patch) {
    // The end of a posting list is the start of the next item.
    let at = if at.row > 0 { node.advance(at, 0) } else { at };
    out.push(operation);
    out.extend_from_slice([at.slot, at.row].map(u16::to_le_bytes).as_flattened());
}

pub(super) fn apply(layout: &Postgres, page: &mut Page, patch: &[u8]) -> Result<(), Damage> {
    let Some((&[operation, a, b, c, d], rest)) = patch.split_first_chunk() else {
        return Err(MISFIT.into());
    };
    let (slot, row) = (u16::from_le_bytes([a, b]).into(), u16::from_le_bytes([c, d]).into());
    match operation {
        INSERT => insert(layout, page, slot, row, Tuple(rest)),
        REMOVE if rest.is_empty() => remove(page, slot, row),
        _ => Err(MISFIT.into()),
    }
}

/// A change to a posting list has no short inverse, and nor has one to an inner page.
pub(super) fn invert(node: Node<'_>, patch: &[u8], undo: &mut Vec<u8>) -> bool {
    let Some((&[operation, a, b, 0, 0], _)) = patch.split_first_chunk() else { return false };
    let slot = u16::from_le_bytes([a, b]).into();
    match operation {
        INSERT if node.is_leaf => undo.extend_from_slice(&[REMOVE, a, b, 0, 0]),
        REMOVE if has_row(node, slot, 0) && node.item(slot).posting_len().is_none() => {
            undo.extend_from_slice(&[INSERT, a, b, 0, 0]);
            undo.extend_from_slice(node.item(slot).0);
        }
        _ => return false,
    }
    true
}

/// Inserts a tuple. With a `row` other than 0 its row id falls inside a posting list, which takes
/// it and gives up its highest to a new tuple.
fn insert(
    layout: &Postgres,
    page: &mut Page,
    slot: usize,
    row: usize,
    tuple: Tuple<'_>,
) -> Result<(), Damage> {
    let node = Node::of(page);
    let (role, number) = (Role::of_slot(node, slot), node.first + slot);
    layout.check_tuple(tuple, role)?;
    let fits = tuple.size() <= page.hole().len() && slot <= node.count;
    Damage::unless(fits && role != Role::FirstDownlink, MISFIT)?;
    if row == 0 {
        node::insert(page, number, tuple);
        return Ok(());
    }
    Damage::unless(has_row(node, slot, row) && tuple.posting_len().is_none(), MISFIT)?;
    let (list, highest) = form::split_posting(node.item(slot), row, tuple);
    page.put(node::Pointer::read(page, number).span().start, list.tuple().0);
    node::insert(page, number + 1, highest.tuple());
    Ok(())
}

fn remove(page: &mut Page, slot: usize, row: usize) -> Result<(), Damage> {
    let node = Node::of(page);
    if !node.is_leaf {
        Damage::unless((1..node.count).contains(&slot) && row == 0, MISFIT)?;
        node::remove(page, node.first + slot);
        return Ok(());
    }
    Damage::unless(has_row(node, slot, row), MISFIT)?;
    let (item, number) = (node.item(slot), node.first + slot);
    let mut rows = item.rows().to_vec();
    rows.remove(row);
    let rest = (!rows.is_empty()).then(|| TupleBuf::with_rows(item, &rows));
    node::remove(page, number);
    if let Some(rest) = rest {
        node::insert(page, number, rest.tuple());
    }
    Ok(())
}

fn has_row(node: Node<'_>, slot: usize, row: usize) -> bool {
    node.is_leaf && slot < node.count && row < node.item(slot).rows().len()
}
