//! Inserts into a layout whose duplicates are in no order: PostgreSQL's version 3.
//!
//! A new entry may go on any leaf that can hold its key, and equal pivots do not tell their
//! children apart. Both are settled by walking right. Writers take turns.

use highkey_core::{Log, PageStore, Result, Tid, WriteGuard};
use highkey_page::{
    Downlink, Entry, Flags, NewItem, NodeLayout, Patch, Portable, Position, Target,
};

use crate::descent::Trip;
use crate::split::{Hold, PendingSplit};
use crate::{Tree, Uniqueness};

/// An insert gives up looking for room, and splits, at one full leaf in this many.
const PATIENCE: u64 = 100;
const SEED: u64 = 0x9E37_79B9_7F4A_7C15;

impl<L: NodeLayout, S: PageStore, G: Log> Tree<L, S, G> {
    /// Adds an entry before its equals. Whether it is there already is not looked into: that would
    /// mean reading all of them.
    #[cold]
    pub(crate) fn insert_unordered(&self, entry: Entry<'_>, note: &[u8]) -> Result<bool> {
        if self.options.uniqueness != Uniqueness::None {
            self.require_tid_order("unique indexes")?;
        }
        let _only_writer = self.freeing.lock();
        loop {
            if let Some((leaf, at)) = self.travel(|trip| self.leaf_with_room(trip, entry))?
                && self.add_to_leaf(leaf, at, entry, Hold::Firm, note)?
            {
                return Ok(true);
            }
        }
    }

    /// The first leaf for the entry's key that has room, unless the search gets tired first.
    /// `None` if it must start again.
    fn leaf_with_room(
        &self,
        trip: &mut Trip,
        entry: Entry<'_>,
    ) -> Result<Option<(S::Write<'_>, Position)>> {
        let (layout, probe) = (self.layout(), self.layout().probe(Target::Before(entry.key))?);
        let first = self.write_leaf(Portable, trip, &probe)?;
        let (mut leaf, mut at) = (first.page, first.found.position);
        while !layout.insert_patch(&leaf, at, NewItem::Entry(entry), &mut Patch::new())
            && layout.high_key(&leaf).is_some_and(|high_key| high_key.key == entry.key)
            && !gets_tired(entry.tid, trip.visits)
        {
            let Some(next) = self.step_right(trip, leaf)? else { return Ok(None) };
            (leaf, at) = (next, Position::START);
        }
        Ok(Some((leaf, at)))
    }

    /// Latches the parent of a page that has split, and finds the page's downlink by its number.
    #[cold]
    pub(crate) fn parent_among_equals(
        &self,
        trip: &mut Trip,
        split: &PendingSplit,
    ) -> Result<(S::Write<'_>, Downlink)> {
        let (layout, child) = (self.layout(), split.left);
        loop {
            let mut next = Some(self.parent_of(trip, split.level, &split.pivot)?.0);
            while let Some(parent) = next {
                let mut slots = 0..layout.item_count(&parent);
                if let Some(slot) = slots.find(|&slot| layout.child(&parent, slot) == child) {
                    return Ok((parent, Downlink { slot, child }));
                }
                if layout.high_key(&parent).is_none_or(|high_key| high_key > split.pivot) {
                    return Err(self.corrupt(child, "has split, but no parent leads to it"));
                }
                next = self.step_right(trip, parent)?;
            }
        }
    }

    /// Trades a page for its right sibling. If that has an incomplete split, finishes it instead.
    fn step_right<'a>(
        &'a self,
        trip: &mut Trip,
        page: S::Write<'a>,
    ) -> Result<Option<S::Write<'a>>> {
        let (left, links) = (page.id(), self.layout().links(&page));
        let id = links.right.ok_or_else(|| self.corrupt(left, "has lost its right link"))?;
        self.count_visit(trip, id)?;
        let right = self.right_sibling(id, left, links, &[left])?;
        drop(page);
        if self.layout().links(&right).flags.has(Flags::INCOMPLETE_SPLIT) {
            return self.help_split(id, right, &mut None).map(|()| None);
        }
        Ok(Some(right))
    }
}

/// A draw that depends only on the row and the step, so that the same rows make the same tree.
fn gets_tired(row: Tid, step: u64) -> bool {
    let mix = |mut bits: u64| {
        bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        bits ^ bits >> 31
    };
    mix(mix(row.0 ^ SEED).wrapping_add(step)).is_multiple_of(PATIENCE)
}
