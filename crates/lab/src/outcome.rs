//! What running an arm showed. Scripts depend on these fields' names in JSON.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Layout;

/// The measurements of one arm on one set of rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The key: its schema, unless the caller puts the user's own text here.
    pub key: String,
    /// The key with every type filled in.
    pub schema: String,
    /// The format of the pages.
    pub layout: Layout,
    /// The chain, as given.
    pub policy: String,
    /// The policies that it stood for.
    pub chain: Vec<String>,
    /// The fill factor, in percent.
    pub fillfactor: u8,
    /// Whether posting lists were in use.
    pub dedup: bool,
    /// The threads that inserted and looked up.
    pub threads: usize,
    /// The buffer pool's budget.
    pub cache_bytes: usize,
    /// Entries in the index at the end.
    pub rows: u64,
    /// Pages in the whole file.
    pub pages: u32,
    /// Pages on level 0.
    pub leaf_pages: u32,
    /// Pages on the levels above.
    pub internal_pages: u32,
    /// Levels, the leaves included.
    pub levels: u32,
    /// The share of the leaves' capacity in use, in percent.
    pub leaf_density: f64,
    /// Splits on all levels, by the policy that chose the cut.
    pub splits: BTreeMap<String, u64>,
    /// Splits, by the last policy that changed the aim.
    pub aims: BTreeMap<String, u64>,
    /// Answers that were set aside because a policy panicked or chose the impossible.
    pub policy_faults: u64,
    /// The first few of those that differ.
    pub first_policy_faults: Vec<String>,
    /// Elapsed nanoseconds for each insert or delete, over all threads.
    pub insert_ns: f64,
    /// Elapsed nanoseconds for each warm lookup, over all threads; 0 if none was made.
    pub lookup_ns: f64,
    /// Pages that a lookup searched, on average; 0 if none was made.
    pub pages_per_lookup: f64,
    /// Bytes logged, without a real log's framing and checkpoint images.
    pub log_bytes: u64,
    /// Pages read from the file, by inserts and lookups.
    pub cache_misses: u64,
    /// The pages of a bulk build of the same entries, if the run was to explain.
    pub rebuilt_pages: Option<u32>,
    /// Why the index has its size, if the run was to explain.
    pub explanation: Option<Explanation>,
    /// The file's size as the rows arrived.
    pub growth: Vec<Growth>,
    /// Whether deletes freed and merged pages.
    #[serde(default)]
    pub upkeep: bool,
    /// Pages in the file that await reuse.
    #[serde(default)]
    pub free_pages: u32,
    /// Full leaves that were spread over their siblings and not split, by the policy that chose to.
    #[serde(default)]
    pub spreads: BTreeMap<String, u64>,
    /// Those of the spreads that added a page.
    #[serde(default)]
    pub spreads_with_new_page: u64,
    /// Sparse leaves that were merged, by the policy that chose to, or `(usual)`.
    #[serde(default)]
    pub merges: BTreeMap<String, u64>,
    /// Inner pages that were merged.
    #[serde(default)]
    pub inner_merges: u64,
    /// The part of `log_bytes` that the spreads wrote.
    #[serde(default)]
    pub spread_log_bytes: u64,
    /// The part that the merges wrote to move entries, on all levels.
    #[serde(default)]
    pub merge_log_bytes: u64,
    /// What each cost in time, if the run was to find out and had spreads or merges.
    #[serde(default)]
    pub pauses: Option<Pauses>,
}

/// The mean time of an insert or delete in nanoseconds, by what it led to; 0 if none did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pauses {
    /// A split.
    pub split_ns: f64,
    /// A spread.
    pub spread_ns: f64,
    /// One or more merges.
    pub merge_ns: f64,
}

impl Outcome {
    /// Splits on all levels.
    pub fn total_splits(&self) -> u64 {
        self.splits.values().sum()
    }

