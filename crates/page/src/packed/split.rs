//! Finds room for an entry that cannot be patched in: a fresh encoding, or else a split.
//!
//! Each half of a split is encoded afresh, so its size is not the sum of its items' sizes. One
//! pass from each end gives the exact size of every possible half.
//!
//! A new entry can shorten the prefix or widen every row id, so that neither half holds it at any
//! cut. The page is then split without it. That always works, since part of a page never needs more
//! room than all of it, and it leaves fewer neighbours for the next try.
//!
//! For a grouped leaf that is so only if its groups stay as they are and it stays grouped however
//! little that saves. So those are the terms of the last tries.

use std::ops::Range;

use bumpalo::Bump;
use highkey_core::Page;
use highkey_policy::{Item, Keys, Point};

use super::encode::{self, Frame};
use super::grouped::{Leaf, MOST_ROWS};
use super::node::{CHILD, Encoding, Node, Separator, Shape};
use super::row::Row;
use super::tally::{Grouping, Purpose, Tally};
use super::{Packed, child_of};
use crate::bytes::{HEAD, common_len};
use crate::{Entry, NodeLayout, Position, SplitPlan};

/// Policies see a long run of duplicates as items of this many rows, and can cut between them.
const ROWS_IN_AN_ITEM: usize = 32;

/// Written afresh, a grouped leaf nearly always gains a few bytes. They are not worth an image in the
/// log, so it splits unless this many are then free.
const LEAST_GAIN: usize = Packed::CAPACITY / 32;

/// Writes the page afresh with the new entry and gives `None`, if that makes room. Otherwise it
/// plans a split, which leaves the entry out if no cut has room for it.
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
    let with_new = |row: usize| match row == new_row {
        true => entry,
        false => entry_at(row - usize::from(row > new_row)),
    };
    let usual = if node.first_child().is_some() { Purpose::INNER } else { layout.leaves() };
    let tight = Purpose { grouping: Grouping::IfSmaller, ..usual };
    // Most pages that are not grouped stay so, and their halves are not measured as groups.
    let plain = Purpose { grouping: Grouping::Never, ..usual };
    let purposes = if node.encoding.is_grouped() { &[usual, tight][..] } else { &[plain][..] };

    for &purpose in purposes {
        let rows = list(node, purpose, Some(new_row), old.len() + 1, scratch, with_new);
        let mut draft = Draft::new(layout, node, purpose, rows, Some(new_row), scratch);
        if purpose == plain && plain != usual && draft.tally.is_worth_grouping(rows) {
            draft = Draft::new(layout, node, usual, rows, Some(new_row), scratch);
        }
        let is_optional = node.encoding.is_grouped() && purpose != tight;
        let room = Packed::CAPACITY - if is_optional { LEAST_GAIN } else { 0 };
        if draft.leading_sizes[draft.rows.len()] + draft.frame.size() <= room {
            encode::write(rewritten, draft.rows, draft.tally.encoding(draft.falling), draft.frame);
            layout.set_links(rewritten, layout.links(page));
            return None;
        }
        let plan = Plan::new(draft, scratch);
        if !plan.points.is_empty() {
            return Some(plan);
        }
    }
    let purpose = purposes[purposes.len() - 1];
    let rows = list(node, purpose, None, old.len(), scratch, entry_at);
    Some(Plan::new(Draft::new(layout, node, purpose, rows, None, scratch), scratch))
}

