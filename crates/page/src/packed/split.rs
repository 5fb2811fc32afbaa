//! Finds room for an entry that cannot be patched in: a fresh encoding, or else a split.
//!
//! Each half of a split is encoded afresh, so its size is not the sum of its items' sizes. One
//! pass from each end gives the exact size of every possible half.
//!
//! A new entry can shorten the prefix or widen every row id, so that neither half holds it at any
//! cut. The page is then split without it. That always works, since part of a page never needs more
//! room than all of it, and it leaves fewer neighbours for the next try.

use std::ops::Range;

use bumpalo::Bump;
use highkey_core::Page;
use highkey_policy::{Item, Keys, Point};

use super::bytes::{HEAD, common_len};
use super::encode::{self, Frame, Row};
use super::node::{CHILD, Encoding, Node, Separator, Shape};
use super::tally::{Purpose, Tally};
use super::{Packed, child_of};
use crate::{Entry, NodeLayout, Position, SplitPlan};

/// Policies see a long run of duplicates as items of this many rows, and can cut between them.
const ROWS_IN_AN_ITEM: usize = 32;

pub(super) fn overflow<'a>(
    layout: &'a Packed,
    page: &'a Page,
    at: Position,
    entry: Entry<'a>,
    scratch: &'a Bump,
    rewritten: &mut Page,
) -> Option<Plan<'a>> {
    let node = Node::of(page);
    let old = node.entries();
    let bytes: &[u8] = scratch.alloc_slice_copy(&old.bytes[..old.used]);
    let entry_at = |row: usize| old.rows[row].entry(bytes);
    let new_row = node.entries_before(at);
    let with_new = Row::list(old.len() + 1, scratch, |row| match row == new_row {
        true => entry,
        false => entry_at(row - usize::from(row > new_row)),
    });
    let draft = Draft::new(layout, node, with_new, Some(new_row), scratch);

    if draft.leading_sizes[draft.rows.len()] + draft.frame.size() <= Packed::CAPACITY {
        encode::write(rewritten, draft.rows, draft.tally.encoding(draft.falling), draft.frame);
        layout.set_links(rewritten, layout.links(page));
        return None;
    }
    let plan = Plan::new(draft, scratch);
    if !plan.points.is_empty() {
        return Some(plan);
    }
    let without_new = Row::list(old.len(), scratch, entry_at);
    Some(Plan::new(Draft::new(layout, node, without_new, None, scratch), scratch))
}

fn zeros<T: Copy + Default>(len: usize, scratch: &Bump) -> &mut [T] {
    scratch.alloc_slice_fill_copy(len, T::default())
}

/// The rows that a page should hold, measured from the left.
struct Draft<'a> {
    layout: &'a Packed,
    purpose: Purpose,
    /// The page's encoding as it is, in which policies are told the items' sizes.
    current: Encoding,
    frame: Frame<'a>,
    rows: &'a [Row<'a>],
    new_row: Option<usize>,
    tally: Tally,
    /// The size of a page of the first `n` rows, for each `n`.
    leading_sizes: &'a [usize],
    /// Whether row ids seem to arrive in descending order.
    falling: bool,
}

