//! Finds room for a tuple that does not fit: by deduplication, or else by a split.
//!
//! Free space is reckoned as a server reckons it, so that policies choose the same cuts. That is
//! cautious: the left page is charged for a high key that has not been truncated.

use std::cell::OnceCell;

use bumpalo::Bump;
use bumpalo::collections::Vec as ScratchVec;
use highkey_core::Page;
use highkey_policy::{Item, Keys, Point};

use super::Postgres;
use super::dedup::{deduplicate, keep};
use super::form::{self, TupleBuf};
use super::node::{self, CAPACITY, Node};
use super::tuple::{HEADER, POINTER, Tuple, tid_of};
use crate::{NodeLayout, Position, SplitPlan};

/// A posting tuple no larger than this is charged whole as a high key, list and all.
const SMALL_POSTING: usize = 64;

/// Writes the page afresh with the new tuple and gives `None`, if everything then fits. Otherwise
/// it plans a split.
pub(super) fn overflow<'a>(
    layout: &'a Postgres,
    page: &'a Page,
    at: Position,
    new: Tuple<'a>,
    scratch: &'a Bump,
    rewritten: &mut Page,
) -> Option<Plan<'a>> {
    let node = Node::of(page);
    let (tuples, new_item) = if node.is_leaf {
        with_new_row(layout, node, at, new, scratch)
    } else {
        let mut tuples = ScratchVec::from_iter_in(node.items(), scratch);
        tuples.insert(at.slot.into(), new);
        (tuples, at.slot.into())
    };
    let tuples = tuples.into_bump_slice();
    if size_of_all(node.high_key().iter().chain(tuples)) <= CAPACITY {
        node::write(rewritten, node.high_key(), tuples.iter().copied());
        layout.set_links(rewritten, layout.links(page));
        return None;
    }
    Some(Plan::new(layout, node, tuples, new_item, scratch))
}

/// A leaf's tuples, deduplicated if they may be, with a new one at `at`; and which item that is.
pub(super) fn with_new_row<'a>(
    layout: &Postgres,
    node: Node<'a>,
    at: Position,
    new: Tuple<'a>,
    scratch: &'a Bump,
) -> (ScratchVec<'a, Tuple<'a>>, usize) {
    let mut tuples = match layout.postings {
        true => deduplicate(layout.attributes.key(), node, new, scratch),
        false => ScratchVec::from_iter_in(node.items(), scratch),
    };
    let before = node.items().take(at.slot.into()).map(|item| item.rows().len());
    let new_item = add_row(&mut tuples, before.sum::<usize>() + usize::from(at.row), new, scratch);
    (tuples, new_item)
}

pub(super) fn size_of_all<'a>(tuples: impl IntoIterator<Item = &'a Tuple<'a>>) -> usize {
    tuples.into_iter().map(|tuple| tuple.size()).sum()
}

/// Adds a tuple after `rows_before` rows, and returns the index of the item that this makes.
fn add_row<'a>(
    tuples: &mut ScratchVec<'a, Tuple<'a>>,
    mut rows_before: usize,
    mut new: Tuple<'a>,
    scratch: &'a Bump,
) -> usize {
    let mut slot = 0;
    while rows_before > 0 {
        let rows = tuples[slot].rows().len();
        if rows_before < rows {
            let (list, highest) = form::split_posting(tuples[slot], rows_before, new);
            (tuples[slot], new) = (keep(&list, scratch), keep(&highest, scratch));
        }
        (slot, rows_before) = (slot + 1, rows_before.saturating_sub(rows));
    }
    tuples.insert(slot, new);
    slot
}

/// Tuples that do not fit on one page, and their legal cuts.
pub(super) struct Plan<'a> {
    layout: &'a Postgres,
    node: Node<'a>,
    tuples: &'a [Tuple<'a>],
    new_item: usize,
    items: &'a [Item],
    points: &'a [Point],
    keys: OnceCell<Vec<Vec<u8>>>,
}

