//! The right answers, from a sorted list that shares no code with any engine.

use super::{Digest, Keys};
use crate::workloads::Draw;

/// A workload's entries in index order. An entry is known by its rank in that order.
pub(super) struct Model {
    /// Each entry's row id.
    tids: Vec<usize>,
    /// For each entry, the first with its key.
    firsts: Vec<usize>,
}

impl Model {
    /// `keys` must sort as bytes.
    pub(super) fn new(keys: &Keys) -> Self {
        let mut tids: Vec<_> = (0..keys.iter().len()).collect();
        tids.sort_by_key(|&tid| keys.get(tid));
        let mut firsts = Vec::with_capacity(tids.len());
        for group in tids.chunk_by(|&a, &b| keys.get(a) == keys.get(b)) {
            firsts.resize(firsts.len() + group.len(), firsts.len());
        }
        Self { tids, firsts }
    }

    pub(super) fn len(&self) -> usize {
        self.tids.len()
    }

    /// Whether keys arrive in order, and never repeat.
    pub(super) fn ascends(&self) -> bool {
        (0..self.len()).all(|rank| self.tids[rank] == rank && self.firsts[rank] == rank)
    }

    /// The first matches of the keys of `count` random rows.
    pub(super) fn sample(&self, count: usize, draw: &mut Draw) -> Vec<usize> {
        (0..count).map(|_| self.firsts[draw.within(0..self.len())]).collect()
    }

    pub(super) fn tid(&self, rank: usize) -> u64 {
        self.tids[rank] as u64
    }

    pub(super) fn keys_at(&self, keys: &Keys, ranks: &[usize]) -> Keys {
        ranks.iter().map(|&rank| keys.get(self.tids[rank])).collect()
    }

    /// What reading `length` entries from each start adds to a digest.
    pub(super) fn read(&self, keys: &Keys, starts: &[usize], length: usize, digest: &mut Digest) {
        for &tid in starts.iter().flat_map(|&start| self.tids[start..].iter().take(length)) {
            digest.add(keys.get(tid), tid as u64);
        }
    }
}
