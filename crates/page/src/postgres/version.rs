//! Everything in which version 3 pages differ from version 4.
//!
//! In version 3, row ids take no part in the order. So there are no posting lists, a pivot is a
//! whole key, and entries equal to a pivot may lie on both sides of it.

use highkey_core::Tid;

use super::datum::Attributes;
use super::form::TupleBuf;
use super::search::Place;
use super::tuple::{PIVOT_TID, Tuple, address_field};
use crate::{Entry, Pivot};

/// The longest pivot: three fit on a page.
pub(super) const LONGEST_PIVOT: usize = 2712;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Version {
    Three,
    Four,
}

impl Version {
    pub(super) fn name(self) -> &'static str {
        match self {
            Version::Three => "postgres11",
            Version::Four => "postgres",
        }
    }

    #[inline]
    pub(super) fn orders_by_tid(self) -> bool {
        self == Version::Four
    }

    /// How much longer than its first right tuple a leaf's high key may be.
    #[inline]
    pub(super) fn pivot_growth(self) -> usize {
        if self.orders_by_tid() { PIVOT_TID } else { 0 }
    }

    pub(super) fn longest_leaf_tuple(self) -> usize {
        LONGEST_PIVOT - self.pivot_growth()
    }

    /// Where a search for `place` really goes.
    #[inline]
    pub(super) fn reachable(self, place: Place) -> Place {
        match (self, place) {
            (Version::Four, _) => place,
            (Version::Three, Place::After(_) | Place::Last) => Place::Last,
            (Version::Three, _) => Place::BelowPivot,
        }
    }

    /// The columns and row id of the pivot between two leaf tuples that share `shared` columns.
    pub(super) fn separator(
        self,
        key_columns: usize,
        shared: usize,
        last_left: Tuple<'_>,
    ) -> (usize, Option<Tid>) {
        match self {
            Version::Three => (key_columns, None),
            Version::Four if shared < key_columns => (shared + 1, None),
            Version::Four => (key_columns, Some(last_left.highest_tid())),
        }
    }

    /// Makes a pivot of a tuple of `columns` values.
    pub(super) fn pivot(
        self,
        attributes: &Attributes,
        values: TupleBuf,
        columns: usize,
        tid: Option<Tid>,
    ) -> TupleBuf {
        match self {
            // Only a tuple that has lost something is marked. Any valid offset will do.
            Version::Three if columns == attributes.all().len() => {
                values.addressed(address_field(0, 1))
            }
            _ => values.into_pivot(columns, tid),
        }
    }

    /// Whether this version has such a pivot. The high key of a half-dead leaf keeps no columns.
    pub(super) fn has_pivot(self, pivot: Tuple<'_>) -> bool {
        match self {
            Version::Three => pivot.posting_len().is_none() && !pivot.has_pivot_tid(),
            Version::Four => pivot.kept_columns().is_some(),
        }
    }

    pub(super) fn admits(
        self,
        low: Option<&Pivot>,
        high: Option<&Pivot>,
        entry: Entry<'_>,
    ) -> bool {
        let order = |pivot: &Pivot| match self {
            Version::Three => entry.key.cmp(&pivot.key),
            Version::Four => (entry.key, Some(entry.tid)).cmp(&(&pivot.key, pivot.tid)),
        };
        let above = |low| order(low).is_gt() || order(low).is_eq() && self == Version::Three;
        low.is_none_or(above) && high.is_none_or(|high| order(high).is_le())
    }
}