impl<'a> Plan<'a> {
    fn new(
        layout: &'a Postgres,
        node: Node<'a>,
        tuples: &'a [Tuple<'a>],
        new_item: usize,
        scratch: &'a Bump,
    ) -> Plan<'a> {
        let keys = OnceCell::new();
        let mut plan = Plan { layout, node, tuples, new_item, items: &[], points: &[], keys };
        plan.items = scratch.alloc_slice_fill_with(tuples.len(), |index| plan.item(index));
        let mut points = ScratchVec::with_capacity_in(tuples.len(), scratch);
        let (mut left, mut right) = (0, size_of_all(node.high_key().iter().chain(tuples)));
        for first_right in 1..tuples.len() {
            let moved = tuples[first_right - 1].size();
            (left, right) = (left + moved, right - moved);
            points.extend(plan.point(first_right, left, right));
        }
        plan.points = points.into_bump_slice();
        plan
    }

    fn is_keyless(&self, index: usize) -> bool {
        index == 0 && !self.node.is_leaf
    }

    fn item(&self, index: usize) -> Item {
        let tuple = self.tuples[index];
        let shared = match index.checked_sub(1).filter(|&before| !self.is_keyless(before)) {
            Some(before) => tuple.shared_columns(self.tuples[before], self.layout.attributes.key()),
            None => 0,
        };
        let (lowest, highest, rows) = if self.node.is_leaf {
            (tid_of(&tuple.rows()[0]), tuple.highest_tid(), tuple.rows().len())
        } else {
            let tid = (index > 0).then(|| tuple.pivot_tid()).flatten().unwrap_or_default();
            (tid, tid, 1)
        };
        Item {
            lowest_tid: lowest.0,
            highest_tid: highest.0,
            size: tuple.size() as u32,
            rows: rows as u16,
            shared_columns: shared as u16,
        }
    }

    /// The cut before a tuple, given the sizes on its left and right, if both halves fit.
    fn point(&self, first_right: usize, left: usize, right: usize) -> Option<Point> {
        let tuple = self.tuples[first_right];
        let (high_key, right) = if self.node.is_leaf {
            let without_list = tuple.base_len() + POINTER;
            let charged = if tuple.size() > SMALL_POSTING { without_list } else { tuple.size() };
            (charged + self.layout.version.pivot_growth(), right)
        } else {
            (tuple.size(), right - (tuple.0.len() - HEADER))
        };
        Some(Point {
            first_right: first_right as u32,
            left_free: CAPACITY.checked_sub(left + high_key)? as u32,
            right_free: CAPACITY.checked_sub(right)? as u32,
            kept_columns: self.items[first_right].shared_columns + 1,
            pivot_size: self.pivot(first_right).tuple().size() as u16,
        })
    }

    fn pivot(&self, first_right: usize) -> TupleBuf {
        match self.node.is_leaf {
            true => self.layout.separator(self.tuples[first_right - 1], self.tuples[first_right]),
            false => TupleBuf::copy(self.tuples[first_right]),
        }
    }
}

impl Keys for Plan<'_> {
    fn key(&self, item: usize) -> &[u8] {
        let key = |(index, &tuple)| match self.is_keyless(index) {
            true => Vec::new(),
            false => self.layout.key_of(tuple),
        };
        &self.keys.get_or_init(|| self.tuples.iter().enumerate().map(key).collect())[item]
    }
}

impl SplitPlan for Plan<'_> {
    fn items(&self) -> &[Item] {
        self.items
    }

    fn points(&self) -> &[Point] {
        self.points
    }

    fn new_item(&self) -> Option<usize> {
        Some(self.new_item)
    }

    fn columns_shared_with_high_key(&self) -> u16 {
        let (new, key) = (self.tuples[self.new_item], self.layout.attributes.key());
        self.node.high_key().map_or(0, |high_key| new.shared_columns(high_key, key) as u16)
    }

    fn cut(&self, first_right: usize, left: &mut Page, right: &mut Page) {
        let (stay, moved) = self.tuples.split_at(first_right);
        node::write(left, Some(self.pivot(first_right).tuple()), stay.iter().copied());
        let first = self.layout.first_item(moved[0], self.node.is_leaf);
        let moved = [first.tuple()].into_iter().chain(moved[1..].iter().copied());
        node::write(right, self.node.high_key(), moved);
    }
}
