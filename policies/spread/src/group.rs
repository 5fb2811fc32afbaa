//! The group of keys that a new item extends: those that share its leading columns, or its whole key.
//!
//! A group that grows at one end leaves rows behind that no insert comes back to. A page with only
//! such rows stays as full as it is left, so spreading them about costs room for good. That is worth
//! it only for a group that will stay smaller than a page for long.

use std::ops::Range;

use highkey_policy::{Item, SplitView};

/// With fewer rows, their ids say little about a group's pace.
const FEWEST_ROWS: u64 = 24;

/// A group with less of the page is lost among the others, however fast it grows.
const SMALLEST_SHARE: f64 = 0.01;

pub(crate) struct Group<'a> {
    items: &'a [Item],
    /// The index of the first item after it.
    pub(crate) end: usize,
    /// How many leading columns its keys share.
    pub(crate) columns: u16,
    /// Its part of the page's bytes.
    pub(crate) share: f64,
}

impl<'a> Group<'a> {
    /// The widest group that has the new item at one end, if it is at the end of any.
    pub(crate) fn extended(view: &SplitView<'a>) -> Option<Self> {
        let (items, page, new) = (view.items(), view.page(), view.page().new_item?);
        let before = items[new].shared_columns;
        let after =
            items.get(new + 1).map_or(page.columns_shared_with_high_key, |it| it.shared_columns);
        let columns = (before != after).then_some(before.min(after) + 1)?;
        let parts = |item: &Item| item.shared_columns < columns;
        let start = items[..=new].iter().rposition(parts).unwrap_or(0);
        let end = items[new + 1..].iter().position(parts).map_or(items.len(), |len| new + 1 + len);
        let bytes = |range: Range<usize>| {
            items[range].iter().map(|item| u64::from(item.size)).sum::<u64>() as f64
        };
        let share = bytes(start..end) / bytes(0..items.len());
        Some(Self { items: &items[start..end], end, columns, share })
    }

    /// Whether it gets more than this share of all new rows, as far as its row ids tell.
    pub(crate) fn is_faster_than(&self, pace: f64) -> bool {
        let (mut rows, mut oldest, mut newest) = (0, u64::MAX, 0);
        for item in self.items {
            rows += u64::from(item.rows);
            (oldest, newest) = (oldest.min(item.lowest_tid), newest.max(item.highest_tid));
        }
        let can_tell = rows >= FEWEST_ROWS && self.share > SMALLEST_SHARE && newest > oldest;
        can_tell && rows as f64 > pace * (newest - oldest) as f64
    }
}
