//! The seam between the tree and the bytes of its pages.
//!
//! Layouts differ in where a key equal to a pivot goes, in what a split does to free space and in
//! how far a pivot is cut. All of that stays behind this trait.

use std::ops::Range;

use bumpalo::Bump;
use highkey_core::{Damage, Page, PageId, Result};
use highkey_key::Schema;
use highkey_policy::{Item, Keys, Point};

use crate::sealed::Sealed;
use crate::{
    Cpu, Downlink, Entries, Entry, Found, Links, NewItem, Patch, Pivot, Position, Redistribution,
    Target,
};

/// The format of a tree's pages, for one schema.
///
/// Every method but [`validate`](Self::validate) takes a page that has passed it and is not
/// deleted, and then does not panic, even if the page's keys are out of order. A page given to be
/// filled is all zeros, and keeps its hole zero.
///
/// Only this crate can implement it, so that it can gain methods.
pub trait NodeLayout: Sealed + Clone + Send + Sync + 'static {
    /// Where a page keeps its [`Links`].
    const LINKS_AT: usize;

    /// The bytes that a page has for items and its high key.
    const CAPACITY: usize;

    /// A layout's patches start with a byte below this. The tree uses the others.
    const PATCH_OPS: u8 = 0x80;

    /// A [`Target`], prepared for comparison with many pages.
    type Probe<'a>;

    /// The layout's name, as users choose it.
    fn name(&self) -> &'static str;

    /// The columns of the index.
    fn schema(&self) -> &Schema;

    /// Whether entries of one key may share it in a posting list.
    fn deduplicates(&self) -> bool;

    /// A shortcut that may always say no: whether the entry at this place of a leaf has another key
    /// than the one before it.
    #[doc(hidden)]
    #[inline]
    fn surely_starts_key(&self, _page: &Page, _at: Position) -> bool {
        false
    }

    /// Whether entries of one key are in row id order, so that every entry has one place.
    fn orders_by_tid(&self) -> bool {
        true
    }

    /// Refuses an entry that no page could hold.
    fn accept(&self, entry: Entry<'_>) -> Result<()>;

    /// Prepares a search. Fails if the target's bytes are not columns of the schema.
    fn probe<'a>(&self, target: Target<'a>) -> Result<Self::Probe<'a>>;

    // Reading.

    /// Checks that the other methods can walk the page, whose links are known to be plausible.
    fn validate(&self, page: &Page) -> Result<(), Damage>;

    /// The page's siblings, level and state.
    #[inline(always)]
    fn links(&self, page: &Page) -> Links {
        Links::read(page, Self::LINKS_AT)
    }

    /// Searches an inner page. `None` if the target lies beyond its high key.
    fn route(&self, cpu: impl Cpu, page: &Page, probe: &Self::Probe<'_>) -> Option<Downlink>;

    /// Searches a leaf. `None` if the target lies beyond its high key.
    fn seek(&self, cpu: impl Cpu, page: &Page, probe: &Self::Probe<'_>) -> Option<Found>;

    /// Starts to fetch what a [`seek`](Self::seek) for the target will read beyond the page's top.
    #[inline]
    fn prefetch(&self, _cpu: impl Cpu, _page: &Page, _probe: &Self::Probe<'_>) {}

    /// Whether a glance shows that the target lies beyond every key of a leaf, its high key aside.
    /// That spares an append its search. False says nothing.
    #[inline]
    fn lies_past_last(&self, _page: &Page, _probe: &Self::Probe<'_>) -> bool {
        false
    }

    /// The number of items on a leaf, or of downlinks on an inner page.
    fn item_count(&self, page: &Page) -> usize;

    /// The place `rows` entries after `from` on a leaf, or its end.
    fn advance(&self, page: &Page, from: Position, rows: usize) -> Position;

    /// The place `rows` entries before `from` on a leaf, or its start.
    fn retreat(&self, page: &Page, from: Position, rows: usize) -> Position;

    /// Appends a leaf's entries between two places to `out`; none if the range is reversed.
    fn read(&self, page: &Page, range: Range<Position>, out: &mut Entries);

    /// Appends the next `rows` entries of a leaf, or all that are left, and returns where they end.
    #[inline]
    fn read_on(
        &self,
        _cpu: impl Cpu,
        page: &Page,
        from: Position,
        rows: usize,
        out: &mut Entries,
    ) -> Position {
        let end = self.advance(page, from, rows);
        self.read(page, from..end, out);
        end
    }

    /// Appends the entry at `at`, which a search has found to start with `leading`.
    #[inline]
    #[doc(hidden)]
    fn read_match(&self, page: &Page, at: Position, _leading: &[u8], out: &mut Entries) {
        self.read(page, at..self.advance(page, at, 1), out);
    }

    /// The included columns of the entry that a search matched at `at`, if the page has them as they
    /// are, in one piece.
    #[doc(hidden)]
    #[inline]
    fn lend_included<'p>(&self, _page: &'p Page, _at: Position) -> Option<&'p [u8]> {
        None
    }

    /// The child of an inner page's downlink.
    fn child(&self, page: &Page, slot: usize) -> PageId;

    /// The lower bound of an inner page's downlink. The first has none.
    fn pivot(&self, page: &Page, slot: usize) -> Option<Pivot>;

    /// The page's upper bound. The rightmost page of a level has none.
    fn high_key(&self, page: &Page) -> Option<Pivot>;

    /// Whether the high key has these leading columns, so that entries with them may lie both on
    /// this leaf and to its right.
    fn may_continue(&self, page: &Page, leading: &[u8]) -> bool {
        self.high_key(page).is_some_and(|high_key| high_key.key.starts_with(leading))
    }

    /// Whether an entry may be on a leaf that lies between these pivots.
    fn admits(&self, low: Option<&Pivot>, high: Option<&Pivot>, entry: Entry<'_>) -> bool;

    /// How much of [`CAPACITY`](Self::CAPACITY) is unused.
    fn free_space(&self, page: &Page) -> usize;

    /// How many of a leaf's bytes hold what, to explain an index's size.
    fn payload(&self, page: &Page) -> Payload;

    // Changing. The tree logs what these produce before it touches the page.

    /// Makes `page` a leaf without entries or high key. The caller sets its links.
    fn init_leaf(&self, page: &mut Page);

    /// Sets the page's links.
    fn set_links(&self, page: &mut Page, links: Links) {
        page.put(Self::LINKS_AT, &links.to_bytes());
    }

    /// Describes adding an item, and returns true, if it fits on the page as that is.
    fn insert_patch(&self, page: &Page, at: Position, item: NewItem<'_>, out: &mut Patch) -> bool;

    /// Describes putting `entry` in place of the one with its key that a search matched at `at`, and
    /// returns true, if no other on the page has that key and nothing has to move.
    #[doc(hidden)]
    #[inline]
    fn replace_patch(
        &self,
        _page: &Page,
        _at: Position,
        _new: Entry<'_>,
        _out: &mut Patch,
    ) -> bool {
        false
    }

    /// Describes removing the entry that a search [matched](Found::matched) at `at`.
    fn remove_patch(&self, page: &Page, at: Position, out: &mut Patch);

    /// Applies a patch, leaving the page valid. Any other bytes are an error.
    fn patch(&self, page: &mut Page, patch: &[u8]) -> Result<(), Damage>;

    /// Appends the patch that takes `patch` back, given the page before it, and returns true, if
    /// there is one. Any bytes are allowed.
    fn invert(&self, page: &Page, patch: &[u8], undo: &mut Vec<u8>) -> bool;

    /// Handles an item for which [`insert_patch`](Self::insert_patch) found no room. If the page
    /// holds it once written afresh, fills `rewritten`, links included, and returns `None`.
    /// Otherwise returns the ways to split it.
    fn overflow<'a>(
        &'a self,
        page: &'a Page,
        at: Position,
        item: NewItem<'a>,
        scratch: &'a Bump,
        rewritten: &mut Page,
    ) -> Option<impl SplitPlan + use<'a, Self>>;

    /// Copies a leaf, links included, with only the entries whose number on it `keep` picks.
    fn retain(&self, page: &Page, keep: impl FnMut(usize) -> bool, out: &mut Page);

    /// Copies an inner page, links included, without downlink `slot`, which is not the last. The
    /// next child takes over its range.
    fn remove_downlink(&self, page: &Page, slot: usize, out: &mut Page);

    /// Describes removing downlink `slot`, which is not the first, with its pivot. That would move
    /// its range left, so it is only a step towards putting another pivot there.
    #[doc(hidden)]
    fn remove_pivot_patch(&self, page: &Page, slot: usize, out: &mut Patch);

    /// Shares the entries of neighbouring leaves among new pages, one more than there are sizes.
    /// `None` if they do not fit, or are too few. The caller sets the links.
    #[doc(hidden)]
    fn redistribute(&self, request: &Redistribution<'_>) -> Option<Vec<Box<Page>>>;

    /// Fills `out` with the downlinks of an inner page and its right sibling, and returns true, if
    /// they fit. The caller sets its links.
    #[doc(hidden)]
    fn join(&self, left: &Page, right: &Page, out: &mut Page) -> bool;

    /// Starts to fill the pages of one level from left to right, leaves to `fill_factor` percent.
    fn builder(&self, level: BuildLevel, fill_factor: u8) -> impl PageBuilder + use<Self>;
}

/// The bytes of a leaf that hold data. The rest is free space and bookkeeping.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Payload {
    /// Key and included values, as often as they are stored.
    pub keys: usize,
    /// Row ids.
    pub row_ids: usize,
    /// The high key.
    pub high_key: usize,
}

/// A page that must split, as split policies see it.
pub trait SplitPlan: Keys {
    /// The page's items, in order.
    fn items(&self) -> &[Item];

    /// The cuts after which both halves fit, in order. Only a damaged page has none.
    fn points(&self) -> &[Point];

    /// Which item is the new one. `None` if no cut could hold it, so that the page is split without
    /// it and the insert must be tried again.
    fn new_item(&self) -> Option<usize>;

    /// The leading columns that the new item shares with the page's high key.
    fn columns_shared_with_high_key(&self) -> u16;

    /// Fills the two halves for one of the points. The caller sets their links.
    fn cut(&self, first_right: usize, left: &mut Page, right: &mut Page);
}

/// The level that a [`PageBuilder`] fills.
#[derive(Clone, Copy, Debug)]
pub enum BuildLevel {
    /// Level 0.
    Leaves,
    /// A level above it.
    Inner {
        /// The leftmost page of the level below.
        first_child: PageId,
    },
}

/// Packs sorted items into pages. The caller sets their links before reading them.
pub trait PageBuilder: Send + 'static {
    /// Takes the next item, and appends any page that is now complete, with its high key.
    fn push(&mut self, item: NewItem<'_>, closed: &mut Vec<Box<Page>>);

    /// Appends the remaining pages: at least one, and the last without a high key.
    fn finish(self, closed: &mut Vec<Box<Page>>);
}
