//! Divides the pages that a rebuild would win among their causes.
//!
//! Deleted pages and dead entries are counted. What is left is free room on leaves, and a leaf does
//! not record whether a split or a delete made it. Splits get as much as a replay of the live rows
//! wastes, and deletes the rest.

use crate::Causes;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Evidence {
    pub(crate) pages: u64,
    pub(crate) rebuilt_pages: u64,
    pub(crate) deleted_pages: u64,
    /// The share of the entries whose rows are dead.
    pub(crate) dead_share: f64,
    /// The most pages that splits can have wasted; `None` if no entry was ever removed.
    pub(crate) most_for_splits: Option<u64>,
}

pub(crate) fn attribute(evidence: Evidence) -> Causes {
    let Evidence { pages, rebuilt_pages, deleted_pages, dead_share, most_for_splits } = evidence;
    let in_tree = pages.saturating_sub(deleted_pages);
    let excess = in_tree.saturating_sub(rebuilt_pages);
    let dead_entries = excess.min((in_tree as f64 * dead_share).round() as u64);
    let room = excess - dead_entries;
    let thinned_leaves = most_for_splits.map_or(0, |most| room.saturating_sub(most));
    let others = (deleted_pages + dead_entries + thinned_leaves) as i64;
    Causes {
        dead_entries: dead_entries as i64,
        thinned_leaves: thinned_leaves as i64,
        deleted_pages: deleted_pages as i64,
        splits: pages as i64 - rebuilt_pages as i64 - others,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The causes are dead entries, thinned leaves, deleted pages and splits.
    #[track_caller]
    fn check(sizes: [u64; 3], dead_share: f64, most_for_splits: Option<u64>, expected: [i64; 4]) {
        let [pages, rebuilt_pages, deleted_pages] = sizes;
        let evidence =
            Evidence { pages, rebuilt_pages, deleted_pages, dead_share, most_for_splits };
        assert_eq!(attribute(evidence).parts().map(|(_, pages)| pages), expected);
    }

    #[test]
    fn the_causes_sum_to_the_difference() {
        check([137, 86, 0], 0.0, None, [0, 0, 0, 51]);
        check([159, 171, 0], 0.0, None, [0, 0, 0, -12]);
        check([1401, 30, 0], 0.99, Some(0), [1371, 0, 0, 0]);
        check([1401, 43, 0], 0.0, Some(0), [0, 1358, 0, 0]);
        check([577, 31, 547], 0.0, Some(0), [0, 0, 547, -1]);
        check([1000, 300, 200], 0.25, Some(100), [200, 200, 200, 100]);
    }
}
