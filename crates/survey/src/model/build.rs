//! Counts the pages that `REINDEX` makes of sorted rows, in constant memory.

use highkey_core::PAGE_SIZE;

use super::tuple::{pivot_len, shared_columns};
use super::{CAPACITY, PIVOT_TID, POINTER, Settings, posting_len};

const INNER_FILL_FACTOR: u8 = 70;
/// A build limits a posting list to a tenth of a page, aligned, less its line pointer.
const LONGEST_LIST: usize = 812;
/// An inner page's first item keeps no columns.
const FIRST_DOWNLINK: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
struct Tuple {
    /// Without a posting list.
    base: usize,
    len: usize,
    /// The length of the high key that it gives a page by being the first on the next.
    pivot: usize,
}

/// A level's open page. When it is full, its last tuple moves on to the next.
#[derive(Debug)]
struct Level {
    is_leaf: bool,
    /// The free bytes below which a page counts as full.
    reserve: usize,
    used: usize,
    tuples: usize,
    last: Tuple,
    pages: u64,
}

impl Level {
    fn new(is_leaf: bool, fill_factor: u8) -> Level {
        let reserve = PAGE_SIZE * usize::from(100 - fill_factor) / 100;
        let (used, tuples) = if is_leaf { (0, 0) } else { (FIRST_DOWNLINK + POINTER, 1) };
        Level { is_leaf, reserve, used, tuples, last: Tuple::default(), pages: 1 }
    }

    /// Returns the length of the high key of a page that this closes.
    fn add(&mut self, tuple: Tuple) -> Option<usize> {
        let free = (CAPACITY - 2 * POINTER).saturating_sub(self.used);
        let needed = tuple.len + if self.is_leaf { PIVOT_TID } else { 0 };
        let is_full = free < needed || free + self.last.len - self.last.base < self.reserve;
        let closed = (is_full && self.tuples >= 2).then_some(self.last.pivot);
        if closed.is_some() {
            let first = if self.is_leaf { self.last.len } else { FIRST_DOWNLINK };
            (self.used, self.tuples, self.pages) = (first + POINTER, 1, self.pages + 1);
        }
        (self.used, self.tuples, self.last) =
            (self.used + tuple.len + POINTER, self.tuples + 1, tuple);
        closed
    }
}

/// The levels above the leaves.
#[derive(Debug, Default)]
pub(super) struct InnerLevels(Vec<Level>);

impl InnerLevels {
    /// Takes the high key of the next leaf.
    pub(super) fn push(&mut self, pivot: usize) {
        let mut next = Some(pivot);
        for level in 0.. {
            let Some(len) = next else { break };
            if level == self.0.len() {
                self.0.push(Level::new(false, INNER_FILL_FACTOR));
            }
            next = self.0[level].add(Tuple { base: len, len, pivot: len });
        }
    }

    pub(super) fn pages(&self) -> u64 {
        self.0.iter().map(|level| level.pages).sum()
    }
}

#[derive(Debug)]
pub(crate) struct Build {
    merges: bool,
    leaves: Level,
    inner: InnerLevels,
    /// A tuple that may yet gain rows, and how many it has.
    pending: Option<(Tuple, usize)>,
    last_ranks: Vec<u32>,
}

impl Build {
    pub(crate) fn new(settings: Settings) -> Build {
        Build {
            // A build leaves even the NULLs of a unique index unmerged.
            merges: settings.deduplicate && !settings.unique,
            leaves: Level::new(true, settings.fill_factor),
            inner: InnerLevels::default(),
            pending: None,
            last_ranks: Vec::new(),
        }
    }

    /// Takes the next row: the `ranks` and `lens` of its key columns, and its whole length.
    pub(crate) fn push(&mut self, ranks: &[u32], lens: &[u16], len: usize) {
        let shared = shared_columns(&self.last_ranks, ranks);
        if let Some((tuple, rows)) = &mut self.pending
            && self.merges
            && shared == ranks.len()
            && posting_len(tuple.base, *rows + 1) <= LONGEST_LIST
        {
            *rows += 1;
            return;
        }
        self.flush();
        self.pending =
            Some((Tuple { base: len, len, pivot: pivot_len(&lens[..ranks.len()], shared) }, 1));
        ranks.clone_into(&mut self.last_ranks);
    }

    /// The pages of the whole file. An index without entries is only its metapage.
    pub(crate) fn finish(mut self) -> u64 {
        self.flush();
        1 + if self.leaves.tuples == 0 { 0 } else { self.leaves.pages + self.inner.pages() }
    }

    fn flush(&mut self) {
        if let Some((tuple, rows)) = self.pending.take()
            && let Some(pivot) =
                self.leaves.add(Tuple { len: posting_len(tuple.base, rows), ..tuple })
        {
            self.inner.push(pivot);
        }
    }
}
