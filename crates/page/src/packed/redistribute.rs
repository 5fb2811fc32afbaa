//! Writes packed pages afresh from the rows of several: leaves that are spread or merged, and inner
//! pages that are joined. Each page gets the encoding that suits its own rows.

use std::ops::Range;

use bumpalo::Bump;
use highkey_core::{Page, Tid};
use smallvec::SmallVec;

use super::Packed;
use super::encode::{self, Frame};
use super::node::Node;
use super::row::Row;
use super::tally::{Grouping, Purpose, Tally};
use crate::redistribute::Items;
use crate::{Entries, Entry, NodeLayout, PageSize, Position, Redistribution};

/// Decodes the leaves, with any new entry in its place, into one list of rows for the request to
/// divide.
pub(super) fn redistribute(
    layout: &Packed,
    request: &Redistribution<'_>,
) -> Option<Vec<Box<Page>>> {
    let (mut old, mut ends) = (Entries::default(), SmallVec::<[usize; 8]>::new());
    for leaf in request.leaves {
        layout.read(leaf, Position::START..Position::before(layout.item_count(leaf)), &mut old);
        ends.push(old.len() + usize::from(request.new.is_some()));
    }
    let first = Node::of(request.leaves[0]);
    let new = request.new.map(|(at, entry)| (first.entries_before(at), entry));
    let scratch = Bump::with_capacity((old.len() + 1) * size_of::<Row<'_>>());
    let old_at = |row: usize| old.rows[row].entry(&old.bytes);
    let rows = Row::list(*ends.last()?, &scratch, |row| match new {
        Some((place, entry)) if row == place => entry,
        Some((place, _)) if row > place => old_at(row - 1),
        _ => old_at(row),
    });
    let is_lowest = |new: Entry<'_>| rows[..ends[0]].iter().all(|row| row.entry.tid >= new.tid);
    // A full leaf has been grouped by now if that pays, so others are not measured as groups.
    let has_groups = request.leaves.iter().any(|leaf| Node::of(leaf).encoding.is_grouped());
    let grouping = if has_groups { Grouping::IfWorthIt } else { Grouping::Never };
    let rows = Rows {
        layout,
        rows,
        purpose: Purpose { grouping, ..layout.leaves() },
        falling: new.is_some_and(|(_, entry)| is_lowest(entry)),
        last_frame: Frame::of(Node::of(request.leaves.last()?)),
    };
    request.carry_out(&rows, &ends)
}

pub(super) fn join(layout: &Packed, left: &Page, right: &Page, out: &mut Page) -> bool {
    let (left, right) = (Node::of(left), Node::of(right));
    let Some(between) = left.high_key() else { return false };
    let (before, after, child) = (left.entries(), right.entries(), right.child(0).0.to_le_bytes());
    let between = Entry { key: between.key, tid: Tid(between.tid), included: &child };
    let entries: Vec<_> = before.iter().chain([between]).chain(after.iter()).collect();
    let scratch = Bump::new();
    let rows = Rows {
        layout,
        rows: Row::list(entries.len(), &scratch, |row| entries[row]),
        purpose: Purpose::INNER,
        falling: false,
        last_frame: Frame { first_child: left.first_child(), high_key: right.high_key() },
    };
    rows.write(0..entries.len(), out)
}

struct Rows<'a> {
    layout: &'a Packed,
    rows: &'a [Row<'a>],
    purpose: Purpose,
    /// Whether row ids seem to arrive in descending order.
    falling: bool,
    last_frame: Frame<'a>,
}

impl<'a> Items for Rows<'a> {
    fn write_some(&self, items: Range<usize>, size: PageSize, page: &mut Page) -> usize {
        let rows = &self.rows[items.start..=items.end];
        // The size of a page of the first `n` rows, for each `n` that has been tried.
        let (mut sizes, mut used) = (Vec::with_capacity(rows.len()), 0);
        sizes.push(0);
        let mut tally = Tally::filled(
            self.purpose,
            #[inline(always)]
            |tally| {
                while used < size.bytes() && sizes.len() < rows.len() || sizes.len() == 1 {
                    tally.add_last(&rows[..sizes.len()]);
                    used = tally.size();
                    sizes.push(used);
                }
            },
        );
        let tried = sizes.len() - 1;
        // Beside a page of short rows, one too many matters less than measuring again.
        let is_close = used <= size.bytes() + Packed::CAPACITY / 128;
        let most = tried - usize::from(!is_close && !size.takes(sizes[tried - 1], used));
        let fits =
            |&n: &usize| sizes[n] + rows[n].separator().size() <= size.limit(Packed::CAPACITY);
        // One row and any high key always fit.
        let count = (1..=most).rfind(fits).unwrap_or(1);
        if count != tried {
            tally = Tally::of(self.purpose, &rows[..count]);
        }
        let frame = Frame { first_child: None, high_key: Some(rows[count].separator()) };
        encode::write(page, &rows[..count], tally.encoding(self.falling), frame);
        items.start + count
    }

    fn write(&self, items: Range<usize>, page: &mut Page) -> bool {
        let ending_at =
            |next: &Row<'a>| Frame { first_child: None, high_key: Some(next.separator()) };
        let (frame, rows) =
            (self.rows.get(items.end).map_or(self.last_frame, ending_at), &self.rows[items]);
        let tally = Tally::of(self.purpose, rows);
        let fits = tally.size() + frame.size() <= Packed::CAPACITY;
        if fits {
            encode::write(page, rows, tally.encoding(self.falling), frame);
        }
        fits
    }

    fn shared_columns(&self, item: usize) -> usize {
        let Row { entry, overlap, .. } = self.rows[item];
        self.layout.schema.whole_columns(&entry.key[..overlap.bytes.into()])
    }
}
