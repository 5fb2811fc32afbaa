//! Goes on with a scan from an entry that an earlier one has returned.

use std::ops::Deref;

use highkey_core::Result;
use highkey_page::Entry;

use super::range::{Gap, Side};
use super::{Cursor, Direction, Leaves, Scan};

impl<T: Deref<Target: Leaves>> Cursor<T> {
    /// Passes over `entry`, which need not exist, and all that a scan in this direction would meet
    /// before it. It never brings back what has been returned.
    pub fn skip_through(&mut self, direction: Direction, entry: Entry<'_>) -> Result<()> {
        self.remove_dead()?;
        self.last = None;
        let is_forwards = direction == Direction::Forwards;
        let side = if is_forwards { Side::AfterRow(entry.tid) } else { Side::BeforeRow(entry.tid) };
        let (gap, Scan { front, back, .. }) = (Gap::new(entry.key, side), &mut self.scan);
        for end in [&mut *front, &mut *back] {
            let at = end.count_before(&gap).clamp(end.unread.start, end.unread.end);
            end.unread = if is_forwards { at..end.unread.end } else { end.unread.start..at };
        }
        let end = if is_forwards { front } else { back };
        if end.gap.precedes(entry) == is_forwards {
            (end.gap, end.next) = (gap, None);
        }
        Ok(())
    }
}
