//! What a policy sees: the page as if the new item were on it, the same for every layout.
//!
//! Invariant: points ascend by `first_right` and are never empty. They need not be consecutive.

use std::fmt;

/// A policy's answer to one split.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Answer {
    /// No opinion: ask the next policy.
    Pass,
    /// Ask the next policy, aiming at this left fill, from 0 to 1.
    Aim(f64),
    /// Cut before the item at this index, which must be a point's `first_right`.
    Split(usize),
}

/// One item of the page: a row, a posting list or, on an inner page, a pivot.
///
/// The fields are frozen, so that items cross the C interface as a plain array.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Item {
    /// The lowest row id it holds.
    pub lowest_tid: u64,
    /// The highest row id it holds.
    pub highest_tid: u64,
    /// The bytes it takes on the page, its slot included.
    pub size: u32,
    /// The rows it holds: more than one in a posting list.
    pub rows: u16,
    /// The leading key columns it shares with the item before it; 0 for the first item.
    pub shared_columns: u16,
}

/// A cut that leaves both halves fitting their pages.
///
/// The fields are frozen, so that points cross the C interface as a plain array.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Point {
    /// The index of the first item to go right.
    pub first_right: u32,
    /// The bytes left free on the left page, after its new high key.
    pub left_free: u32,
    /// The bytes left free on the right page.
    pub right_free: u32,
    /// The columns the pivot must keep. One more than the key has means it needs a row id too.
    pub kept_columns: u16,
    /// The pivot's size in bytes. On an inner page, the size of the first right item.
    pub pivot_size: u16,
}

impl Point {
    /// The answer that cuts the page here.
    #[inline]
    pub fn split(&self) -> Answer {
        Answer::Split(self.first_right as usize)
    }
}

/// What holds for the page as a whole. Start from `default()` and assign the fields.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PageFacts {
    /// The height above the leaves, which are level 0.
    pub level: u32,
    /// Whether the page is the first of its level.
    pub leftmost: bool,
    /// Whether the page is the last of its level, and so has no high key.
    pub rightmost: bool,
    /// The key's columns, not counting the row id.
    pub key_columns: u16,
    /// The index's fill factor as a fraction, such as 0.9.
    pub fill_factor: f64,
    /// The bytes a page has for items and high key.
    pub capacity: u32,
    /// The index of the item being inserted, or `None` when the page splits without it.
    pub new_item: Option<usize>,
    /// The leading key columns the new item shares with the high key; 0 on a rightmost page.
    pub columns_shared_with_high_key: u16,
}

impl PageFacts {
    /// Whether the page is a leaf.
    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.level == 0
    }

    /// The left fill a chain starts from. Ascending keys never return to the left half of a
    /// rightmost page, so it is left fuller than the even split that other pages get.
    pub fn starting_aim(&self) -> f64 {
        match (self.rightmost, self.is_leaf()) {
            (true, true) => self.fill_factor,
            (true, false) => 0.7,
            (false, _) => 0.5,
        }
    }
}

/// The items' keys, on demand: most policies never ask, and decoding them costs time.
pub trait Keys {
    /// The key of the item at this index, as bytes that compare in key order.
    fn key(&self, item: usize) -> &[u8];

    /// Whether there are such bytes. A server has none for text under a collation, for example.
    fn has_keys(&self) -> bool {
        true
    }
}

impl Keys for Vec<Vec<u8>> {
    fn key(&self, item: usize) -> &[u8] {
        &self[item]
    }
}

/// A read-only description of a page that must split.
#[derive(Clone, Copy)]
pub struct SplitView<'a> {
    page: PageFacts,
    items: &'a [Item],
    points: &'a [Point],
    keys: &'a dyn Keys,
}

impl<'a> SplitView<'a> {
    /// Describes a page. `points` must ascend by `first_right`.
    ///
    /// # Panics
    ///
    /// If there is no point, or the new item is not among the items.
    pub fn new(
        page: PageFacts,
        items: &'a [Item],
        points: &'a [Point],
        keys: &'a dyn Keys,
    ) -> Self {
        assert!(!points.is_empty(), "a page that splits has a legal point");
        assert!(page.new_item.is_none_or(|new| new < items.len()), "the new item is an item");
        debug_assert!(points.is_sorted_by(|a, b| a.first_right < b.first_right));
        debug_assert!(points.iter().all(|p| (1..items.len()).contains(&(p.first_right as usize))));
        Self { page, items, points, keys }
    }

    /// What holds for the page as a whole.
    #[inline]
    pub fn page(&self) -> &PageFacts {
        &self.page
    }

    /// The items in key order, the new one included and the high key not.
    #[inline]
    pub fn items(&self) -> &'a [Item] {
        self.items
    }

    /// The legal cuts from left to right: at least one, and perhaps with gaps.
    #[inline]
    pub fn points(&self) -> &'a [Point] {
        self.points
    }

    /// The cut just before this item, if it is legal.
    pub fn point(&self, first_right: usize) -> Option<&'a Point> {
        let found = self.points.binary_search_by_key(&first_right, |p| p.first_right as usize);
        found.ok().map(|index| &self.points[index])
    }

    /// Whether [`key`](Self::key) can be called. In highkey's own trees it always can.
    pub fn has_keys(&self) -> bool {
        self.keys.has_keys()
    }

    /// An item's key, as bytes that compare in key order.
    ///
    /// # Panics
    ///
    /// If there is no such item, or the view has no keys.
    pub fn key(&self, item: usize) -> &'a [u8] {
        assert!(item < self.items.len(), "no item {item} among {}", self.items.len());
        self.keys.key(item)
    }

    /// Whether this cut falls between equal keys, so that only a row id tells the halves apart.
    #[inline]
    pub fn divides_duplicates(&self, point: &Point) -> bool {
        point.kept_columns > self.page.key_columns
    }
}

impl fmt::Debug for SplitView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SplitView")
            .field("page", &self.page)
            .field("items", &self.items)
            .field("points", &self.points)
            .finish_non_exhaustive()
    }
}