/// The rows of a page and any new one. A grouped leaf keeps its groups, since other ones would often
/// save a few bytes, and it would be written afresh many times before it split.
#[inline]
fn list<'a>(
    node: Node<'_>,
    purpose: Purpose,
    new_row: Option<usize>,
    len: usize,
    scratch: &'a Bump,
    entry: impl Fn(usize) -> Entry<'a>,
) -> &'a [Row<'a>] {
    if !node.encoding.is_grouped() {
        return Row::list(len, scratch, entry);
    }
    let (rows, tight) =
        (Row::ungrouped(len, scratch, entry), purpose.grouping == Grouping::IfSmaller);
    let shifted = |row: usize| row + usize::from(new_row.is_some_and(|new| row >= new));
    let mut start = 0;
    for span in Leaf::of(node).spans().skip(1) {
        // Groups that deletes have thinned are joined.
        if tight || shifted(span.end) - start > MOST_ROWS / 2 {
            start = shifted(span.start);
            rows[start].overlap.parts = true;
        }
    }
    if let Some(new) = new_row {
        let start = (1..=new).rfind(|&row| rows[row].overlap.parts).unwrap_or(0);
        let end = (new + 1..len).find(|&row| rows[row].overlap.parts).unwrap_or(len);
        // On the last tries it is alone, and so makes no other row wider.
        if tight {
            rows[new..].iter_mut().take(2).for_each(|row| row.overlap.parts = true);
        } else if end - start > MOST_ROWS {
            rows[new.max(start + 1)].overlap.parts = true;
        }
    }
    rows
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
    /// Measures every leading run of the rows in one pass, which gives the left half's size at each
    /// cut.
    fn new(
        layout: &'a Packed,
        node: Node<'a>,
        purpose: Purpose,
        rows: &'a [Row<'a>],
        new_row: Option<usize>,
        scratch: &'a Bump,
    ) -> Draft<'a> {
        let frame = Frame::of(node);
        let leading_sizes = zeros(rows.len() + 1, scratch);
        let tally = Tally::filled(
            purpose,
            #[inline(always)]
            |tally| {
                for (last, size) in leading_sizes[1..].iter_mut().enumerate() {
                    tally.add_last(&rows[..last + 1]);
                    *size = tally.size();
                }
            },
        );
        let falling = new_row.is_some_and(|new| tally.has_lowest_tid(rows[new].entry));
        let current = node.encoding;
        Draft { layout, purpose, current, frame, rows, new_row, tally, leading_sizes, falling }
    }

    /// The size of a page of the rows from `n` on, for each `n`.
    fn trailing_sizes(&self, scratch: &'a Bump) -> &'a [usize] {
        let sizes = zeros(self.rows.len() + 1, scratch);
        Tally::filled(
            self.purpose,
            #[inline(always)]
            |tally| {
                for start in (0..self.rows.len()).rev() {
                    tally.add_first(&self.rows[start..]);
                    sizes[start] = tally.size();
                }
            },
        );
        sizes
    }

    fn is_inner(&self) -> bool {
        self.purpose.inner
    }

    /// Where the item that starts at row `start` ends. The new row is always an item by itself.
    #[inline]
    fn item_end(&self, start: usize) -> usize {
        let mut end = start + 1;
        if self.purpose.postings && self.new_row != Some(start) {
            let limit = self.rows.len().min(start + ROWS_IN_AN_ITEM);
            while end < limit && self.rows[end].overlap.same_key && self.new_row != Some(end) {
                end += 1;
            }
        }
        end
    }

    /// What a policy is shown of these rows. Their size is as the page is encoded now, and on a
    /// grouped leaf an estimate.
    #[inline]
    fn item(&self, rows: Range<usize>, shared_columns: u16) -> Item {
        let (Row { entry, overlap }, current) = (self.rows[rows.start], &self.current);
        let suffix_len = entry.key.len().saturating_sub(current.prefix_len);
        let alone = current.directory_size() + current.body_size(suffix_len, entry.included.len());
        let size = match current.shape {
            Shape::Posting if overlap.same_key => rows.len() * current.tid_width,
            Shape::Posting => alone + (rows.len() - 1) * current.tid_width,
            Shape::Dense | Shape::Slotted => rows.len() * alone,
            Shape::Grouped => {
                let unshared = entry.key.len() - usize::from(overlap.bytes);
                let key = if overlap.same_key { 0 } else { 2 + unshared.min(suffix_len) };
                key + rows.len() * (current.tid_width + entry.included.len())
            }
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
    /// Lists the items that a policy sees, and the legal cuts between them.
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
