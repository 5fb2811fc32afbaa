//! Fills packed pages from sorted items, for bulk builds and new roots.
//!
//! Rows are gathered until they pass the fill target. The page is then closed at the latest row
//! before which it, and the high key that the cut gives, stay within the target.

use highkey_core::{Page, PageId};

use super::encode::{self, Frame};
use super::grouped::MOST_ROWS;
use super::row::{Overlap, Row};
use super::tally::{Purpose, Tally};
use super::{Packed, child_bytes, child_of, stored};
use crate::{BuildLevel, Entries, Entry, NewItem, NodeLayout, PageBuilder};

/// Inner pages are few, and room in them spares later inserts a cascade of splits.
const INNER_FILL_FACTOR: u8 = 70;

pub(super) struct Builder {
    purpose: Purpose,
    target: usize,
    /// The rows of a group, which is left as much room to grow as its page.
    group_rows: usize,
    first_child: Option<PageId>,
    entries: Entries,
    /// The last page's list, for its memory.
    spare: Entries,
    /// Each entry's overlap with the one before it.
    overlaps: Vec<Overlap>,
    /// The size of a page of the entries up to and including each.
    sizes: Vec<usize>,
    tally: Tally,
}

impl Builder {
    pub(super) fn new(level: BuildLevel, fill_factor: u8, leaves: Purpose) -> Builder {
        let (purpose, first_child, fill_factor) = match level {
            BuildLevel::Inner { first_child } => {
                (Purpose::INNER, Some(first_child), INNER_FILL_FACTOR)
            }
            BuildLevel::Leaves => (leaves, None, fill_factor),
        };
        Builder {
            purpose,
            target: Packed::CAPACITY * usize::from(fill_factor.min(100)) / 100,
            group_rows: MOST_ROWS * usize::from(fill_factor.clamp(50, 100)) / 100,
            first_child,
            entries: Entries::default(),
            spare: Entries::default(),
            overlaps: Vec::new(),
            sizes: Vec::new(),
            tally: Tally::new(purpose),
        }
    }

    #[inline(always)]
    fn add(&mut self, entry: Entry<'_>) {
        let last = self.entries.iter().next_back();
        let mut overlap = last.map(|last| Overlap::of(last.key, entry.key)).unwrap_or_default();
        overlap.parts |= (self.entries.len() as u32).is_multiple_of(self.group_rows as u32);
        if overlap.same_key && self.purpose.postings {
            self.entries.repeat_key([entry.tid].into_iter());
        } else {
            self.entries.push(entry);
        }
        self.overlaps.push(overlap);
        let all = self.entries.iter().zip(&self.overlaps);
        let neighbour = || self.entries.iter().nth_back(1).map_or(&[][..], |last| last.key);
        let all = || all.map(|(entry, with)| (entry.key.len(), with.same_key));
        self.tally.add(entry, neighbour, overlap, all);
        self.sizes.push(self.tally.size());
    }

    fn is_overfull(&self) -> bool {
        // An inner page gives up a row as the pivot, and the next page needs one too.
        let fewest = if self.purpose.inner { 3 } else { 2 };
        self.entries.len() >= fewest && self.tally.size() > self.target
    }

    #[cold]
    fn close(&mut self, closed: &mut Vec<Box<Page>>) {
        let inner = self.purpose.inner;
        let entries = std::mem::replace(&mut self.entries, std::mem::take(&mut self.spare));
        let rows = rows(&entries, &self.overlaps);
        let pivot = |row: usize| if inner { rows[row].whole() } else { rows[row].separator() };
        let within_target = |&row: &usize| self.sizes[row - 1] + pivot(row).size() <= self.target;
        // One row and any high key always fit.
        let cut = (1..rows.len() - usize::from(inner)).rfind(within_target).unwrap_or(1);
        let frame = Frame { first_child: self.first_child, high_key: Some(pivot(cut)) };
        closed.push(self.write(&rows[..cut], frame));

        self.first_child = inner.then(|| child_of(rows[cut].entry.included));
        self.overlaps.clear();
        self.sizes.clear();
        self.tally = Tally::new(self.purpose);
        rows[cut + usize::from(inner)..].iter().for_each(|row| self.add(row.entry));
        self.spare = entries;
        self.spare.clear();
    }

    fn write(&self, rows: &[Row<'_>], frame: Frame<'_>) -> Box<Page> {
        let mut page = Page::boxed();
        encode::write(&mut page, rows, Tally::of(self.purpose, rows).encoding(false), frame);
        page
    }
}

fn rows<'a>(entries: &'a Entries, overlaps: &[Overlap]) -> Vec<Row<'a>> {
    entries.iter().zip(overlaps).map(|(entry, &overlap)| Row { entry, overlap }).collect()
}

impl PageBuilder for Builder {
    #[inline]
    fn push(&mut self, item: NewItem<'_>, closed: &mut Vec<Box<Page>>) {
        self.add(stored(item, &child_bytes(item)));
        while self.is_overfull() {
            self.close(closed);
        }
    }

    fn finish(self, closed: &mut Vec<Box<Page>>) {
        let frame = Frame { first_child: self.first_child, high_key: None };
        closed.push(self.write(&rows(&self.entries, &self.overlaps), frame));
    }
}
