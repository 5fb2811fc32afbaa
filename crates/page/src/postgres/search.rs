//! Searches one page.
//!
//! If the tuples at both ends of the remaining range share leading columns with the target, so does
//! every tuple between them, and those columns are not compared again. That knowledge never leaves
//! the page: a child's range can widen, through page deletion, after its parent was read.

use std::cmp::Ordering;

use highkey_core::Tid;

use super::datum::{Attribute, Datums};
use super::node::Node;
use super::tuple::{Tuple, tid_of};
use crate::{Downlink, Found, Position};

/// Leading values, and where the target lies among the tuples that have them.
#[derive(Debug)]
pub struct Probe {
    pub(super) datums: Datums,
    pub(super) place: Place,
}

/// A place among the tuples that agree with a probe's values as far as both go.
#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    /// Before them, but right of a pivot that is just these values: no match lies left of that.
    First,
    /// Before them, and left of a pivot that is just these values.
    BelowPivot,
    /// Before this row.
    Before(Tid),
    /// After this row, but left of a pivot that names it.
    After(Tid),
    /// After them all.
    Last,
}

impl Place {
    #[inline]
    fn follows_row(self, row: Tid) -> bool {
        match self {
            Place::First | Place::BelowPivot => false,
            Place::Before(tid) => tid > row,
            Place::After(tid) => tid >= row,
            Place::Last => true,
        }
    }

    /// For a probe with `columns` values. What a pivot has lost is minus infinity.
    #[inline]
    fn follows_pivot(self, columns: usize, pivot: Tuple<'_>, key_columns: usize) -> bool {
        let theirs = (pivot.kept_columns().unwrap_or(key_columns), pivot.pivot_tid());
        match self {
            Place::First => (columns, None) >= theirs,
            Place::BelowPivot => (columns, None) > theirs,
            Place::Before(tid) | Place::After(tid) => (columns, Some(tid)) > theirs,
            Place::Last => true,
        }
    }
}

/// One probe at work on one index's pages.
#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub(super) key: &'a [Attribute],
    pub(super) probe: &'a Probe,
}

impl Search<'_> {
    pub(super) fn route(self, node: Node<'_>) -> Option<Downlink> {
        let (next, _) = self.partition(node, 1, |pivot| self.follows_equal_pivot(pivot));
        let slot = next - 1;
        (!self.leaves_page(node, next)).then(|| Downlink { slot, child: node.item(slot).child() })
    }

    pub(super) fn seek(self, node: Node<'_>) -> Option<Found> {
        let place = self.probe.place;
        let (slot, equal) = self.partition(node, 0, |item| place.follows_row(item.highest_tid()));
        if slot == node.count || equal < self.probe.datums.len() {
            let found = Found { position: Position::before(slot), matched: None };
            return (!self.leaves_page(node, slot)).then_some(found);
        }
        let rows = node.item(slot).rows();
        let row = rows[..rows.len() - 1].partition_point(|row| place.follows_row(tid_of(row)));
        let position = Position { slot: slot as u16, row: row as u16 };
        Some(Found { position, matched: Some(tid_of(&rows[row])) })
    }

    /// The first slot from `low` that is not wholly before the target, and how many leading columns
    /// its tuple shares with the probe.
    #[inline]
    fn partition(
        self,
        node: Node<'_>,
        mut low: usize,
        follows_equal: impl Fn(Tuple<'_>) -> bool,
    ) -> (usize, usize) {
        let (mut high, mut equal_below, mut equal_above) = (node.count, 0, 0);
        while low < high {
            let middle = low.midpoint(high);
            let tuple = node.item(middle);
            let (order, equal) = self.compare(tuple, equal_below.min(equal_above));
            if order.is_gt() || order.is_eq() && follows_equal(tuple) {
                (low, equal_below) = (middle + 1, equal);
            } else {
                (high, equal_above) = (middle, equal);
            }
        }
        (low, equal_above)
    }

    /// Orders the probe against a tuple by the columns that both have, of which the first `known`
    /// are equal, and counts the equal ones.
    #[inline]
    fn compare(self, tuple: Tuple<'_>, known: usize) -> (Ordering, usize) {
        let pairs = self.probe.datums.iter().zip(tuple.datums(self.key));
        let mut equal = 0;
        for (attribute, (ours, theirs)) in self.key.iter().zip(pairs) {
            if equal >= known {
                let order = attribute.compare(ours, theirs);
                if order.is_ne() {
                    return (order, equal);
                }
            }
            equal += 1;
        }
        (Ordering::Equal, equal)
    }

    #[inline]
    fn follows_equal_pivot(self, pivot: Tuple<'_>) -> bool {
        self.probe.place.follows_pivot(self.probe.datums.len(), pivot, self.key.len())
    }

    /// Whether a target that lies before slot `next` is beyond the high key.
    fn leaves_page(self, node: Node<'_>, next: usize) -> bool {
        next == node.count
            && node.high_key().is_some_and(|high_key| match self.compare(high_key, 0).0 {
                Ordering::Equal => self.follows_equal_pivot(high_key),
                order => order.is_gt(),
            })
    }
}
