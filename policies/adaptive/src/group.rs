//! Finds a run from where the new key stands, which holds however row ids are given out.
//!
//! Keys that share their leading columns form a group. A key in no order lands at the end of a group
//! of n once in n times, and a run's key always does. So a large group that the new key extends is
//! taken for a run.

use std::ops::Range;

use highkey_policy::{Answer, Item, Point, SplitView};

/// With fewer different keys in a group, chance would put the new one at its end too often.
const FEWEST_KEYS: usize = 24;

/// A group with less than one item in this many of the page's gains nothing from a cut of its own.
const SMALLEST_SHARE: usize = 8;

/// The share of a page that rows ahead of a run may take from each page that it fills. More than
/// that get a page of their own. The run's pace is unknown here, so this cannot be weighed.
const MOST_CARRIED: f64 = 0.25;

/// A group of keys that grows at one end.
pub(super) struct Group<'a> {
    view: &'a SplitView<'a>,
    pub(super) ascends: bool,
    /// How many leading columns its keys share.
    columns: u16,
    items: Range<usize>,
}

impl<'a> Group<'a> {
    /// The narrowest group that the new item extends, of those that are large enough to tell.
    pub(super) fn extended_by(view: &'a SplitView<'a>, new: usize) -> Option<Self> {
        let (items, page) = (view.items(), view.page());
        let next = items.get(new + 1);
        let before = items[new].shared_columns;
        let after = next.map_or(page.columns_shared_with_high_key, |next| next.shared_columns);
        // A repeated key may be one row that is updated again and again, which goes nowhere.
        if before.max(after) >= page.key_columns {
            return None;
        }
        let around = |columns| {
            let parts = |item: &Item| item.shared_columns < columns;
            let start = items[..=new].iter().rposition(parts).unwrap_or(0);
            let len = items[new + 1..].iter().position(parts).unwrap_or(items.len() - new - 1);
            Self { view, ascends: before > after, columns, items: start..new + 1 + len }
        };
        (before.min(after) + 1..=before.max(after)).rev().map(around).find(Self::is_large)
    }

    fn is_large(&self) -> bool {
        let (items, columns) = (self.view.items(), self.view.page().key_columns);
        let keys = items[self.items.clone()].iter().filter(|item| item.shared_columns < columns);
        self.items.len() * SMALLEST_SHARE >= items.len() && keys.count() >= FEWEST_KEYS
    }

    /// Cuts between groups where it can, and otherwise leaves a page about `fill` full behind.
    pub(super) fn choose(&self, fill: f64) -> Option<Answer> {
        let (view, len) = (self.view, self.view.items().len());
        let (head, has_others_behind, aim) = match self.ascends {
            true => (self.items.end, self.items.start > 0, fill),
            false => (self.items.start, self.items.end < len, 1.0 - fill),
        };
        if has_others_behind {
            // They are likely runs too, and each half then has a head that will fill it.
            let between_groups = |point: &Point| point.kept_columns <= self.columns;
            return view.ranking(0.5).best_where(between_groups).map(Point::split);
        }
        if let Some(point) = view.point(head)
            && self.fill_behind(point) < fill - MOST_CARRIED
        {
            return Some(point.split());
        }
        // The chain already fills the last leaf.
        if view.page().rightmost && head == len {
            return None;
        }
        let is_behind = |point: &Point| match self.ascends {
            true => (point.first_right as usize) < head,
            false => (point.first_right as usize) > head,
        };
        view.ranking(aim).best_where(is_behind).map(Point::split)
    }

    fn fill_behind(&self, point: &Point) -> f64 {
        let free = if self.ascends { point.left_free } else { point.right_free };
        1.0 - f64::from(free) / f64::from(self.view.page().capacity)
    }
}
