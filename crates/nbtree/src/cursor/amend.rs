//! Lets the owner of a cursor show changes that the tree does not hold, and learn what was read.
//!
//! Each chunk stands for all the entries between two gaps. So whoever knows the changes within that
//! range can put them into the chunk, and the cursor works as before.

use std::ops::Deref;

use highkey_core::Result;
use highkey_page::{Entries, Entry};

use super::range::Side;
use super::{Cursor, KeyRange, Leaves, Scan, Yielded};

/// The end from which a scan is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// From the lowest entry upwards.
    Forwards,
    /// From the highest entry downwards.
    Backwards,
}

impl Scan {
    /// Fills the chunk at one end from `tree`, and has `amend` change it to what the range that it
    /// stands for should hold. Returns the range that has been read, which need not be empty even
    /// after an error.
    ///
    /// To keep a chunk short, `amend` may narrow the range, from the side that is read last.
    pub fn fill_amended(
        &mut self,
        direction: Direction,
        tree: &impl Leaves,
        amend: impl FnMut(&mut KeyRange, &mut Entries),
    ) -> (KeyRange, Result<()>) {
        let mut read = self.unread_range();
        let outcome = self.fill_until_not_empty(direction, tree, amend);
        let end = if direction == Direction::Forwards { &self.front } else { &self.back };
        read.far_gap(direction).clone_from(&end.gap);
        (read, outcome)
    }

    /// Reads and amends chunks until one has an entry or the ends meet, since amending may empty a
    /// chunk.
    fn fill_until_not_empty(
        &mut self,
        direction: Direction,
        tree: &impl Leaves,
        mut amend: impl FnMut(&mut KeyRange, &mut Entries),
    ) -> Result<()> {
        loop {
            let mut range = self.unread_range();
            let Scan { front, back, met } = match direction {
                Direction::Forwards => tree.fill_front(self).map(|()| &mut *self)?,
                Direction::Backwards => tree.fill_back(self).map(|()| &mut *self)?,
            };
            let end = if direction == Direction::Forwards { front } else { back };
            if !*met {
                range.far_gap(direction).clone_from(&end.gap);
            }
            let reached = range.far_gap(direction).clone();
            amend(&mut range, &mut end.chunk);
            end.gap.clone_from(range.far_gap(direction));
            if end.gap != reached {
                (end.next, *met) = (None, false);
            }
            end.unread = 0..end.chunk.len();
            if *met || !end.chunk.is_empty() {
                return Ok(());
            }
        }
    }

    fn unread_range(&self) -> KeyRange {
        KeyRange { start: self.front.gap.clone(), end: self.back.gap.clone() }
    }
}

impl KeyRange {
    /// Gives up the part of the range that a scan in this direction reaches after `entry`.
    #[doc(hidden)]
    pub fn stop_at(&mut self, direction: Direction, entry: Entry<'_>) {
        let side = match direction {
            Direction::Forwards => Side::AfterRow(entry.tid),
            Direction::Backwards => Side::BeforeRow(entry.tid),
        };
        self.far_gap(direction).set(entry.key, side);
    }

    fn far_gap(&mut self, direction: Direction) -> &mut super::Gap {
        match direction {
            Direction::Forwards => &mut self.end,
            Direction::Backwards => &mut self.start,
        }
    }
}

impl<T: Deref<Target: Leaves>> Cursor<T> {
    /// What the cursor was made with.
    pub fn tree(&self) -> &T {
        &self.tree
    }

    /// The entry that was last returned, if nothing beyond it in its chunk has been shown, not even
    /// that there is no more. That holds only if the cursor has not been moved by a seek.
    #[doc(hidden)]
    pub fn stopped_at(&self) -> Option<(Direction, Entry<'_>)> {
        let Scan { front, back, .. } = &self.scan;
        let direction = match self.last? {
            Yielded::Front(_) if front.unread.end == front.chunk.len() => Direction::Forwards,
            Yielded::Back(_) if back.unread.start == 0 => Direction::Backwards,
            _ => return None,
        };
        Some((direction, self.current()?))
    }
}
