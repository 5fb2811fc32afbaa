//! Other orders in which a table might hand out its row ids.

use serde::{Deserialize, Serialize};

use super::Draw;

/// The most places by which a [`RowIds::Jittered`] row is late.
const JITTER: u64 = 2000;

/// The order of row ids, as rows arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum RowIds {
    /// As in a table that only grows
    Ascending,
    /// Highest first
    Reversed,
    /// In no order, as in a table full of holes
    Shuffled,
    /// Ascending but up to 2,000 places off, as from several writers with a block each
    Jittered,
}

impl RowIds {
    /// The ids of `count` rows in arrival order: each number below `count`, once.
    pub fn assign(self, count: usize, seed: u64) -> Vec<u64> {
        // Not the workload's own stream, or ids would correlate with keys.
        let mut draw = Draw::new(!seed);
        let mut ids: Vec<_> = (0..count as u64).collect();
        match self {
            Self::Ascending => {}
            Self::Reversed => ids.reverse(),
            Self::Shuffled => draw.shuffle(&mut ids),
            Self::Jittered => ids.sort_by_cached_key(|id| id + draw.within(0..JITTER)),
        }
        ids
    }
}
