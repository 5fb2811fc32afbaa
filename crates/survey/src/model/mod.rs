//! PostgreSQL's B-tree, reduced to sizes.
//!
//! Where a page ends depends only on the lengths of tuples, their row ids and which leading columns
//! neighbours share. So no value is needed here, and the rules are those of the `postgres` layout,
//! against which the tests hold them.

mod build;
mod compress;
mod replay;
mod sample;
#[cfg(test)]
mod tests;
mod tuple;

pub(crate) use self::build::Build;
pub(crate) use self::compress::compressed_len;
pub(crate) use self::replay::{Replayed, replay};
pub(crate) use self::sample::{Arrival, ArrivalOrder, Arrivals, Sample};
pub(crate) use self::tuple::{LONGEST_UNCOMPRESSED, Row, Storage, Stored};

/// The bytes that a page has for items and its high key.
pub(crate) const CAPACITY: usize = 8152;
/// A row id is `block * ROWS_PER_BLOCK + offset - 1`.
pub(crate) const ROWS_PER_BLOCK: u64 = 291;
/// A line pointer, which each tuple on a page needs.
pub(crate) const POINTER: usize = 4;
/// What a row id adds to a pivot.
const PIVOT_TID: usize = 8;

/// What an administrator can set on an index, and what they cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Settings {
    pub(crate) fill_factor: u8,
    /// Whether `deduplicate_items` is on, and the columns allow it.
    pub(crate) deduplicate: bool,
    pub(crate) unique: bool,
}

/// The length of a tuple of `rows` rows, whose plain form has length `base`.
fn posting_len(base: usize, rows: usize) -> usize {
    if rows == 1 { base } else { (base + 6 * rows).next_multiple_of(8) }
}