impl<'a> Draft<'a> {
    fn new(
        layout: &'a Packed,
        node: Node<'a>,
        rows: &'a [Row<'a>],
        new_row: Option<usize>,
        scratch: &'a Bump,
    ) -> Draft<'a> {
        let frame = Frame::of(node);
        let purpose = match frame.first_child {
            Some(_) => Purpose::Inner,
            None if layout.postings => Purpose::LeafWithPostings,
            None => Purpose::Leaf,
        };
        let (mut tally, leading_sizes) = (Tally::new(purpose), zeros(rows.len() + 1, scratch));
        for (last, size) in leading_sizes[1..].iter_mut().enumerate() {
            tally.add_last(&rows[..last + 1]);
            *size = tally.size();
        }
        let falling = new_row.is_some_and(|new| tally.has_lowest_tid(rows[new].entry));
        let current = node.encoding;
        Draft { layout, purpose, current, frame, rows, new_row, tally, leading_sizes, falling }
    }

    /// The size of a page of the rows from `n` on, for each `n`.
    fn trailing_sizes(&self, scratch: &'a Bump) -> &'a [usize] {
        let sizes = zeros(self.rows.len() + 1, scratch);
        let mut tally = Tally::new(self.purpose);
        for start in (0..self.rows.len()).rev() {
            tally.add_first(&self.rows[start..]);
            sizes[start] = tally.size();
        }
        sizes
    }

    fn is_inner(&self) -> bool {
        self.purpose == Purpose::Inner
    }

    /// Where the item that starts at row `start` ends. The new row is always an item by itself.
    #[inline]
    fn item_end(&self, start: usize) -> usize {
        let mut end = start + 1;
        if self.purpose == Purpose::LeafWithPostings && self.new_row != Some(start) {
            let limit = self.rows.len().min(start + ROWS_IN_AN_ITEM);
            while end < limit && self.rows[end].overlap.same_key && self.new_row != Some(end) {
                end += 1;
            }
        }
        end
    }

    #[inline]
    fn item(&self, rows: Range<usize>, shared_columns: u16) -> Item {
        let (Row { entry, overlap }, current) = (self.rows[rows.start], &self.current);
        let suffix_len = entry.key.len().saturating_sub(current.prefix_len);
        let alone = current.directory_size() + current.body_size(suffix_len, entry.included.len());
        let size = match current.shape {
            Shape::Posting if overlap.same_key => rows.len() * current.tid_width,
            Shape::Posting => alone + (rows.len() - 1) * current.tid_width,
            Shape::Dense | Shape::Slotted => rows.len() * alone,
        };
        Item {
            lowest_tid: entry.tid.0,
            highest_tid: self.rows[rows.end - 1].entry.tid.0,
            size: size as u32,
            rows: rows.len() as u16,
            shared_columns,
        }
    }

    /// The whole columns in the first `len` bytes of `key`.
    #[inline]
    fn columns_in(&self, key: &[u8], len: usize) -> u16 {
        match self.layout.schema.key_columns().len() {
            // A leaf's keys are whole, which spares most of them the parsing.
            columns if len == key.len() && !self.is_inner() => columns as u16,
            1 if len < key.len() => 0,
            _ => self.layout.schema.whole_columns(&key[..len]) as u16,
        }
    }

    /// For a cut before `row`: the pivot, and the first row of the right page. An inner page's
    /// pivot moves up whole, and leaves only its child behind.
    #[inline]
    fn cut_before(&self, row: usize) -> (Separator<'a>, usize) {
        match self.is_inner() {
            true => (self.rows[row].whole(), row + 1),
            false => (self.rows[row].separator(), row),
        }
    }

    /// A leaf's pivot of the usual size that lies as close above the row before as it can. The gap
    /// between the halves then goes right, with a new row there, and so do keys that descend from it.
    fn lowest_pivot(&self, row: usize) -> Option<Vec<u8>> {
        let shared = usize::from(self.rows[row].overlap.bytes);
        let mut pivot = self.rows[row - 1].entry.key.get(..=shared)?.to_vec();
        pivot[shared] = pivot[shared].checked_add(1)?;
        (!self.is_inner() && shared < self.rows[row].entry.key.len()).then_some(pivot)
    }

    fn write(&self, page: &mut Page, rows: &[Row<'_>], frame: Frame<'_>) {
        encode::write(page, rows, Tally::of(self.purpose, rows).encoding(self.falling), frame);
    }
}

/// A draft that does not fit on one page, with its items and legal cuts.
pub(super) struct Plan<'a> {
    draft: Draft<'a>,
    items: &'a [Item],
    /// Each item's first row. An inner page's first item has no row, and is given row 0.
    first_rows: &'a [u16],
    points: &'a [Point],
    new_item: Option<usize>,
}

