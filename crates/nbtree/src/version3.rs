//! All that the tree does differently when duplicates are in no order, as in PostgreSQL's version 3.
//!
//! No other module asks which order the layout has. Without row id order an entry has no one place,
//! so whatever must find one exactly is refused. A new entry may go on any leaf that can hold its key,
//! and equal pivots do not tell their children apart. Both are settled by walking right. Writers
//! take turns.

use std::cmp::Ordering;

use highkey_core::{Error, Log, PageStore, Result, Tid, WriteGuard};
use highkey_page::{
    Downlink, Entry, Flags, NewItem, NodeLayout, Patch, Portable, Position, Target,
};

use crate::descent::VisitCount;
use crate::split::{LeafLatch, PendingSplit};
use crate::{Tree, Uniqueness};

/// An insert gives up looking for room, and splits, at one full leaf in this many.
const STOP_ODDS: u64 = 100;
const SEED: u64 = 0x9E37_79B9_7F4A_7C15;

/// How a layout orders the entries of one key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TieBreak {
    RowId,
    None,
}

impl TieBreak {
    /// Where a search for the entry starts.
    pub(crate) fn target(self, entry: Entry<'_>) -> Target<'_> {
        match self {
            TieBreak::RowId => Target::Entry(entry.key, entry.tid),
            TieBreak::None => Target::Before(entry.key),
        }
    }

    /// Whether that search must go on past other entries of the key, and onto other leaves.
    pub(crate) fn searches_whole_key(self) -> bool {
        self == TieBreak::None
    }

    pub(crate) fn compare(self, one: Entry<'_>, other: Entry<'_>) -> Ordering {
        let rank = |entry: Entry<'_>| (self == TieBreak::RowId).then_some(entry.tid);
        (one.key, rank(one)).cmp(&(other.key, rank(other)))
    }

    /// Whether neighbouring entries, or pivots, may compare as equal.
    pub(crate) fn allows_equals(self) -> bool {
        self == TieBreak::None
    }

    /// Whether a scan can stop between two entries of a key, and find that place again. If not, it
    /// reads whole leaves, and searches each for the scan's start.
    #[inline(always)]
    pub(crate) fn resumes_within_key(self) -> bool {
        self == TieBreak::RowId
    }

    /// Whether a leaf's parent can be found from its high key alone, as moving entries needs.
    pub(crate) fn pivots_are_distinct(self) -> bool {
        self == TieBreak::RowId
    }
}

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    #[inline(always)]
    pub(crate) fn tie_break(&self) -> TieBreak {
        if self.layout().orders_by_tid() { TieBreak::RowId } else { TieBreak::None }
    }

    /// Refuses an operation that needs every entry to have one place.
    #[inline(always)]
    pub(crate) fn require_exact_places(&self, operation: &str) -> Result<()> {
        if self.tie_break() == TieBreak::RowId {
            return Ok(());
        }
        let layout = self.layout().name();
        Err(Error::InvalidInput(format!("the {layout} layout does not support {operation}")))
    }

    /// A search for the one place of an entry, if there is such a thing.
    #[inline(always)]
    pub(crate) fn exact_probe<'k>(&self, key: &'k [u8], tid: Tid) -> Result<L::Probe<'k>> {
        self.require_exact_places("finding, changing or deleting an entry by its row id")?;
        self.layout().probe(Target::Entry(key, tid))
    }

    /// Adds an entry before its equals. Whether it is there already is not looked into: that would
    /// mean reading all of them.
    #[cold]
    pub(crate) fn insert_unordered(&self, entry: Entry<'_>, note: &[u8]) -> Result<bool> {
        if self.options.uniqueness != Uniqueness::None {
            self.require_exact_places("unique indexes")?;
        }
        let _only_writer = self.freeing.lock();
        loop {
            if let Some((leaf, at)) =
                self.counting_visits(|visits| self.leaf_with_room(visits, entry))?
                && self.add_to_leaf(leaf, at, entry, LeafLatch::MustKeep, note)?
            {
                return Ok(true);
            }
        }
    }

    /// The first leaf for the entry's key that has room, unless a random draw ends the search first.
    /// `None` if it must start again.
    fn leaf_with_room(
        &self,
        visits: &mut VisitCount,
        entry: Entry<'_>,
    ) -> Result<Option<(S::Write<'_>, Position)>> {
        let (layout, probe) = (self.layout(), self.layout().probe(Target::Before(entry.key))?);
        let first = self.write_leaf(Portable, visits, &probe)?;
        let (mut leaf, mut at) = (first.page, first.found.position);
        while !layout.insert_patch(&leaf, at, NewItem::Entry(entry), &mut Patch::new())
            && layout.high_key(&leaf).is_some_and(|high_key| high_key.key == entry.key)
            && !stops_looking(entry.tid, visits.count)
        {
            let Some(next) = self.step_right(visits, leaf)? else { return Ok(None) };
            (leaf, at) = (next, Position::START);
        }
        Ok(Some((leaf, at)))
    }

    /// Latches the parent of a page that has split, and finds the page's downlink.
    pub(crate) fn parent_of_split(
        &self,
        visits: &mut VisitCount,
        split: &PendingSplit,
    ) -> Result<(S::Write<'_>, Downlink)> {
        match self.tie_break() {
            TieBreak::RowId => self.parent_of(visits, split.level, &split.pivot),
            TieBreak::None => self.parent_among_equals(visits, split),
        }
    }

    /// Finds the downlink by the page's number.
    #[cold]
    fn parent_among_equals(
        &self,
        visits: &mut VisitCount,
        split: &PendingSplit,
    ) -> Result<(S::Write<'_>, Downlink)> {
        let (layout, child) = (self.layout(), split.left);
        loop {
            let mut next = Some(self.parent_of(visits, split.level, &split.pivot)?.0);
            while let Some(parent) = next {
                let mut slots = 0..layout.item_count(&parent);
                if let Some(slot) = slots.find(|&slot| layout.child(&parent, slot) == child) {
                    return Ok((parent, Downlink { slot, child }));
                }
                if layout.high_key(&parent).is_none_or(|high_key| high_key > split.pivot) {
                    return Err(self.corrupt(child, "has split, but no parent leads to it"));
                }
                next = self.step_right(visits, parent)?;
            }
        }
    }

    /// Trades a page for its right sibling. If that has an incomplete split, finishes it instead.
    fn step_right<'a>(
        &'a self,
        visits: &mut VisitCount,
        page: S::Write<'a>,
    ) -> Result<Option<S::Write<'a>>> {
        let (left, links) = (page.id(), self.layout().links(&page));
        let id = links.right.ok_or_else(|| self.corrupt(left, "has lost its right link"))?;
        self.count_visit(visits, id)?;
        let right = self.right_sibling(id, left, links, &[left])?;
        drop(page);
        if self.layout().links(&right).flags.has(Flags::INCOMPLETE_SPLIT) {
            return self.help_split(id, right, &mut None).map(|()| None);
        }
        Ok(Some(right))
    }
}

/// A draw that depends only on the row and the step, so that the same rows make the same tree.
fn stops_looking(row: Tid, step: u64) -> bool {
    let mix = |mut bits: u64| {
        bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        bits ^ bits >> 31
    };
    mix(mix(row.0 ^ SEED).wrapping_add(step)).is_multiple_of(STOP_ODDS)
}
