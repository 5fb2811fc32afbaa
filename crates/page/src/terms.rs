//! The terms in which the tree talks to a layout.
//!
//! Keys cross this seam in `highkey-key`'s order-preserving encoding, whatever a layout stores.

use std::fmt;

use highkey_core::{PageId, Tid};
use highkey_key::Schema;
use smallvec::SmallVec;

/// One index entry. Entries are ordered by key, then by row id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The encoded key columns.
    pub key: &'a [u8],
    /// The row that the entry points to.
    pub tid: Tid,
    /// The encoded included columns, which take no part in the order.
    pub included: &'a [u8],
}

impl<'a> Entry<'a> {
    /// An entry without included columns.
    #[inline]
    pub fn new(key: &'a [u8], tid: Tid) -> Entry<'a> {
        Entry { key, tid, included: &[] }
    }
}

/// A boundary between two pages: the left one's high key, and the key of the right one's downlink.
///
/// What is cut off counts as minus infinity, so the derived order is the tree's.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pivot {
    /// The leading bytes of a key. They may end inside a column.
    pub key: Vec<u8>,
    /// Present only when the boundary runs between two entries of one key.
    pub tid: Option<Tid>,
}

impl Pivot {
    /// The pivot with its columns decoded, for people.
    pub fn display<'a>(&'a self, schema: &'a Schema) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            write!(f, "{}", schema.display_key(&self.key))?;
            self.tid.map_or(Ok(()), |tid| write!(f, " row {tid}"))
        })
    }
}

/// A place in the index's order that a search looks for. It lies between entries.
#[derive(Clone, Copy, Debug)]
pub enum Target<'a> {
    /// Just before the entry with this key and row id, on the page where that entry belongs.
    Entry(&'a [u8], Tid),
    /// Just after that entry, on the same page.
    AfterEntry(&'a [u8], Tid),
    /// Before every entry that has these leading columns. With none, the start of the index.
    Before(&'a [u8]),
    /// After every entry that has these leading columns. With none, the end of the index.
    After(&'a [u8]),
    /// Just below a pivot: the end of the page that has it as its high key.
    Pivot(&'a Pivot),
}

/// A place on one page, valid while the page is unchanged.
///
/// On a leaf, the place before row `row` of item `slot`; `row` may be the item's number of rows,
/// which is the same place as the start of the next item. On an inner page, the place before
/// downlink `slot`. A high key has no slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// The item.
    pub slot: u16,
    /// The row within a posting list.
    pub row: u16,
}

impl Position {
    /// The start of a page.
    pub const START: Position = Position { slot: 0, row: 0 };

    /// The place before an item.
    #[inline]
    pub fn before(slot: usize) -> Position {
        Position { slot: slot as u16, row: 0 }
    }
}

/// Where a search of a leaf ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Found {
    /// The target's place.
    pub position: Position,
    /// The row id of the entry that follows on this page, if it has the key of a
    /// [`Target::Entry`] or the leading columns of a [`Target::Before`]. Unspecified for others.
    pub matched: Option<Tid>,
}

/// Where a search of an inner page ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Downlink {
    /// The downlink's number on its page.
    pub slot: usize,
    /// The page that it leads to.
    pub child: PageId,
}

/// Something to add to a page.
#[derive(Clone, Copy, Debug)]
pub enum NewItem<'a> {
    /// An entry, for a leaf.
    Entry(Entry<'a>),
    /// A child and its lower bound, for an inner page. Never the page's first downlink.
    Downlink(&'a Pivot, PageId),
}

/// A small change to one page, as it is logged. Its first byte is below [`NodeLayout::PATCH_OPS`].
///
/// [`NodeLayout::PATCH_OPS`]: crate::NodeLayout::PATCH_OPS
pub type Patch = SmallVec<[u8; 256]>;
