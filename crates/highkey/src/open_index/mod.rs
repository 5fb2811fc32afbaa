//! What the handles on one index share: its state, and the file that holds its entries.

mod arrivals;
pub(crate) mod file;
pub(crate) mod hash;
pub(crate) mod report;
pub(crate) mod reservation;
pub(crate) mod state;

use highkey_core::Result;
use highkey_hash::BuildPlan;
use highkey_nbtree::Sorter;
use highkey_page::Entry;

/// The entries of a new file.
pub(crate) enum Fill<'a> {
    Sorted(Feed<'a>),
    Hashed(BuildPlan, Box<Sorter>),
}

/// Gives a tree's entries, in order, to the function that it is called with.
pub(crate) type Feed<'a> =
    Box<dyn FnOnce(&mut dyn FnMut(Entry<'_>) -> Result<()>) -> Result<()> + 'a>;
