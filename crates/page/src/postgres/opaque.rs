//! Reads the pages of an index whose columns are not known.
//!
//! The frame of a page is the same for every index. Here a tuple's key is all of its stored values
//! as bytes, so equal keys are truly equal, but their order means nothing.

use highkey_core::{Page, Tid};

use super::Postgres;
use super::node::Node;
use super::tuple::{HAS_NULL, HEADER, HEADER_WITH_BITMAP, PIVOT_TID, Tuple, tid_of};
use super::version::Version;

/// A leaf's tuple, with its values as they are stored.
#[derive(Clone, Copy, Debug)]
pub struct RawTuple<'a>(Tuple<'a>);

impl<'a> RawTuple<'a> {
    /// The values that are not NULL, each with its header and padding.
    pub fn values(self) -> &'a [u8] {
        let start = if self.0.bitmap().is_some() { HEADER_WITH_BITMAP } else { HEADER };
        self.0.0.get(start..self.0.base_len()).unwrap_or_default()
    }

    /// Whether a column, counted from 0, is NULL.
    pub fn is_null(self, column: u32) -> bool {
        self.0.bitmap().is_some_and(|present| present.checked_shr(column).unwrap_or(0) & 1 == 0)
    }

    /// The rows that it stands for.
    pub fn rows(self) -> impl ExactSizeIterator<Item = Tid> + use<'a> {
        self.0.rows().iter().map(tid_of)
    }
}

impl Postgres {
    /// For reading the pages of any index, of version 4 or else 3. It accepts no entry.
    #[doc(hidden)]
    pub fn opaque(version4: bool) -> Postgres {
        let schema = "tuple:bytea".parse().expect("the schema is well formed");
        let version = if version4 { Version::Four } else { Version::Three };
        Postgres { opaque: true, ..Postgres::of_version(schema, version) }
    }

    /// Whether this layout came from [`opaque`](Self::opaque).
    #[doc(hidden)]
    pub fn is_opaque(&self) -> bool {
        self.opaque
    }

    /// The tuples of a valid leaf, without its high key.
    #[doc(hidden)]
    pub fn raw_tuples<'a>(&self, leaf: &'a Page) -> impl Iterator<Item = RawTuple<'a>> + use<'a> {
        Node::of(leaf).items().map(RawTuple)
    }
}

/// All that tells a tuple's key from another: the columns kept, the NULLs and the values.
pub(super) fn key_of(tuple: Tuple<'_>) -> Vec<u8> {
    let end = tuple.base_len() - if tuple.has_pivot_tid() { PIVOT_TID } else { 0 };
    let marks = [tuple.kept_columns().unwrap_or(0) as u8, u8::from(tuple.info() & HAS_NULL != 0)];
    [&tuple.0[HEADER..end], &marks].concat()
}