    /// Spreads, with a new page or without.
    pub fn total_spreads(&self) -> u64 {
        self.spreads.values().sum()
    }

    /// Merges on all levels.
    pub fn total_merges(&self) -> u64 {
        self.merges.values().sum::<u64>() + self.inner_merges
    }

    pub(crate) fn has_moves(&self) -> bool {
        self.total_spreads() + self.total_merges() > 0
    }

    /// The size against a rebuild's: 1.5 is half as large again.
    pub fn bloat(&self) -> Option<f64> {
        self.rebuilt_pages.map(|rebuilt| f64::from(self.pages) / f64::from(rebuilt))
    }
}

/// A server's index file, as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AsFound {
    /// Pages in the whole file.
    pub pages: u32,
    /// The share of the leaves' capacity in use, in percent.
    pub leaf_density: f64,
    /// Pages that are in no tree: deleted, half dead or never used.
    pub deleted_pages: u32,
    /// The pages of a bulk build, in the file's own layout, of the entries not marked dead.
    pub rebuilt_pages: u32,
    /// Entries that are marked dead. Most entries of dead rows are not.
    pub dead_entries: u64,
}

/// What the leaves of an index look like.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// Leaves by fill, to the nearest percent: under 10%, under 20%, and so on up to 100%.
    pub fill_histogram: [u32; 10],
    /// Where the file's bytes went.
    pub bytes: ByteUse,
    /// The mean size of a leaf's high key, as its page stores it.
    pub pivot_bytes: f64,
    /// Keys whose entries lie on two leaves, although they would fit on one.
    pub spread_duplicates: u64,
    /// The leaves' fill in percent, in key order. In a large index, each figure is the mean of
    /// `leaves_per_cell` neighbours.
    pub leaf_map: Vec<u8>,
    /// The leaves behind each figure of `leaf_map`; the last may have fewer.
    pub leaves_per_cell: u32,
}

/// The bytes of an index's file, each counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ByteUse {
    /// Key and included values on leaves, after any prefix and posting list has done its work.
    pub keys: u64,
    /// Row ids on leaves.
    pub row_ids: u64,
    /// The leaves' headers, offsets, padding and high keys.
    pub overhead: u64,
    /// Unused space on leaves.
    pub free: u64,
    /// Inner pages, free pages and the metapage.
    pub other_pages: u64,
}

impl ByteUse {
    /// The parts, each with its name for people.
    pub fn parts(&self) -> [(&'static str, u64); 5] {
        [
            ("keys", self.keys),
            ("row ids", self.row_ids),
            ("overhead", self.overhead),
            ("free", self.free),
            ("other pages", self.other_pages),
        ]
    }

    /// The size of the file.
    pub fn total(&self) -> u64 {
        self.parts().iter().map(|(_, bytes)| bytes).sum()
    }
}

/// A point of a growth curve. In JSON it is `[steps, pages]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Growth(
    /// Inserts and deletes so far.
    pub u64,
    /// Pages in the file by then.
    pub u32,
);

impl Growth {
    /// One curve's size against another's with the same steps, averaged over their second half.
    ///
    /// Leaves that fill evenly split in waves, one for each doubling of the rows, so the sizes at
    /// any one moment say more of the waves than of the indexes. This weighs one whole doubling.
    pub fn mean_ratio(curve: &[Growth], baseline: &[Growth]) -> f64 {
        let area = |curve: &[Growth]| {
            let half = curve.last().map_or(0, |last| last.0 / 2);
            let points = curve.iter().filter(|point| point.0 > half);
            points
                .map(|&Growth(steps, pages)| f64::from(pages) / (steps as f64).powi(2))
                .sum::<f64>()
        };
        if area(baseline) > 0.0 { area(curve) / area(baseline) } else { 1.0 }
    }
}

/// A mean, which is 0 of nothing.
pub(crate) fn per(total: f64, count: usize) -> f64 {
    if count == 0 { 0.0 } else { total / count as f64 }
}
