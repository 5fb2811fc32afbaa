//! The answers that move entries to a leaf's right siblings.
//!
//! They give fills and not items, since only a layout knows how large a page will be. The tree puts
//! each boundary at the nearest place that is legal: one that moves entries only rightwards, and
//! leaves no page empty. If the pages then do not fit, nothing is moved.

use std::sync::Arc;

use crate::{Fault, LeafView, MOST_SIBLINGS, Problem};

/// How to share a full leaf's entries, and its new one, with its right siblings.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// How many siblings take part: at least one, and all in the view.
    pub siblings: usize,
    /// Whether a new page follows them.
    pub new_page: bool,
    /// The wanted fill, from 0 to 1, of the leaf and then of each sibling. The last page, old or
    /// new, gets what is left.
    pub fills: [f64; MOST_SIBLINGS + 1],
    /// The most columns that each of those pages' high keys may keep, as a [`Point`](crate::Point)
    /// counts them; 0 for any number. That puts a boundary between groups of keys.
    pub kept_columns: [u16; MOST_SIBLINGS + 1],
}

impl Spread {
    /// Evens out `total` pages' worth of bytes, as [`LeafView::totals`] gives it.
    pub fn even(siblings: usize, new_page: bool, total: f64) -> Spread {
        let pages = siblings as f64 + if new_page { 2.0 } else { 1.0 };
        Spread { siblings, new_page, fills: [total / pages; _], kept_columns: [0; _] }
    }

    /// The fills of all pages but the last.
    ///
    /// # Panics
    ///
    /// If it names more siblings than a view shows.
    pub fn boundaries(&self) -> &[f64] {
        &self.fills[..self.siblings + usize::from(self.new_page)]
    }

    pub(crate) fn check(&self, view: &LeafView<'_>) -> Result<(), Problem> {
        check_siblings(self.siblings, view)?;
        self.boundaries().iter().copied().try_for_each(check_fill)
    }
}

/// A policy's answer about a sparse leaf.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Merge {
    /// No opinion: ask the next policy.
    Pass,
    /// Leave it as it is.
    Keep,
    /// Give its entries to right siblings, and free it. They are filled from the left, and the last
    /// gets what is left.
    Into {
        /// How many: at least one, and all in the view.
        siblings: usize,
        /// The most that any may be filled, from 0 to 1. Entries can take more room together than
        /// apart. If that is too much, a vacuum tries further siblings, and a delete does nothing.
        fullest: f64,
    },
}

impl Merge {
    /// Merges a leaf that is less full than `below` into as few siblings as stay within `fullest`,
    /// and otherwise keeps it. Both are shares of the fill factor.
    pub fn if_below(view: &LeafView<'_>, below: f64, fullest: f64, most_siblings: usize) -> Merge {
        let facts = view.facts();
        if view.fill(facts.leaf) >= below * facts.fill_factor {
            return Merge::Keep;
        }
        let fullest = fullest * facts.fill_factor;
        let mut totals = view.totals().take(most_siblings);
        let enough = totals.find(|&(siblings, total)| total <= siblings as f64 * fullest);
        enough.map_or(Merge::Keep, |(siblings, _)| Merge::Into { siblings, fullest })
    }

    /// What is done if every policy passes.
    ///
    /// A delete leaves its pages well short of full, so that inserts do not split them again. A
    /// vacuum goes on until a rebuild would save less than a third.
    pub(crate) fn usual(view: &LeafView<'_>) -> Merge {
        match view.facts().in_vacuum {
            false => Merge::if_below(view, 0.5, 0.9, 2),
            true => Merge::if_below(view, 0.75, 1.0, MOST_SIBLINGS),
        }
    }

    pub(crate) fn check(self, view: &LeafView<'_>) -> Result<Merge, Problem> {
        if let Merge::Into { siblings, fullest } = self {
            check_siblings(siblings, view)?;
            check_fill(fullest)?;
        }
        Ok(self)
    }
}

/// What is to become of a sparse leaf, and why.
#[non_exhaustive]
#[derive(Clone, Debug, PartialEq)]
pub struct MergeDecision {
    /// The answer, which is not [`Merge::Pass`].
    pub merge: Merge,
    /// The policy that gave it. With `None` all passed, and it is the usual rule's.
    pub decided_by: Option<Arc<str>>,
    /// The answers that were set aside.
    pub faults: Vec<Fault>,
}

fn check_siblings(count: usize, view: &LeafView<'_>) -> Result<(), Problem> {
    let last = count.checked_sub(1).and_then(|n| view.sibling(n));
    last.map(drop).ok_or(Problem::IllegalSiblings(count))
}

fn check_fill(fill: f64) -> Result<(), Problem> {
    if (0.0..=1.0).contains(&fill) { Ok(()) } else { Err(Problem::BadAim(fill)) }
}
