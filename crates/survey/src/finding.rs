//! What a survey found. Scripts depend on these fields' names in JSON.

use highkey_lab::Growth;
use serde::Serialize;

/// The indexes of one database.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Survey {
    /// The database's name.
    pub database: String,
    /// The server's version, as it gives it.
    pub server_version: String,
    /// Those that were surveyed, from the most pages to win to the fewest.
    pub indexes: Vec<Finding>,
    /// Those that were not.
    pub skipped: Vec<Skipped>,
    /// What holds for the whole survey, in sentences.
    pub notes: Vec<String>,
    /// Why the connection ended, if it did before the last index.
    pub interrupted: Option<String>,
}

/// An index that was not surveyed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// Its schema.
    pub schema: String,
    /// Its name.
    pub name: String,
    /// Its table.
    pub table: String,
    /// Why not.
    pub reason: String,
    /// Whether it was tried and failed, as against being of a kind or size that is left out.
    pub failed: bool,
}

/// One index: its size, why it has it, and what would help. Pages are of 8 kB.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its schema.
    pub schema: String,
    /// Its name.
    pub name: String,
    /// Its table.
    pub table: String,
    /// Its pages now.
    pub pages: u64,
    /// Its pages after a `REINDEX`.
    pub rebuilt_pages: u64,
    /// False if `rebuilt_pages` is an estimate, and then a note says why.
    pub exact: bool,
    /// The difference between the two.
    pub causes: Causes,
    /// Whether its pages were read. If not, the causes are estimated from the table's statistics.
    pub pages_read: bool,
    /// The live rows that it indexes.
    pub rows: u64,
    /// Its entries, those of dead rows included, if its pages were read.
    pub entries: Option<u64>,
    /// Its fill factor, in percent.
    pub fillfactor: u8,
    /// Whether it may merge equal keys into posting lists.
    pub dedup: bool,
    /// Its leaves, if its pages were read.
    pub leaf_pages: Option<u64>,
    /// The share of their capacity in use, in percent.
    pub leaf_density: Option<f64>,
    /// Their fill in percent, in key order. Each figure is the mean of `leaves_per_cell` leaves.
    pub leaf_map: Vec<u8>,
    /// The leaves behind each figure of `leaf_map`; the last may have fewer.
    pub leaves_per_cell: u32,
    /// What inserting its rows again gives. An index of a page or two is not replayed.
    pub replay: Option<Replay>,
    /// Whether inserts alone would bring back half or more of what a rebuild wins.
    pub comes_back: bool,
    /// What to do, the first thing first.
    pub advice: Vec<Advice>,
    /// What limits these figures, in sentences.
    pub notes: Vec<String>,
}

impl Finding {
    /// The pages that a rebuild would win. It loses some if splits have packed the index tighter.
    pub fn reclaimable_pages(&self) -> i64 {
        self.pages as i64 - self.rebuilt_pages as i64
    }

    /// The same, or 0 if it would lose.
    pub(crate) fn pages_to_win(&self) -> u64 {
        self.pages.saturating_sub(self.rebuilt_pages)
    }
}

/// A reason for an index to be larger than a rebuild would make it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// Entries of rows that were deleted or updated, which no `VACUUM` has removed.
    DeadEntries,
    /// Room on leaves that removed entries have left.
    ThinnedLeaves,
    /// Pages that `VACUUM` took out of the tree, and that wait to be reused.
    DeletedPages,
    /// Room that splits have left, because of the order in which keys arrive.
    Splits,
}

impl Cause {
    /// Its name for people.
    pub fn name(self) -> &'static str {
        match self {
            Cause::DeadEntries => "dead entries",
            Cause::ThinnedLeaves => "thinned leaves",
            Cause::DeletedPages => "deleted pages",
            Cause::Splits => "splits",
        }
    }
}

/// Pages by [`Cause`]. They sum to [`Finding::reclaimable_pages`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Causes {
    /// See [`Cause::DeadEntries`].
    pub dead_entries: i64,
    /// See [`Cause::ThinnedLeaves`].
    pub thinned_leaves: i64,
    /// See [`Cause::DeletedPages`].
    pub deleted_pages: i64,
    /// See [`Cause::Splits`]. Negative if the leaves are fuller than a rebuild would make them.
    pub splits: i64,
}

impl Causes {
    pub(crate) fn parts(&self) -> [(Cause, i64); 4] {
        [
            (Cause::DeadEntries, self.dead_entries),
            (Cause::ThinnedLeaves, self.thinned_leaves),
            (Cause::DeletedPages, self.deleted_pages),
            (Cause::Splits, self.splits),
        ]
    }

    /// The one that costs most, if any costs a page.
    pub fn largest(&self) -> Option<Cause> {
        let costly = self.parts().into_iter().filter(|&(_, pages)| pages > 0);
        costly.max_by_key(|&(_, pages)| pages).map(|(cause, _)| cause)
    }
}

/// The live rows, inserted one by one into an empty index with the same settings.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replay {
    /// The order that they were taken in: `ctid`, `xmin`, `primary key` or `key`.
    pub order: &'static str,
    /// How many were replayed. If that is not all, the figures in pages are scaled up.
    pub rows: u64,
    /// The pages that the index takes.
    pub pages: u64,
    /// Rows and pages along the way, not scaled.
    pub growth: Vec<Growth>,
    /// The same with one thing changed.
    pub alternatives: Vec<Alternative>,
}

/// A replay under another setting or policy.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Alternative {
    /// What is changed, for people.
    pub change: String,
    /// The fill factor, in percent.
    pub fillfactor: u8,
    /// Whether equal keys are merged.
    pub dedup: bool,
    /// The chain of split policies.
    pub policy: String,
    /// Whether an unmodified server can do it.
    pub stock_postgres: bool,
    /// The pages after a `REINDEX`.
    pub rebuilt_pages: u64,
    /// The pages after the replay.
    pub pages: u64,
    /// Its size against the unchanged replay's, averaged while the second half of the rows arrive.
    pub ratio: f64,
    /// Rows and pages along the way, not scaled.
    #[serde(skip)]
    pub growth: Vec<Growth>,
}

/// One thing to do, or not to do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// In a word or two, such as `reindex` or `leave it alone`.
    pub action: &'static str,
    /// Why, in sentences.
    pub text: String,
    /// The statements that would do it. A survey never runs them.
    pub sql: Vec<String>,
}