impl<'a> Plan<'a> {
    fn new(draft: Draft<'a>, scratch: &'a Bump) -> Plan<'a> {
        let most = draft.rows.len() + 1;
        let (items, first_rows) = (zeros::<Item>(most, scratch), zeros::<u16>(most, scratch));
        let (points, trailing_sizes) =
            (zeros::<Point>(most, scratch), draft.trailing_sizes(scratch));
        let (mut item_count, mut point_count) = (0, 0);
        if draft.is_inner() {
            (items[0], item_count) = (Item { size: CHILD as u32, rows: 1, ..Item::default() }, 1);
        }
        let (mut row, mut shared_bytes, mut columns) = (0, 0, 0);
        while row < draft.rows.len() {
            let (end, Row { entry, overlap }) = (draft.item_end(row), draft.rows[row]);
            // Three keys in a row that part at the same byte share the same columns.
            if std::mem::replace(&mut shared_bytes, overlap.bytes) != overlap.bytes {
                columns = draft.columns_in(entry.key, overlap.bytes.into());
            }
            let item = draft.item(row..end, columns);
            if let Some(point) = point(&draft, trailing_sizes, row, item_count, columns) {
                points[point_count] = point;
                point_count += 1;
            }
            (items[item_count], first_rows[item_count]) = (item, row as u16);
            (row, item_count) = (end, item_count + 1);
        }
        let (items, first_rows) = (&items[..item_count], &first_rows[..item_count]);
        // An inner page's first item and its second both have row 0, and the second may be new.
        let new_item = draft
            .new_row
            .and_then(|new| first_rows.iter().rposition(|&row| usize::from(row) == new));
        Plan { draft, items, first_rows, points: &points[..point_count], new_item }
    }
}

/// The cut before `row`, if both halves keep a key and fit.
#[inline]
fn point(
    draft: &Draft<'_>,
    trailing_sizes: &[usize],
    row: usize,
    first_right: usize,
    shared_columns: u16,
) -> Option<Point> {
    let (pivot, right_start) = draft.cut_before(row);
    if row == 0 || right_start == draft.rows.len() {
        return None;
    }
    let free = |used: usize| Packed::CAPACITY.checked_sub(used).map(|free| free as u32);
    Some(Point {
        first_right: first_right as u32,
        left_free: free(draft.leading_sizes[row] + pivot.size())?,
        right_free: free(trailing_sizes[right_start] + draft.frame.size())?,
        kept_columns: shared_columns + 1,
        pivot_size: (pivot.size() + HEAD + CHILD) as u16,
    })
}

impl Keys for Plan<'_> {
    fn key(&self, item: usize) -> &[u8] {
        if item == 0 && self.draft.is_inner() {
            return &[];
        }
        self.draft.rows[usize::from(self.first_rows[item])].entry.key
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
        self.new_item
    }

    fn columns_shared_with_high_key(&self) -> u16 {
        let (Some(new), Some(high_key)) = (self.draft.new_row, self.draft.frame.high_key) else {
            return 0;
        };
        let key = self.draft.rows[new].entry.key;
        self.draft.columns_in(key, common_len(key, high_key.key))
    }

    fn cut(&self, first_right: usize, left: &mut Page, right: &mut Page) {
        let (draft, row) = (&self.draft, usize::from(self.first_rows[first_right]));
        let (mut pivot, right_start) = draft.cut_before(row);
        let lowered = (draft.new_row == Some(row)).then(|| draft.lowest_pivot(row)).flatten();
        pivot.key = lowered.as_deref().unwrap_or(pivot.key);
        let first_child = draft.is_inner().then(|| child_of(draft.rows[row].entry.included));
        draft.write(left, &draft.rows[..row], Frame { high_key: Some(pivot), ..draft.frame });
        draft.write(right, &draft.rows[right_start..], Frame { first_child, ..draft.frame });
    }
}
