//! Where a transaction's scans can start, past the entries that it has deleted.
//!
//! Draining a queue scans one range again and again, and each scan would pass over all the deletes so
//! far. So a scan that has had far to go notes the first entry that it found. The note holds until
//! the transaction inserts before that entry, or rolls back. What is skipped has been read already.

use highkey_core::{FileId, Tid};
use highkey_nbtree::{Direction, KeyRange};
use highkey_page::Entry;

/// The ranges that are remembered, which is how many queues can be drained in turns.
const MOST: usize = 64;

/// How far a transaction's writes had come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Progress {
    pub(crate) rollbacks: u64,
    pub(crate) next_number: u32,
}

/// A scan, as it was asked for.
#[derive(Clone)]
pub(crate) struct Asked {
    pub(crate) file: FileId,
    pub(crate) range: KeyRange,
    pub(crate) progress: Progress,
}

struct Skip {
    asked: Asked,
    direction: Direction,
    /// The range has nothing that a scan in that direction would meet before this entry.
    key: Vec<u8>,
    tid: Tid,
}

#[derive(Default)]
pub(crate) struct Skips(Vec<Skip>);

impl Skips {
    pub(crate) fn note(&mut self, asked: Asked, direction: Direction, first: Entry<'_>) {
        self.0.retain(|skip| !(skip.is_of(&asked) && skip.direction == direction));
        self.0.drain(..self.0.len().saturating_sub(MOST - 1));
        self.0.push(Skip { asked, direction, key: first.key.to_vec(), tid: first.tid });
    }

    /// The range that is worth scanning. `is_inserted` says whether any change from a number on
    /// inserts an entry that a function picks.
    pub(crate) fn narrow(
        &mut self,
        asked: &Asked,
        is_inserted: impl Fn(u32, &dyn Fn(Entry<'_>) -> bool) -> bool,
    ) -> KeyRange {
        let mut narrowed = asked.range.clone();
        self.0.retain_mut(|skip| {
            if !skip.is_of(asked) {
                return true;
            }
            let mut rest = asked.range.clone();
            let opposite = match skip.direction {
                Direction::Forwards => Direction::Backwards,
                Direction::Backwards => Direction::Forwards,
            };
            rest.stop_at(opposite, Entry::new(&skip.key, skip.tid));
            let is_skipped =
                |entry: Entry<'_>| asked.range.contains(entry) && !rest.contains(entry);
            let then = std::mem::replace(&mut skip.asked.progress, asked.progress);
            let holds = then.rollbacks == asked.progress.rollbacks
                && !is_inserted(then.next_number, &is_skipped);
            if holds {
                narrowed.stop_at(opposite, Entry::new(&skip.key, skip.tid));
            }
            holds
        });
        narrowed
    }
}

impl Skip {
    fn is_of(&self, asked: &Asked) -> bool {
        self.asked.file == asked.file && self.asked.range == asked.range
    }
}
